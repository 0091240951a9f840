"""A ReLU network of one input that sums hinges in floats, with its error at given rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.blocks.realise import body_format
from provenet.construct.tables.pieces.gates import Shape
from provenet.core.proof import Precision
from provenet.network import Layer
from provenet.numerics.array_types import Floats
from provenet.numerics.dyadic import as_integers
from provenet.numerics.rounding import SAFETY, TINY, gamma


@dataclass(frozen=True, eq=False)
class HingeSum:
    """The function with value `start` at knots[0], slopes[0] before it, and slopes[j + 1] after knots[j].

    At depth 1 it is a sum of hinges, weighted by the changes of slope, which must be floats. At depth 2 it is a sum
    of ramps, the differences of neighbouring hinges: they are bounded, so that far less cancels in the last sum.
    """

    knots: Floats
    slopes: Floats
    start: float
    depth: int

    @classmethod
    def through(
        cls, knots: Floats, values: Floats, shape: Shape, depth: int, precision: Precision = "float64"
    ) -> "HingeSum":
        """The polyline through the corners, up to rounding, with exactly the given shape."""
        stored = body_format(precision).dtype
        knots = knots.astype(stored).astype(np.float64)
        apart = np.append(True, np.diff(knots) > 0)
        knots, values = knots[apart], values[apart]
        slopes = np.diff(values) / np.diff(knots) if len(knots) > 1 else np.zeros(1)
        if shape.bend:
            slopes = shape.bend * np.maximum.accumulate(shape.bend * slopes)
        if depth == 1:
            # On one grid, their differences are exact.
            step = float(np.spacing(stored(2 * np.abs(slopes).max())))
            slopes = np.round(slopes / step) * step
        slopes, values = (part.astype(stored).astype(np.float64) for part in (slopes, values))
        if len(slopes) == 1:
            return cls(knots[:1], np.repeat(slopes, 2), float(values[0]), depth)
        return cls(knots[1:-1], slopes, float(values[1]), depth)

    def is_valid(self) -> bool:
        if not (len(self.slopes) == len(self.knots) + 1 > 1 and (np.diff(self.knots) > 0).all()):
            return False
        if not all((np.abs(part) <= 1e200).all() for part in (self.knots, self.slopes, self.start)):
            return False
        if self.depth != 1:
            return self.depth == 2
        whole = as_integers(np.concatenate([self.slopes, np.diff(self.slopes)]))[0]
        return bool((np.diff(whole[: len(self.slopes)]) == whole[len(self.slopes) :]).all())

    @property
    def pieces(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.slopes)))

    def has(self, shape: Shape) -> bool:
        return bool((shape.trend * self.slopes >= 0).all() and (shape.bend * np.diff(self.slopes) >= 0).all())

    def layers(self) -> list[Layer]:
        count = len(self.slopes)
        hinges = Layer(np.append(-1.0, np.ones(count - 1))[:, None], np.append(self.knots[0], -self.knots), "relu")
        last = Layer(self._weights()[None], [self.start], "identity")
        if self.depth == 1:
            return [hinges, last]
        ramps = sparse.diags_array([np.ones(count), np.append(0.0, -np.ones(count - 2))], offsets=[0, 1])
        return [hinges, Layer(ramps, None, "relu"), last]

    def misses(self, x: Floats, y: Floats) -> tuple[NDArray[Any], int]:
        """The function less y at each x, exactly: integers, and the power of two that they count."""
        whole, x_exponent = as_integers(np.concatenate([x, self.knots]))
        slopes, slope_exponent = as_integers(self.slopes)
        targets, y_exponent = as_integers(np.append(y, self.start))
        exponent = min(x_exponent + slope_exponent, y_exponent)
        slopes, targets = slopes << (x_exponent + slope_exponent - exponent), targets << (y_exponent - exponent)

        points, knots = whole[: len(x)], whole[len(x) :]
        values = np.cumsum(np.concatenate([targets[-1:], slopes[1:-1] * np.diff(knots)]))
        offsets = values - slopes[1:] * knots
        offsets = np.concatenate([values[:1] - slopes[:1] * knots[:1], offsets])
        piece = np.searchsorted(self.knots, x, side="right")
        return offsets[piece] + slopes[piece] * points - targets[:-1], exponent

    def rounding_at(self, x: Floats, precision: Precision) -> float:
        """A bound on what evaluation adds at any of these points."""
        low, high = float(x.min()), float(x.max())
        if precision == "float64":
            # Whole multiples of one power of two add without error while they stay under 2^53 of it.
            x_exponent, slope_exponent = as_integers(np.append(x, self.knots))[1], as_integers(self.slopes)[1]
            grid = min(x_exponent + slope_exponent, as_integers(np.array([self.start]))[1])
            hinges, total = self._magnitudes(low, high)
            if min(grid, x_exponent, slope_exponent) > -900 and _fits(total, grid) and _fits(hinges.max(), x_exponent):
                return 0.0
        return self.rounding(low, high, precision)

    def rounding(self, low: float, high: float, precision: Precision) -> float:
        """A bound on what evaluation adds anywhere in a range. In float32 the point itself is rounded first."""
        weights, single, casts = np.abs(self._weights()), body_format("float32"), 0.0
        if precision != "float64":
            reach = max(abs(low), abs(high))
            shift = (single.unit * reach + single.smallest) * SAFETY
            low, high = low - 2 * shift, high + 2 * shift
            ends = np.abs(np.clip(np.concatenate([[low], self.knots, [high]]), low, high))
            shifts = gamma(2, single.unit) * np.maximum(ends[:-1], ends[1:]) + single.smallest
            met = (np.append(self.knots, np.inf) >= low) & (np.append(-np.inf, self.knots) <= high)
            casts = float((np.abs(self.slopes) * shifts)[met].max()) if reach < single.largest else math.inf
        elif not weights.any():
            return 0.0
        hinges, total = self._magnitudes(low, high)
        body = body_format(precision)
        underflow = max(TINY, 2 * body.smallest) * (math.fsum(weights) + len(weights) * (1 + hinges.max()))
        # A ramp subtracts two rounded hinges, and rounds again.
        ramps = 0.0 if self.depth == 1 else gamma(4, body.unit) * math.fsum(weights * hinges)
        sums = gamma(len(weights) + 2, body.unit) * (total + ramps) + ramps
        if precision != "float64" and not max(total + sums, hinges.max()) < single.largest:
            return math.inf
        if precision == "float32-io":
            casts += single.unit * (total + sums) + single.smallest
        return float((sums + casts) * SAFETY + underflow)

    def _weights(self) -> Floats:
        later = self.slopes[1:] if self.depth == 2 else np.diff(self.slopes[1:], prepend=0.0)
        return np.append(-self.slopes[0], later)

    def _magnitudes(self, low: float, high: float) -> tuple[Floats, float]:
        """The largest value of each hinge in a range, and of the absolute terms of the last sum together."""
        weights = np.abs(self._weights())
        # Each hinge is one subtraction, and is largest at an end of the range.
        hinges = np.maximum(np.append(self.knots[0] - low, high - self.knots), 0)
        values = hinges if self.depth == 1 else np.minimum(hinges, np.diff(self.knots, prepend=-np.inf, append=np.inf))
        return hinges, abs(self.start) + max(weights[0] * values[0], math.fsum(weights[1:] * values[1:]))


def _fits(value: float, exponent: int) -> bool:
    return math.isfinite(value) and math.frexp(value)[1] <= exponent + 52
