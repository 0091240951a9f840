"""Many intervals at once, in float64.

Arithmetic is rounded outward. The elementary functions of NumPy, SciPy and PyTorch carry no proof, so their values are
widened by `ULPS`, which tests hold against mpmath. An end that is NaN means that nothing is known.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from flint import arb, fmpq

from provenet.numerics.devices.device import Array
from provenet.numerics.rounding import TINY, down, up

ULPS = 64
# The same as a share of a value.
ALLOWANCE = ULPS * 2.0**-52


@dataclass(frozen=True)
class Spans:
    """Intervals, as arrays of their ends. The operations are those of `Interval`."""

    low: Array
    high: Array

    @staticmethod
    def of(value: float | fmpq | arb) -> "Spans":
        """The floats on either side of a number."""
        ends = (down(value), up(value)) if isinstance(value, fmpq | arb) else (value, value)
        return Spans(*map(np.float64, ends))

    @staticmethod
    def hull(*values: Array, ulps: int = 0) -> "Spans":
        """Two more ulps cover the rounding of the values, if they come from one operation, and of this widening."""
        low, high, share = reduce(np.minimum, values), reduce(np.maximum, values), (ulps + 2) * 2.0**-52
        return Spans(low - (share * np.abs(low) + TINY), high + (share * np.abs(high) + TINY))

    def __neg__(self) -> "Spans":
        return Spans(-self.high, -self.low)

    def __abs__(self) -> "Spans":
        return Spans(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def __add__(self, other: "Spans") -> "Spans":
        return Spans.hull(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Spans") -> "Spans":
        return self + -other

    def __mul__(self, other: "Spans") -> "Spans":
        return Spans.hull(*(a * b for a in (self.low, self.high) for b in (other.low, other.high)))

    def __radd__(self, number: float) -> "Spans":
        return Spans.hull(number + self.low, number + self.high)

    def __rsub__(self, number: float) -> "Spans":
        return number + -self

    def __rmul__(self, number: float) -> "Spans":
        return Spans.hull(number * self.low, number * self.high)

    def __pow__(self, exponent: int) -> "Spans":
        if exponent in (0, 1):
            return self if exponent else Spans.of(1)
        base = self if exponent % 2 else abs(self)
        power = Spans.hull(np.power(base.low, float(exponent)), np.power(base.high, float(exponent)), ulps=ULPS)
        return power.unless((self.low <= 0) & (self.high >= 0)) if exponent < 0 else power

    def real_power(self, exponent: "Spans") -> "Spans":
        """The enclosure of max(x, 0) ** y."""
        base = self.clamp(0)
        powers = (np.power(x, y) for x in (base.low, base.high) for y in (exponent.low, exponent.high))
        return Spans.hull(*powers, ulps=ULPS)

    def clamp(self, least: float | None, most: float | None = None) -> "Spans":
        return Spans(np.clip(self.low, least, most), np.clip(self.high, least, most))

    def meet(self, other: "Spans") -> "Spans":
        """The intersection of two enclosures of the same numbers."""
        return Spans(np.fmax(self.low, other.low), np.fmin(self.high, other.high))

    def unless(self, unknown: Array) -> "Spans":
        return Spans(np.where(unknown, np.nan, self.low), np.where(unknown, np.nan, self.high))
