"""The exponential."""

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval
from provenet.operators.base import Elementwise, Number


class Exp(Elementwise):
    name = "exp"

    def second_derivative(self, x: Array) -> Array:
        return self.value(x)

    def slope(self, x: Number, y: Number) -> Number:
        return y

    def interval(self, x: Interval) -> Interval:
        return Interval(x.low.exp(), x.high.exp()).clamp(0)
