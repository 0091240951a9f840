"""The inputs of a graph: their shapes, and the names of their entries."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from onnx import ValueInfoProto

from provenet.core.errors import FileFormatError
from provenet.core.text import listed
from provenet.formats.onnx.foreign.graph import Graph
from provenet.formats.onnx.foreign.signals import require_room
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, WHOLE_TYPES, type_name


class Input(NamedTuple):
    """`shape` has a batch of one, and `point` is that shape without the batch axis."""

    name: str
    shape: tuple[int, ...]
    point: tuple[int, ...]
    open_axis: int | None = None


def read_inputs(graph: Graph, input_shape: Sequence[int] | None) -> list[Input]:
    if input_shape is not None and len(graph.inputs) > 1:
        raise FileFormatError("input_shape is for a graph with one input")
    inputs = [_input(value, input_shape) for value in graph.inputs]
    require_room([sum(int(np.prod(each.shape)) for each in inputs)])
    return inputs


def entry_names(inputs: Sequence[Input]) -> tuple[str, ...] | None:
    """The name of each input, numbered if it has several entries. That of a lone input is not a column's."""
    if len(inputs) == 1:
        return None
    # TensorFlow appends the number of an operation's output.
    names = [each.name.removesuffix(":0") for each in inputs]
    if len(set(names)) < len(names):
        names = [each.name for each in inputs]
    sizes = zip(names, (math.prod(each.shape) for each in inputs), strict=True)
    return tuple(name if size == 1 else f"{name}[{index}]" for name, size in sizes for index in range(size))


def input_notices(inputs: Sequence[Input]) -> list[str]:
    """Keras 3 exports the statistics of a Normalization layer as inputs, which only their lack of a batch betrays."""
    fixed = [each.name for each in inputs if each.open_axis is None]
    if len(fixed) in (0, len(inputs)):
        return []
    return [
        f"the file holds no values for {listed(fixed)}, so the network takes them as inputs, though they have no batch "
        "axis; if they are constants of the model, store them as initializers"
    ]


def _input(value: ValueInfoProto, given: Sequence[int] | None) -> Input:
    tensor, name = value.type.tensor_type, value.name
    if tensor.elem_type not in FLOAT_TYPES:
        cure = ", and a network would also take the numbers between; export it with a float input"
        raise FileFormatError(
            f"its input {name!r} is of the type {type_name(tensor.elem_type)}, not a float"
            + cure * (tensor.elem_type in WHOLE_TYPES)
        )
    declared = [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim]
    shown = "[" + ", ".join(str(length or "?") for length in declared) + "]" if tensor.HasField("shape") else "unknown"
    if given is not None:
        shape = tuple(given) if len(given) == len(declared) else (1, *given)
        if tensor.HasField("shape") and not _fits(shape, declared):
            raise FileFormatError(f"input_shape {tuple(given)} does not fit its input {name!r} of shape {shown}")
        require_room(shape)
        return Input(name, shape, tuple(given))
    unknown = [axis for axis, length in enumerate(declared) if length is None]
    if not tensor.HasField("shape") or len(unknown) > 1 or (unknown and declared[0] == 1):
        raise FileFormatError(
            f"the shape of its input {name!r} is {shown}, and only the batch size may be left open; export it with "
            "fixed sizes, or give pn.load an input_shape"
        )
    shape = tuple(length or 1 for length in declared)
    require_room(shape)
    batch = unknown or ([0] if shape[:1] == (1,) else [])
    return Input(name, shape, tuple(length for axis, length in enumerate(shape) if axis not in batch), *unknown)


def _fits(shape: Sequence[int], declared: Sequence[int | None]) -> bool:
    return len(shape) == len(declared) and all(known in (None, n) for n, known in zip(shape, declared, strict=True))
