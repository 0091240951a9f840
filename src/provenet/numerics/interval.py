"""Intervals whose ends come from Arb balls.

A ball is sharp when narrow but not when wide: the square of [0, 1] as a ball reaches below zero. Keeping the two
ends apart makes each operation tight, and keeps an end that is exactly 0 or 1 exact.
"""

from flint import arb, fmpq

from provenet.numerics.rounding import down, up


class Unbounded(ArithmeticError):
    """No finite enclosure was found, as near a pole."""


class Interval:
    """All reals from the least number of the ball `low` to the greatest of the ball `high`."""

    __slots__ = ("high", "low")

    def __init__(self, low: arb, high: arb) -> None:
        if not (low.is_finite() and high.is_finite()):
            raise Unbounded
        self.low: arb = low.lower()
        self.high: arb = high.upper()

    @staticmethod
    def of(low: float | fmpq | arb, high: float | fmpq | arb | None = None) -> "Interval":
        return Interval(arb(low), arb(low if high is None else high))

    @staticmethod
    def hull(*balls: arb) -> "Interval":
        if not all(map(arb.is_finite, balls)):
            raise Unbounded
        return Interval(min(map(arb.lower, balls)), max(map(arb.upper, balls)))

    def __repr__(self) -> str:
        return f"Interval{self.floats()}"

    def floats(self) -> tuple[float, float]:
        return down(self.low), up(self.high)

    def ball(self) -> arb:
        return self.low.union(self.high)

    def magnitude(self) -> arb:
        return max(self.low.abs_upper(), self.high.abs_upper())

    def meet(self, other: "Interval") -> "Interval":
        """The intersection of two enclosures of the same number."""
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def clamp(self, low: int | None, high: int | None = None) -> "Interval":
        """The image under x -> min(max(x, low), high)."""
        ends = self.low, self.high
        if low is not None:
            ends = max(ends[0], arb(low)), max(ends[1], arb(low))
        if high is not None:
            ends = min(ends[0], arb(high)), min(ends[1], arb(high))
        return Interval(*ends)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        if self.low >= 0:
            return self
        return -self if self.high <= 0 else Interval(arb(0), self.magnitude())

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)

    def __mul__(self, other: "Interval") -> "Interval":
        if self.low >= 0 and other.low >= 0:
            return Interval(self.low * other.low, self.high * other.high)
        return Interval.hull(self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high)

    def __radd__(self, number: float) -> "Interval":
        return Interval(self.low + number, self.high + number)

    def __rsub__(self, number: float) -> "Interval":
        return Interval(number - self.high, number - self.low)

    def scaled(self, factor: fmpq | float) -> "Interval":
        low, high = self.low * factor, self.high * factor
        return Interval(low, high) if factor >= 0 else Interval(high, low)

    __rmul__ = scaled

    def __pow__(self, exponent: int) -> "Interval":
        if exponent in (0, 1):
            return self if exponent else Interval.of(1)
        if exponent < 0 and self.low <= 0 <= self.high:
            raise Unbounded
        base = self if exponent % 2 else abs(self)
        return Interval.hull(base.low**exponent, base.high**exponent)

    def real_power(self, exponent: "Interval") -> "Interval":
        """The enclosure of max(x, 0) ** y."""
        base = self.clamp(0)
        if base.low == 0 and exponent.low <= 0:
            raise Unbounded
        return Interval.hull(*(x if x == 0 else x ** exponent.ball() for x in (base.low, base.high)))
