"""The arctangent."""

import math

from provenet.numerics.devices.device import Array
from provenet.operators.activation import ActivationFunction, Shape, Strip
from provenet.operators.base import Elementwise, Number
from provenet.operators.spelling import TO_FLOAT32, TO_FLOAT64, OnnxNode, Step


class Arctan(ActivationFunction):
    name, formula_name, aliases = "arctan", "atan", ("arctan",)
    levels = (-math.pi / 2, math.pi / 2)
    shape, curvature = Shape(inflections=(0.0,)), 0.6496
    # |arctan^(k)| <= (k - 1)!
    strip = Strip(1.0, 0.5, 1.0)
    # onnxruntime has no float64 Atan, nor a way to spell it.
    onnx_steps = (
        Step("narrow", "Cast", ("x",), TO_FLOAT32),
        Step("angle", "Atan", ("narrow",)),
        Step("arctan", "Cast", ("angle",), TO_FLOAT64),
    )
    onnx_node = OnnxNode("Atan")

    # The library's own function keeps its relative accuracy near zero.
    spans = Elementwise.spans

    def derivative(self, x: Array) -> Array:
        return 1 / (1 + x**2)

    def second_derivative(self, x: Array) -> Array:
        return -2 * x / (1 + x * x) ** 2

    def slope(self, x: Number, y: Number) -> Number:
        return (1 + x**2) ** -1

    def branch_cut(self, x: Number) -> Number:
        return 1 + x * x

    def on_torch(self, x: Array) -> Array:
        return x.atan()
