"""x on the positive numbers, and x times the parameter on the negative ones."""

import math
from dataclasses import dataclass

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.rounding import exact
from provenet.operators.activation import ActivationFunction, Shape
from provenet.operators.base import Number
from provenet.operators.piecewise import Piecewise
from provenet.operators.spelling import OnnxNode, Step


@dataclass(frozen=True)
class LeakyRelu(Piecewise, ActivationFunction):
    parameter: float = 0.01

    name, formula_name, parameter_name = "leaky_relu", None, "slope"
    rounding, is_rational, degree = 2.0**-52, True, 1
    onnx_steps = (
        Step("negative", "Greater", (0.0, "x")),
        Step("leak", "Mul", ("x", "parameter")),
        Step("leaky_relu", "Where", ("negative", "leak", "x")),
    )
    onnx_node, torch_module = OnnxNode("LeakyRelu", "alpha"), "LeakyReLU"

    @property
    def shape(self) -> Shape:
        return Shape(minimum=0.0) if self.parameter < 0 else Shape()

    @property
    def lipschitz(self) -> float:
        return max(1.0, abs(self.parameter))

    @property
    def negative_slope(self) -> float:
        return self.parameter

    @property
    def smoothness(self) -> float:
        return math.inf if self.parameter == 1 else 0

    def value(self, x: Array) -> Array:
        return namespace(x).where(x < 0, self.parameter * x if self.parameter else 0.0, x)

    def derivative(self, x: Array) -> Array:
        return namespace(x).where(x > 0, 1.0, self.parameter)

    def left(self, x: Number) -> Number:
        return x * exact(self.parameter)

    def left_slope(self, x: Number) -> Number:
        return self.parameter * x**0
