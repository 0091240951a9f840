"""The backward pass and the bounds on neurons (step 1), for a batch of nodes, in float64 with its rounding paid for.

Why the floats are sound. A node without runs may claim anything, so take one that has a run. Its bounds then hold, and
by the range condition they stay below 2^73. Let n be the longest sum, k the number of layers, and S = |W| m + B.

- A sum of n products, in any order, errs by little more than n UNIT times the total of their magnitudes. Each term of
  t meets at most n + 4 k + 4 roundings on its way into the total. W and b are off by at most (n + 64) UNIT of S.
- So for a weight w on a sum z, the errors of W, b, w W, w . b, |w| . e and of w itself come to less than `gamma` |w| S.
  That much is part of each e, and the pass pays |w| . e. It covers the intervals too.
- An intercept, a multiplier, a mixture and a least value each give up `gamma` times their own magnitude.
- A product that underflows loses 2^-1074, times at most 2^240 of counts, magnitudes and mixtures. `TINY` covers that.
- After an overflow t is not finite, for good. Then the least value is minus infinity.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..outcome import require
from ..rounding import UNIT, down
from .evidence import CLAUSE_ROW, LOWER_ROW, Evidence, spread
from .layers import Layer

TINY = 2.0**-800
BATCH_ENTRIES = 2**17


@dataclass(frozen=True)
class Context:
    """What all nodes share."""

    layers: list[Layer]
    evidence: Evidence
    gamma: float
    longest: int

    @classmethod
    def of(cls, layers: list[Layer], evidence: Evidence, inequalities: int) -> "Context":
        longest = max(inequalities, *(max(layer.W.shape) for layer in layers))
        return cls(layers, evidence, 4 * (longest + 2 * len(layers) + 64) * UNIT, longest)


class Lines:
    """For each node and neuron of a layer: its l, u and e, and usual z <= max(z, 0) <= chord z + intercept."""

    def __init__(self, lower: np.ndarray, upper: np.ndarray, error: np.ndarray, gamma: float) -> None:
        self.lower, self.upper, self.error = lower, upper, np.ascontiguousarray(error)
        self.usual = (upper > -(1 + 2.0**-10) * lower).astype(np.float64)
        top = np.maximum(upper, 0)
        self.chord = np.where(lower >= 0, 1.0, top / (top - lower))
        # max(z, 0) - chord z is convex, so it is largest at an end, however the chord's slope was rounded.
        self.intercept = (1 + gamma) * np.maximum(-self.chord * np.minimum(lower, 0), (1 - self.chord) * top) + TINY


def batches(count: int, width: int) -> Iterator[slice]:
    """Runs of so few items that arrays with `width` entries for each stay small."""
    size = max(BATCH_ENTRIES // width, 16)
    return (slice(start, start + size) for start in range(0, count, size))


def backward(
    context: Context, lines: list[Lines], nodes: np.ndarray, a: np.ndarray, t: np.ndarray, rows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Functions of the inputs that are at most a . h + t on all runs, where h is of the last layer that has `lines`.

    Function i is for place nodes[i] of the batch, and takes the hints of rows[i] if there are rows.
    """
    layers = context.layers[: len(lines)]
    if rows is not None and layers:
        slopes = context.evidence.slopes.dense(rows, layers[-1].neurons.stop, missing=-1.0) / 255
        multipliers = context.evidence.multipliers.dense(rows, layers[-1].neurons.stop)
    for layer, line in zip(layers[::-1], lines[::-1], strict=True):
        w = a
        if layer.relu:
            alpha = line.usual[nodes]
            if rows is not None:
                alpha = np.where(slopes[:, layer.neurons] < 0, alpha, slopes[:, layer.neurons])
            negative = np.minimum(a, 0)
            w = (a - negative) * alpha + negative * line.chord[nodes]
            t = t + np.vecdot(negative, line.intercept[nodes])
        if rows is not None and (beta := multipliers[:, layer.neurons]).any():
            lower, upper = line.lower[nodes], line.upper[nodes]
            room = context.gamma * magnitude(lower, upper)
            w = w - beta
            t = t + np.vecdot(beta, np.where(beta > 0, lower - room, upper + room))
        t = t + w @ layer.b - np.vecdot(np.abs(w), line.error[nodes])
        a = w @ layer.W
    return a, t


def least_value(a: np.ndarray, t: np.ndarray, L: np.ndarray, U: np.ndarray, gamma: float) -> np.ndarray:
    """At most a . x + t on the box, for each function."""
    terms = a * np.where(a > 0, L, U)
    value = t + (terms.sum(axis=1) - gamma * np.abs(terms).sum(axis=1) - TINY)
    return np.where(np.isfinite(value), down(value), -np.inf)


def magnitude(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(lower), np.abs(upper))


def bound_neurons(
    context: Context, numbers: np.ndarray, L: np.ndarray, U: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Step 1, for the nodes with these numbers, boxes and inherited bounds. It gives their new l, u and e."""
    evidence, gamma = context.evidence, context.gamma
    owners, rows = spread(evidence.row_starts, numbers)
    kinds, targets = evidence.kinds[rows], evidence.row_targets[rows].astype(np.int64)
    at_root = (numbers < evidence.roots).any()
    lines: list[Lines] = []
    p, q = L, U
    for layer in context.layers:
        m, absolute = magnitude(p, q), np.abs(layer.W)
        in_range = not at_root or (1 + gamma) * layer.growth * m.max(initial=1.0) <= 2.0**72
        require(in_range, f"the sums of layer {len(lines) + 1} may overflow: the range condition fails")
        size = m @ absolute.T + layer.B
        e = gamma * size + TINY + (layer.relative * size + layer.flushed if evidence.rounding else 0)
        centre, radius = (p + q) / 2 @ layer.W.T + layer.b, (q - p) / 2 @ absolute.T + e
        # The lower bounds on z and on -z, of which fmax ignores any that is not a number.
        least = np.fmax([lower[:, layer.neurons], -upper[:, layer.neurons]], [centre - radius, -centre - radius])

        unstable = np.nonzero(np.broadcast_to((least < 0).all(axis=0) & (layer.relu and bool(lines)), least.shape))
        here = (kinds != CLAUSE_ROW) & (targets >= layer.neurons.start) & (targets < layer.neurons.stop)
        hinted = (np.where(kinds[here] == LOWER_ROW, 0, 1), owners[here], targets[here] - layer.neurons.start)
        for (sides, nodes, neurons), hints in ((unstable, None), (hinted, rows[here])):
            for part in batches(len(nodes), context.longest + (0 if hints is None else layer.neurons.start)):
                side, node, i = sides[part], nodes[part], neurons[part]
                sign = 1.0 - 2 * side
                a, t = sign[:, None] * layer.W[i], sign * layer.b[i] - e[node, i]
                a, t = backward(context, lines, node, a, t, None if hints is None else hints[part])
                np.maximum.at(least, (side, node, i), least_value(a, t, L[node], U[node], gamma))

        lines.append(Lines(least[0], -least[1], e, gamma))
        p, q = (np.maximum(least[0], 0), np.maximum(-least[1], 0)) if layer.relu else (least[0], -least[1])
    lower, upper, error = zip(*((line.lower, line.upper, line.error) for line in lines), strict=True)
    return np.hstack(lower), np.hstack(upper), np.hstack(error)
