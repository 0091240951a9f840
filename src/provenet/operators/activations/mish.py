"""x tanh(softplus(x))."""

from collections.abc import Callable

from provenet.numerics.devices.device import Array
from provenet.operators.activation import Shape, Strip
from provenet.operators.activations.sigmoid import Sigmoid
from provenet.operators.activations.softplus import Softplus
from provenet.operators.activations.tanh import Tanh
from provenet.operators.base import Number
from provenet.operators.gated import Gated
from provenet.operators.spelling import OnnxNode, Step


class Mish(Gated):
    name = "mish"
    shape = Shape((-2.256376396360793, 1.4905711794854284), -1.1924312145154952)
    lipschitz, curvature = 1.088499, 0.6443
    # For |y| <= pi/4, (1 + e^z)^2 has a positive real part, so the gate lies in the unit disc.
    strip, straight = Strip(0.785, 1.0), shape.inflections[1]
    onnx_steps = (*Softplus.onnx_steps, Step("gate", "Tanh", ("softplus",)), Step("mish", "Mul", ("x", "gate")))
    onnx_node, foreign_precision, torch_module = OnnxNode("Mish"), Softplus.foreign_precision, "Mish"

    def gate(self, x: Number) -> Number:
        return Tanh()(Softplus()(x))

    def gate_slope(self, x: Number) -> Number:
        return Tanh().slope_at(Softplus()(x)) * Sigmoid()(x)

    def second_derivative(self, x: Array) -> Array:
        s, p = Softplus().value(x), Sigmoid().value(x)
        return Tanh().derivative(s) * (2 * p + x * (Sigmoid().derivative(x) - 2 * Tanh().value(s) * p * p))

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        return [x * call("tanh", call("softplus", x))]
