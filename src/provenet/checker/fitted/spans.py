"""Arrays of intervals with float64 ends, rounded outward. An end that is NaN says that there may be no value.

Only + - * / and the square root of IEEE 754 are used. A result that is exactly zero stays so, and so do signs.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..formula.intervals import Interval, above, below
from ..rounding import UNIT, down, up

TINY = 2.0**-1000


def padded(bound: Any) -> np.ndarray:
    """At least the exact value of a sum of products that are not negative, computed in under 2^20 operations.

    No factor above 2^50 may multiply a product, since that may have underflowed.
    """
    return bound * (1 + 2.0**-30) + TINY


@dataclass(frozen=True)
class Span:
    """The right operand may be floats, which are taken as exact."""

    low: Any
    high: Any

    @staticmethod
    def of(value: "Span | Interval | np.ndarray | float") -> "Span":
        if isinstance(value, Interval):
            return Span(np.float64(below(value.low)), np.float64(above(value.high)))
        return value if isinstance(value, Span) else Span(np.asarray(value, float), np.asarray(value, float))

    @staticmethod
    def of_all(intervals: list[Interval]) -> "Span":
        return Span(np.array([below(x.low) for x in intervals]), np.array([above(x.high) for x in intervals]))

    @property
    def size(self) -> np.ndarray:
        return np.maximum(abs(self.low), abs(self.high))

    @property
    def sign(self) -> np.ndarray:
        return np.where(self.low >= 0, 1.0, np.where(self.high <= 0, -1.0, 0.0))

    def ball(self) -> tuple[np.ndarray, np.ndarray]:
        """A middle and a radius."""
        middle = self.low / 2 + self.high / 2
        return middle, (self - middle).size

    def __getitem__(self, place: Any) -> "Span":
        return Span(self.low[place], self.high[place])

    def where(self, chosen: np.ndarray, other: "Span") -> "Span":
        return Span(np.where(chosen, self.low, other.low), np.where(chosen, self.high, other.high))

    def widened(self, margin: np.ndarray) -> "Span":
        return self + Span(-margin, margin)

    def __and__(self, other: "Span") -> "Span":
        return Span(np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def __neg__(self) -> "Span":
        return Span(-self.high, -self.low)

    def __add__(self, operand: Any) -> "Span":
        other = Span.of(operand)
        return _outward(self.low + other.low, self.high + other.high)

    def __sub__(self, operand: Any) -> "Span":
        return self + -Span.of(operand)

    def __mul__(self, operand: Any) -> "Span":
        ends = (operand.low, operand.high) if isinstance(operand, Span) else (operand,)
        corners = [_product(a, b) for a in (self.low, self.high) for b in ends]
        return _outward(reduce(np.minimum, corners), reduce(np.maximum, corners))

    def square(self) -> "Span":
        size = Span(np.maximum(np.maximum(self.low, -self.high), 0), self.size)
        return size * size

    def inverse(self) -> "Span":
        return Span(down(1 / self.high), up(1 / self.low)).where((self.low > 0) | (self.high < 0), Span.of(np.nan))

    def root(self) -> "Span":
        """The square root of the positive part."""
        return _outward(np.sqrt(np.maximum(self.low, 0)), np.sqrt(np.maximum(self.high, 0)))

    def isru(self) -> "Span":
        """z / sqrt(1 + z^2) increases, so its ends are those at the ends."""
        low, high = (end * (end.square() + 1).root().inverse() for end in map(Span.of, (self.low, self.high)))
        return Span(np.fmax(low.low, -1), np.fmin(high.high, 1))

    def mapped(self, matrix: np.ndarray) -> "Span":
        """The matrix times these columns, all of which have values."""
        parts = np.hstack([np.maximum(matrix, 0), np.maximum(-matrix, 0)])
        return Span(_least(parts, np.vstack([self.low, -self.high])), -_least(parts, np.vstack([-self.high, self.low])))


def _outward(low: np.ndarray, high: np.ndarray) -> Span:
    """Around the results of one operation, which are zero only if they are exact."""
    return Span(0.0 - _next(-low), _next(high + 0.0))


def _next(x: np.ndarray) -> np.ndarray:
    """As `up`, but quicker, and zero stays. The floats of one sign grow in size with their bits, read as integers."""
    step = np.subtract((x > 0) & (x < np.inf), x < 0, dtype=np.int8)
    return (np.asarray(x, np.float64).view(np.int64) + step).view(np.float64)


def _product(a: Any, b: Any) -> np.ndarray:
    """One that underflows is the least number of its sign. Zero times an infinite end is zero."""
    product = a * b
    kept = np.abs(product) > 0
    return product if kept.all() else np.where(kept, product, np.sign(a) * np.sign(b) * 5e-324)


def _least(weights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A lower bound of weights @ ends, for weights that are not negative."""
    known, used = np.isfinite(ends), np.sign(weights)
    ends = np.where(known, ends, 0.0)
    error = (len(ends) + 2) * UNIT * (weights @ abs(ends)) + TINY * (used @ (ends != 0))
    low = (Span.of(weights @ ends) - error).low
    return np.where((used @ ~known == 0) & np.isfinite(low), low, -np.inf)
