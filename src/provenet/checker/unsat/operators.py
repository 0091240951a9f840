"""What each ONNX operator does to a shape, and to the flat vector of its entries."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx

from ..onnx_files import MOST_ENTRIES, attributes
from ..outcome import expect

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Step:
    """Of h, it makes `values @ h`, `values * h`, `h + values`, `values - h`, `h[values]` or `max(h, 0)`."""

    kind: Literal["matrix", "times", "plus", "from", "permute", "relu"]
    values: np.ndarray
    droppable: bool = False  # Its one number differs from 0 or 1 only beyond float32, so onnxruntime may skip it.


@dataclass(frozen=True)
class Call:
    """A node, with the shape of its one computed operand, that operand's place, and the constants in the others."""

    node: onnx.NodeProto
    shape: Shape
    place: int
    constants: list[np.ndarray]
    dtype: np.dtype

    def numbers(self, *counts: int) -> list[np.ndarray]:
        """The constants for arithmetic, in float64, which must be as many as one of the counts."""
        expect(len(self.constants) in counts, "it has a wrong number of operands")
        for constant in self.constants:
            expect(constant.dtype == self.dtype, "a constant has another type than the input")
            expect(constant.size and np.isfinite(constant).all(), "a constant is empty or not finite")
        return [constant.astype(np.float64) for constant in self.constants]


def _matmul(call: Call) -> tuple[Shape, list[Step]]:
    attributes(call.node)
    (matrix,) = call.numbers(1)
    expect(matrix.ndim == 2, "its constant must have two axes")
    rows, columns = matrix.shape
    if call.place == 0:
        expect(call.shape[-1:] == (rows,) and math.prod(call.shape) == rows, f"it reads the shape {call.shape}")
        return (*call.shape[:-1], columns), [Step("matrix", matrix.T)]
    expect(call.shape in ((columns,), (columns, 1)), f"it reads the shape {call.shape}")
    return (rows, *call.shape[1:]), [Step("matrix", matrix)]


def _gemm(call: Call) -> tuple[Shape, list[Step]]:
    given = attributes(call.node, alpha=1.0, beta=1.0, transA=0, transB=0)
    expect(given["alpha"] == 1 == given["beta"] and not given["transA"], "alpha and beta must be 1, and transA 0")
    matrix, *bias = call.numbers(1, 2)
    matrix = matrix if given["transB"] else matrix.T
    expect(matrix.ndim == 2 and call.shape == (1, matrix.shape[1]), f"it reads the shape {call.shape}")
    shape = (1, len(matrix))
    return shape, [Step("matrix", matrix), *(Step("plus", _flat(values, shape)) for values in bias)]


