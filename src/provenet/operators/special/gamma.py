"""The gamma function, the logarithm of its size, and the derivatives of that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from flint import acb, arb, arb_poly, arb_series, fmpz_poly

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY, TINY
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number, Requirement, not_analytic
from provenet.operators.elementary.exp import Exp
from provenet.operators.elementary.sin_cos import Sin
from provenet.operators.special.base import SpecialFunction, near_chord, unless_monotone

# Floats around the place of the least value of gamma on the positive numbers, and around its logarithm.
_LOWEST_AT, _LOWEST = (1.4616321449683, 1.4616321449684), (-0.12148629053584965, -0.12148629053584957)


def _poles(x: Number) -> Iterator[Requirement]:
    """The number that it yields is continuous, and zero just at 0, -1, -2, ..."""
    yield x.clamp(0) + Sin()(x.pi() * x.clamp(None, 0)) ** 2, "positive", "has a pole"


class _LogGammaDerivative(SpecialFunction):
    """The derivative of log |gamma| of some `depth`. From the second on it is a multiple of sum (x + j)^-depth."""

    @property
    def depth(self) -> int:
        raise NotImplementedError

    def slope(self, x: Number, y: Number) -> Number:
        return Polygamma(self.depth)(x)

    def second_derivative(self, x: Array) -> Array:
        return Polygamma(self.depth + 1)(x)

    def requirements(self, x: Number) -> Iterator[Requirement]:
        return _poles(x)

    def coefficients(self, x: arb, count: int) -> list[arb]:
        return [_derivative(x, self.depth + order) / math.factorial(order) for order in range(count)]

    def coefficient_bound(self, x: Interval, order: int) -> arb:
        whole = x.low.floor()
        distance = x.low if x.low > 0 else min((x.low - whole).lower(), (whole + 1 - x.high).lower())
        return self._bound(distance, order) * (1 if x.low > 0 else 2) if distance > 0 else arb.nan()

    def _bound(self, distance: Number, order: int) -> Number:
        """For the poles on one side: the first term of the sum, and an integral for the rest."""
        n = self.depth + order
        factor = math.factorial(n - 1) if isinstance(distance, arb) else float(math.factorial(n - 1))
        return (distance**-n + distance ** (1 - n) / (n - 1)) * factor / math.factorial(order)

    def cell_width(self, x: Floats) -> Floats:
        return np.where(x > 0, x, np.abs(x - np.rint(x))) / (8 + 2 * self.depth)

    def turning_values(self, x: Spans, first: Spans, last: Spans) -> Spans:
        whole = np.floor(x.low)
        distance = np.minimum(x.low - whole, whole + 1 - x.high)
        found = near_chord(x, first, last, 2 * self._bound(distance, 2) * SAFETY + TINY)
        if self.depth == 0:
            found = Spans(*(np.where(x.low > 0, *ends) for ends in zip(_LOWEST, (found.low, found.high), strict=True)))
        may_turn = (self.depth == 0) & (x.low < _LOWEST_AT[1]) & (x.high > _LOWEST_AT[0])
        monotone = np.where(x.low > 0, ~may_turn, self.depth % 2 == 1)
        return unless_monotone(monotone, found).unless(~((x.low > 0) | (distance > 0)))


def _derivative(x: arb, depth: int) -> arb:
    if depth == 0:
        return x.lgamma() if x > 0 else abs(x.gamma()).log()
    if x < 0 and depth > 1:  # by reflection, as the sum would have -x terms to go before it converges
        cotangent, of_cotangent = x.cot_pi(), fmpz_poly([0, 1])
        for _ in range(depth - 1):
            of_cotangent = fmpz_poly([-1, 0, -1]) * of_cotangent.derivative()
        return (-1) ** (depth - 1) * _derivative(1 - x, depth) - arb.pi() ** depth * arb_poly(of_cotangent)(cotangent)
    return x.digamma() if depth == 1 else (-1) ** depth * math.factorial(depth - 1) * acb(depth).zeta(x).real


class LogGamma(_LogGammaDerivative):
    """log |gamma(x)|, as in C."""

    name, aliases = "lgamma", ("gammaln",)
    depth = 0

    def in_floats(self, x: Floats) -> Floats:
        from scipy.special import gammaln

        return np.asarray(gammaln(x))

    def continued(self, z: acb) -> acb:
        return z.lgamma() if z.real > 0 else acb(arb.nan())


@dataclass(frozen=True)
class Polygamma(_LogGammaDerivative):
    """The derivative of digamma of that order."""

    order: int = 0

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"polygamma:{self.order}" if self.order else "digamma"

    formula_name = name  # type: ignore[assignment]

    @property
    def depth(self) -> int:
        return self.order + 1

    def in_floats(self, x: Floats) -> Floats:
        from scipy.special import polygamma

        # SciPy adds one term for each unit below zero.
        return self.mended(polygamma(self.order, np.maximum(x, -100.5)), x, x < -100.5)

    def continued(self, z: acb) -> acb:
        return z.polygamma(self.order) if self.order else z.digamma()


class Gamma(Elementwise):
    """Between two poles it is exp(lgamma), with one sign."""

    name, aliases = "tgamma", ("gamma",)

    def value(self, x: Array) -> Array:
        from scipy.special import gamma

        return gamma(x) if (xp := namespace(x)) is np else xp.asarray(gamma(x.cpu().numpy()))

    def second_derivative(self, x: Array) -> Array:
        return self.value(x) * (Polygamma()(x) ** 2 + Polygamma(1)(x))

    def slope(self, x: Number, y: Number) -> Number:
        return y * Polygamma()(x)

    def requirements(self, x: Number) -> Iterator[Requirement]:
        return _poles(x)

    def ball(self, x: arb) -> arb:
        return x.gamma()

    def continued(self, z: acb) -> acb:
        return z.gamma()

    def series(self, x: arb_series) -> arb_series:
        logarithm = LogGamma()(x)
        return logarithm.exp() * x[0].mid().gamma().sgn() if logarithm[0].is_finite() else not_analytic(x)

    def interval(self, x: Interval) -> Interval:
        size = Exp()(LogGamma()(x))
        return size * Interval.of(x.low.gamma().sgn())

    def spans(self, x: Spans) -> Spans:
        size, negative = Exp()(LogGamma()(x)), (x.low < 0) & (np.floor(x.low) % 2 == 1)
        return Spans(np.where(negative, -size.high, size.low), np.where(negative, -size.low, size.high))
