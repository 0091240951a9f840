"""Functions that are analytic at zero, each with the differential equation that gives all its derivatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from flint import acb, arb, fmpq

from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.activations.arctan import Arctan
from provenet.operators.base import Number
from provenet.operators.elementary.asin import Asin
from provenet.operators.elementary.erf import Erf
from provenet.operators.elementary.exp import Exp
from provenet.operators.elementary.log import Log
from provenet.operators.elementary.sin_cos import Cos, Sin
from provenet.operators.elementary.sinh_cosh import Cosh, Sinh
from provenet.operators.elementary.sqrt import Sqrt

_HALF_ROOT_PI = 0.886226925452758


@dataclass(frozen=True)
class Germ:
    """g with (1 + a x + p x^2) g'' = (b + q x) g' + c g, and `start` = g(0), g'(0)."""

    value: Callable[[Number], Number]
    slope: Callable[[Number], Number]
    start: tuple[int, int]
    a: int = 0
    p: int = 0
    b: int = 0
    q: int = 0
    c: int = 0

    @property
    def cauchy(self) -> tuple[int, int]:
        """B and r such that coefficient j at zero is at most B / r^j. The entire ones stay under e^16 on |z| = 4."""
        return (1, 1) if self.a or self.p else (2**24, 4)

    def at_zero(self, count: int) -> list[fmpq]:
        """
        >>> GERMS["atan"].at_zero(6)
        [0, 1, 0, -1/3, 0, 1/5]
        """
        return self._continued(list(map(fmpq, self.start)), fmpq(0), count)

    def coefficients(self, x: Number, count: int) -> list[Number]:
        """The first Taylor coefficients at x."""
        return self._continued([rule(x) for rule in (self.value, self.slope)[:count]], x, count)

    def _continued(self, derivatives: list[Number], x: Number, count: int) -> list[Number]:
        one = constant(fmpq(1), x)
        if count > 2 and (self.a or self.p):
            inverse = (1 + (self.a * x if self.a else self.p * x**2)) ** -1
        for j in range(count - 2):
            # The equation, differentiated j times.
            terms = [
                (self.b - j * self.a, derivatives[-1], one),
                (self.q - 2 * j * self.p, derivatives[-1], x),
                (self.c + self.q * j - self.p * j * (j - 1), derivatives[-2], one),
            ]
            parts = [weight * (d if factor is one else d * factor) for weight, d, factor in terms if weight]
            total = sum(parts[1:], parts[0])
            derivatives.append(total * inverse if self.a or self.p else total)
        return [d * constant(fmpq(1, math.factorial(j)), x) if j > 1 else d for j, d in enumerate(derivatives[:count])]


def constant(value: fmpq, like: Number) -> Number:
    """A rational as a number of the same type as another."""
    if isinstance(like, Interval | Spans):
        return type(like).of(value)
    return value if isinstance(like, fmpq) else arb(value) if isinstance(like, arb | acb) else float(value)


def _gauss_integral(x: Number) -> Number:
    if isinstance(x, Spans):
        return Erf()(x) * Spans.hull(np.float64(_HALF_ROOT_PI))
    if isinstance(x, Interval | arb | acb):
        factor = arb.const_sqrt_pi() / 2
        return Erf()(x) * (Interval.of(factor) if isinstance(x, Interval) else factor)
    return Erf()(x) * _HALF_ROOT_PI


GERMS = {
    "exp": Germ(Exp(), Exp(), (1, 1), b=1),
    "sin": Germ(Sin(), Cos(), (0, 1), c=-1),
    "cos": Germ(Cos(), lambda x: -Sin()(x), (1, 0), c=-1),
    "sinh": Germ(Sinh(), Cosh(), (0, 1), c=1),
    "cosh": Germ(Cosh(), Sinh(), (1, 0), c=1),
    "log1p": Germ(lambda x: Log()(1 + x), lambda x: (1 + x) ** -1, (0, 1), a=1, b=-1),
    "atan": Germ(Arctan(), lambda x: (1 + x**2) ** -1, (0, 1), p=1, q=-2),
    "asin": Germ(Asin(), lambda x: Sqrt()(1 - x**2) ** -1, (0, 1), p=-1, q=1),
    # The integral of exp(-x^2), whose coefficients are rational as those of erf are not.
    "gauss": Germ(_gauss_integral, lambda x: Exp()(-(x**2)), (0, 1), q=-2),
}
