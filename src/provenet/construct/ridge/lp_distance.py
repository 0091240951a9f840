"""The L^p distance between a formula, which may jump, and a network with one hidden layer: upper and lower sums."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.curves import slope_range
from provenet.core.box import Box
from provenet.formula.batched import BatchedFormula
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import Spans

_VALUES_AT_ONCE = 1 << 16
_MARGIN = 1 + 1e-6  # for the rounding of powers, of volumes and of sums of nonnegative terms


class Cells(NamedTuple):
    """A partition of a box. On cell i, the integrand lies between `least[i]` and `most[i]`."""

    lower: Floats
    upper: Floats
    least: Floats
    most: Floats

    def shares(self, box: Box) -> Floats:
        """Of the box's volume."""
        return np.asarray(np.prod((self.upper - self.lower) / np.subtract(box.upper, box.lower), axis=1))

    def means(self, box: Box) -> tuple[float, float]:
        """Bounds on the integrand's mean."""
        shares = self.shares(box)
        least, most = float(shares @ self.least), float((shares + TINY) @ self.most)
        return max(least / _MARGIN - TINY, 0.0), most * _MARGIN + TINY


Integrand = Callable[[Floats, Floats], tuple[Floats, Floats]]


def refined(integrand: Integrand, box: Box, most_cells: int, enough: Callable[[Cells], bool]) -> Cells:
    """Halve the cells that leave most of the integral open, until that is enough or there are too many."""
    lower, upper, sides = np.array([box.lower]), np.array([box.upper]), np.subtract(box.upper, box.lower)
    cells = Cells(lower, upper, *integrand(lower, upper))
    while len(cells.lower) < most_cells and not enough(cells):
        axes = ((cells.upper - cells.lower) / sides).argmax(axis=1)[:, None]
        low, high = (np.take_along_axis(end, axes, axis=1) for end in cells[:2])
        middle = low / 2 + high / 2
        doubt = np.where(((low < middle) & (middle < high))[:, 0], cells.shares(box) * (cells.most - cells.least), 0)
        chosen = np.argsort(-doubt)[: 1 + len(doubt) // 3]
        chosen = chosen[doubt[chosen] > min(doubt.max() / 16, 1e300)]
        if not len(chosen):
            break
        left, right = cells.upper[chosen], cells.lower[chosen]
        for ends in (left, right):
            np.put_along_axis(ends, axes[chosen], middle[chosen], axis=1)
        lower, upper = np.vstack([cells.lower[chosen], right]), np.vstack([left, cells.upper[chosen]])
        halves = lower, upper, *integrand(lower, upper)
        cells = Cells(*(np.concatenate([np.delete(a, chosen, axis=0), b]) for a, b in zip(cells, halves, strict=True)))
    return cells


def error_power(f: BatchedFormula, network: Network, p: float, scale: float) -> Integrand:
    """Bounds on |(network - f) / scale|^p on each cell. Where nothing is known, they are 0 and infinity."""

    def integrand(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        count = 1 + len(lower) * network.width // _VALUES_AT_ONCE
        with np.errstate(all="ignore"):
            parts = zip(np.array_split(lower, count), np.array_split(upper, count), strict=True)
            errors = [abs(_error(f, network, *part)) for part in parts]
            least, most = (np.hstack(end) / scale for end in zip(*((e.low, e.high) for e in errors), strict=True))
            known = np.isfinite(least) & np.isfinite(most)
            return np.where(known, np.minimum(least, 1e15) ** p, 0), np.where(known, most**p + TINY, np.inf)

    return integrand


def _error(f: BatchedFormula, network: Network, lower: Floats, upper: Floats) -> Spans:
    """By ranges, and by the mean value theorem, in which the slopes of network and formula cancel."""
    hidden, output = network.layers
    sigma, w, a = hidden.activation, hidden.weight.to_dense(), output.weight.to_dense()[0]
    centre = np.clip(lower / 2 + upper / 2, lower, upper)
    radius = np.maximum(upper - centre, centre - lower) * SAFETY
    z = centre @ w.T + hidden.bias
    rounding = gamma(w.shape[1] + 4) * (np.abs(centre) @ np.abs(w.T) + np.abs(hidden.bias)) + TINY
    reach = (radius @ np.abs(w.T) + rounding) * SAFETY

    def value(spread: Floats) -> Spans:
        return float(output.bias[0]) + _weighted(*sigma.operator.value_range(z - spread, z + spread), a)

    slopes = _weighted(*slope_range(sigma, z - reach, z + reach), a[:, None] * w)
    over_cell = value(reach)
    on_cell = over_cell.meet(_around(value(rounding), slopes, radius)) - f.values(lower, upper)
    return on_cell.meet(_around(value(rounding) - f.values(centre, centre), slopes - f.gradients(lower, upper), radius))


def _weighted(low: Floats, high: Floats, weights: Floats) -> Spans:
    """The sums of intervals times weights, which may have been rounded once."""
    plus, minus = np.maximum(weights, 0), np.minimum(weights, 0)
    size = np.maximum(np.abs(low), np.abs(high))
    error = gamma(len(weights) + 6) * (size @ (np.abs(weights) + 2.0**-960)) + TINY
    return Spans(low @ plus + high @ minus - error, high @ plus + low @ minus + error)


def _around(value: Spans, slopes: Spans, radius: Floats) -> Spans:
    swing = (abs(slopes).high * radius).sum(axis=1) * SAFETY + TINY
    return value + Spans(-swing, swing)
