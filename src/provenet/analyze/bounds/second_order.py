"""Products in few inputs, with what they add to their tangent planes bounded as one quadratic form.

Planes charge each product's curvature on its own. In V(x) - V(f(x)) for a quadratic V much of it cancels, and the rest
is often convex, so that a tangent at its minimum loses nothing. This runs on the host.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.forward import Forms, varying
from provenet.analyze.bounds.loops import PAD, UNCOMPILED
from provenet.analyze.bounds.relaxation import Planes, Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached, inner

_MOST_NUMBERS_PER_BOX = 2**12
# A product keeps its planes if the operands' forms leave out more than this share of their gap.
_LEAST_GAIN = 0.7
_SWEEPS = 8


@dataclass(frozen=True)
class SecondOrder:
    """The lines of `layers` hold for each product less (s . a)(s . b), for its pair of slopes in `factors`.

    Here s in [-1, 1]^k stands for the varying inputs, as in `inputs`. A factor is shaped (domains, k, products).
    """

    graph: Graph
    domains: Domains
    layers: list[Relaxation]
    inputs: Forms
    factors: dict[int, tuple[Floats, Floats]]

    def bound_each(self, objective: Objective, domain_of: NDArray[Any]) -> tuple[Floats, Floats]:
        """A lower bound on each inequality of each clause, and its weights on the inputs."""
        graph, (count, k) = self.graph, objective.constants.shape
        each, total = domain_of.repeat(k), objective.constants.reshape(-1).copy()
        weights = {index: np.zeros((len(total), a.shape[2])) for index, (a, _) in self.factors.items()}

        def through(index: int, rows: Floats) -> Floats:
            layer = self.layers[index]
            if index in weights:
                weights[index][:] = rows
            return layer.node.pull_back(layer.substitute(layer.node.spread(rows), each, total))

        rows = np.ascontiguousarray(graph.backward(objective.values.reshape(len(total), -1).copy(), through))
        if objective.inputs is not None:
            rows += objective.inputs.reshape(rows.shape)
        on_products = np.hstack(list(weights.values()))
        left, right = (np.concatenate(side, axis=2) for side in zip(*self.factors.values(), strict=True))
        _add_tangents(on_products, left, right, each, self.inputs.centre, self.inputs.slopes, graph.gamma, rows, total)
        return conclude(self.domains, rows, each, total, graph.gamma).reshape(count, k), rows.reshape(count, k, -1)


def second_order(graph: Graph, domains: Domains, layers: list[Relaxation]) -> SecondOrder | None:
    """None unless the graph has products, and few enough of them and of varying inputs."""
    indices = [index for index, layer in enumerate(layers) if isinstance(layer, Planes)]
    products = sum(layers[index].node.outputs for index in indices)
    if products < 2 or domains.centre is not None or not isinstance(domains.lower, np.ndarray):
        return None
    if not 0 < products * int(varying(domains).sum(axis=1).max()) ** 2 <= _MOST_NUMBERS_PER_BOX:
        return None
    found = SecondOrder(graph, domains, list(layers), Forms.of_inputs(domains), {})

    def through(index: int, read: Forms) -> Forms:
        layer = layers[index]
        sums, _ = read.sums(layer.node, layer.slack, graph.gamma)
        if isinstance(layer, Planes):
            found.layers[index], found.factors[index] = _tangents(layer, sums, graph.gamma)
        return sums.values(layer, graph.gamma)

    replace(graph.before(indices[-1] + 1), sinks=(indices[-1],)).forward(found.inputs, through, Forms.joined)
    return found


def _tangents(layer: Planes, operands: Forms, gamma: float) -> tuple[Planes, tuple[Floats, Floats]]:
    """a b = b0 a + a0 b - a0 b0 + (a - a0)(b - b0), and but for the forms' remainders the last term is quadratic."""
    blocks, spread = layer.node.blocks, layer.node.spread
    (a0, b0), (a_left, b_left), (a_size, b_size) = map(blocks, (operands.centre, operands.remainder, operands.size))
    a_reach, b_reach = blocks(np.abs(operands.slopes).sum(axis=1))
    error = (a_left * (b_reach + b_left) + a_reach * b_left) * (1 + gamma) + 8 * gamma * a_size * b_size + PAD
    if (of_values := layer.value_errors()) is not None:
        error = (error + of_values) * (1 + gamma)
    better = error < _LEAST_GAIN * np.multiply(*blocks(layer.upper - layer.lower)) / 4
    sides = [np.stack([np.hstack([b0, a0]), spread((sign * error - a0 * b0) / 2)], axis=1) for sign in (-1, 1)]
    lines = np.where(np.tile(better, 2)[:, None, None, None], np.stack(sides, axis=1)[:, :, None], layer.lines)
    a, b = (np.where(better[:, None], each, 0.0) for each in blocks(operands.slopes))
    return replace(layer, lines=lines), (a, b)


