"""log(1 + exp(x))."""

import math
from collections.abc import Callable
from types import MappingProxyType

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.operators.activation import ActivationFunction, Strip
from provenet.operators.activations.sigmoid import Sigmoid
from provenet.operators.base import Number
from provenet.operators.elementary.log import Log
from provenet.operators.spelling import OnnxNode, Step


class Softplus(ActivationFunction):
    name = "softplus"
    image, curvature = (0, None), 0.25
    # Its derivative is the sigmoid, and 1.29 * 2.4 / k < 1.55.
    strip, straight = Strip(2.4, 1.55, math.pi), 16.0
    onnx_steps = (
        Step("magnitude", "Abs", ("x",)),
        Step("exponent", "Neg", ("magnitude",)),
        Step("decay", "Exp", ("exponent",)),
        Step("sum", "Add", ("decay", 1.0)),
        Step("excess", "Log", ("sum",)),
        Step("positive", "Relu", ("x",)),
        Step("softplus", "Add", ("positive", "excess")),
    )
    # Other libraries cut it off where it is nearly linear.
    onnx_node, foreign_precision = OnnxNode("Softplus"), 1e-6
    # From 40 on, it rounds to x in float64; PyTorch's default of 20 is for float32.
    torch_module, torch_options = "Softplus", MappingProxyType({"threshold": 40})

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.maximum(x, 0) + xp.log1p(xp.exp(-abs(x)))

    def derivative(self, x: Array) -> Array:
        return Sigmoid().value(x)

    def second_derivative(self, x: Array) -> Array:
        return Sigmoid().derivative(x)

    def slope(self, x: Number, y: Number) -> Number:
        return Sigmoid()(x)

    def ball(self, x: arb) -> arb:
        return x + (-x).exp().log1p() if x > 0 else x.exp().log1p()

    def series(self, x: arb_series) -> arb_series:
        # The exponential of a wide ball is usable only where it is small.
        if x[0].mid() > 0:
            return x + (1 + (-x).exp()).log()
        series = (1 + x.exp()).log()
        series[0] = self.ball(x[0])  # Far to the left, the sum with 1 has lost its digits.
        return series

    def continued(self, z: acb) -> acb:
        # Farther from the real axis, the logarithm may be on another branch.
        return Log()(1 + z.exp()) if abs(z.imag) < arb.pi() else acb(arb.nan())

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        return [call("log", call("exp", x) + 1), call("relu", x) + call("log", call("exp", -call("abs", x)) + 1)]
