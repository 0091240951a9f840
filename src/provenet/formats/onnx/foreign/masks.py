"""Minus infinity in a constant, which hides entries from the Softmax that comes next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign.node import Node
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal

# Many models write the least float32 for it.
_HIDES = -1e30


@dataclass(frozen=True, eq=False)
class Masked(Signal):
    """Only a Softmax may read it."""

    hidden: NDArray[np.bool_]

    @classmethod
    def hiding(cls, value: Value, hidden: NDArray[np.bool_]) -> "Masked":
        signal = as_signal(value)
        return cls(signal.form, signal.index, np.broadcast_to(hidden, signal.shape))

    def reshaped(self, shape: Any) -> "Masked":
        return Masked(self.form, self.index.reshape(shape), self.hidden.reshape(shape))


def is_mask(node: Node, value: Value) -> bool:
    """Whether this operand of the node is a constant that hides entries from a Softmax."""
    is_constant = not (node.is_constant or isinstance(value, Signal))
    return is_constant and node.readers == {"Softmax"} and bool(np.any(np.asarray(value) <= _HIDES))


def with_mask(node: Node, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The constant with zeros in the places that it hides, and those places."""
    hidden = values <= _HIDES
    if np.isfinite(values[hidden]).any():
        node.note(f"is taken to have minus infinity in place of its numbers below {_HIDES:g}")
    return np.where(hidden, 0.0, values), hidden
