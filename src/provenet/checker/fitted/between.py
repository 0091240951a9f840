"""The distance of a fit from the interpolants of a table whose rows are a grid."""

from itertools import combinations

import numpy as np

from ..formula.intervals import above, below
from ..networks.covers import Cover
from ..networks.layers import FLOAT32, Network
from ..networks.table_claim import Between
from ..outcome import expect
from .cells import Cells, in_batches
from .models import Model, maximum
from .spans import Span, padded

MOST_VARYING = 12
LARGER_SETS = 1.14  # Above 1 + exp(-2).
Inputs = tuple[int, ...]  # A set of the inputs that vary.


def check_between(network: Network, claim: Between, cover: Cover) -> None:
    axes = claim.axes
    varying = [i for i, axis in enumerate(axes) if len(axis) > 1]
    expect(len(varying) <= MOST_VARYING, f"the grid has more than {MOST_VARYING} inputs that vary")
    ends = np.array([claim.targets.T] * 2)
    for at, means in claim.means.items():
        ends[:, :, at] = list(map(below, means)), list(map(above, means))
    targets = Span(*np.reshape(ends, (2, network.outputs, *(len(axes[i]) for i in varying))))

    def test(x: Model) -> np.ndarray:
        places = [np.searchsorted(axes[i][1:-1], x.span.low[i], side="right") for i in varying]
        t = [_scaled(x[i], axes[i][at], axes[i][at + 1]) for i, at in zip(varying, places, strict=True)]
        if network.outer is FLOAT32:  # A run rounds the point first.
            moved = padded(FLOAT32.unit * x.span.size + FLOAT32.least)
            x += Span(-moved, moved)
        cells, margins = Cells(network, x), []
        for k in range(network.outputs):
            for distance in _distances(cells.outputs[k], _coefficients(targets[k], places), t, claim.kind):
                margins.append((Span.of(claim.upper[k]) - cells.rounding[k] - distance).low)
        return np.min(margins, axis=0)

    lower, higher = (_corners([axis[part] if len(axis) > 1 else axis for axis in axes]) for part in np.s_[:-1, 1:])
    cover("between", lower, higher, in_batches(network, test, 2 ** len(varying), narrow=True))


def _corners(axes: list[np.ndarray]) -> np.ndarray:
    points = np.zeros((1, 0))
    for axis in axes:
        points = np.c_[np.repeat(points, len(axis), axis=0), np.tile(axis, len(points))]
    return points


def _scaled(x: Model, low: np.ndarray, high: np.ndarray) -> Model:
    return ((x - low) * ((Span.of(high) - low).inverse() * 2) - 1.0) & Span(-1.0, 1.0)


def _coefficients(targets: Span, places: list[np.ndarray]) -> dict[Inputs, Span]:
    """The multilinear interpolant on each cell is the sum of c times the product of t over each set of inputs."""
    if not places:
        return {(): targets}
    corners = np.indices([2] * len(places))[..., None]
    found: dict[Inputs, Span] = {(): targets[tuple(at + corner for at, corner in zip(places, corners, strict=True))]}
    for i in range(len(places)):
        means = {inputs: (c[1] + c[0]) * 0.5 for inputs, c in found.items()}
        found = means | {(*inputs, i): (c[1] - c[0]) * 0.5 for inputs, c in found.items()}
    return found


def _distances(y: Model, c: dict[Inputs, Span], t: list[Model], kind: str) -> list[np.ndarray]:
    """Bounds, of which the largest is one on the distance of y from each interpolant."""
    products: dict[Inputs, Model] = {(): y.constant(Span.of(1.0))}
    for inputs in sorted(c, key=len)[1:]:
        products[inputs] = products[inputs[:-1]] * t[inputs[-1]]
    for inputs in c:
        y -= products[inputs] * c[inputs]
    if kind == "multilinear":
        return [y.span.size]
    larger = LARGER_SETS * sum(c[inputs].size for inputs in c if len(inputs) > 2)
    least = most = y  # Of y less an interpolant, apart from the larger sets.
    for i, j in combinations(range(len(t)), 2):
        top = -(products[i, j] + maximum(t[i] - t[j], t[j] - t[i]) - 1.0)
        bottom = top if kind == "mesh" else maximum(t[i] + t[j], -t[i] - t[j]) - products[i, j] - 1.0
        plus, minus = (Span(np.maximum(side.low, 0), np.maximum(side.high, 0)) for side in (c[i, j], -c[i, j]))
        least, most = least - top * plus + bottom * minus, most - bottom * plus + top * minus
    return [y.span.size, padded(np.maximum(-least.span.low, most.span.high) + larger)]
