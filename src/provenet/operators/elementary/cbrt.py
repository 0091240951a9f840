"""The real cube root, which is odd."""

import numpy as np
from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.operators.base import Elementwise, Number, not_analytic


class Cbrt(Elementwise):
    name = "cbrt"
    smoothness = 0
    holder = (1.5875, 0.3333333333333333)  # 2^(2/3), reached between -x and x

    def value(self, x: Array) -> Array:
        return np.cbrt(x) if (xp := namespace(x)) is np else xp.sign(x) * abs(x) ** (1 / 3)

    def second_derivative(self, x: Array) -> Array:
        return -2 * self.value(x) ** -5 / 9

    def slope(self, x: Number, y: Number) -> Number:
        return (3 * y**2) ** -1

    def smooth_where(self, x: Number) -> Number:
        return x * x

    def ball(self, x: arb) -> arb:
        if x.contains(0):
            return arb(0) if x.is_zero() else arb(0, x.abs_upper().root(3).upper())
        return x.root(3) if x > 0 else -(-x).root(3)

    def series(self, x: arb_series) -> arb_series:
        if x[0].contains(0):
            return not_analytic(x)
        return (x.log() / 3).exp() if x[0] > 0 else -((-x).log() / 3).exp()

    def continued(self, z: acb) -> acb:
        return z.root(3) if z.real > 0 else -(-z).root(3) if z.real < 0 else acb(arb.nan())
