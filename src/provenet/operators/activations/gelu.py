"""x times the normal distribution function."""

import math
from collections.abc import Callable

import numpy as np
from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.operators.activation import Shape, Strip
from provenet.operators.base import Number, is_array
from provenet.operators.elementary.erf import Erf
from provenet.operators.elementary.sqrt import Sqrt
from provenet.operators.gated import Gated
from provenet.operators.spelling import TO_FLOAT32, TO_FLOAT64, OnnxNode, Step


class Gelu(Gated):
    name = "gelu"
    shape = Shape((-math.sqrt(2), math.sqrt(2)), -0.7517915246935645)
    lipschitz, curvature = 1.128905, 0.7979
    # Up from the real axis the density grows by exp(y^2 / 2): 1 + 2 e^2 / sqrt(2 pi) < 6.9.
    strip, straight = Strip(2.0, 6.9, 2.6), shape.inflections[1]
    # onnxruntime has no float64 Erf, nor a way to spell it.
    onnx_steps = (
        Step("scaled", "Div", ("x", math.sqrt(2))),
        Step("narrow", "Cast", ("scaled",), TO_FLOAT32),
        Step("erf", "Erf", ("narrow",)),
        Step("wide", "Cast", ("erf",), TO_FLOAT64),
        Step("sum", "Add", ("wide", 1.0)),
        Step("gate", "Mul", ("sum", 0.5)),
        Step("gelu", "Mul", ("x", "gate")),
    )
    onnx_node = OnnxNode(
        "Gelu", fixed=("approximate", "none", "is the tanh approximation, and only the exact GELU is supported")
    )
    written_out_remark = "is taken to have the exact square root of 2"
    # Other libraries compute 1 + erf, with float32 constants or error functions.
    foreign_precision, foreign_cancels, torch_module = 1e-6, True, "GELU"

    def gate(self, x: Number) -> Number:
        if isinstance(x, arb | arb_series | acb):
            # Far to the left, 1 + erf would lose every digit, and the sign.
            return 0.5 * (-x * _root_half(x)).erfc()
        if not is_array(x):
            return 0.5 * (1 + Erf()(x * _root_half(x)))
        if (xp := namespace(x)) is not np:
            return xp.erfc(-x * math.sqrt(0.5)) / 2
        from scipy.special import ndtr

        return ndtr(x)

    def gate_slope(self, x: Number) -> Number:
        if is_array(x):
            return namespace(x).exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
        return 0.5 * _root_half(x) * Erf().slope_at(x * _root_half(x))

    def second_derivative(self, x: Array) -> Array:
        return (2 - namespace(x).minimum(x * x, 2000)) * self.gate_slope(x)

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        return [x * (call("normal erf", x) + 1) / 2]


def _root_half(like: Number) -> Number:
    return arb(0.5).sqrt() if isinstance(like, arb | arb_series | acb) else Sqrt()(0.5 * like**0)
