"""Bounds on a network's Lipschitz constant, with the same norm on inputs and outputs."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from flint import arb

from provenet.analyze.bounds.domains import DUAL_NORM, Domains, steepest_direction
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.lipschitz.operator_norms import matrix_norms, node_norm
from provenet.analyze.search.witness import enclose_outputs
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.graph import Graph
from provenet.graph.operations import SmoothOperation
from provenet.network import Network
from provenet.network.calculus.lowering import without_pooling
from provenet.network.softmax import Softmax
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import down, up


def by_weight_bound(network: Network, norm: float) -> float:
    """C^L (B d_max)^(L + 1) in the max norm (Lemma 13.2), where d_max counts inputs and outputs too."""
    layers = without_pooling(network).layers
    largest = max(np.abs(layer.weight.to_csr().data).max(initial=0) for layer in layers)
    widest = max(network.inputs, *(layer.outputs for layer in layers))
    slopes = [max(layer.activation.lipschitz, float(layer.identity.any())) for layer in layers[:-1]]
    bound = arb(max(slopes, default=1)) ** len(slopes) * (arb(largest) * widest) ** len(layers)
    return up(bound * arb(network.outputs) ** arb(1 / norm))


def of_softmax(rule: Softmax, norm: float) -> float:
    """From the Jacobian's sums by rows and by columns, between which the 2-norm lies.

    For diag(p) - p p^T both are at most 2 p (1 - p). For the logarithm's I - 1 p^T, they are 2 and the classes' number.
    """
    return up(arb(rule.classes) ** arb(1 / norm) * arb(2) ** arb(1 - 1 / norm)) if rule.log else 0.5


def by_norms(
    graph: Graph, norm: float, on: tuple[Domains, Sequence[Relaxation]] | None = None, deadline: Deadline = NEVER
) -> float:
    """The product of the nodes' norms. On a box, only the slopes there count, and fixed inputs not at all."""

    def through(index: int, read: tuple[arb, Floats]) -> tuple[arb, Floats]:
        node, (constant, moving) = graph.nodes[index], read
        if on is None:
            own = math.inf if isinstance(node, SmoothOperation) else node.layer.activation.lipschitz
            steepest = np.where(node.bends, own, 1.0)
        else:
            steepest = np.abs(on[1][index].slope_range(0)).max(axis=0)
        still_moving = 1.0 * (steepest != 0).reshape(-1, node.outputs).any(axis=0)
        return constant * node_norm(node, steepest, moving, norm, deadline.remaining), still_moving

    def join(each: list[tuple[arb, Floats]]) -> tuple[arb, Floats]:
        return _norm([arb(up(constant)) for constant, _ in each], norm), np.concatenate([moving for _, moving in each])

    moving = np.ones(graph.inputs) if on is None else 1.0 * (on[0].lower[0] < on[0].upper[0])
    return up(graph.forward((arb(1), moving), through, join)[0])


def by_jacobians(graph: Graph, layers: Sequence[Relaxation], domains: Domains, norm: float) -> tuple[Floats, Floats]:
    """A bound for each box from its interval Jacobian, and how much each input adds to it."""
    count, outputs = len(domains), graph.outputs
    rows, domain_of = np.tile(np.eye(outputs), (count, 1)), np.arange(count).repeat(outputs)
    moving = (domains.lower < domains.upper)[:, None]
    enclosure = enclose_gradients(graph, layers, rows, domain_of)
    centre, radius = (np.where(moving, each.reshape(count, outputs, -1), 0) for each in enclosure)
    largest = np.abs(centre) + radius
    bounds = matrix_norms(largest, norm)
    if norm == 2 and outputs > 1:
        bounds = np.minimum(bounds, np.nextafter(matrix_norms(centre, 2) + matrix_norms(radius, 2), np.inf))
    return bounds, largest.sum(axis=1)


class Steepest:
    """The search from below. `lower` is a difference quotient that is proved at `witness` and a point near it."""

    def __init__(self, graph: Graph, box: Domains, norm: float) -> None:
        self._graph, self._box, self._norm = graph, box, norm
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
        count = int(np.clip(2e7 / (self._graph.size + 30 * self._graph.widest), 8, 512))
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
            weights = rng.normal(size=(len(moved[::2]), self._graph.outputs))
            steps[::2] = np.sign(self._graph.gradient(self._graph.evaluate(moved[::2])[1], weights)) * np.abs(
                steps[::2, :1]
            )
            moved = box.project(moved + reach * (box.upper - box.lower) * np.nan_to_num(steps))
            points, slopes = np.vstack([points, moved]), np.append(slopes, self.offer(moved))

    def offer(self, points: Floats) -> Floats:
        """Estimate the Jacobian's norm at each point, by the power method (Boyd 1974) from a few starts."""
        graph, norm, outputs = self._graph, self._norm, self._graph.outputs
        _, sums = graph.evaluate(points)
        slopes = [node.slope(z) for node, z in zip(graph.nodes, sums, strict=True)]
        best, directions = np.zeros(len(points)), np.zeros_like(points)
        for start in np.linspace(0, outputs - 1, min(outputs, 10 if norm != 2 else 2)).astype(int):
            covector = np.tile(np.arange(outputs) == start, (len(points), 1)) * 1.0
            for _ in range(1 if outputs == 1 else 6 if norm == 2 else 2):
                direction = steepest_direction(graph.gradient(sums, covector) * self._moving, norm)
                change = graph.derivative(slopes, direction)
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
        (low0, high0), (low1, high1) = (enclose_outputs(self._graph, x, x) for x in (start, end))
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
