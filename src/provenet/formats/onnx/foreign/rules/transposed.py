"""The rule for ConvTranspose, as a convolution with a channel for each phase of the stride (Shi et al. 2016).

It stays local that way, without multiplying zeros.
"""

import math

import numpy as np

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.rules.arithmetic import along_channels, plus
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, finite, require_room
from provenet.network import Conv
from provenet.numerics.array_types import Floats


def _crops(node: Node, whole: list[int], strides: list[int]) -> list[range]:
    """The positions that are kept along each axis, of the `whole` lengths that the windows reach."""
    rank, mode = len(whole), node.attribute("auto_pad", "NOTSET")
    pads, wanted = node.attribute("pads", [0] * 2 * rank), node.attribute("output_shape")
    whole = [n + extra for n, extra in zip(whole, node.attribute("output_padding", [0] * rank), strict=True)]
    if wanted is None and mode.startswith("SAME"):
        wanted = [n * stride for n, stride in zip(node[0].shape[2:], strides, strict=True)]
    if wanted is not None:
        totals = [n - length for n, length in zip(whole, wanted[-rank:], strict=True)]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = less + more if mode == "SAME_UPPER" else more + less
    if min(pads) < 0:
        raise Unsupported("asks for more entries than its windows reach")
    return [range(before, n - after) for n, before, after in zip(whole, pads[:rank], pads[rank:], strict=True)]


def _by_phase(kernel: Floats, groups: int, strides: list[int], dilations: list[int]) -> Floats:
    """Output m s + r along an axis is the sum over j of x[m - j] w[j s + r]: a convolution for each r."""
    rank, window = len(strides), kernel.shape[2:]
    spans = [(k - 1) * dilation + 1 for k, dilation in zip(window, dilations, strict=True)]
    taps = [-(-span // stride) for span, stride in zip(spans, strides, strict=True)]
    require_room(shape := [*kernel.shape[:2], *np.multiply(taps, strides, dtype=object)], kernel)
    spread = np.zeros(shape)
    spread[:, :, *map(slice, [0] * rank, spans, dilations)] = kernel
    spread = spread.reshape(groups, -1, kernel.shape[1], *(n for pair in zip(taps, strides, strict=True) for n in pair))
    moved = spread.transpose(0, 2, *range(4, 3 + 2 * rank, 2), 1, *range(3, 3 + 2 * rank, 2))
    return np.flip(moved.reshape(-1, len(kernel) // groups, *taps), tuple(range(2, 2 + rank)))


def _conv_transpose(node: Node) -> Value:
    x, kernel, groups = as_signal(node[0]), finite(node.constant(1)), node.attribute("group", 1)
    grid, window = x.shape[2:], kernel.shape[2:]
    strides, dilations = (node.attribute(name, [1] * len(grid)) for name in ("strides", "dilations"))
    if tuple(node.attribute("kernel_shape", window)) != window or min(strides + dilations) < 1:
        raise ValueError("its kernel_shape, strides or dilations do not go with its weight")
    whole = [(n - 1) * s + (k - 1) * d + 1 for n, s, k, d in zip(grid, strides, window, dilations, strict=True)]
    crops, channels = _crops(node, whole, strides), groups * kernel.shape[1]
    require_room([len(x.index), channels, *map(len, crops)])
    phases = _by_phase(kernel, groups, strides, dilations)
    firsts = [min(crop[0] // s, taps - 1) for crop, s, taps in zip(crops, strides, phases.shape[2:], strict=True)]
    padding = [taps - 1 - first for taps, first in zip(phases.shape[2:], firsts, strict=True)]
    padding += [max(crop[-1] // s - (n - 1), 0) for crop, s, n in zip(crops, strides, grid, strict=True)]
    conv = Conv(phases, x.shape[1:], padding=padding, groups=groups)
    require_room(shape := (len(x.index), *conv.output_shape))
    y = Signal.of(fusion.stacked([fusion.convolved(conv, Signal(x.form, image).flat()) for image in x.index]), shape)
    if node.optional(2) is not None:
        y = plus(y, along_channels(np.repeat(node.constant(2), math.prod(strides)), y))
    places = np.ix_(*map(np.array, crops))
    phase = (place % s for place, s in zip(places, strides, strict=True))
    step = (place // s - first for place, s, first in zip(places, strides, firsts, strict=True))
    return Signal(y.form, y.index.reshape(len(x.index), channels, *strides, *shape[2:])[:, :, *phase, *step])


RULES: dict[str, Rule] = {"ConvTranspose": _conv_transpose}
