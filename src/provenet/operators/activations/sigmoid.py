"""The logistic function 1 / (1 + exp(-x))."""

import math
from collections.abc import Callable

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.spans import Spans
from provenet.operators.activation import ActivationFunction, Shape, Strip
from provenet.operators.base import Number
from provenet.operators.elementary.exp import Exp
from provenet.operators.spelling import OnnxNode, Step


class Sigmoid(ActivationFunction):
    name = "sigmoid"
    image, levels = (0, 1), (0.0, 1.0)
    shape, lipschitz, curvature = Shape(inflections=(0.0,)), 0.25, 0.0963
    # sigmoid(z) - 1/2 = tanh(z/2) / 2, and |tanh(x + iy)| <= tan(1.2) < 2.58 for |y| <= 1.2.
    strip = Strip(2.4, 1.29, math.pi)
    onnx_steps, onnx_node, torch_module = (Step("sigmoid", "Sigmoid", ("x",)),), OnnxNode("Sigmoid"), "Sigmoid"

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.exp(xp.minimum(x, 0)) / (1 + xp.exp(-abs(x)))

    def derivative(self, x: Array) -> Array:
        decay = namespace(x).exp(-abs(x))
        return decay / (1 + decay) ** 2

    def second_derivative(self, x: Array) -> Array:
        return -self.derivative(x) * namespace(x).tanh(x / 2)

    def slope(self, x: Number, y: Number) -> Number:
        return y * (1 - y)

    def ball(self, x: arb) -> arb:
        return 1 / (1 + (-x).exp()) if x >= 0 else x.exp() / (1 + x.exp())

    def series(self, x: arb_series) -> arb_series:
        # The exponential of a wide ball is usable only where it is small.
        return (1 + (-x).exp()).inv() if x[0].mid() >= 0 else 1 - (1 + x.exp()).inv()

    def continued(self, z: acb) -> acb:
        return (1 + (z / 2).tanh()) / 2

    def spans(self, x: Spans) -> Spans:
        return (1 + Exp()(-x.clamp(-700, 700))) ** -1 + Spans(-1e-300, 1e-300)

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        return [1 / (call("exp", -x) + 1), call("exp", x) / (call("exp", x) + 1)]
