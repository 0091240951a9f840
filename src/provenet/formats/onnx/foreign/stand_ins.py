"""Operators as the specification has them, where ONNX's reference implementation is slow, in float32, or wrong.

Like it, they share no rule with the import.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats

_EPSILON = float(np.float32(1e-5))


def softmax(operator: str, flattens: bool, x: Floats, axis: int | None = None) -> Floats:
    axis = (1 if flattens else -1) if axis is None else axis
    axes = tuple(range(axis % x.ndim, x.ndim)) if flattens else axis
    return (scipy.special.softmax if operator == "Softmax" else scipy.special.log_softmax)(x, axes)


def sparse_product(a: Floats, b: Any, c: Floats | None = None, **attributes: float) -> Floats:
    a, b = a.T if attributes.get("transA") else a, b.T if attributes.get("transB") else b
    product = attributes.get("alpha", 1) * (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], -1)
    return product if c is None else product + attributes.get("beta", 1) * c


def _batch_normalization(x: Floats, *parameters: Floats, epsilon: float = _EPSILON, **_: Any) -> Floats:
    scale, bias, mean, variance = parameters
    return np.moveaxis((np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + epsilon) * scale + bias, -1, 1)


def _slice(x: NDArray[Any], starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> NDArray[Any]:
    for i, axis in enumerate(range(len(starts)) if axes is None else axes):
        n, step = x.shape[axis], 1 if steps is None else int(steps[i])
        start, end = (int(bound) + n * int(bound < 0) for bound in (starts[i], ends[i]))
        least, most = (0, n) if step > 0 else (-1, n - 1)
        x = np.take(x, np.array(range(min(max(start, 0), most), min(max(end, least), most), step), np.int64), axis)
    return x


def _pool(reduce: Callable[..., Floats], x: Floats, *, kernel_shape: list[int], **attributes: Any) -> Floats:
    """Pooling is separable, so it goes one axis at a time. NaN marks the places that do not count."""
    rank, mode = len(kernel_shape), attributes.get("auto_pad", b"NOTSET")
    pads = attributes.get("pads", [0] * 2 * rank)
    for axis, k in enumerate(kernel_shape):
        stride, dilation = (attributes.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
        n, span, before, after = x.shape[2 + axis], (k - 1) * dilation + 1, pads[axis], pads[rank + axis]
        if mode.startswith(b"SAME"):
            total = max(0, (math.ceil(n / stride) - 1) * stride + span - n)
            before = total // 2 if mode == b"SAME_UPPER" else total - total // 2
            after = total - before
        count = (math.ceil if attributes.get("ceil_mode") else math.floor)((n + before + after - span) / stride) + 1
        count -= (count - 1) * stride >= n + before
        filler = 0.0 if attributes.get("count_include_pad") else np.nan
        line = _padded(np.moveaxis(x, 2 + axis, -1), before, after, filler)
        windows = sliding_window_view(_padded(line, 0, span, np.nan), span, axis=-1)[..., ::stride, ::dilation]
        x = np.moveaxis(reduce(windows[..., :count, :], axis=-1), -1, 2 + axis)
    return x


def _padded(x: Floats, before: int, after: int, filler: float) -> NDArray[Any]:
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], constant_values=filler)


def _layer_normalization(
    x: Floats, scale: Floats, bias: Floats | None = None, *, axis: int = -1, epsilon: float = _EPSILON, **_: Any
) -> Floats:
    axes = tuple(range(axis % x.ndim, x.ndim))
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon) * scale
    return y if bias is None else y + bias


def _rms_normalization(x: Floats, scale: Floats, *, axis: int = -1, epsilon: float = _EPSILON, **_: Any) -> Floats:
    return x / np.sqrt((x * x).mean(tuple(range(axis % x.ndim, x.ndim)), keepdims=True) + epsilon) * scale


def _group_normalization(x: Floats, scale: Floats, bias: Floats, *, num_groups: int, **attributes: Any) -> Floats:
    y = _layer_normalization(x.reshape(len(x), num_groups, -1), np.ones(1), **attributes).reshape(
        len(x), len(scale), -1
    )
    return (y * scale[:, None] + bias[:, None]).reshape(x.shape)


def _gelu(x: Floats, approximate: bytes = b"none") -> Floats:
    if approximate == b"tanh":
        return x * scipy.special.expit(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * scipy.special.ndtr(x)


def _conv_transpose(x: Floats, kernel: Floats, bias: Floats | None = None, **attributes: Any) -> Floats:
    """Each entry of the window adds a strided copy of the input."""
    rank, groups, mode = x.ndim - 2, attributes.get("group", 1), attributes.get("auto_pad", b"NOTSET")
    strides, dilations = (np.array(attributes.get(name, [1] * rank)) for name in ("strides", "dilations"))
    spans = (np.array(x.shape[2:]) - 1) * strides + 1
    whole = spans + (np.array(kernel.shape[2:]) - 1) * dilations + attributes.get("output_padding", 0)
    y = np.zeros((len(x), groups * kernel.shape[1], *whole))
    for tap in np.ndindex(kernel.shape[2:]):
        weights = kernel[:, :, *tap].reshape(groups, -1, kernel.shape[1]).swapaxes(1, 2)
        copies = weights @ x.reshape(len(x), groups, weights.shape[2], -1)
        y[:, :, *map(slice, tap * dilations, tap * dilations + spans, strides)] += copies.reshape(
            len(x), -1, *x.shape[2:]
        )
    before, after = np.reshape(attributes.get("pads", [0] * 2 * rank), (2, rank))
    if "output_shape" in attributes or mode.startswith(b"SAME"):
        total = whole - attributes.get("output_shape", x.shape[2:] * strides)[-rank:]
        before = total // 2 if mode == b"SAME_UPPER" else total - total // 2
        after = total - before
    y = y[:, :, *map(slice, before, whole - after)]
    return y if bias is None else y + bias.reshape(-1, *[1] * rank)


def _rnn(x: Floats, w: Floats, r: Floats, *more: Any, layout: int = 0, **attributes: Any) -> tuple[Floats, Floats]:
    (biases, _, starts), x = [*more, None, None, None][:3], x.swapaxes(0, layout)
    y, ends = np.zeros((len(x), len(w), x.shape[1], r.shape[1])), []
    for side in range(len(w)):
        h = y[0, side] * 0 if starts is None else starts.swapaxes(0, layout)[side]
        for time in range(len(x))[:: -1 if side or attributes.get("direction") == b"reverse" else 1]:
            z = x[time] @ w[side].T + h @ r[side].T + (0 if biases is None else biases[side].reshape(2, -1).sum(0))
            is_relu = attributes.get("activations", [b""] * 2)[side].lower() == b"relu"
            h = y[time, side] = np.maximum(z, 0) if is_relu else np.tanh(z)
        ends.append(h)
    return y.transpose(2, 0, 1, 3) if layout else y, np.stack(ends, layout)


def _for_entries(values: Any, x: NDArray[Any], axis: int = 1, block_size: int = 0, **_: Any) -> Any:
    if values is None or values.size == 1:
        return 0 if values is None else values.astype(np.float64).item()
    if block_size:
        return np.repeat(values, block_size, axis).take(range(x.shape[axis]), axis).astype(np.float64)
    return np.moveaxis(values.reshape(-1, *[1] * (x.ndim - 1)), 0, axis).astype(np.float64)


def quantised(kind: Any, own: Any, x: Floats, scale: Floats, zero: Any = None, **attributes: Any) -> NDArray[Any]:
    """To the type `kind`, with the division in the type `own`."""
    levels = np.rint(x.astype(own) / np.asarray(_for_entries(scale, x, **attributes), own)).astype(np.float64)
    return np.clip(levels + _for_entries(zero, x, **attributes), np.iinfo(kind).min, np.iinfo(kind).max)


def _dequantised(x: NDArray[Any], scale: Floats, zero: Any = None, **attributes: Any) -> Floats:
    return (x.astype(np.float64) - _for_entries(zero, x, **attributes)) * _for_entries(scale, x, **attributes)


# The reference implementation pools in Python loops, slices as Python does rather than as specified, and before
# opset 14 it normalises a batch as in training.
STAND_INS: dict[str, Callable[..., Any]] = {
    "AveragePool": partial(_pool, np.nanmean),
    "BatchNormalization": _batch_normalization,
    "ConvTranspose": _conv_transpose,
    "DequantizeLinear": _dequantised,
    "Erf": lambda x: scipy.special.erf(x),
    "Gelu": _gelu,
    "GroupNormalization": _group_normalization,
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LayerNormalization": _layer_normalization,
    "MaxPool": partial(_pool, np.nanmax),
    "RMSNormalization": _rms_normalization,
    "RNN": _rnn,
    "Slice": _slice,
}
