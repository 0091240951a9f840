"""The error function."""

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


def _two_over_root_pi(like: Number) -> Number:
    if isinstance(like, Symbolic):
        return 2 * Sqrt()(like.pi()) ** -1
    if isinstance(like, Interval):
        return Interval.of(2 / arb.const_sqrt_pi())
    return Spans(1.1283791670955123, 1.1283791670955128) if isinstance(like, Spans) else 2 / math.sqrt(math.pi)
