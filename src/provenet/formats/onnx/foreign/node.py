"""What a rule sees of a node: its operands and attributes, and a place for what it had to round."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, name_of
from provenet.formats.onnx.foreign.signals import Signal, Value
from provenet.formats.onnx.foreign.tensors import read_tensor, type_name

FOLDED = "was folded into the weights in float64"
_WORKED_OUT = "was worked out on its constants in {}"
# A node with this doc_string stands for a step whose numbers were rounded to float32, or may be when it runs.
NUMBERS_IN_FLOAT32 = "its numbers may be rounded to float32"
# With this and a number, a Softplus stands for PyTorch's, which gives its argument above that threshold.
SWITCHES_ABOVE = "it switches to its argument above "


class Unsupported(Exception):
    """A valid node that no rule reads. The text continues "the X node 'name' ..."."""


class Caveat(NamedTuple):
    """The sentence "the `subject` at node `node` `predicate`"."""

    subject: str
    node: str
    predicate: str


class Node:
    """`readers` are the operators that read its first result."""

    def __init__(
        self,
        proto: NodeProto,
        operands: Sequence[Value | None],
        graph: Graph,
        types: ElementTypes,
        readers: set[str],
        batch: int,
    ) -> None:
        self.operator, self.readers, self.remark = proto.op_type, readers, proto.doc_string
        self.element_type, self.operand_types = types[proto.output[0]], [types[name] for name in proto.input]
        self.opset = graph.opsets[""]
        self.results = len(proto.output)
        # The batch size that the graph's constants speak of, while it is traced for a batch of one.
        self.batch = batch
        self.caveats: list[Caveat] = []
        self.unread = {attribute.name for attribute in proto.attribute}
        self._proto, self._operands, self._folder = proto, operands, graph.folder

    @property
    def operands(self) -> list[Value]:
        return [operand for operand in self._operands if operand is not None]

    @property
    def is_constant(self) -> bool:
        return not any(isinstance(operand, Signal) for operand in self._operands)

    def __getitem__(self, position: int) -> Value:
        if (operand := self.optional(position)) is None:
            raise ValueError(f"it lacks operand {position + 1}")
        return operand

    def change_operands(self, change: Callable[[Value], Value]) -> None:
        self._operands = [None if operand is None else change(operand) for operand in self._operands]

    def optional(self, position: int) -> Value | None:
        return self._operands[position] if position < len(self._operands) else None

    def constant(self, position: int, default: Any = None) -> NDArray[Any]:
        if self.optional(position) is None and default is not None:
            return np.asarray(default)
        if isinstance(operand := self[position], Signal):
            raise Unsupported(f"has an operand that depends on the input, {self._proto.input[position]!r}")
        return operand

    def attribute(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        found = next((each for each in self._proto.attribute if each.name == name), None)
        value = default if found is None else helper.get_attribute_value(found)
        if isinstance(value, TensorProto):
            return read_tensor(value, self._folder)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def integers(self, position: int, attribute: str = "") -> list[int] | None:
        """A list that is an operand, or was an attribute in earlier opsets; None if it is left out."""
        if self.optional(position) is None:
            return self.attribute(attribute)
        if (values := self.constant(position)).dtype.kind not in "iu":
            raise ValueError(f"operand {position + 1} must hold whole numbers")
        return values.ravel().tolist()

    def note(self, predicate: str | None = None) -> None:
        """Record a departure from the graph's function; by default, that this node was rounded."""
        predicate = predicate or (_WORKED_OUT.format(type_name(self.element_type)) if self.is_constant else FOLDED)
        self.caveats.append(Caveat(self.operator, name_of(self._proto), predicate))


Rule: TypeAlias = Callable[[Node], Value | list[Value]]
