"""The steps of one eager call of a module, as a module of their own.

The exporter is given these and never the caller's code, which could ask whether it is being traced or exported, or
bring its own `symbolic`, and so describe another function than the one it computes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from provenet.formats.frameworks.pytorch.state import same_values


@dataclass(frozen=True)
class Variable:
    """A tensor that depends on the input, numbered in order of appearance. The input is 0."""

    number: int


@dataclass(frozen=True)
class Constant:
    """Any other tensor, as it was when a step read it."""

    number: int


class Step(NamedTuple):
    function: Callable[..., Any]
    arguments: Any
    # The places of the tensors that it returns or writes to, among its results followed by its operands.
    made: dict[int, Variable]
    written: list[Constant]


class Replay(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Step] = []
        self.outputs: list[Variable | Constant] = []
        self.constants: list[Any] = []

    def store(self, tensor: Any) -> Constant:
        self.constants.append(tensor.detach().clone())
        self.register_buffer(f"constant_{len(self.constants)}", self.constants[-1])
        return Constant(len(self.constants) - 1)

    def forward(self, x: Any) -> tuple[Any, ...]:
        # The exporter always turns on a log, which prints the whole graph to standard output if it fails.
        torch._C._jit_set_onnx_log_enabled(False)
        values = {Variable(0): x} | {Constant(number): tensor for number, tensor in enumerate(self.constants)}
        for step in self.steps:
            values.update((constant, values[constant].clone()) for constant in step.written)
            args, kwargs = mapped(lambda v: values[v] if isinstance(v, Variable | Constant) else v, step.arguments)
            tensors = tensors_in([step.function(*args, **kwargs), args, kwargs])
            values.update((variable, tensors[place]) for place, variable in step.made.items())
        return tuple(values[output] for output in self.outputs)

    def is_same(self, other: "Replay") -> bool:
        ours, theirs = (_leaves([replay.steps, replay.outputs, replay.constants]) for replay in (self, other))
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
    return [leaf for leaf in _leaves(value) if isinstance(leaf, torch.Tensor)]


def _leaves(value: Any) -> list[Any]:
    leaves: list[Any] = []
    mapped(leaves.append, value)
    return leaves


def _same_leaf(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, torch.Tensor):
        return same_values(a, b)
    return np.array_equal(a, b) if isinstance(a, np.ndarray) else bool(a == b or (a != a and b != b))
