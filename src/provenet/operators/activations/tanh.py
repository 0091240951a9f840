"""The hyperbolic tangent, which is 2 sigmoid(2x) - 1."""

from flint import arb_series

from provenet.numerics.devices.device import Array
from provenet.operators.activation import ActivationFunction, Shape, Strip
from provenet.operators.activations.sigmoid import Sigmoid
from provenet.operators.base import Elementwise, Number
from provenet.operators.spelling import OnnxNode, Step


class Tanh(ActivationFunction):
    name = "tanh"
    image, levels = (-1, 1), (-1.0, 1.0)
    shape, curvature = Shape(inflections=(0.0,)), 0.7699
    # |tanh(x + iy)| <= tan(1.2) < 2.58 for |y| <= 1.2.
    strip = Strip(1.2, 2.58)
    onnx_steps, onnx_node, torch_module = (Step("tanh", "Tanh", ("x",)),), OnnxNode("Tanh"), "Tanh"

    # The library's own function keeps its relative accuracy near zero.
    spans = Elementwise.spans

    def derivative(self, x: Array) -> Array:
        # 1 - tanh^2 would cancel to zero in the tails.
        return 4 * Sigmoid().derivative(2 * x)

    def second_derivative(self, x: Array) -> Array:
        return -2 * self.value(x) * self.derivative(x)

    def slope(self, x: Number, y: Number) -> Number:
        return 1 - y**2

    def series(self, x: arb_series) -> arb_series:
        return 2 * Sigmoid().series(2 * x) - 1
