"""z / sqrt(1 + z^2), the inverse square root unit of Carlile et al.: a smooth step whose rounding IEEE 754 fixes."""

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.operators.activation import ActivationFunction, Shape, Strip
from provenet.operators.base import Number
from provenet.operators.elementary.sqrt import Sqrt
from provenet.operators.spelling import Step

# From here on the value rounds to 1, and the square is still finite.
_FLAT = 2.0**500


class Isru(ActivationFunction):
    name, formula_name = "isru", None
    image, levels = (-1, 1), (-1.0, 1.0)
    shape, curvature = Shape(inflections=(0.0,)), 0.8587
    # |isru(x + iy)| <= 0.9 / sqrt(1 - 0.81) < 2.07 for |y| <= 0.9.
    strip = Strip(0.9, 2.07, 1.0)
    onnx_steps = (
        Step("square", "Mul", ("x", "x")),
        Step("sum", "Add", ("square", 1.0)),
        Step("root", "Sqrt", ("sum",)),
        Step("isru", "Div", ("x", "root")),
    )

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        x = xp.clip(x, -_FLAT, _FLAT)
        return x / xp.sqrt(1 + x * x)

    def derivative(self, x: Array) -> Array:
        return (1 + x * x) ** -1.5

    def second_derivative(self, x: Array) -> Array:
        return -3 * self.value(x) / (1 + x * x) ** 2

    def slope(self, x: Number, y: Number) -> Number:
        return Sqrt()(1 + x**2) ** -3

    def ball(self, x: arb) -> arb:
        return x * (1 + x * x).rsqrt()

    def series(self, x: arb_series) -> arb_series:
        return x * (1 + x * x).rsqrt()

    def continued(self, z: acb) -> acb:
        return z / Sqrt()(1 + z * z)

    def branch_cut(self, x: Number) -> Number:
        return 1 + x * x

    def on_torch(self, x: Array) -> Array:
        return x / (1 + x * x).sqrt()
