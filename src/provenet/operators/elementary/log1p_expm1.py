"""log(1 + x) and exp(x) - 1, which keep their relative accuracy near zero."""

from collections.abc import Iterator

from flint import arb_series

from provenet.numerics.devices.device import Array
from provenet.operators.base import Elementwise, Number, Requirement, with_value
from provenet.operators.elementary.exp import Exp


class Log1p(Elementwise):
    name = "log1p"

    def second_derivative(self, x: Array) -> Array:
        return -((1 + x) ** -2)

    def slope(self, x: Number, y: Number) -> Number:
        return (1 + x) ** -1

    def series(self, x: arb_series) -> arb_series:
        return with_value(x[0].log1p(), (1 + x).log())

    def branch_cut(self, x: Number) -> Number:
        return 1 + x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield 1 + x, "positive", "takes the logarithm of zero or less"


class Expm1(Elementwise):
    name = "expm1"
    image = (-1, None)

    def second_derivative(self, x: Array) -> Array:
        return self.derivative(x)

    def slope(self, x: Number, y: Number) -> Number:
        return Exp()(x)

    def series(self, x: arb_series) -> arb_series:
        return with_value(x[0].expm1(), x.exp())
