"""A ReLU network of one input that sums hinges in floats, with its error at given rows."""

import math
from dataclasses import dataclass

import numpy as np
from flint import fmpq
from scipy import sparse

from provenet.construct.tables.pieces.gates import Shape
from provenet.network import Layer
from provenet.numerics.array_types import Floats
from provenet.numerics.dyadic import as_integers, power_of_two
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
    def through(cls, knots: Floats, values: Floats, shape: Shape, depth: int) -> "HingeSum":
        """The polyline through the corners, up to rounding, with exactly the given shape."""
        apart = np.append(True, np.diff(knots) > 0)
        knots, values = knots[apart], values[apart]
        slopes = np.diff(values) / np.diff(knots) if len(knots) > 1 else np.zeros(1)
        if shape.bend:
            slopes = shape.bend * np.maximum.accumulate(shape.bend * slopes)
        if depth == 1:
            # On one grid, their differences are exact.
            step = math.ulp(2 * np.abs(slopes).max())
            slopes = np.round(slopes / step) * step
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

    def errors(self, x: Floats, y: Floats) -> tuple[fmpq, int, float]:
        """The exact largest distance from a row, that row, and a bound on what float64 evaluation adds at any row."""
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
        misses = np.abs(offsets[piece] + slopes[piece] * points - targets[:-1])
        worst = int(misses.argmax())
        rounding = self._rounding(float(x.min()), float(x.max()), x_exponent, slope_exponent)
        return misses[worst] * power_of_two(exponent), worst, rounding

    def _weights(self) -> Floats:
        later = self.slopes[1:] if self.depth == 2 else np.diff(self.slopes[1:], prepend=0.0)
        return np.append(-self.slopes[0], later)

    def _rounding(self, low: float, high: float, x_exponent: int, slope_exponent: int) -> float:
        weights = np.abs(self._weights())
        if not weights.any():
            return 0.0
        # Each hinge is one subtraction, and is largest at an end of the range.
        hinges = np.maximum(np.append(self.knots[0] - low, high - self.knots), 0)
        values = hinges if self.depth == 1 else np.minimum(hinges, np.diff(self.knots, prepend=-np.inf, append=np.inf))
        total = abs(self.start) + max(weights[0] * values[0], math.fsum(weights[1:] * values[1:]))

        # Whole multiples of one power of two add without error while they stay under 2^53 of it.
        grid = min(x_exponent + slope_exponent, as_integers(np.array([self.start]))[1])
        if min(grid, x_exponent, slope_exponent) > -900 and _fits(total, grid) and _fits(hinges.max(), x_exponent):
            return 0.0
        underflow = TINY * (math.fsum(weights) + len(weights) * (1 + hinges.max()))
        # A ramp subtracts two rounded hinges, and rounds again.
        ramps = 0.0 if self.depth == 1 else gamma(4) * math.fsum(weights * hinges)
        return float((gamma(len(weights) + 2) * (total + ramps) + ramps) * SAFETY + underflow)


def _fits(value: float, exponent: int) -> bool:
    return math.isfinite(value) and math.frexp(value)[1] <= exponent + 52
