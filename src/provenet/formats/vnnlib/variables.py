"""The names in a property: X_0 and Y_0 of VNN-LIB 1.0, or the elements of the tensors that 2.0 declares."""

import re
from collections import Counter
from typing import NamedTuple

from provenet.core.property import Interface, Tensor
from provenet.formats.vnnlib.declarations import declared_network, split_indices
from provenet.formats.vnnlib.syntax import Fault, Group, shown

_SCALAR = re.compile(r"([XY])_(0|[1-9][0-9]{0,8})")


class Variable(NamedTuple):
    """A place among the inputs of all networks, or among all their hidden and output values."""

    is_output: bool
    position: int


class _Placed(NamedTuple):
    tensor: Tensor
    first: Variable
    line: int


class Variables:
    """What has been declared so far."""

    def __init__(self) -> None:
        self.networks: dict[str, Interface] = {}
        self._scalars: dict[str, Variable] = {}
        self._lines: dict[Variable, int] = {}
        self._tensors: dict[str, _Placed] = {}
        self._elements = Counter[bool]()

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
        if self._scalars:
            raise Fault(command.line, "declare-network (VNN-LIB 2.0) cannot be mixed with declare-const (1.0)")
        network = declared_network(command, self.networks)
        self.networks[network.name] = network
        for tensor in network.tensors:
            if tensor.name in self._tensors:
                raise Fault(command.line, f"{tensor.name} names two tensors")
            is_output = tensor.role != "input"
            self._tensors[tensor.name] = _Placed(tensor, Variable(is_output, self._elements[is_output]), command.line)
            self._elements[is_output] += 0 if tensor.initialized else tensor.size

    def find(self, word: str, line: int) -> Variable | None:
        """The variable that a word names, or None if no such name is declared."""
        if not self._tensors:
            return self._scalars.get(word) or self._scalars.get(word.upper())
        name, indices = split_indices(word) or ("", ())
        if name not in self._tensors:
            return None
        tensor, first, _ = self._tensors[name]
        if tensor.initialized:
            raise Fault(line, f"{name} is initialized, so it keeps the model's values, and no assertion may name it")
        if len(indices) != len(tensor.shape) or any(i >= size for i, size in zip(indices, tensor.shape, strict=True)):
            raise Fault(line, f"{shown(word)} is no element of {name}, whose shape is {list(tensor.shape)}")
        position = 0
        for index, size in zip(indices, tensor.shape, strict=True):
            position = position * size + index
        return Variable(first.is_output, first.position + position)

    def count(self, *, outputs: bool) -> int:
        """The number of inputs or of outputs, which must be numbered without a gap."""
        if self._tensors:
            return self._elements[outputs]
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
        free = (each for each in self._tensors.values() if not each.first.is_output and not each.tensor.initialized)
        tensor, first, line = next(each for each in free if position < each.first.position + each.tensor.size)
        return tensor.element(position - first.position), line
