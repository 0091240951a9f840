"""Rules for the operators that slide a window over a grid: convolution and pooling."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.rules.arithmetic import along_channels, divided, plus
from provenet.formats.onnx.foreign.rules.products import maxima, places_of, weighted_sums
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, finite, require_room
from provenet.network import Conv
from provenet.network.weights.windows import Windows


def _windows(node: Node, kernel: Sequence[int]) -> Windows:
    grid = node[0].shape[2:]
    if not grid or len(grid) != len(kernel):
        raise ValueError(f"a window of shape {list(kernel)} does not go with a tensor of shape {list(node[0].shape)}")
    strides, dilations = (node.attribute(name, [1] * len(grid)) for name in ("strides", "dilations"))
    mode, pads = node.attribute("auto_pad", "NOTSET"), node.attribute("pads", [0] * 2 * len(grid))
    if mode not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER") or (mode != "NOTSET" and any(pads)):
        raise ValueError(f"auto_pad is {mode!r} and pads is {pads}")
    if len(pads) != 2 * len(grid):
        raise ValueError(f"pads must have {2 * len(grid)} entries")
    spans = [(k - 1) * dilation + 1 for k, dilation in zip(kernel, dilations, strict=True)]
    if mode.startswith("SAME"):
        needed = [(n - 1) // s * s + span - n for n, s, span in zip(grid, strides, spans, strict=True)]
        # When it pools, onnxruntime pads as if there were no dilation, and crops where the strides leave entries over.
        if node.operator != "Conv" and (spans != list(kernel) or min(needed) < -1):
            node.note("has an auto_pad that onnxruntime may read differently")
        totals = [max(0, total) for total in needed]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = less + more if mode == "SAME_UPPER" else more + less
    # Not checked yet: with ceil_mode, a window may be longer than the padded grid.
    return Windows(grid, tuple(kernel), tuple(strides), tuple(pads), tuple(dilations))


def _conv(node: Node) -> Value:
    x, kernel = as_signal(node[0]), finite(node.constant(1))
    if tuple(node.attribute("kernel_shape", kernel.shape[2:])) != kernel.shape[2:]:
        raise ValueError("kernel_shape is not the shape of its weight")
    windows = _windows(node, kernel.shape[2:])
    spacing = {"strides": windows.strides, "padding": windows.padding, "dilations": windows.dilations}
    conv = Conv(kernel, x.shape[1:], groups=node.attribute("group", 1), **spacing)
    require_room(shape := (len(x.index), *conv.output_shape))
    images = [Signal(x.form, index).flat() for index in x.index]
    # With one window for the whole grid, which is how MATLAB writes a dense layer, nothing is shared.
    if math.prod(shape[2:]) == 1 and math.prod(conv.shape) <= kernel.size:
        forms = [fusion.mapped(conv.to_dense(), image) for image in images]
    else:
        forms = [fusion.convolved(conv, image) for image in images]
    y = Signal.of(fusion.stacked(forms), shape)
    return y if node.optional(2) is None else plus(y, along_channels(node.constant(2), y))


def _pool_windows(node: Node) -> tuple[Windows, Windows]:
    """The windows with the declared padding, and with as much more as lets the last one of ceil_mode fit."""
    declared = _windows(node, node.attribute("kernel_shape"))
    rank, pads = len(declared.grid), list(declared.padding)
    if node.attribute("ceil_mode", 0):
        for axis, (n, stride, count) in enumerate(zip(declared.grid, declared.strides, declared.counts, strict=True)):
            span = (declared.kernel[axis] - 1) * declared.dilations[axis] + 1
            missing = (span - n - pads[axis] - pads[rank + axis]) % stride
            # A window that would start in the padding at the end is left out.
            if count * stride < n + pads[axis]:
                pads[rank + axis] += missing
    return declared, Windows.of(declared.grid, declared.kernel, declared.strides, pads, declared.dilations)


def _places(x: Value, windows: Windows) -> NDArray[np.int64]:
    """The entries in each window, along a last axis, with -1 for padding."""
    require_room(shape := (*x.shape[:2], *windows.counts))
    places = np.swapaxes(windows.indices(math.prod(x.shape[:2])), 1, 2).reshape(*shape, -1)
    if (places.max(axis=-1) < 0).any():
        raise Unsupported("has a window that holds only padding")
    return places


def _max_pool(node: Node) -> Value:
    node.attribute("storage_order")
    places = _places(node[0], _pool_windows(node)[1])
    return maxima(as_signal(node[0]), np.where(places < 0, places.max(axis=-1, keepdims=True), places))


def _average_pool(node: Node) -> Value:
    declared, windows = _pool_windows(node)
    places = _places(node[0], windows)
    counts = (places >= 0).sum(axis=-1)
    if node.attribute("count_include_pad", 0):
        # The declared padding counts, but not what ceil_mode adds.
        before, after = np.reshape(declared.padding, (2, -1))
        added = np.subtract(windows.padding, declared.padding)
        padded = replace(windows, grid=tuple((before + windows.grid + after).tolist()), padding=tuple(added.tolist()))
        require_room(padded.grid)
        counts = (padded.indices(1)[0] >= 0).sum(axis=0).reshape(windows.counts)
    sums = weighted_sums(as_signal(node[0]), np.maximum(places, 0), (places >= 0).astype(np.float64))
    return divided(node, sums, counts.astype(np.float64))


def _whole_grids(x: Value) -> NDArray[np.int64]:
    return places_of(x).reshape(*x.shape[:2], *[1] * (len(x.shape) - 2), -1)


def _global_average_pool(node: Node) -> Value:
    places = _whole_grids(node[0])
    return divided(node, weighted_sums(as_signal(node[0]), places, 1.0), np.array(float(places.shape[-1])))


RULES: dict[str, Rule] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "GlobalAveragePool": _global_average_pool,
    "GlobalMaxPool": lambda node: maxima(as_signal(node[0]), _whole_grids(node[0])),
    "MaxPool": _max_pool,
}
