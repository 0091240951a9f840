"""max(x, 0). Formulas write it as that maximum, which their normal form can simplify."""

from provenet.numerics.devices.device import Array, namespace
from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Number
from provenet.operators.piecewise import Piecewise
from provenet.operators.spelling import OnnxNode, Step


class Relu(Piecewise, ActivationFunction):
    name, formula_name = "relu", None
    negative_slope, rounding, is_rational, degree = 0.0, 0.0, True, 1
    onnx_steps, onnx_node, torch_module = (Step("relu", "Relu", ("x",)),), OnnxNode("Relu"), "ReLU"

    def value(self, x: Array) -> Array:
        return namespace(x).maximum(x, 0)

    def derivative(self, x: Array) -> Array:
        return x > 0

    def left(self, x: Number) -> Number:
        return 0 * x

    left_slope = left
