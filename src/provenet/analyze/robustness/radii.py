"""Radii within which a classifier is proved to keep its choice."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import DUAL_NORM, Domains, balls, boxes
from provenet.analyze.bounds.jacobian import gradient_magnitudes, rounding_reach
from provenet.analyze.bounds.propagation import bound_outputs, propagate
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.lipschitz.enclosures import by_norms
from provenet.analyze.robustness.adversarial import Classes, is_adversarial, nearest_examples
from provenet.analyze.search.attack import attack
from provenet.analyze.search.closeness import TooClose
from provenet.analyze.search.goal import Goal
from provenet.analyze.search.prove import prove
from provenet.analyze.search.question import Found, Question
from provenet.core.deadline import Deadline, TimeUp
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.network import Layer
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import batch_size
from provenet.numerics.rounding import TINY

GAP = 0.01
_MOST_ROUNDS = 40
_Test = Callable[[np.ndarray, Floats, Deadline], np.ndarray]


def points_at_once(graph: Graph) -> int:
    return batch_size(4 * (graph.inputs + graph.neurons) + graph.outputs**2, graph.device)


def hidden_constant(graph: Graph, norm: float, deadline: Deadline) -> float:
    """A Lipschitz constant of what the last node reads."""
    return by_norms(graph.before(len(graph.nodes) - 1), norm, deadline=deadline)


def scaled_boxes(points: Floats, radii: Floats, scales: Floats, within: Domains) -> Domains:
    """Around each point, where each input changes by up to the radius times its scale."""
    reach = np.where(radii[:, None] > 0, np.nextafter(radii[:, None] * scales, np.inf), 0)
    lower, upper = (np.where(reach > 0, np.nextafter(points + s * reach, s * np.inf), points) for s in (-1, 1))
    return boxes(np.maximum(lower, within.lower), np.minimum(upper, within.upper))


@dataclass
class Radii:
    """Every margin is positive within `lower` of each point, and one is negative at `examples`, within `upper`.

    Proofs cover the box `within`, which is rounded outward, and examples keep to `inner`. Points go through the
    network in fixed blocks of `block`, so a block's radii do not depend on which other blocks are there. With
    `scales`, which go with the max norm, each input's change is measured in multiples of its own.
    """

    graph: Graph
    points: Floats
    margins: Classes
    norm: float
    within: Domains
    inner: Domains
    lower: Floats
    upper: Floats
    examples: Floats
    block: int
    # Lower bounds on the margins at the points themselves.
    least: Floats
    scales: Floats | None = None

    def batches(self, chosen: np.ndarray) -> list[np.ndarray]:
        return np.split(chosen, np.flatnonzero(np.diff(chosen // self.block)) + 1) if len(chosen) else []

    def accept(self, chosen: np.ndarray, examples: Floats) -> None:
        """Keep the nearer of these examples, which are proved or NaN."""
        lengths = self._lengths((examples - self.points[chosen]) / self._units, self.norm)
        nearer = lengths < self.upper[chosen]
        self.upper[chosen[nearer]], self.examples[chosen[nearer]] = lengths[nearer], examples[nearer]

    def attack(self, chosen: np.ndarray, deadline: Deadline) -> None:
        graph, points, margins, least = self.graph, self.points[chosen], self.margins[chosen], self.least[chosen]
        if (scales := self.scales) is None:
            self.accept(chosen, nearest_examples(graph, points, margins, least, self.norm, self.inner, deadline))
            return
        # The search runs in the scaled units. Turning its examples back rounds, so they are proved again.
        nodes = Node(Layer(sparse.diags_array(scales), None, "identity")), *graph.nodes
        sources = (INPUT,), *(tuple(source + 1 for source in each) for each in graph.sources)
        scaled = Graph.of(graph.inputs, nodes, sources, graph.caveats, graph.device)
        inner = Domains(self.inner.lower / scales, self.inner.upper / scales)
        near = nearest_examples(scaled, points / scales, margins, least, self.norm, inner, deadline) * scales
        near = self.inner.project(np.where(np.isnan(near), points, near))
        self.accept(chosen, np.where(is_adversarial(graph, near, margins)[:, None], near, np.nan))

    def by_global_constant(self, chosen: np.ndarray, hidden: float) -> None:
        """The margin over its Lipschitz constant (Proposition 16.10), with the last layer taken for each rival."""
        last, gamma = self.graph.nodes[-1], self.graph.gamma
        rows, domain_of, _ = self.margins[chosen].flat(gamma)
        weights = np.abs(last.pull_back(rows)) + gamma * last.pull_back_magnitudes(np.abs(rows))
        # A product that underflowed to zero would prove every radius.
        constants = hidden * self._lengths(weights * np.max(self._units), DUAL_NORM[self.norm]) + TINY
        constants = constants.reshape(len(chosen), -1)

        def radii_for(margins: Floats) -> Floats:
            return np.maximum(np.nan_to_num((margins / constants).min(axis=1) * (1 - gamma) - loops.PAD), 0)

        radii = radii_for(self.least[chosen])
        if self.graph.precisions:
            # The constant is the exact function's. What rounding can add on this ball also covers the smaller one.
            domains = self._balls(chosen, radii)
            rounding = self.graph.device.run(self._rounding, domains, rows, domain_of).reshape(len(chosen), -1)
            radii = radii_for(self.least[chosen] - rounding)
        self.lower[chosen] = np.maximum(self.lower[chosen], radii)

    def by_local_constant(self, chosen: np.ndarray, radii: Floats, deadline: Deadline) -> np.ndarray:
        """Theorem 16.13, with the slopes on the ball enclosed by interval gradients."""
        gamma = self.graph.gamma

        def gradients(domains: Domains, rows: Floats, domain_of: np.ndarray) -> tuple[Floats, Floats]:
            layers = propagate(self.graph, domains, deadline=deadline)
            rounding = rounding_reach(self.graph, layers, rows, domain_of) if self.graph.precisions else 0 * rows[:, 0]
            return gradient_magnitudes(self.graph, layers, rows, domain_of), rounding

        rows, domain_of, _ = self.margins[chosen].flat(gamma)
        magnitudes, rounding = self.graph.device.run(gradients, self._balls(chosen, radii), rows, domain_of)
        slopes = self._lengths(magnitudes * self._units, DUAL_NORM[self.norm])
        lost = radii[:, None] * slopes.reshape(len(chosen), -1) + rounding.reshape(len(chosen), -1)
        return np.greater((self.least[chosen] - lost).min(axis=1), loops.PAD)

    def by_bounds(self, steps: int | None) -> _Test:
        def test(chosen: np.ndarray, radii: Floats, deadline: Deadline) -> np.ndarray:
            domains, rows = self._balls(chosen, radii), self.margins[chosen].flat(self.graph.gamma)
            bounds = self.graph.device.run(bound_outputs, self.graph, domains, *rows, steps=steps, deadline=deadline)
            return np.asarray((bounds.reshape(len(chosen), -1) > 0).all(axis=1))

        return test

    def by_branching(self, threads: int) -> _Test:
        def test(chosen: np.ndarray, radii: Floats, deadline: Deadline) -> np.ndarray:
            # Each try may take a fair share of the time, and leaves some for the rounds to come.
            seconds = deadline.remaining / (4 * np.count_nonzero(self.upper > self.lower * (1 + GAP)) + 1)
            tries = zip(chosen, radii, strict=True)
            return np.array(
                [deadline.remaining > 0 and self._branch(*each, deadline.within(seconds), threads) for each in tries]
            )

        return test

    def enlarge(self, test: _Test, most: float, deadline: Deadline, first: Sequence[float] = ()) -> None:
        """Bisect for the largest radius that `test` proves, for all points at once, so that stopping early is fair.

        The rising radii `first` are settled before any other is tried, and the middle one before them.
        """
        failed = np.where((self.least > 0).all(axis=1), self.upper, 0)
        with suppress(TimeUp), self.graph.device.in_use():
            self._settle(test, np.array(first, float), failed, deadline)
            untried, failed = failed > most, np.minimum(failed, most)
            for round_number in range(_MOST_ROUNDS):
                failed = np.minimum(failed, self.upper)
                unsettled = np.flatnonzero((failed > self.lower * (1 + GAP)) | (untried & (failed > self.lower)))
                for part in self.batches(unsettled):
                    deadline.check()
                    deadline.progress(f"Proving radii, round {round_number + 1}: {len(unsettled):,} points are open")
                    trial = np.maximum(np.sqrt(self.lower[part]) * np.sqrt(failed[part]), failed[part] / 3)
                    trial, untried[part] = np.where(untried[part], failed[part], trial), False
                    proved = test(part, trial, deadline)
                    self.lower[part[proved]], failed[part[~proved]] = trial[proved], trial[~proved]

    def _settle(self, test: _Test, radii: Floats, failed: Floats, deadline: Deadline) -> None:
        for _ in radii:
            start, stop = np.searchsorted(radii, self.lower, "right"), np.searchsorted(radii, failed)
            unsettled = np.flatnonzero(start < stop)
            for part in self.batches(unsettled):
                deadline.check()
                deadline.progress(f"Proving the given radii: {len(unsettled):,} points are open")
                has_middle = (start[part] <= len(radii) // 2) & (len(radii) // 2 < stop[part])
                trial = radii[np.where(has_middle, len(radii) // 2, (start[part] + stop[part] - 1) // 2)]
                proved = test(part, trial, deadline)
                self.lower[part[proved]], failed[part[~proved]] = trial[proved], trial[~proved]

    def _branch(self, point: int, radius: float, deadline: Deadline, threads: int) -> bool:
        chosen = np.array([point])
        margins = self.margins[chosen]

        def confirm(x: Floats) -> Floats | None:
            x = self.inner.project(x[None])[0]
            return x if is_adversarial(self.graph, x[None], margins)[0] else None

        goal = Goal(Objective(margins.rows[0][:, None], margins.offsets[0][:, None]))
        question = Question(self.graph, self._balls(chosen, np.array([radius])), goal, confirm, deadline)
        try:
            attack(question, np.random.default_rng(0), 1e8)
            prove(question, threads)
        except Found as found:
            self.accept(chosen, found.witness[None])
            return False
        except (TimeUp, TooClose):
            return False
        return not question.undecided

    def _rounding(self, domains: Domains, rows: Floats, domain_of: np.ndarray) -> Floats:
        return rounding_reach(self.graph, propagate(self.graph, domains), rows, domain_of)

    def _balls(self, chosen: np.ndarray, radii: Floats) -> Domains:
        if self.scales is not None:
            return scaled_boxes(self.points[chosen], radii, self.scales, self.within)
        return balls(self.points[chosen], radii, self.norm, self.within)

    @property
    def _units(self) -> Floats | float:
        return 1.0 if self.scales is None else self.scales

    def _lengths(self, vectors: Floats, norm: float) -> Floats:
        """Upper bounds, which also cover two more roundings of the entries and of the result."""
        return np.linalg.norm(vectors, norm, axis=1) * (1 + self.graph.gamma) + loops.PAD
