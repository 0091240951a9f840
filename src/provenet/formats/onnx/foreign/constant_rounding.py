"""Constants are rounded to their own type at each node, as a runtime does: in float32, 10 * 0.7 is 7.

Where runtimes may differ in the last digit, no size or index may hang on that digit, and the steps that use the
constant are charged for it.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from provenet.formats.onnx.foreign.constant_errors import relative_error
from provenet.formats.onnx.foreign.element_types import SHAPE_READERS, ElementTypes
from provenet.formats.onnx.foreign.graph import described, operator_of
from provenet.formats.onnx.foreign.node import NUMBERS_IN_FLOAT32, Node, Unsupported
from provenet.formats.onnx.foreign.rules import rearranging
from provenet.formats.onnx.foreign.signals import Signal, Value
from provenet.formats.onnx.foreign.tensors import PRECISIONS, type_name
from provenet.network.rounding import FLOAT32, FLOAT64

_DISCONTINUOUS = {"Ceil", "Floor", "Mod", "Range", "Round", "Sign"}
_NEVER_ROUND = {*rearranging.RULES, "Abs", "Ceil", "Floor", "Max", "Min", "Mod", "Neg", "Relu", "Round", "Sign"}
# IEEE 754 fixes these results. Narrower types are not listed, as runtimes work on them in float32 and round when they
# please.
_CORRECTLY_ROUNDED = {"Add", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"}
_NATIVE_TYPES = {TensorProto.FLOAT, TensorProto.DOUBLE}
_EXACT_ON_WHOLE_NUMBERS = {"Pow", "Range", "ReduceProd", "ReduceSum", "Sum"}
# The specification spells these with constants in float32, whatever their operands.
_DEFINED_IN_FLOAT32 = {"Attention", "Gelu", "HardSwish"}
# onnxruntime fuses a spelled GELU into a kernel with these constants, if those of the graph are near them.
_GELU_CONSTANTS = (math.sqrt(2), math.sqrt(2 / math.pi), 0.044715, 0.044715 * math.sqrt(2 / math.pi))
_GELU_TOLERANCE = 2e-5
_SIGNIFICANT_BITS: dict[int, int] = {
    TensorProto.DOUBLE: 53,
    TensorProto.FLOAT: 24,
    TensorProto.FLOAT16: 11,
    TensorProto.BFLOAT16: 8,
}


class ConstantRounding:
    def __init__(self, types: ElementTypes) -> None:
        self._types = types
        # For each constant whose last digits depend on the runtime, the node where that began.
        self._origins: dict[str, NodeProto] = {}
        self._errors: dict[str, float] = {}

    def doubt(self, proto: NodeProto, node: Node) -> float:
        """The share by which a runtime's constants in this node, beside a value of the input, may differ from ours."""
        if node.is_constant or node.element_type not in PRECISIONS:
            return 0.0
        share = sum(self._errors.get(name, 0.0) for name in proto.input)
        if math.isinf(share):
            node.note("is taken to get the very constants that the import worked out for it")
            share = 0.0
        share += FLOAT32.unit * (proto.doc_string == NUMBERS_IN_FLOAT32)
        if node.element_type == TensorProto.DOUBLE and operator_of(proto) in _DEFINED_IN_FLOAT32:
            share += 4 * FLOAT32.unit
        return share + (_scalar_doubt(node) if operator_of(proto) in ("Add", "Div", "Mul", "Sub") else 0.0)

    def apply(self, proto: NodeProto, node: Node, results: list[Value]) -> list[Value]:
        operator, first = operator_of(proto), results[0]
        if isinstance(first, Signal) or operator in SHAPE_READERS:
            return results
        read = proto.input[:1] if operator == "CastLike" else proto.input
        origin = next((self._origins[name] for name in read if name in self._origins), None)
        if origin is not None and (operator in _DISCONTINUOUS or first.dtype.kind != "f"):
            raise Unsupported(
                f"depends on how a runtime rounds {described(origin)} in "
                f"{type_name(self._types[origin.output[0]])}; export the model with its constants folded"
            )
        if operator not in _NEVER_ROUND and first.dtype.kind == "f":
            results = [rounded := self._types.rounded(proto.output[0], first)]
            if not np.array_equal(rounded, first):
                node.note()
            if origin is None and not self._is_reproducible(proto, node, rounded):
                origin = proto
        if origin is None and proto.output[0] in self._types.variable:
            origin = proto
        if origin is not None:
            self._origins |= dict.fromkeys(proto.output, origin)
            if node.is_constant and node.element_type in PRECISIONS:
                operands, precision = [np.asarray(each) for each in node.operands], PRECISIONS[node.element_type]
                errors = [self._errors.get(name, 0.0) for name in proto.input if name]
                share = relative_error(operator, operands, errors, np.asarray(results[0]), precision)
                self._errors |= dict.fromkeys(proto.output, share)
        return results

    def _is_reproducible(self, proto: NodeProto, node: Node, result: NDArray[Any]) -> bool:
        if operator_of(proto) in _CORRECTLY_ROUNDED:
            return node.element_type in _NATIVE_TYPES or not node.caveats
        most = 2.0 ** _SIGNIFICANT_BITS.get(node.element_type, 0)
        return operator_of(proto) in _EXACT_ON_WHOLE_NUMBERS and all(
            not isinstance(values, Signal) and not (values % 1).any() and np.abs(values, dtype=float).sum() < most
            for values in (*node.operands, result)
        )


def _scalar_doubt(node: Node) -> float:
    precision = PRECISIONS[node.element_type]
    scalars = [each for each in node.operands if not isinstance(each, Signal) and each.size == 1]
    if any(2**-22 < abs(each.item() / exact - 1) < _GELU_TOLERANCE for each in scalars for exact in _GELU_CONSTANTS):
        return _GELU_TOLERANCE + precision.unit
    if precision.unit > FLOAT32.unit:
        # PyTorch keeps a plain number in float32 beside a 16-bit tensor, and its exporter does not.
        return precision.unit * any(each.ndim == 0 for each in scalars)
    return FLOAT32.unit * (precision == FLOAT64 and any(is_droppable(node.operator, each) for each in scalars))


@np.errstate(over="ignore")
def is_droppable(operator: str, constant: np.ndarray) -> bool:
    """onnxruntime drops an Add, Sub, Mul or Div of one number that is neutral in float32, even if not exactly."""
    neutral = operator in ("Div", "Mul")
    return constant.size == 1 and bool(constant.item() != neutral == np.float32(constant.item()))