def _is_small(weights: Floats, left: Floats, *_: Any) -> bool:
    k, products = left.shape[1:]
    return UNCOMPILED.covers(1e-6 * len(weights) * k * k * (2 * products + k + 2 * _SWEEPS))


@cached(plain=_is_small, error_model="numpy")
def _add_tangents(
    weights: Floats, left: Floats, right: Floats, domain_of: Any, centre: Floats, slopes: Floats, gamma: float,
    rows: Floats, total: Floats,
) -> None:  # fmt: skip
    """Add to each row and total a plane that lies below its quadratic form Q.

    Squares (f . s)^2 are taken out of Q as by Cholesky, and each gives way to a tangent. The rest is bounded entry by
    entry. That holds for any f and any point, so the search for good ones need not be exact.
    """
    _, k, products = left.shape
    rest, squares = np.empty((k, k)), np.empty((k, k))
    gradient, point, heights = np.empty(k), np.empty(k), np.empty(k)
    for r in range(len(rows)):
        d, size = domain_of[r], 0.0
        for i in range(k):
            for j in range(i + 1):
                entry = 0.0
                for n in range(products):
                    one, other = left[d, i, n] * right[d, j, n], left[d, j, n] * right[d, i, n]
                    entry += weights[r, n] * (one + other) / 2
                    size += abs(weights[r, n]) * (abs(one) + abs(other))
                rest[i, j] = rest[j, i] = entry
        least, count = _least_by_entries(rest), 0
        for step in range(k):
            pivot = 0
            for i in range(k):
                pivot = i if rest[i, i] > rest[pivot, pivot] else pivot
            if not rest[pivot, pivot] > 0:
                break
            for i in range(k):
                squares[step, i] = rest[pivot, i] / np.sqrt(rest[pivot, pivot])
            for i in range(k):
                for j in range(k):
                    rest[i, j] -= squares[step, i] * squares[step, j]
            bound = _least_by_entries(rest)
            if bound >= least - 2.0**-40 * size:
                least, count = bound, step + 1

        for i in range(k):
            gradient[i] = point[i] = heights[i] = 0.0
            for axis in range(rows.shape[1]):
                gradient[i] += slopes[d, i, axis] * rows[r, axis]
        for _ in range(_SWEEPS):
            for i in range(k):
                slope, bend = gradient[i], 0.0
                for m in range(count):
                    slope, bend = slope + 2 * heights[m] * squares[m, i], bend + 2 * squares[m, i] ** 2
                if bend > 0:
                    move = min(max(point[i] - slope / bend, -1.0), 1.0) - point[i]
                    point[i] += move
                    for m in range(count):
                        heights[m] += move * squares[m, i]

        for m in range(count):
            reach = abs(heights[m])
            for i in range(k):
                reach += abs(squares[m, i])
            least, size = least - heights[m] ** 2, size + reach**2
        for i in range(k):
            tilt = 0.0
            for m in range(count):
                tilt += 2 * heights[m] * squares[m, i]
            for axis in range(rows.shape[1]):
                if slopes[d, i, axis] != 0:
                    weight = tilt / slopes[d, i, axis]
                    rows[r, axis] += weight
                    least, size = least - weight * centre[d, axis], size + abs(weight * centre[d, axis])
        total[r] += least - (gamma + 2.0**-50 * (products + k * k)) * size - PAD


@inner()
def _least_by_entries(form: Floats) -> float:
    least = 0.0
    for i in range(len(form)):
        for j in range(len(form)):
            least -= 0.0 if i == j and form[i, j] > 0 else abs(form[i, j])
    return least
