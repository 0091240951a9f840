"""Closed intervals with rational ends, and their passage to and from floats and Arb's balls."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, fmpq

from ..rounding import float_above

BITS = 256  # The precision of Arb while a network is checked. It decides how tight a bound is, not whether it holds.
TINY = fmpq(2) ** -20_000
HUGE_BALL, TINY_BALL = arb(2) ** 20_000, arb(2) ** -20_000


class Unbounded(ArithmeticError):
    """No interval is known to hold the result, which may not even exist."""


def exact(number: float) -> fmpq:
    return fmpq(*number.as_integer_ratio())


def above(number: fmpq) -> float:
    """The least float that is not below a rational."""
    if number.height_bits() > 1_000:  # The quotient below could overflow.
        return float_above(Fraction(int(number.p), int(number.q)))
    nearest = int(number.p) / int(number.q)
    return nearest if exact(nearest) >= number else math.nextafter(nearest, math.inf)


def below(number: fmpq) -> float:
    return 0.0 - above(-number)


@dataclass(frozen=True, slots=True)
class Interval:
    """Each operation gives its true range, exactly. The right operand may be a rational.

    >>> x = Interval.of(-1, 2)
    >>> (x * x).low, (x**2).low, (x * 3 + 1).size
    (-2, 0, 7)
    """

    low: fmpq
    high: fmpq

    @staticmethod
    def of(*points: fmpq | float) -> "Interval":
        """The least interval that holds the points."""
        ends = [exact(point) if isinstance(point, float) else fmpq(point) for point in points]
        return Interval(min(ends), max(ends))

    @staticmethod
    def around(ball: arb) -> "Interval":
        if not (ball.is_finite() and abs(ball) < HUGE_BALL):
            raise Unbounded
        return Interval(-_end_above((-ball).upper()), _end_above(ball.upper()))

    def ball(self) -> arb:
        return arb(self.low) if self.low == self.high else arb(self.low).union(arb(self.high))

    @property
    def size(self) -> fmpq:
        return max(-self.low, self.high)

    @property
    def width(self) -> fmpq:
        return self.high - self.low

    def __contains__(self, other: "Interval | fmpq | int") -> bool:
        low, high = (other.low, other.high) if isinstance(other, Interval) else (other, other)
        return bool(self.low <= low and high <= self.high)

    def __and__(self, other: "Interval") -> "Interval":
        """What two enclosures of one quantity have in common."""
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __abs__(self) -> "Interval":
        return Interval(max(self.low, -self.high, fmpq(0)), self.size)

    def __add__(self, other: "Interval | fmpq | int") -> "Interval":
        if isinstance(other, Interval):
            return Interval(self.low + other.low, self.high + other.high)
        return Interval(self.low + other, self.high + other)

    def __sub__(self, other: "Interval | fmpq | int") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval | fmpq | int") -> "Interval":
        if not isinstance(other, Interval):
            return Interval(self.low * other, self.high * other) if other >= 0 else -self * -other
        if self.low >= 0 and other.low >= 0:
            return Interval(self.low * other.low, self.high * other.high)
        ends = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high]
        return Interval(min(ends), max(ends))

    def __pow__(self, power: int) -> "Interval":
        if power < 0 and 0 in self:
            raise Unbounded
        base = self if power % 2 else abs(self)
        if max(base.low.height_bits(), base.high.height_bits()) * abs(power) > 100_000:
            return hull(Interval.around(arb(end) ** power) for end in (base.low, base.high))
        return Interval.of(base.low**power, base.high**power)

    def widened(self, margin: fmpq) -> "Interval":
        return Interval(self.low - margin, self.high + margin)

    def shortened(self) -> "Interval":
        """An interval around this one, whose ends have a bounded number of digits."""
        low, high = self.low, self.high
        if low.height_bits() <= 2_500 and high.height_bits() <= 2_500:
            return self
        low = low if low.height_bits() <= 2_500 else Interval.around(arb(low)).low
        return Interval(low, high if high.height_bits() <= 2_500 else Interval.around(arb(high)).high)


def hull(intervals: Iterable[Interval]) -> Interval:
    lows, highs = zip(*((interval.low, interval.high) for interval in intervals), strict=True)
    return Interval(min(lows), max(highs))


def greatest(intervals: Iterable[Interval]) -> Interval:
    """The range of a maximum."""
    lows, highs = zip(*((interval.low, interval.high) for interval in intervals), strict=True)
    return Interval(max(lows), max(highs))


def _end_above(end: arb) -> fmpq:
    """An exact ball as a rational. One that is too small to write out is moved up."""
    if abs(end) < TINY_BALL:
        return TINY if end > 0 else fmpq(0)
    mantissa, exponent = end.man_exp()
    return mantissa * fmpq(2) ** int(exponent)
