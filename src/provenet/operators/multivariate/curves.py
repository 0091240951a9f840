"""Continuous functions of one operand. The elementary ones are those of formulas, with what bounds need of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import ClassVar

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.devices.device import namespace
from provenet.numerics.rounding import TINY
from provenet.numerics.spans import ALLOWANCE
from provenet.operators.multivariate.base import Smooth
from provenet.operators.table import FUNCTIONS

# Up to here a multiple of pi in floats is so near the true one that a wave's value there does not show it.
_FARTHEST_WAVE = 2.0**20
_LARGEST_EXACT_EXPONENT = 64


@dataclass(frozen=True)
class Curve(Smooth):
    """It is monotone between its `turns`, convex or concave between its `bends`, and finite on its `domain`.

    A value or a slope errs by at most `ALLOWANCE` times its magnitude, or times `floor` if that is more.
    """

    name: str = ""  # type: ignore[misc]
    turns: tuple[float, ...] = ()
    bends: tuple[float, ...] = ()
    domain: tuple[float, float] = (-math.inf, math.inf)
    image: tuple[float, float] = (-math.inf, math.inf)

    arity, trusted = 1, True
    floor: ClassVar[float] = 0.0

    def function(self, x: Floats) -> Floats:
        return FUNCTIONS[self.name].value(x)

    def derivative(self, x: Floats) -> Floats:
        return FUNCTIONS[self.name].slope(x, self.function(x))

    def error(self, value: Floats) -> Floats:
        return ALLOWANCE * namespace(value).maximum(abs(value), self.floor) + TINY

    def defined(self, lower: Floats, upper: Floats) -> Marks:
        """Whether all numbers between the bounds lie in its domain."""
        return (lower >= self.domain[0]) & (upper <= self.domain[1])

    def followed(self, lower: Floats, upper: Floats) -> Marks:
        """Whether the turns and bends between the bounds are all listed. Elsewhere only the image is known."""
        return lower == lower

    def turns_in(self, lower: Floats, upper: Floats) -> list[Floats]:
        """Points between the bounds, among which are the turns."""
        return [namespace(lower).clip(point, lower, upper) for point in self.turns]

    def bends_in(self, lower: Floats, upper: Floats) -> list[Floats]:
        return [namespace(lower).clip(point, lower, upper) for point in self.bends]

    def value(self, operands: Sequence[Floats]) -> Floats:
        x = operands[0]
        return namespace(x).where((x < self.domain[0]) | (x > self.domain[1]), math.nan, self.function(x))

    def slopes(self, operands: Sequence[Floats]) -> list[Floats]:
        return [self.derivative(operands[0])]

    def range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[Floats, Floats]:
        xp, (low,), (high,) = namespace(lower[0]), lower, upper
        least, most = self._hull([self.function(x) for x in (low, high, *self.turns_in(low, high))], low, high)
        least, most, defined = (
            xp.maximum(least, self.image[0]),
            xp.minimum(most, self.image[1]),
            self.defined(low, high),
        )
        return xp.where(defined, least, -math.inf), xp.where(defined, most, math.inf)

    def slope_range(self, lower: Sequence[Floats], upper: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        xp, (low,), (high,) = namespace(lower[0]), lower, upper
        least, most = self._hull([self.derivative(x) for x in (low, high, *self.bends_in(low, high))], low, high)
        defined = self.defined(low, high)
        return [xp.where(defined, least, -math.inf)], [xp.where(defined, most, math.inf)]

    def _hull(self, values: list[Floats], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        xp, followed = namespace(lower), self.followed(lower, upper)
        least, most = reduce(xp.minimum, values), reduce(xp.maximum, values)
        least, most = least - self.error(least), most + self.error(most)
        # Only waves are ever not followed, and their slopes have the image of their values.
        least = xp.where(followed & (least == least), least, xp.where(followed, -math.inf, self.image[0]))
        return least, xp.where(followed & (most == most), most, xp.where(followed, math.inf, self.image[1]))


class _Wave(Curve):
    floor = 1.0

    def followed(self, lower: Floats, upper: Floats) -> Marks:
        return (upper - lower < 9) & (abs(lower) < _FARTHEST_WAVE)

    def turns_in(self, lower: Floats, upper: Floats) -> list[Floats]:
        return _every_half_turn(self.turns[0], lower, upper)

    def bends_in(self, lower: Floats, upper: Floats) -> list[Floats]:
        return _every_half_turn(self.bends[0], lower, upper)


class _Tan(Curve):
    def defined(self, lower: Floats, upper: Floats) -> Marks:
        xp = namespace(lower)
        return (upper - lower < math.pi) & (xp.cos(lower) * xp.cos(upper) > 0) & (abs(lower) < _FARTHEST_WAVE)

    def bends_in(self, lower: Floats, upper: Floats) -> list[Floats]:
        return _every_half_turn(0.0, lower, upper)[:2]


class _Arc(Curve):
    """A slope that holds 1 - x^2, which is here factored so that it keeps its digits near 1."""

    def derivative(self, x: Floats) -> Floats:
        gap = (1 - x) * (1 + x)
        return 1 / gap if self.name == "atanh" else (-1 if self.name == "acos" else 1) / namespace(x).sqrt(gap)


class _Erf(Curve):
    floor = 1.0


@dataclass(frozen=True)
class Power(Curve):
    """x to a constant `exponent`. Unless that is whole, x must not be negative."""

    exponent: float = 1.0

    def function(self, x: Floats) -> Floats:
        return _raised(x, self.exponent)

    def derivative(self, x: Floats) -> Floats:
        p = self.exponent
        if p in (0, 1) or Fraction(p - 1) == Fraction(p) - 1:
            return p * _raised(x, p - 1 if p else 0)
        # A rounded exponent would cost |log x| ulps.
        return namespace(x).where(x == 0, 0.0 if p > 1 else math.inf, p * _raised(x, p) / x)

    def defined(self, lower: Floats, upper: Floats) -> Marks:
        return super().defined(lower, upper) & ((lower > 0) | (upper < 0) | (self.exponent >= 0))

    def exact(self, operands: Sequence[Floats]) -> Floats:
        p = self.exponent
        if p % 1 or abs(p) > _LARGEST_EXACT_EXPONENT or (p < 0 and not all(operands[0])):
            return super().exact(operands)
        return np.array([Fraction(x) ** int(p) for x in operands[0]], object)


class _Softsign(Curve):
    def function(self, x: Floats) -> Floats:
        x = namespace(x).clip(x, -(2.0**500), 2.0**500)
        return x / (1 + abs(x))

    def derivative(self, x: Floats) -> Floats:
        return 1 / (1 + abs(x)) ** 2

    def exact(self, operands: Sequence[Floats]) -> Floats:
        return operands[0] / (1 + abs(operands[0]))


class _Hardswish(Curve):
    """x clip(x / 6 + 1/2, 0, 1) of Howard et al. (2019). Each kink lies between two neighbouring bends."""

    floor = 1.0

    def function(self, x: Floats) -> Floats:
        xp = namespace(x)
        return xp.maximum(x, -3.0) * (xp.clip(x + 3, 0.0, 6.0) / 6)

    def derivative(self, x: Floats) -> Floats:
        xp = namespace(x)
        return xp.where(x < -3, 0.0, xp.where(x > 3, 1.0, x / 3 + 0.5))

    def exact(self, operands: Sequence[Floats]) -> Floats:
        return np.array([x * Fraction(min(max(x + 3, 0), 6), 6) for x in operands[0]], object)


class _GeluTanh(Curve):
    """x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2 of Hendrycks and Gimpel (2016)."""

    floor = 1.0
    _SCALE, _CUBIC, _FLAT = math.sqrt(8 / math.pi), 0.044715, 30.0

    def function(self, x: Floats) -> Floats:
        return namespace(x).maximum(x, -self._FLAT) * FUNCTIONS["sigmoid"].value(self._inner(x)[1])

    def derivative(self, x: Floats) -> Floats:
        sigmoid, (x, inner) = FUNCTIONS["sigmoid"], self._inner(x)
        return sigmoid.value(inner) + x * sigmoid.derivative(inner) * self._SCALE * (1 + 3 * self._CUBIC * x * x)

    def _inner(self, x: Floats) -> tuple[Floats, Floats]:
        x = namespace(x).clip(x, -self._FLAT, self._FLAT)
        return x, self._SCALE * x * (1 + self._CUBIC * x * x)


def _raised(x: Floats, p: float) -> Floats:
    return FUNCTIONS["sqrt"].value(x) if p == 0.5 else (x + 0.0) ** p


def _every_half_turn(first: float, lower: Floats, upper: Floats) -> list[Floats]:
    xp = namespace(lower)
    start = xp.ceil((lower - first) / math.pi)
    return [xp.clip((start + k) * math.pi + first, lower, upper) for k in range(3)]


def _power(p: float, name: str = "power") -> Power:
    zero, least = (0.0,) * (p > 0), 0.0 if p % 2 != 1 else -math.inf
    return Power(name, zero, zero, (0.0 if p % 1 else -math.inf, math.inf), (least, math.inf), float(p))


_INF, _UNIT, _KINKS = math.inf, (-1.0, 1.0), (math.nextafter(-3, -4), -3.0, 3.0, math.nextafter(3, 4))
CURVES = {
    each.name: each
    for each in (
        Curve("exp", image=(0.0, _INF)),
        Curve("expm1", image=(-1.0, _INF)),
        Curve("log", domain=(0.0, _INF)),
        Curve("log1p", domain=(-1.0, _INF)),
        Curve("sinh", bends=(0.0,)),
        Curve("cosh", turns=(0.0,), image=(1.0, _INF)),
        Curve("asinh", bends=(0.0,)),
        Curve("acosh", domain=(1.0, _INF), image=(0.0, _INF)),
        _Wave("sin", (math.pi / 2,), (0.0,), image=_UNIT),
        _Wave("cos", (0.0,), (math.pi / 2,), image=_UNIT),
        _Tan("tan"),
        *(_Arc(name, bends=(0.0,), domain=_UNIT) for name in ("asin", "acos", "atanh")),
        _Erf("erf", bends=(0.0,), image=_UNIT),
        _power(0.5, "sqrt"),
        _power(-1, "reciprocal"),
        _Softsign("softsign", bends=(0.0,), image=_UNIT),
        _Hardswish("hardswish", (-1.5,), _KINKS, image=(-0.375, _INF)),
        _GeluTanh("gelu_tanh", (-0.7524614220710163,), (-1.4185040087908283, 1.4185040087908283)),
    )
}


def curve(name: str, exponent: float | None = None) -> Curve:
    """One of `CURVES`, or "power" with its exponent.

    >>> curve("power", -0.5).value([np.array([0.25, 4.0])])
    array([2. , 0.5])
    """
    if name == "power" and exponent is not None and math.isfinite(exponent):
        return _power(exponent, "square" if exponent == 2 else name)
    if name not in CURVES or exponent is not None:
        raise ProvenetError(f"there is no curve {name!r}; choose from {', '.join(CURVES)}, or power with an exponent")
    return CURVES[name]
