"""The element type of each value of a graph, and which values are fixed before the input is known."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, TensorProto, helper

from provenet.formats.onnx.foreign.graph import Graph, operator_of
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES

SHAPE_READERS = ("Shape", "Size")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual")
_FIXED_TYPES = dict.fromkeys(SHAPE_READERS, TensorProto.INT64) | dict.fromkeys(_COMPARISONS, TensorProto.BOOL)
_FIXED_TYPES["ai.onnx.ml.Scaler"] = TensorProto.FLOAT


class ElementTypes:
    """Floats of every width are held in float64, so their types are kept here. The nodes come in order."""

    def __init__(self, graph: Graph, nodes: Iterable[NodeProto]) -> None:
        self._types = {name: tensor.data_type for name, tensor in graph.tensors.items()}
        self._types |= {name: tensor.values.data_type for name, tensor in graph.sparse_tensors.items()}
        self._types |= {value.name: value.type.tensor_type.elem_type for value in graph.inputs}
        self.variable = {value.name for value in graph.inputs}
        for node in nodes:
            self._types |= dict.fromkeys(node.output, self._result_type(node))
            operator = operator_of(node)
            read = () if operator in SHAPE_READERS else node.input[:1] if operator == "CastLike" else node.input
            if not self.variable.isdisjoint(read):
                self.variable.update(filter(None, node.output))

    def __getitem__(self, name: str) -> int:
        return self._types.get(name, TensorProto.UNDEFINED)

    def rounded(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        """A constant as its own type holds it, again in float64."""
        if name in self.variable or values.dtype.kind != "f" or self[name] not in FLOAT_TYPES - {TensorProto.DOUBLE}:
            return values
        return values.astype(helper.tensor_dtype_to_np_dtype(self[name])).astype(np.float64)

    def _result_type(self, node: NodeProto) -> int:
        operator, attributes = operator_of(node), {each.name: each for each in node.attribute}
        if operator in _FIXED_TYPES:
            return _FIXED_TYPES[operator]
        if operator == "Cast" and "to" in attributes:
            return attributes["to"].i
        if operator in ("Constant", "ConstantOfShape"):
            if "value" in attributes:
                return attributes["value"].t.data_type
            return TensorProto.INT64 if attributes.keys() & {"value_int", "value_ints"} else TensorProto.FLOAT
        if operator in ("DequantizeLinear", "QuantizeLinear") and attributes.get("output_dtype", AttributeProto()).i:
            return attributes["output_dtype"].i
        if operator == "QuantizeLinear":
            return self[node.input[2]] if any(node.input[2:]) else TensorProto.UINT8
        position = int(operator in ("CastLike", "DequantizeLinear", "Where"))
        return self[node.input[position]] if position < len(node.input) else TensorProto.UNDEFINED
