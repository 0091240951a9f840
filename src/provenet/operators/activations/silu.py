"""x sigmoid(x), also known as swish."""

import math
from collections.abc import Callable

from provenet.numerics.devices.device import Array
from provenet.operators.activation import Shape, Strip
from provenet.operators.activations.sigmoid import Sigmoid
from provenet.operators.base import Number
from provenet.operators.gated import Gated
from provenet.operators.spelling import OnnxNode, Step


class Silu(Gated):
    name = "silu"
    shape = Shape((-2.3993572805154675, 2.3993572805154675), -1.2784645427610737)
    lipschitz, curvature = 1.099840, 0.5
    strip, straight = Strip(2.4, 1.79, math.pi), shape.inflections[1]
    # As a quotient, since onnxruntime would fuse x * Sigmoid(x) into an operator of its own.
    onnx_steps = (
        Step("exponent", "Neg", ("x",)),
        Step("decay", "Exp", ("exponent",)),
        Step("sum", "Add", ("decay", 1.0)),
        Step("silu", "Div", ("x", "sum")),
    )
    onnx_node, torch_module = OnnxNode("Swish", fixed=("alpha", 1.0, "has an alpha other than 1")), "SiLU"

    def gate(self, x: Number) -> Number:
        return Sigmoid()(x)

    def gate_slope(self, x: Number) -> Number:
        return Sigmoid().slope_at(x)

    def second_derivative(self, x: Array) -> Array:
        return 2 * Sigmoid().derivative(x) + x * Sigmoid().second_derivative(x)

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        return [x * call("sigmoid", x), x * (1 / (call("exp", -x) + 1))]
