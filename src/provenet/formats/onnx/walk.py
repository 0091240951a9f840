"""A walk through an ONNX graph that accepts only what its caller expects, and leaves nothing unaccounted for."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper

from provenet.core.errors import FileFormatError
from provenet.formats.onnx.parsing import stored_values
from provenet.formats.onnx.spelling import Attributes

# Whatever else a message may carry, now or in a later ONNX, could change what the graph computes.
_KNOWN_FIELDS = {
    "ModelProto": {
        "ir_version",
        "opset_import",
        "graph",
        "producer_name",
        "producer_version",
        "domain",
        "model_version",
    },
    "GraphProto": {"node", "initializer", "input", "output", "value_info"},
    "NodeProto": {"op_type", "domain", "input", "output", "attribute"},
    "AttributeProto": {"type", "f", "i", "ints"},
    "TensorProto": {"dims", "data_type", "data_location", "raw_data"}
    | {"float_data", "double_data", "int32_data", "int64_data"},
}
_LABELS = {"name", "doc_string", "metadata_props"}


def require_known_fields(message: Any) -> None:
    known = _KNOWN_FIELDS[message.DESCRIPTOR.name]
    for field, _ in message.ListFields():
        if field.name not in known and field.name not in _LABELS:
            raise FileFormatError(f"it uses the ONNX feature {field.name}, which provenet never writes")


class GraphWalk:
    """Hands out a graph's nodes in order and each of its constants once."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        for message in (graph, *graph.initializer, *graph.node):
            require_known_fields(message)
        names = [value.name for value in graph.input] + [tensor.name for tensor in graph.initializer]
        names += [output for node in graph.node for output in node.output]
        for name, count in Counter(names).items():
            # This covers a weight that is also listed as an input, which a caller could then override.
            if count > 1 or not name:
                raise FileFormatError(f"it defines the value {name!r} more than once, or without a name")
        self._nodes = graph.node
        self._position = 0
        self._constants = {tensor.name: tensor for tensor in graph.initializer}

    def upcoming(self, count: int) -> list[str]:
        """The operators of the next nodes."""
        return [node.op_type for node in self._nodes[self._position : self._position + count]]

    def node(
        self, operator: str, operands: Sequence[str | None], attributes: Attributes | None = None
    ) -> tuple[str, list[str]]:
        """Take the next node, which must be as described. Returns its result, and the operands given as None."""
        if self._position == len(self._nodes):
            raise FileFormatError(f"its graph ends where provenet writes a {operator} node")
        node = self._nodes[self._position]
        self._position += 1
        if node.op_type != operator or node.domain:
            found = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
            raise FileFormatError(f"node {node.name!r} is a {found}, where provenet writes a {operator}")
        pairs = list(zip(node.input, operands, strict=False))
        rewired = any(expected not in (None, found) for found, expected in pairs)
        if rewired or len(node.input) != len(operands) or len(node.output) != 1:
            raise FileFormatError(f"the {operator} node {node.name!r} is not connected as provenet connects it")
        if _attributes(node) != sorted((attributes or {}).items()):
            raise FileFormatError(
                f"the {operator} node {node.name!r} has the attributes {dict(_attributes(node))}, "
                f"where provenet writes {attributes or 'none'}"
            )
        return node.output[0], [found for found, expected in pairs if expected is None]

    def constant(self, name: str, data_type: int, rank: int) -> NDArray[Any]:
        tensor = self._constants.pop(name, None)
        if tensor is None:
            raise FileFormatError(f"{name!r} is not a constant, or is used twice")
        if tensor.data_location != onnx.TensorProto.DEFAULT:
            raise FileFormatError(f"the constant {name!r} is stored outside the file")
        if tensor.data_type != data_type or len(tensor.dims) != rank:
            wanted = helper.tensor_dtype_to_np_dtype(data_type)
            raise FileFormatError(f"the constant {name!r} is not of type {wanted} with {rank} dimensions")
        listed = len(getattr(tensor, helper.tensor_dtype_to_field(data_type)))
        item_bytes = helper.tensor_dtype_to_np_dtype(data_type).itemsize
        held = len(tensor.raw_data) if tensor.HasField("raw_data") else listed * item_bytes
        if min(tensor.dims, default=1) < 1 or held != math.prod(tensor.dims) * item_bytes:
            raise FileFormatError(f"the constant {name!r} declares the shape {list(tensor.dims)} but has {held} bytes")
        return stored_values(tensor)

    def finish(self) -> None:
        if self._position < len(self._nodes):
            node = self._nodes[self._position]
            raise FileFormatError(f"the {node.op_type} node {node.name!r} is not one that provenet writes there")
        if self._constants:
            raise FileFormatError(f"no node uses the constant {next(iter(self._constants))!r}")


def _attributes(node: onnx.NodeProto) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    for attribute in node.attribute:
        require_known_fields(attribute)
        value = {attribute.FLOAT: attribute.f, attribute.INTS: tuple(attribute.ints)}.get(attribute.type, attribute.i)
        found.append((str(attribute.name), value))
    return sorted(found, key=lambda pair: pair[0])
