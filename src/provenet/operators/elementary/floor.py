"""The greatest whole number that is not above x. The other roundings and the remainders are written with it."""

import numpy as np
from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number, not_analytic


class Floor(Elementwise):
    name = "floor"
    smoothness = -1  # at every whole number

    def second_derivative(self, x: Array) -> Array:
        return 0.0

    def slope(self, x: Number, y: Number) -> Number:
        if isinstance(x, Interval) and y.low < y.high:
            raise Unbounded
        return (0 * x).unless(y.low != y.high) if isinstance(x, Spans) else 0 * x

    def series(self, x: arb_series) -> arb_series:
        return not_analytic(x) if x[0].contains_integer() else arb_series([x[0].floor()], prec=x.prec)

    def continued(self, z: acb) -> acb:
        return acb(arb.nan() if z.real.contains_integer() else z.real.floor())

    def spans(self, x: Spans) -> Spans:
        return Spans(np.floor(x.low), np.floor(x.high))
