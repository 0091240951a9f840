"""The tangent."""

from collections.abc import Iterator

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number, Requirement
from provenet.operators.elementary.sin_cos import Cos, may_hold


class Tan(Elementwise):
    name = "tan"

    def second_derivative(self, x: Array) -> Array:
        return 2 * self.value(x) * self.derivative(x)

    def slope(self, x: Number, y: Number) -> Number:
        return 1 + y**2

    def interval(self, x: Interval) -> Interval:
        if may_hold(x, 0.5, 1):
            raise Unbounded
        return super().interval(x)

    def spans(self, x: Spans) -> Spans:
        return super().spans(x).unless(may_hold(x, 0.5, 1))

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield Cos()(x), "nonzero", "has a pole"
