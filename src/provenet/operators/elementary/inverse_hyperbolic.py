"""The inverses of the hyperbolic sine, cosine and tangent."""

from collections.abc import Iterator

from flint import arb_series

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval
from provenet.operators.base import Elementwise, Number, Requirement, not_analytic, with_value
from provenet.operators.elementary.sqrt import Sqrt


class Asinh(Elementwise):
    name, aliases = "asinh", ("arcsinh", "arsinh")

    def second_derivative(self, x: Array) -> Array:
        return -x * self.derivative(x) ** 3

    def slope(self, x: Number, y: Number) -> Number:
        return Sqrt()(1 + x**2) ** -1

    def series(self, x: arb_series) -> arb_series:
        if not x[0].is_finite():
            return not_analytic(x)
        radicand = with_value((1 + Interval.of(x[0]) ** 2).ball(), x * x)
        return with_value(x[0].asinh(), (x.derivative() * radicand.rsqrt()).integral())

    def branch_cut(self, x: Number) -> Number:
        return 1 + x * x


class Acosh(Elementwise):
    name, aliases = "acosh", ("arccosh", "arcosh")
    domain, image = (1, None), (0, None)
    holder = (1.4143, 0.5)  # sqrt(2), approached at 1

    def second_derivative(self, x: Array) -> Array:
        return -x * self.derivative(x) ** 3

    def slope(self, x: Number, y: Number) -> Number:
        return (Sqrt()(-1 + x) * Sqrt()(1 + x)) ** -1

    def series(self, x: arb_series) -> arb_series:
        if not x[0] > 1:
            return not_analytic(x)
        return with_value(x[0].acosh(), (x.derivative() * (x - 1).rsqrt() * (x + 1).rsqrt()).integral())

    def branch_cut(self, x: Number) -> Number:
        return -1 + x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield -1 + x, "nonnegative", "has an argument below 1"


class Atanh(Elementwise):
    name, aliases = "atanh", ("arctanh", "artanh")

    def second_derivative(self, x: Array) -> Array:
        return 2 * x * self.derivative(x) ** 2

    def slope(self, x: Number, y: Number) -> Number:
        return (1 - x**2) ** -1

    def series(self, x: arb_series) -> arb_series:
        return with_value(x[0].atanh(), ((1 + x).log() - (1 - x).log()) / 2)

    def branch_cut(self, x: Number) -> Number:
        return 1 - x * x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        for distance in (1 + x, 1 - x):
            yield distance, "positive", "has an argument outside (-1, 1)"
