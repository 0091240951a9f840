"""The two real branches of Lambert's W, the inverse of w exp(w). They meet at -1/e, where x is clamped."""

import math
from collections.abc import Iterator
from functools import cache
from typing import ClassVar

import numpy as np
from flint import acb, arb, arb_poly, fmpz_poly

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.base import Number, Requirement
from provenet.operators.elementary.exp import Exp
from provenet.operators.special.base import SpecialFunction


@cache
def _polynomial(n: int) -> fmpz_poly:
    """p with W^(n) = p(W) exp(-nW) / (1 + W)^(2n - 1) (Corless, Gonnet, Hare, Jeffrey and Knuth)."""
    if n == 1:
        return fmpz_poly([1])
    p = _polynomial(n - 1)
    return fmpz_poly([1, 1]) * p.derivative() - fmpz_poly([3 * n - 4, n - 1]) * p


class LambertW(SpecialFunction):
    """The principal branch, with values from -1 up."""

    name = "lambertw"
    branch: ClassVar[int] = 0

    def in_floats(self, x: Floats) -> Floats:
        from scipy.special import lambertw

        # Near the branch point, SciPy's iteration stops too early.
        return self.mended(lambertw(x, self.branch).real, np.maximum(x, -0.5), x < -0.36)

    def slope(self, x: Number, y: Number) -> Number:
        return Exp()(-y) * (1 + y) ** -1

    def second_derivative(self, x: Array) -> Array:
        return -(self.derivative(x) ** 2) * (1 + 1 / (1 + self.value(x)))

    def smooth_where(self, x: Number) -> Number:
        return x + Exp()(-(x**0))

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield self.smooth_where(x), "nonnegative", "has an argument below -1/e"

    def ball(self, x: arb) -> arb:
        if (gap := self.smooth_where(x)) > 2.0**-100:
            return x.lambertw(self.branch)
        return arb(-1) if gap < 0 else arb(-1).union((2.0**-99 - arb(-1).exp()).max(x.upper()).lambertw(self.branch))

    def continued(self, z: acb) -> acb:
        return z.lambertw() if self.smooth_where(z.real) > 0 or not z.imag.contains(0) else acb(arb.nan())

    def coefficients(self, x: arb, count: int) -> list[arb]:
        w = self.ball(x)
        scale = (-w).exp() / ((1 + w) * (1 + w))
        return [w, *(arb_poly(_polynomial(n))(w) * scale**n * (1 + w) / math.factorial(n) for n in range(1, count))]

    def coefficient_bound(self, x: Interval, order: int) -> arb:
        try:
            w = Interval.hull(self.ball(x.low), self.ball(x.high))
            # Expanded about the middle, where the terms of a wide ball would cancel.
            shifted = arb_poly(_polynomial(order))(arb_poly([w.ball().mid(), 1]))(arb(0, w.ball().rad()))
            size = Exp()(-order * w) * (1 + w) ** (1 - 2 * order)
        except Unbounded:
            return arb.nan()
        return size.magnitude() * shifted.abs_upper() / math.factorial(order)

    def cell_width(self, x: Floats) -> Floats:
        return np.minimum(np.abs(x), x + math.exp(-1)) / 16


class LowerLambertW(LambertW):
    """The branch with values from -1 down, for negative x."""

    name, branch = "lambertwm1", -1

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield from super().requirements(x)
        yield -x, "positive", "has an argument that is not negative"

    def continued(self, z: acb) -> acb:
        """The usual branch has a cut along these very numbers; below them it goes on as its mirror image."""
        if not (self.smooth_where(z.real) > 0 and z.real < 0):
            return acb(arb.nan())
        above = acb(z.real, z.imag.abs_lower().union(z.imag.abs_upper()).nonnegative_part()).lambertw(-1)
        return above if z.imag >= 0 else above.conjugate() if z.imag < 0 else above.union(above.conjugate())
