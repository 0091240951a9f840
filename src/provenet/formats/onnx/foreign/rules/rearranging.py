"""Rules for the operators that make, move or retype entries without computing on them."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from onnx import helper

from provenet.formats.onnx.foreign.masks import Masked, is_mask, with_mask
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.signals import (
    Signal,
    Value,
    broadcast_shape,
    cast,
    combined,
    rearranged,
    require_room,
)
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, PRECISIONS, WHOLE_TYPES, type_name


def _constant(node: Node) -> Value:
    for name in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        if (value := node.attribute(name)) is not None:
            return np.asarray(value, np.int64 if "int" in name else None)
    raise Unsupported("holds something other than a dense tensor of numbers")


def _constant_of_shape(node: Node) -> Value:
    require_room(shape := node.integers(0) or [])
    return np.full(shape, node.attribute("value", np.zeros(1)).reshape(()))


def _shape(node: Node) -> Value:
    return np.array(node[0].shape[node.attribute("start", 0) : node.attribute("end")], np.int64)


def _dropout(node: Node) -> Value:
    node.unread -= {"ratio", "seed"}
    if node.constant(2, False).any():
        raise Unsupported("is in training mode; export the model in evaluation mode")
    return node[0]


def _cast(node: Node) -> Value:
    node.unread -= {"to", "saturate", "round_mode"}
    x, to = node[0], node.element_type
    if to not in (FLOAT_TYPES if isinstance(x, Signal) else FLOAT_TYPES | WHOLE_TYPES):
        raise Unsupported(f"converts to {type_name(to)}, which is not supported")
    if isinstance(x, Signal):
        return cast(x, PRECISIONS[to])
    converted = x.astype(helper.tensor_dtype_to_np_dtype(to))
    if x.dtype.kind == "f" and converted.dtype.kind in "iu":
        span = np.iinfo(converted.dtype)
        if not ((np.trunc(x) >= span.min) & (np.trunc(x) < float(span.max + 1))).all():
            raise Unsupported(f"converts a number that {type_name(to)} cannot hold, and runtimes differ on the result")
    return converted.astype(np.float64) if to in FLOAT_TYPES else converted


def _flatten(node: Node) -> Value:
    shape, axis = node[0].shape, node.attribute("axis", 1)
    if abs(axis) > len(shape):
        raise ValueError(f"there is no axis {axis}")
    return rearranged(node[0], lambda x: x.reshape(math.prod(shape[:axis]), math.prod(shape[axis:])))


def _reshape(node: Node) -> Value:
    shape = node.integers(1) or []
    if not node.attribute("allowzero", 0):
        shape = [length or node[0].shape[axis] for axis, length in enumerate(shape)]
    if isinstance(node[0], Signal) and shape[:1] == [node.batch] and node[0].shape[:1] == (1,):
        shape[0] = 1
    if min(shape, default=0) < -1:
        raise ValueError(f"{shape} is not a shape")
    return rearranged(node[0], lambda x: x.reshape(shape))


def _squeeze(node: Node) -> Value:
    axes = node.integers(1, "axes")
    return rearranged(node[0], lambda x: np.squeeze(x, tuple(axes) if axes else None))


def _unsqueeze(node: Node) -> Value:
    return rearranged(node[0], lambda x: np.expand_dims(x, tuple(node.integers(1, "axes") or ())))


def _slice(node: Node) -> Value:
    shape, starts, ends = node[0].shape, node.integers(1, "starts") or [], node.integers(2, "ends") or []
    axes = normalize_axis_tuple(node.integers(3, "axes") or range(len(starts)), len(shape))
    spans = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, node.integers(4) or [1] * len(starts), strict=True):
        # Going backwards from before the first entry, Python takes nothing, but ONNX starts at that entry.
        spans[axis] = slice(max(start, -shape[axis]), end, step)
    return rearranged(node[0], lambda x: x[tuple(spans)])


def _split(node: Node) -> list[Value]:
    x, axis = node[0], node.attribute("axis", 0)
    length, count = x.shape[axis], node.attribute("num_outputs", node.results)
    sizes = node.integers(1, "split")
    if sizes is None and count == node.results:
        sizes = [-(-length // count)] * (count - 1)
        sizes.append(length - sum(sizes))
    if sizes is None or len(sizes) != node.results or sum(sizes) != length or min(sizes) < 0:
        raise ValueError(f"an axis of length {length} cannot be split in this way")
    parts = np.split(x.index if isinstance(x, Signal) else x, np.cumsum(sizes[:-1], dtype=np.int64), axis)
    return [Signal(x.form, part) if isinstance(x, Signal) else part for part in parts]


def _gather(node: Node) -> Value:
    shape, indices = node[0].shape, node.constant(1)
    axis = normalize_axis_index(node.attribute("axis", 0), len(shape))
    require_room([*shape[:axis], *indices.shape, *shape[axis + 1 :]], node[0], indices)
    return rearranged(node[0], lambda x: np.take(x, indices, axis))


def _extract_features(node: Node) -> Value:
    shape, indices = node[0].shape, node.constant(1).ravel()
    require_room([*shape[:-1], len(indices)], node[0], indices)
    return rearranged(node[0], lambda x: np.atleast_2d(np.take(x, indices, -1)))


def _impute(node: Node) -> Value:
    """An Imputer of NaN leaves every real number alone."""
    node.attribute("imputed_value_floats")
    if not math.isnan(missing := node.attribute("replaced_value_float", 0.0)):
        raise Unsupported(f"replaces the number {missing:g}, and no network computes such a jump")
    return node[0]


def _concat(node: Node) -> Value:
    require_room([sum(math.prod(operand.shape) for operand in node.operands)], *node.operands)
    return combined(node.operands, lambda *parts: np.concatenate(parts, node.attribute("axis")))


def _expand(node: Node) -> Value:
    require_room(wanted := node.integers(1) or [])
    require_room(shape := np.broadcast_shapes(node[0].shape, wanted), node[0])
    return rearranged(node[0], lambda x: np.broadcast_to(x, shape))


def _tile(node: Node) -> Value:
    repeats = node.integers(1) or []
    require_room([length * times for length, times in zip(node[0].shape, repeats, strict=True)], node[0])
    return rearranged(node[0], lambda x: np.tile(x, repeats))


def _pad(node: Node) -> Value:
    x, pads, mode = node[0], node.integers(1, "pads") or [], node.attribute("mode", "constant")
    axes = normalize_axis_tuple(node.integers(3) or range(len(x.shape)), len(x.shape))
    widths = [(0, 0)] * len(x.shape)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[axis] = before, after
    if min(pads, default=0) < 0 or mode not in ("constant", "edge", "reflect", "wrap"):
        raise Unsupported(f"has negative pads or the unknown mode {mode!r}")
    require_room([length + sum(ends) for length, ends in zip(x.shape, widths, strict=True)], x)
    if mode != "constant" or not any(pads):
        node.attribute("value")
        return rearranged(x, lambda values: np.pad(values, widths, mode))

    def pad(values: Any, filler: Any) -> Any:
        return np.pad(values, widths, constant_values=filler.item())

    return combined([x, node.constant(2, node.attribute("value", 0))], pad)


def _where(node: Node) -> Value:
    broadcast_shape(node.operands)
    choose, branches = partial(np.where, node.constant(0)), [node[1], node[2]]
    if not any(is_mask(node, branch) for branch in branches):
        return combined(branches, choose)
    a, b = (with_mask(node, each) if is_mask(node, each) else (each, np.array(False)) for each in branches)
    return Masked.hiding(combined([a[0], b[0]], choose), np.asarray(choose(a[1], b[1])))


def _trilu(node: Node) -> Value:
    keep = np.triu if node.attribute("upper", 1) else np.tril
    kept = keep(np.ones(node[0].shape, bool), node.constant(1, 0).item())
    zero = np.zeros((), getattr(node[0], "dtype", float))
    return combined([node[0], zero], lambda x, zeros: np.where(kept, x, zeros))


def _depth_to_space(node: Node) -> Value:
    (batch, _, height, width), n = node[0].shape, node.attribute("blocksize")
    is_dcr = node.attribute("mode", "DCR") == "DCR"
    parts, order = ((n, n, -1), (0, 3, 4, 1, 5, 2)) if is_dcr else ((-1, n, n), (0, 1, 4, 2, 5, 3))
    shape = (batch, -1, height * n, width * n)
    return rearranged(node[0], lambda x: x.reshape(batch, *parts, height, width).transpose(order).reshape(shape))


def _space_to_depth(node: Node) -> Value:
    (batch, channels, height, width), n = node[0].shape, node.attribute("blocksize")
    order = (0, 3, 5, 1, 2, 4) if node.attribute("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    parts, shape = (batch, channels, height // n, n, width // n, n), (batch, -1, height // n, width // n)
    return rearranged(node[0], lambda x: x.reshape(parts).transpose(order).reshape(shape))


RULES: dict[str, Rule] = {
    "Cast": _cast,
    "CastLike": _cast,
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Identity": lambda node: node[0],
    "Pad": _pad,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": lambda node: np.array(math.prod(node[0].shape), np.int64),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": lambda node: rearranged(node[0], lambda x: np.transpose(x, node.attribute("perm"))),
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
    "Where": _where,
    "ai.onnx.ml.ArrayFeatureExtractor": _extract_features,
    "ai.onnx.ml.Imputer": _impute,
}
