"""The hyperbolic sine and cosine."""

from flint import arb_series

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number


class Sinh(Elementwise):
    name = "sinh"

    def second_derivative(self, x: Array) -> Array:
        return self.value(x)

    def slope(self, x: Number, y: Number) -> Number:
        return Cosh()(x)

    def series(self, x: arb_series) -> arb_series:
        return (x.exp() - (-x).exp()) / 2


class Cosh(Elementwise):
    name = "cosh"

    def second_derivative(self, x: Array) -> Array:
        return self.value(x)

    def slope(self, x: Number, y: Number) -> Number:
        return Sinh()(x)

    def series(self, x: arb_series) -> arb_series:
        return (x.exp() + (-x).exp()) / 2

    def interval(self, x: Interval) -> Interval:
        return super().interval(abs(x))

    def spans(self, x: Spans) -> Spans:
        return super().spans(abs(x))
