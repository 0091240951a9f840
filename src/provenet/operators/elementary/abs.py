"""The absolute value."""

from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.base import Number
from provenet.operators.piecewise import Piecewise


class Abs(Piecewise):
    name = "abs"
    holder = (1.0, 1.0)

    def left(self, x: Number) -> Number:
        return -x

    def left_slope(self, x: Number) -> Number:
        return -(x**0)

    def interval(self, x: Interval) -> Interval:
        return abs(x)

    def spans(self, x: Spans) -> Spans:
        return abs(x)
