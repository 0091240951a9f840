"""The square root."""

from collections.abc import Iterator

from provenet.numerics.devices.device import Array
from provenet.operators.base import Elementwise, Number, Requirement


class Sqrt(Elementwise):
    name = "sqrt"
    domain, holder = (0, None), (1.0, 0.5)

    def second_derivative(self, x: Array) -> Array:
        return -(x**-1.5) / 4

    def slope(self, x: Number, y: Number) -> Number:
        return (2 * y) ** -1

    def branch_cut(self, x: Number) -> Number:
        return x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield x, "nonnegative", "takes the root of a negative number"
