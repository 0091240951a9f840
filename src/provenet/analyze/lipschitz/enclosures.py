"""Bounds on a network's Lipschitz constant, with the same norm on inputs and outputs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

import numpy as np
from flint import arb

from provenet.analyze.bounds.domains import DUAL_NORM, Domains, steepest_direction
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.stages import Stages
from provenet.analyze.lipschitz.operator_norms import layer_norm, matrix_norms
from provenet.analyze.search.frontier import Frontier, Parts, batch_size, select, work_off
from provenet.analyze.search.halving import divisible, halve, pack_sums, unpack_sums
from provenet.analyze.search.witness import enclose_outputs
from provenet.core.deadline import NEVER, Deadline, TimeUp
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import down, up


def by_weight_bound(stages: Stages, norm: float) -> float:
    """C^L (B d_max)^(L + 1) in the max norm (Lemma 13.2), where d_max counts inputs and outputs too."""
    largest = max(np.abs(stage.weight.to_csr().data).max(initial=0) for stage in stages.layers)
    slopes = [max(s.layer.activation.lipschitz, float(s.layer.identity.any())) for s in stages.layers[:-1]]
    bound = arb(max(slopes, default=1)) ** len(slopes) * (arb(largest) * stages.widest) ** len(stages.layers)
    return up(bound * arb(stages.network.outputs) ** arb(1 / norm))


def layer_norms(
    stages: Stages, norm: float, on: tuple[Domains, Sequence[Relaxation]] | None = None, deadline: Deadline = NEVER
) -> list[float]:
    """A bound for each layer. On a box, a neuron counts with its steepest slope there, and a fixed input not at all."""
    moving = np.ones(stages.network.inputs) if on is None else 1.0 * (on[0].lower[0] < on[0].upper[0])
    norms = []
    for index, stage in enumerate(stages.layers):
        if on is None:
            steepest = np.where(stage.bends, stage.layer.activation.lipschitz, 1.0)
        else:
            steepest = np.abs(stage.slope_range(on[1][index].lower[0], on[1][index].upper[0])).max(axis=0)
        norms.append(layer_norm(stage, steepest, moving, norm, deadline.remaining))
        moving = 1.0 * (steepest != 0)
    return norms


def product_up(factors: Sequence[float]) -> float:
    return up(math.prod(map(arb, factors), start=arb(1)))


def by_jacobians(stages: Stages, layers: Sequence[Relaxation], domains: Domains, norm: float) -> tuple[Floats, Floats]:
    """A bound for each box from its interval Jacobian, and how much each input adds to the doubt."""
    count, outputs = len(domains), stages.network.outputs
    rows, owners = np.tile(np.eye(outputs), (count, 1)), np.arange(count).repeat(outputs)
    moving = (domains.lower < domains.upper)[:, None]
    enclosure = enclose_gradients(layers, rows, owners, stages.gamma)
    centre, radius = (np.where(moving, each.reshape(count, outputs, -1), 0) for each in enclosure)
    largest = np.abs(centre) + radius
    bounds = matrix_norms(largest, norm)
    if norm == 2 and outputs > 1:
        bounds = np.minimum(bounds, np.nextafter(matrix_norms(centre, 2) + matrix_norms(radius, 2), np.inf))
    return bounds, largest.sum(axis=1)


class Steepest:
    """The search from below. `lower` is a difference quotient that is proved at `witness` and a point near it."""

    def __init__(self, stages: Stages, box: Domains, norm: float) -> None:
        self._stages, self._box, self._norm = stages, box, norm
        self._moving = np.nextafter(box.lower, np.inf) < box.upper
        self._best: tuple[float, Floats, Floats] = (-1.0, box.lower[0], box.lower[0])

    @property
    def estimate(self) -> float:
        return self._best[0]

    def search(self, deadline: Deadline) -> None:
        """Sample the box, then let the steepest points wander by ever smaller steps; a few times over."""
        for seed in range(3):
            if not seed or deadline.remaining > 0:
                self._wander(np.random.default_rng(seed), deadline)

    def _wander(self, rng: np.random.Generator, deadline: Deadline) -> None:
        box = self._box
        count = int(np.clip(2e7 / (self._stages.network.size + 30 * self._stages.widest), 8, 512))
        shares = rng.uniform(-0.1, 1.1, (4 * count, box.lower.shape[1]))
        # Among many inputs, uniform points are all alike, so half get a level and a spread of their own.
        shares[::2] = rng.uniform(-0.5, 1.5, (2 * count, 1)) + 2 * rng.random((2 * count, 1)) * (shares[::2] - 0.5)
        shares = np.clip(shares, 0, 1)
        points = box.lower * (1 - shares) + box.upper * shares
        slopes = self.offer(points)
        for reach in np.geomspace(0.5, 0.002, 40):
            if deadline.remaining <= 0:
                break
            leaders = np.argsort(-slopes)[: max(2, count // 8)]
            points, slopes = points[leaders], slopes[leaders]
            moved = points[rng.integers(len(points), size=count)]
            steps = rng.normal(size=moved.shape)
            # Half follow a gradient, which leads to where the outputs change.
            weights = rng.normal(size=(len(moved[::2]), self._stages.network.outputs))
            steps[::2] = np.sign(self._stages.gradient(self._stages.forward(moved[::2]), weights)) * np.abs(
                steps[::2, :1]
            )
            moved = box.project(moved + reach * (box.upper - box.lower) * np.nan_to_num(steps))
            points, slopes = np.vstack([points, moved]), np.append(slopes, self.offer(moved))

    def offer(self, points: Floats) -> Floats:
        """Estimate the Jacobian's norm at each point, by the power method (Boyd 1974) from a few starts."""
        stages, norm, outputs = self._stages, self._norm, self._stages.network.outputs
        sums = stages.forward(points)
        slopes = [stage.slope(z) for stage, z in zip(stages.layers, sums, strict=True)]
        best, directions = np.zeros(len(points)), np.zeros_like(points)
        for start in np.linspace(0, outputs - 1, min(outputs, 10 if norm != 2 else 2)).astype(int):
            covector = np.tile(np.arange(outputs) == start, (len(points), 1)) * 1.0
            for _ in range(1 if outputs == 1 else 6 if norm == 2 else 2):
                change = direction = steepest_direction(stages.gradient(sums, covector) * self._moving, norm)
                for stage, slope in zip(stages.layers, slopes, strict=True):
                    change = stage.weight.apply(change) * slope
                covector = steepest_direction(change, DUAL_NORM[norm])
            gain = np.nan_to_num(np.linalg.norm(change, norm, axis=1), posinf=0)
            directions[gain > best], best = direction[gain > best], np.maximum(best, gain)
        leader = best.argmax()
        if best[leader] > self._best[0]:
            self._best = float(best[leader]), points[leader], directions[leader]
        return best

    def prove(self) -> tuple[float, Floats]:
        _, point, direction = self._best
        lower, width = 0.0, (self._box.upper - self._box.lower)[0]
        unit = np.where(direction != 0, width / np.abs(direction), np.inf).min() if direction.any() else 0.0
        witness = point
        for share in (1e-2, 1e-4, 1e-6, 1e-8):
            step = share * unit * direction
            # Moved inward, so that the whole step fits where the point lies on a face.
            start = np.clip(point, self._box.lower[0] + np.maximum(-step, 0), self._box.upper[0] - np.maximum(step, 0))
            start, end = self._box.project(np.stack([start, start + step]))
            if (quotient := self._quotient(start, end)) > lower:
                lower, witness = quotient, start
        return lower, witness

    def _quotient(self, start: Floats, end: Floats) -> float:
        (low0, high0), (low1, high1) = (enclose_outputs(self._stages, x, x) for x in (start, end))
        rise = np.nextafter(np.fmax(np.fmax(low1 - high0, low0 - high1), 0), 0)
        run = [abs(Fraction(a) - Fraction(b)) for a, b in zip(start.tolist(), end.tolist(), strict=True)]
        if not any(run):
            return 0.0
        lengths = [arb(each.numerator) / each.denominator for each in run]
        return max(0.0, down(_norm(list(map(arb, rise.tolist())), self._norm) / _norm(lengths, self._norm)))


