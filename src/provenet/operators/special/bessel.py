"""The Bessel functions J, Y, I and K of a fixed rational order that is not negative.

The facts used are in chapter 10 of NIST's Digital Library of Mathematical Functions. Every derivative is a mean of
functions of neighbouring orders, and the size of each of those has a bound that is monotone in x.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
from flint import acb, arb, fmpq

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array
from provenet.numerics.environment import more_precision, working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import down, nearest, up
from provenet.numerics.spans import Spans
from provenet.operators.base import Number, Requirement
from provenet.operators.special.base import SpecialFunction, near_chord, unless_monotone


@dataclass(frozen=True)
class _Bessel(SpecialFunction):
    order: fmpq

    family: ClassVar[str]
    # a and b with 2 C'(n) = a C(n - 1) + b C(n + 1), and so 2n/x C(n) = a C(n - 1) - b C(n + 1).
    signs: ClassVar[tuple[int, int]]
    # J and I are finite at zero.
    is_regular: ClassVar[bool]

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.family}:{self.order}"

    formula_name = name  # type: ignore[assignment]

    @property
    def is_entire(self) -> bool:
        return self.is_regular and self.order.q == 1

    @property
    def domain(self) -> tuple[int, None] | None:  # type: ignore[override]
        return (0, None) if self.is_regular and not self.is_entire else None

    def size_bound(self, x: Interval, order: fmpq) -> arb:
        """A bound on the size over x of the function of this family and any order."""
        raise NotImplementedError

    def in_floats(self, x: Floats) -> Floats:
        from scipy import special

        x = np.maximum(x, 0) if self.domain else x
        return np.asarray(getattr(special, f"{self.family[-1]}v")(nearest(self.order), x))

    def slope(self, x: Number, y: Number) -> Number:
        (a, b), above = self.signs, replace(self, order=self.order + 1)(x)
        if self.order >= 1:
            return (0.5 * a) * replace(self, order=self.order - 1)(x) + (0.5 * b) * above
        return b * above + int(self.order.p) * (y * (int(self.order.q) * x) ** -1) if self.order else b * above

    def second_derivative(self, x: Array) -> Array:
        return ((nearest(self.order) / x) ** 2 + math.prod(self.signs)) * self.value(x) - self.derivative(x) / x

    def branch_cut(self, x: Number) -> Number:
        return None if self.is_entire else x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        if self.domain:
            yield x, "nonnegative", "has a negative argument, and an order that is not whole"
        elif not self.is_regular:
            yield x, "positive", "has an argument of zero or less"

    def ball(self, x: arb) -> arb:
        if self.is_entire or x > 0:
            return _value(self.family, self.order, x)
        return arb(0) if self.domain and x <= 0 else arb.nan()

    def continued(self, z: acb) -> acb:
        if self.is_entire or z.real > 0 or not z.imag.contains(0):
            return getattr(z, f"bessel_{self.family[-1]}")(self.order)
        return acb(arb.nan())

    def coefficients(self, x: arb, count: int) -> list[arb]:
        (a, b), found = self.signs, []
        row = [_value(self.family, self.order + step, x) for step in range(1 - count, count)]
        for k in range(1, count + 1):
            found.append(row[len(row) // 2])
            row = [(a * below + b * above) / (2 * k) for below, above in zip(row, row[2:], strict=False)]
        return found

    def coefficient_bound(self, x: Interval, order: int) -> arb:
        if not (self.is_entire or x.low > 0):
            return arb.nan()
        terms = (math.comb(order, j) * self.size_bound(x, self.order - order + 2 * j) for j in range(order + 1))
        return sum(terms, arb(0)) / (2**order * math.factorial(order))

    def cell_width(self, x: Floats) -> Floats:
        return np.minimum(np.abs(x) / (8 + 2 * nearest(self.order)), 1.0)


def _value(family: str, order: fmpq, x: arb) -> arb:
    return _at(family, order, x.mid().man_exp()) if x.is_exact() else _evaluate(family, order, x)


@lru_cache(maxsize=1 << 12)
def _at(family: str, order: fmpq, x: tuple[int, int]) -> arb:
    point = arb(x)
    if family in ("bessely", "besselk") and abs(order) >= 2:  # they are slow, and their recurrence outward is stable
        before = order - 1 if order > 0 else order + 1
        near, far = 2 * _at(family, before, x) / point, _at(family, 2 * before - order, x)
        return near * abs(before) + far if family == "besselk" else near * before - far
    # The power series cancels. Far out, Arb takes the asymptotic one, unless it is asked for more than that can give.
    with more_precision() if abs(point) < 100 else working_precision():
        return _evaluate(family, order, point)


def _evaluate(family: str, order: fmpq, x: arb) -> arb:
    if family == "besselk":  # the real function falls back on an integral, which is a hundred times slower
        return acb(x).bessel_k(order).real
    if order.q == 1 and order < 0:
        return _evaluate(family, -order, x) * (1 if family == "besseli" else (-1) ** int(-order.p))
    return getattr(x, f"bessel_{family[-1]}")(order)


class _Oscillating(_Bessel):
    signs = (1, -1)

    def size_bound(self, x: Interval, order: fmpq) -> arb:
        """J^2 + Y^2 falls as x grows (Nicholson), and |J| is at most 1 and at most the first term of its series."""
        if self.is_regular and (order >= 0 or order.q == 1):
            n = abs(order)
            return min(arb(1), ((x.magnitude() / 2) ** n / arb(n + 1).gamma()).upper())
        j, y = (_value(family, abs(order), x.low).abs_upper() for family in ("besselj", "bessely"))
        return (j * j + y * y).sqrt()

    def turning_values(self, x: Spans, first: Spans, last: Spans) -> Spans:
        # Both bounds hold from a power of two below x on.
        starts, which = np.unique(np.where(x.low > 0, np.frexp(x.low)[1] - 1, -2000), return_inverse=True)
        size, bend = np.reshape([_bounds_from(self, start) for start in starts.tolist()], (-1, 2))[which.ravel()].T
        size, bend = size.reshape(x.low.shape), bend.reshape(x.low.shape)
        found = near_chord(x, first, last, bend)
        bounded = Spans(np.fmax(found.low, -size), np.fmin(found.high, size))
        # Neither turns between zero and its order.
        rises = (np.maximum(-x.low, x.high) <= down(self.order)) & ((x.low >= 0) | (x.high <= 0))
        return unless_monotone(rises, bounded)


@lru_cache(maxsize=1 << 12)
@working_precision()
def _bounds_from(function: _Oscillating, exponent: int) -> tuple[float, float]:
    """On the function and its second Taylor coefficient, from 2^exponent on; for an entire one, everywhere."""
    if exponent < -1100 and not function.is_entire:
        return 1.0 if function.is_regular else math.nan, math.nan
    beyond = Interval(arb(2) ** exponent, arb(2) ** 1024)
    return up(function.size_bound(beyond, function.order)), up(function.coefficient_bound(beyond, 2))


class BesselJ(_Oscillating):
    family, is_regular = "besselj", True


class BesselY(_Oscillating):
    family, is_regular = "bessely", False


class BesselI(_Bessel):
    family, signs, is_regular = "besseli", (1, 1), True

    def size_bound(self, x: Interval, order: fmpq) -> arb:
        """It grows with |x|, and I(-n) = I(n) + 2/pi sin(pi n) K(n)."""
        size = _value(self.family, abs(order), x.magnitude())
        return size if order >= 0 or order.q == 1 else size + _value("besselk", -order, x.low)

    def turning_values(self, x: Spans, first: Spans, last: Spans) -> Spans:
        return unless_monotone((x.low >= 0) | (x.high <= 0), Spans.of(int(self.order == 0)))


class BesselK(_Bessel):
    family, signs, is_regular = "besselk", (-1, -1), False

    def size_bound(self, x: Interval, order: fmpq) -> arb:
        return _value(self.family, abs(order), x.low)
