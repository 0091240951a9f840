"""The names in a property: X_0 and Y_0 of VNN-LIB 1.0, or the elements of the tensors that 2.0 declares."""

import math
import re
from typing import NamedTuple

from provenet.core.errors import LimitError
from provenet.core.warn import warn
from provenet.formats.vnnlib.syntax import QUOTED, Fault, Group, shown

TENSOR_SIZE = 10_000_000

_SCALAR = re.compile(r"([XY])_(0|[1-9][0-9]{0,8})")
_INDEXED = re.compile(r"([^\s\[\]]+)\s*(?:\[\s*(\d{1,12}(?:\s*,\s*\d{1,12})*)?\s*\])?", re.ASCII)
_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")


class Variable(NamedTuple):
    is_output: bool
    position: int


class _Tensor(NamedTuple):
    name: str
    is_output: bool
    shape: tuple[int, ...]
    line: int


class Variables:
    """What has been declared so far."""

    def __init__(self) -> None:
        self._scalars: dict[str, Variable] = {}
        self._lines: dict[Variable, int] = {}
        self._tensors: list[_Tensor] = []

    def declare_scalar(self, command: Group) -> None:
        """Take (declare-const X_0 Real), or (declare-fun X_0 () Real), which means the same."""
        line, parts = command.line, command[1:]
        if len(parts) == 3 and parts[1] == [] and command.head == "declare-fun":
            del parts[1]
        if len(parts) != 2 or not isinstance(parts[0], str) or not isinstance(parts[1], str):
            raise Fault(line, "a declaration has the form (declare-const X_0 Real)")
        name, kind = parts[0].upper(), parts[1]
        if self._tensors:
            raise Fault(line, "declare-const (VNN-LIB 1.0) cannot be mixed with declare-network (2.0)")
        if not (match := _SCALAR.fullmatch(name)):
            raise Fault(line, f"{shown(parts[0])} is no input or output; name them X_0, X_1, ... and Y_0, Y_1, ...")
        if kind.lower() != "real":
            raise Fault(line, f"{name} has the type {shown(kind)}, but only Real is supported")
        variable = Variable(match[1] == "Y", int(match[2]))
        if name in self._scalars:
            raise Fault(line, f"{name} is already declared on line {self._lines[variable]}")
        self._scalars[name], self._lines[variable] = variable, line

    def declare_network(self, command: Group) -> None:
        if self._tensors:
            raise Fault(command.line, "this is a second network, but only properties of one network are supported")
        if self._scalars:
            raise Fault(command.line, "declare-network (VNN-LIB 2.0) cannot be mixed with declare-const (1.0)")
        if len(command) < 2 or not isinstance(command[1], str):
            raise Fault(command.line, "declare-network must be followed by the network's name")
        for part in command[2:]:
            if not isinstance(part, Group):
                raise Fault(command.line, f"expected declare-input or declare-output, not {shown(part)}")
            self._add_tensor(part)
        if len(self._tensors) != 2:
            raise Fault(command.line, "a network needs one declare-input and one declare-output")

    def find(self, word: str, line: int) -> Variable | None:
        """The variable that a word names, or None if no such name is declared."""
        if not self._tensors:
            return self._scalars.get(word) or self._scalars.get(word.upper())
        name, indices = _split_indices(word) or ("", ())
        tensor = next((tensor for tensor in self._tensors if tensor.name == name), None)
        if tensor is None:
            return None
        if len(indices) != len(tensor.shape) or any(i >= size for i, size in zip(indices, tensor.shape, strict=True)):
            raise Fault(line, f"{shown(word)} is no element of {name}, whose shape is {list(tensor.shape)}")
        position = 0
        for index, size in zip(indices, tensor.shape, strict=True):
            position = position * size + index
        return Variable(tensor.is_output, position)

    def count(self, *, outputs: bool) -> int:
        """The number of inputs or of outputs, which must be numbered without a gap."""
        if self._tensors:
            return math.prod(self._tensor(outputs).shape)
        positions = sorted(variable.position for variable in self._lines if variable.is_output == outputs)
        letter = "Y" if outputs else "X"
        for expected, position in enumerate(positions):
            if position != expected:
                line = self._lines[Variable(outputs, position)]
                raise Fault(line, f"{letter}_{position} is declared, but {letter}_{expected} is not")
        return len(positions)

    def describe_input(self, position: int) -> tuple[str, int]:
        """An input's name as the property writes it, and the line that declares it."""
        if not self._tensors:
            return f"X_{position}", self._lines[Variable(False, position)]
        tensor, indices = self._tensor(False), []
        for size in reversed(tensor.shape):
            position, index = divmod(position, size)
            indices.append(index)
        return tensor.name + (str(indices[::-1]) if indices else ""), tensor.line

    def _tensor(self, is_output: bool) -> _Tensor:
        return next(tensor for tensor in self._tensors if tensor.is_output == is_output)

    def _add_tensor(self, part: Group) -> None:
        line, is_output = part.line, part.head == "declare-output"
        if part.head == "declare-hidden":
            raise Fault(line, "hidden nodes are not supported; export a network that has this node as its output")
        if part.head in ("equal-to", "isomorphic-to"):
            raise Fault(line, f"'{part.head}' relates two networks, but only properties of one network are supported")
        if part.head not in ("declare-input", "declare-output"):
            raise Fault(line, f"expected declare-input or declare-output, not {shown(part)}")
        if any(tensor.is_output == is_output for tensor in self._tensors):
            side = "output" if is_output else "input"
            raise Fault(line, f"this is a second {side} tensor, but only networks with one are supported")
        # The tensor's name in the ONNX file may follow in quotes; with one input and one output it selects nothing.
        items = part[1:-1] if part[-1] == QUOTED else part[1:]
        words = [word for word in items if isinstance(word, str)]
        typed = _split_indices(words[1]) if len(words) == len(items) == 2 and "[" in words[1] else None
        if typed is None or not _NAME.fullmatch(words[0]):
            raise Fault(line, f"a tensor is declared as in ({part.head} {'Y' if is_output else 'X'} real [1, 5])")
        name, (kind, shape) = words[0], typed
        if any(tensor.name == name for tensor in self._tensors):
            raise Fault(line, f"{name} names both the input and the output")
        if kind.lower() not in ("real", *_FLOAT_TYPES):
            raise Fault(line, f"{name} has the type {shown(kind)}, but only real and float types are supported")
        if len(shape) > 64 or not 0 < math.prod(shape) <= TENSOR_SIZE:
            raise Fault(line, f"{name} must have between 1 and {TENSOR_SIZE:,} elements", LimitError)
        if kind.lower() != "real" and not is_output:
            message = f"the property declares {kind} tensors, but is decided for real numbers in exact arithmetic"
            warn(message)
        self._tensors.append(_Tensor(name, is_output, shape, line))


def _split_indices(word: str) -> tuple[str, tuple[int, ...]] | None:
    match = _INDEXED.fullmatch(word)
    return (match[1], tuple(map(int, match[2].split(","))) if match[2] else ()) if match else None
