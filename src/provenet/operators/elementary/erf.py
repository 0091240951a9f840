"""The error function and its complement."""

import math

import numpy as np
from flint import arb

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number, Symbolic
from provenet.operators.elementary.exp import Exp
from provenet.operators.elementary.sqrt import Sqrt


class Erf(Elementwise):
    name = "erf"
    image = (-1, 1)

    def value(self, x: Array) -> Array:
        if (xp := namespace(x)) is not np:
            return xp.erf(x)
        from scipy.special import erf

        return erf(x)

    def second_derivative(self, x: Array) -> Array:
        return -2 * x * self.derivative(x)

    def slope(self, x: Number, y: Number) -> Number:
        return Exp()(-(x**2)) * _two_over_root_pi(x)


class Erfc(Erf):
    """1 - erf(x), which keeps its relative accuracy for large x."""

    name = "erfc"
    image = (0, 2)

    def value(self, x: Array) -> Array:
        if (xp := namespace(x)) is not np:
            return xp.erfc(x)
        from scipy.special import erfc

        return erfc(x)

    def slope(self, x: Number, y: Number) -> Number:
        return -super().slope(x, y)

    def spans(self, x: Spans) -> Spans:
        """SciPy rounds x^2 before it takes exp(-x^2)."""
        found = super().spans(x)
        low, high = (2.0**-51 * np.clip(end, 0, 30) ** 2 for end in (x.high, x.low))
        return Spans(found.low * (1 - low), found.high * (1 + high)).clamp(0)


def _two_over_root_pi(like: Number) -> Number:
    if isinstance(like, Symbolic):
        return 2 * Sqrt()(like.pi()) ** -1
    if isinstance(like, Interval):
        return Interval.of(2 / arb.const_sqrt_pi())
    return Spans(1.1283791670955123, 1.1283791670955128) if isinstance(like, Spans) else 2 / math.sqrt(math.pi)
