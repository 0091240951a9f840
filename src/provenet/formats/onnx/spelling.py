"""How provenet spells a network in ONNX. The writer and the reader both work from these tables."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from onnx import TensorProto

from provenet.core.proof import Proof

Attributes = Mapping[str, float | tuple[int, ...]]

# The first opset in which ReduceSum has its present form, and the IR version that came with it.
OPSET = 13
IR_VERSION = 7

# Defaults are written out because OMLT looks them up without a fallback.
GEMM = {"alpha": 1.0, "beta": 1.0, "transB": 1}
ALONG_NEURONS = {"axis": 1}
ROW_SUM = {"keepdims": 0}
ROW_SUM_AXES = [2]
ROW_MAX: Attributes = {"axes": (2,), "keepdims": 0}
# A zero after the last input stands for all of a convolution's padding.
ONE_MORE_COLUMN = [0, 0, 0, 1]
TO_FLOAT32 = {"to": int(TensorProto.FLOAT)}
TO_FLOAT64 = {"to": int(TensorProto.DOUBLE)}


class Step(NamedTuple):
    """One node. An operand is "x", "parameter", the result of an earlier step, or a float64 constant."""

    result: str
    operator: str
    operands: tuple[str | float, ...]
    attributes: Attributes = MappingProxyType({})


_SOFTPLUS = (
    Step("magnitude", "Abs", ("x",)),
    Step("exponent", "Neg", ("magnitude",)),
    Step("decay", "Exp", ("exponent",)),
    Step("sum", "Add", ("decay", 1.0)),
    Step("excess", "Log", ("sum",)),
    Step("positive", "Relu", ("x",)),
    Step("softplus", "Add", ("positive", "excess")),
)

# onnxruntime has no float64 LeakyRelu, Softplus, Gelu, Mish, Erf or Atan. The last two have no spelling in the
# operators that it does have, so they alone run in float32.
ACTIVATIONS: dict[str, tuple[Step, ...]] = {
    "identity": (),
    "relu": (Step("relu", "Relu", ("x",)),),
    "sigmoid": (Step("sigmoid", "Sigmoid", ("x",)),),
    "tanh": (Step("tanh", "Tanh", ("x",)),),
    "leaky_relu": (
        Step("negative", "Greater", (0.0, "x")),
        Step("leak", "Mul", ("x", "parameter")),
        Step("leaky_relu", "Where", ("negative", "leak", "x")),
    ),
    # As a quotient, since onnxruntime would fuse x * Sigmoid(x) into an operator of its own.
    "silu": (
        Step("exponent", "Neg", ("x",)),
        Step("decay", "Exp", ("exponent",)),
        Step("sum", "Add", ("decay", 1.0)),
        Step("silu", "Div", ("x", "sum")),
    ),
    "softplus": _SOFTPLUS,
    "mish": (*_SOFTPLUS, Step("gate", "Tanh", ("softplus",)), Step("mish", "Mul", ("x", "gate"))),
    "gelu": (
        Step("scaled", "Div", ("x", math.sqrt(2))),
        Step("narrow", "Cast", ("scaled",), TO_FLOAT32),
        Step("erf", "Erf", ("narrow",)),
        Step("wide", "Cast", ("erf",), TO_FLOAT64),
        Step("sum", "Add", ("wide", 1.0)),
        Step("gate", "Mul", ("sum", 0.5)),
        Step("gelu", "Mul", ("x", "gate")),
    ),
    "arctan": (
        Step("narrow", "Cast", ("x",), TO_FLOAT32),
        Step("angle", "Atan", ("narrow",)),
        Step("arctan", "Cast", ("angle",), TO_FLOAT64),
    ),
    "relu_power": (Step("positive", "Relu", ("x",)), Step("relu_power", "Pow", ("positive", "parameter"))),
    "heaviside": (
        Step("reached", "GreaterOrEqual", ("x", 0.0)),
        Step("heaviside", "Cast", ("reached",), TO_FLOAT64),
    ),
}


def covered_activations(proof: Proof) -> set[str]:
    """Those whose spelling a proof covers. Two never round, and the proof of a spline allows for its powers."""
    is_spline = proof.trace.get("kind") == "theorem" and proof.trace.get("method") in ("spline", "b_spline")
    return {"identity", "relu", "relu_power"} if is_spline else {"identity", "relu"}


def runs_in_float32(name: str) -> bool:
    return any(step.attributes == TO_FLOAT32 for step in ACTIVATIONS[name])
