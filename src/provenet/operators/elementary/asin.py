"""The arcsine."""

from collections.abc import Iterator

from provenet.numerics.devices.device import Array
from provenet.operators.base import Elementwise, Number, Requirement
from provenet.operators.elementary.sqrt import Sqrt


class Asin(Elementwise):
    name, aliases = "asin", ("arcsin",)
    domain = (-1, 1)
    holder = (2.2215, 0.5)  # pi / sqrt(2), reached between -1 and 1

    def second_derivative(self, x: Array) -> Array:
        return x * self.derivative(x) ** 3

    def slope(self, x: Number, y: Number) -> Number:
        return Sqrt()(1 - x**2) ** -1

    def branch_cut(self, x: Number) -> Number:
        return 1 - x * x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        for distance in (1 + x, 1 - x):
            yield distance, "nonnegative", "has an argument outside [-1, 1]"
