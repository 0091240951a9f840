"""z^2. Repeated, it stands in for an exponential, and IEEE 754 fixes its rounding."""

import math

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY
from provenet.operators.activation import ActivationFunction, Shape
from provenet.operators.base import Number
from provenet.operators.spelling import Step


class Square(ActivationFunction):
    name, formula_name = "square", None
    image, shape = (0, None), Shape(minimum=0.0)
    lipschitz, curvature, is_rational = math.inf, 2.0, True
    onnx_steps = (Step("square", "Mul", ("x", "x")),)

    def value(self, x: Number) -> Number:
        return x * x

    ball = series = on_torch = value

    def continued(self, z: Number) -> Number:
        return z * z

    exact = continued

    def derivative(self, x: Array) -> Array:
        return 2 * x

    def second_derivative(self, x: Array) -> Array:
        return 2.0

    def slope(self, x: Number, y: Number) -> Number:
        return 2 * x

    def interval(self, x: Interval) -> Interval:
        return x**2

    def derivative_bound(self, k: int, reach: float) -> float:
        return (reach * reach * SAFETY, 2 * reach, 2.0)[k] if k <= 2 else 0.0
