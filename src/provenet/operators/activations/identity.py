"""The activation of an affine layer."""

from provenet.numerics.devices.device import Array
from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Number


class Identity(ActivationFunction):
    name, formula_name = "identity", None
    curvature, negative_slope, rounding, is_rational, degree = 0.0, 1.0, 0.0, True, 1
    onnx_steps, torch_module = (), "Identity"

    def value(self, x: Number) -> Number:
        return x

    ball = series = value

    def continued(self, z: Number) -> Number:
        return z

    exact = continued

    def derivative(self, x: Array) -> Array:
        return 1.0

    def second_derivative(self, x: Array) -> Array:
        return 0.0

    def slope(self, x: Number, y: Number) -> Number:
        return x**0
