"""Constants are rounded to their own type at each node, as a runtime does: in float32, 10 * 0.7 is 7.

Where runtimes may differ in the last digit, nothing may hang on that digit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from provenet.formats.onnx.foreign.element_types import SHAPE_READERS, ElementTypes
from provenet.formats.onnx.foreign.graph import described, operator_of
from provenet.formats.onnx.foreign.node import Node, Unsupported
from provenet.formats.onnx.foreign.rules import rearranging
from provenet.formats.onnx.foreign.signals import Signal, Value
from provenet.formats.onnx.foreign.tensors import type_name

_DISCONTINUOUS = {"Ceil", "Floor", "Mod", "Range", "Round"}
_NEVER_ROUND = {*rearranging.RULES, "Abs", "Ceil", "Floor", "Max", "Min", "Mod", "Neg", "Relu", "Round"}
# IEEE 754 fixes these results. Narrower types are not listed, as runtimes work on them in float32 and round when they
# please.
_CORRECTLY_ROUNDED = {"Add", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"}
_NATIVE_TYPES = {TensorProto.FLOAT, TensorProto.DOUBLE}
_EXACT_ON_WHOLE_NUMBERS = {"Pow", "Range", "ReduceProd", "ReduceSum", "Sum"}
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
        return results

    def _is_reproducible(self, proto: NodeProto, node: Node, result: NDArray[Any]) -> bool:
        if operator_of(proto) in _CORRECTLY_ROUNDED:
            return node.element_type in _NATIVE_TYPES or not node.caveats
        most = 2.0 ** _SIGNIFICANT_BITS.get(node.element_type, 0)
        return operator_of(proto) in _EXACT_ON_WHOLE_NUMBERS and all(
            not isinstance(values, Signal) and not (values % 1).any() and np.abs(values, dtype=float).sum() < most
            for values in (*node.operands, result)
        )
