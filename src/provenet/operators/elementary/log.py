"""The natural logarithm."""

from collections.abc import Iterator

from provenet.numerics.devices.device import Array
from provenet.operators.base import Elementwise, Number, Requirement


class Log(Elementwise):
    name, aliases = "log", ("ln",)

    def second_derivative(self, x: Array) -> Array:
        return -(x**-2)

    def slope(self, x: Number, y: Number) -> Number:
        return x**-1

    def branch_cut(self, x: Number) -> Number:
        return x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield x, "positive", "takes the logarithm of zero or less"