def _norm(magnitudes: list[arb], norm: float) -> arb:
    if norm == math.inf:
        largest = magnitudes[0]
        for each in magnitudes:
            largest = largest.max(each)
        return largest
    return sum(magnitudes, arb(0)) if norm == 1 else sum((each * each for each in magnitudes), arb(0)).sqrt()


def by_branching(
    stages: Stages, box: Domains, norm: float, steepest: Steepest, gap: float, deadline: Deadline, threads: int
) -> float:
    """The largest bound of `by_jacobians` over ever smaller boxes. A constant on each of them is one on their union."""
    neurons = sum(stage.width for stage in stages.layers)
    unknown = np.tile([[[-np.inf], [np.inf]]], neurons)
    whole = {"lower": box.lower, "upper": box.upper, "sums": unknown}
    frontier = Frontier(whole | {"priority": np.full(1, -np.inf), "depth": np.zeros(1, int)})
    closed_bounds = [0.0]

    def step(parts: Parts) -> Parts:
        domains = Domains(parts["lower"], parts["upper"])
        layers = propagate(stages, domains, known=unpack_sums(stages, parts["sums"]), deadline=deadline)
        bounds, weights = by_jacobians(stages, layers, domains, norm)
        bounds = np.minimum(bounds, -parts["priority"])
        steepest.offer(domains.lower / 2 + domains.upper / 2)
        # Around a point where kinks meet, no box is small enough, so a bound that was reached once is not chased again.
        enough = max((1 + gap) * steepest.estimate, *closed_bounds[-1:])
        closed = (bounds <= enough) | (parts["depth"] > 24 * box.lower.shape[1]) | ~divisible(parts).any(axis=1)
        closed_bounds.append(max(closed_bounds[-1], bounds[closed].max(initial=0)))
        deadline.progress(f"The Lipschitz constant lies between {steepest.estimate:.4g} and about {bounds.max():.4g}")
        parts = select(parts | {"sums": pack_sums(layers), "priority": -bounds, "depth": parts["depth"] + 1}, ~closed)
        return halve(parts, np.minimum(weights[~closed], 1e200) * (parts["upper"] - parts["lower"]))

    with suppress(TimeUp):
        work_off(frontier, step, batch_size(neurons * stages.network.outputs), threads, deadline)
    return float(max(*closed_bounds, -frontier.column("priority").min(initial=0)))