def _conv(call: Call) -> tuple[Shape, list[Step]]:
    kernel, *bias = call.numbers(1, 2)
    expect(len(call.shape) == kernel.ndim in (3, 4) and call.shape[0] == 1, f"it reads the shape {call.shape}")
    (_, channels, *lengths), (filters, depth, *taps) = call.shape, kernel.shape
    axes, ones, zeros = len(taps), [1] * len(taps), [0, 0] * len(taps)
    given = attributes(
        call.node, auto_pad=b"NOTSET", dilations=ones, group=1, kernel_shape=taps, pads=zeros, strides=ones
    )
    strides, dilations, pads, groups = given["strides"], given["dilations"], given["pads"], given["group"]
    expect(given["kernel_shape"] == taps and len(strides) == len(dilations) == axes == len(pads) / 2, "its axes differ")
    expect(min(strides + dilations) > 0 <= min(pads), "a stride, dilation or pad is too small")
    expect(max(strides + dilations + pads) <= 2**20, "a stride, dilation or pad is too large")
    expect(channels == depth * groups and filters % groups == 0, "its channels do not fit its groups")
    expect(all(values.shape == (filters,) for values in bias), "its bias does not fit its filters")
    if (mode := given["auto_pad"]) != b"NOTSET":
        expect(mode in (b"VALID", b"SAME_UPPER", b"SAME_LOWER") and pads == zeros, "its auto_pad is not valid")
    if mode.startswith(b"SAME"):
        totals = [taps[k] - 1 - (lengths[k] - 1) % strides[k] for k in range(axes)]
        expect(dilations == ones and min(totals) >= -1, "runtimes differ on auto_pad with such dilations or strides")
        fewer, more = ([max(total + extra, 0) // 2 for total in totals] for extra in (0, 1))
        pads = fewer + more if mode == b"SAME_UPPER" else more + fewer
    room = [lengths[k] + pads[k] + pads[k + axes] - dilations[k] * (taps[k] - 1) - 1 for k in range(axes)]
    expect(min(room) >= 0, "its kernel is larger than its input")
    shape = (1, filters, *(room[k] // strides[k] + 1 for k in range(axes)))
    expect(math.prod(shape) * math.prod(call.shape) <= MOST_ENTRIES, f"its matrix has over {MOST_ENTRIES:,} entries")

    # Along each axis, the tap that joins an output place to an input place. If none does, take a zero past the last.
    places = np.ix_(*map(np.arange, (*shape[2:], *lengths)))
    joins: list = [slice(None), slice(None)]  # All filters and channels.
    for k in range(axes):
        tap, rest = np.divmod(places[axes + k] + pads[k] - strides[k] * places[k], dilations[k])
        joins.append(np.where((rest == 0) & (tap >= 0) & (tap < taps[k]), tap, taps[k]))
    entries = np.pad(kernel, [(0, 0), (0, 0)] + [(0, 1)] * axes)[tuple(joins)]
    blocks = entries.reshape(groups, filters // groups, depth, math.prod(shape[2:]), math.prod(lengths)).swapaxes(2, 3)
    matrix = np.zeros((*blocks.shape[:3], groups, *blocks.shape[3:]))
    for group in range(groups):
        matrix[group, :, :, group] = blocks[group]
    biases = [Step("plus", _by_channel(values, shape)) for values in bias]
    return shape, [Step("matrix", matrix.reshape(math.prod(shape), -1)), *biases]


def _entrywise(call: Call) -> tuple[Shape, list[Step]]:
    attributes(call.node)
    (constant,) = call.numbers(1)
    shape = np.broadcast_shapes(call.shape, constant.shape)
    expect(math.prod(shape) == math.prod(call.shape), "its constant adds entries by broadcasting")
    values = _flat(constant, shape)
    neutral = call.node.op_type in ("Mul", "Div")
    droppable = constant.size == 1 and bool(values[0] != neutral == np.float32(values[0]))
    if call.node.op_type == "Div":
        expect(values.all(), "it divides by zero")
        return shape, [Step("times", 1 / values, droppable)]
    if call.node.op_type == "Sub":
        return shape, [Step("plus", -values, droppable) if call.place == 0 else Step("from", values, droppable)]
    return shape, [Step("plus" if call.node.op_type == "Add" else "times", values, droppable)]


def _batch_normalisation(call: Call) -> tuple[Shape, list[Step]]:
    given = attributes(call.node, epsilon=float(np.float32(1e-5)), momentum=0.9, spatial=1, training_mode=0)
    expect(given["spatial"] == 1 and given["training_mode"] == 0, "it is in training mode, or not spatial")
    expect(all(values.shape == call.shape[1:2] != () for values in call.constants), "a constant does not fit channels")
    scale, bias, mean, variance = (_by_channel(values, call.shape) for values in call.numbers(4))
    square = variance + given["epsilon"]
    expect(((variance >= 0) & (square >= 2.0**-60) & (square <= 2.0**100)).all(), "a variance is out of range")
    factors = [1 / np.sqrt(square), scale, np.ones_like(scale)]  # The last pays for the rounding of the root.
    return call.shape, [Step("plus", -mean), *(Step("times", factor) for factor in factors), Step("plus", bias)]


def _relu(call: Call) -> tuple[Shape, list[Step]]:
    attributes(call.node)
    call.numbers(0)
    return call.shape, [Step("relu", np.empty(0))]


def transpose(node: onnx.NodeProto, array: np.ndarray) -> np.ndarray:
    order = attributes(node, perm=list(range(array.ndim))[::-1])["perm"]
    expect(sorted(order) == list(range(array.ndim)), "its perm is no order of the axes")
    return array.transpose(order)


def _transpose(call: Call) -> tuple[Shape, list[Step]]:
    call.numbers(0)
    places = transpose(call.node, np.arange(math.prod(call.shape)).reshape(call.shape))
    return places.shape, [Step("permute", places.ravel())]


def _unchanged(call: Call) -> tuple[Shape, list[Step]]:
    if call.node.op_type == "Dropout":
        attributes(call.node, ratio=0.5, seed=0)
        expect(not any(training.any() for training in call.constants[1:]), "it is in training mode")
    elif call.node.op_type == "Cast":
        target = attributes(call.node, to=0, saturate=1)["to"]
        expect(target == onnx.helper.np_dtype_to_tensor_dtype(call.dtype), "it changes the type")
    else:
        attributes(call.node)
    expect(call.node.op_type == "Dropout" or not call.constants, "it has a wrong number of operands")
    return call.shape, []


def _flatten(call: Call) -> tuple[Shape, list[Step]]:
    axis = attributes(call.node, axis=1)["axis"]
    expect(abs(axis) <= len(call.shape) and not call.constants, "its axis or its operands are wrong")
    return (math.prod(call.shape[:axis]), math.prod(call.shape[axis:])), []


def _reshape(call: Call) -> tuple[Shape, list[Step]]:
    target = _integers(call)
    if not attributes(call.node, allowzero=0)["allowzero"]:  # A zero copies the length at its place.
        target = [call.shape[k] if length == 0 and k < len(call.shape) else length for k, length in enumerate(target)]
    expect(min(target, default=0) >= -1, "a length is negative")
    return np.empty(call.shape, bool).reshape(target).shape, []


def _squeeze(call: Call) -> tuple[Shape, list[Step]]:
    axes = attributes(call.node, axes=[])["axes"]
    expect(not (axes and call.constants), "it has axes twice")
    axes = _integers(call) if call.constants else axes
    expect(axes or (call.node.op_type == "Squeeze" and not call.constants and not call.node.attribute), "no axes")
    change = np.squeeze if call.node.op_type == "Squeeze" else np.expand_dims
    return change(np.empty(call.shape, bool), tuple(axes) or None).shape, []  # type: ignore[arg-type]


def _integers(call: Call) -> list[int]:
    forms = [(constant.dtype, constant.ndim, constant.size <= 16) for constant in call.constants]
    expect(forms == [(np.int64, 1, True)], "it must have one constant, a short list of int64")
    return call.constants[0].tolist()


def _flat(values: np.ndarray, shape: Shape) -> np.ndarray:
    return np.broadcast_to(values, shape).ravel()


def _by_channel(values: np.ndarray, shape: Shape) -> np.ndarray:
    return _flat(values.reshape(-1, *[1] * (len(shape) - 2)), shape)


RULES = {"MatMul": _matmul, "Gemm": _gemm, "Conv": _conv, "BatchNormalization": _batch_normalisation, "Relu": _relu}
RULES |= dict.fromkeys(("Add", "Sub", "Mul", "Div"), _entrywise)
RULES |= {"Flatten": _flatten, "Reshape": _reshape, "Squeeze": _squeeze, "Unsqueeze": _squeeze, "Transpose": _transpose}
RULES |= dict.fromkeys(("Identity", "Dropout", "Cast"), _unchanged)
