"""How ONNX spells an operator, as plain data that loads no library."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

Attributes = Mapping[str, float | tuple[int, ...]]

# The attributes of a Cast, with the numbers of ONNX's TensorProto.
TO_FLOAT32, TO_FLOAT64 = {"to": 1}, {"to": 11}


class Step(NamedTuple):
    """One node. An operand is "x", "parameter", the result of an earlier step, or a float64 constant."""

    result: str
    operator: str
    operands: tuple[str | float, ...]
    attributes: Attributes = MappingProxyType({})


class OnnxNode(NamedTuple):
    """The one node that exporters write.

    `parameter` is the attribute that holds the parameter, whose default is the operator's, rounded to float32.
    `fixed` is an attribute, the only value of it that is read, and what to say of a node that has another.
    """

    operator: str
    parameter: str | None = None
    fixed: tuple[str, str | float, str] | None = None
