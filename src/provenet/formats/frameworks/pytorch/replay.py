"""The steps of one eager call of a module.

The exporter is given these and never the caller's code, which could ask whether it is being traced or exported, or
bring its own `symbolic`, and so describe another function than the one it computes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from provenet.formats.frameworks.pytorch.state import same_values


@dataclass(frozen=True)
class Variable:
    """A value that depends on the input, which is 0. A tensor that is written to becomes a new variable."""

    number: int


class Step(NamedTuple):
    name: str
    function: Callable[..., Any]
    # Variables, copies of the other tensors as they were when it read them, and plain values.
    arguments: Any
    # The places of the tensors that it returns or writes to, among its results followed by its operands.
    made: dict[int, Variable]

    @property
    def operands(self) -> list[Variable]:
        return list(dict.fromkeys(leaf for leaf in leaves(self.arguments) if isinstance(leaf, Variable)))

    def run(self, values: Mapping[Variable, Any], prepare: Callable[[Any], Any] = torch.clone) -> list[Any]:
        """What it makes. `prepare` must copy each tensor, as the step may write to it."""
        own = {operand: prepare(values[operand]) for operand in self.operands}
        args, kwargs = mapped(
            lambda leaf: own[leaf] if isinstance(leaf, Variable) else prepare(leaf) if torch.is_tensor(leaf) else leaf,
            self.arguments,
        )
        tensors = tensors_in([self.function(*args, **kwargs), args, kwargs])
        return [tensors[place] for place in self.made]


class Replay(NamedTuple):
    steps: list[Step]
    outputs: list[Variable]

    def pruned(self) -> "Replay":
        """Only what the outputs depend on, with the variables numbered in order."""
        needed, steps = set(self.outputs), []
        for step in reversed(self.steps):
            if made := {place: variable for place, variable in step.made.items() if variable in needed}:
                steps.append(step._replace(made=made))
                needed.update(step.operands)
        order = sorted(needed | {Variable(0)}, key=lambda variable: variable.number)
        new = {variable: Variable(number) for number, variable in enumerate(order)}
        steps, outputs = mapped(lambda v: new[v] if isinstance(v, Variable) else v, [steps[::-1], self.outputs])
        return Replay([Step(*step) for step in steps], outputs)

    def values(self, x: Any) -> dict[Variable, Any]:
        values = {Variable(0): x}
        for step in self.steps:
            values.update(zip(step.made.values(), step.run(values), strict=True))
        return values

    def is_same(self, other: "Replay") -> bool:
        ours, theirs = leaves(self), leaves(other)
        return len(ours) == len(theirs) and all(map(_same_leaf, ours, theirs))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested arguments with each leaf changed."""
    if isinstance(value, dict):
        return {key: mapped(change, part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(mapped(change, part) for part in value)
    if isinstance(value, slice):
        return slice(*mapped(change, (value.start, value.stop, value.step)))
    return change(value)


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value)
    return found


def _same_leaf(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, torch.Tensor):
        return same_values(a, b)
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else bool(a == b or (a != a and b != b))
