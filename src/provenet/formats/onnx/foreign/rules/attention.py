"""Rules for Softmax, with any entries that a constant mask hides from it, and for attention (Vaswani et al. 2017)."""

import math

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from provenet.formats.onnx.foreign.masks import Masked, with_mask
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import activated, applied_along
from provenet.formats.onnx.foreign.rules.arithmetic import divided, minus, plus, times
from provenet.formats.onnx.foreign.rules.products import matrix_product, reduced_places
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, cast, charged, combined, rearranged
from provenet.formats.onnx.foreign.tensors import PRECISIONS
from provenet.network import activation
from provenet.network.softmax import Softmax

# A runtime may work the scale out for itself, and give the queries and the keys a rounded root of it each.
_SCALE_ROUNDINGS = 6


def softmax(x: Signal, axis: int, *, log: bool = False) -> Signal:
    if not isinstance(x, Masked) or not x.hidden.any():
        return applied_along(Softmax(x.shape[axis], log), x, [axis])
    index, shown = np.moveaxis(x.index, axis, -1), ~np.moveaxis(x.hidden, axis, -1)
    counts = shown.sum(axis=-1, keepdims=True)
    if not counts.all():
        raise Unsupported("has a row that is masked as a whole, and runtimes differ on the result")
    marks = {int(count): shown & (counts == count) for count in np.unique(counts)}
    parts = [softmax(Signal(x.form, index[marked].reshape(-1, count)), 1) for count, marked in marks.items()]

    def scattered(zero: np.ndarray, *pieces: np.ndarray) -> np.ndarray:
        places = np.full(index.shape, zero)
        for marked, piece in zip(marks.values(), pieces, strict=True):
            places[marked] = piece.ravel()
        return np.moveaxis(places, -1, axis)

    return as_signal(combined([np.zeros(()), *parts], scattered))


def _softmax(node: Node) -> Value:
    """Before opset 13, it runs across all the axes from the given one."""
    x, flattens = as_signal(node[0]), node.opset < 13
    axis = normalize_axis_index(node.attribute("axis", 1 if flattens else -1), len(x.shape))
    shape = (math.prod(x.shape[:axis]), -1) if flattens else x.shape
    y = softmax(x.reshaped(shape), -1 if flattens else axis, log=node.operator == "LogSoftmax")
    return y.reshaped(x.shape)


def _log_sum_exp(node: Node) -> Value:
    """Any entry less its LogSoftmax."""
    x = as_signal(node[0])
    runs = Signal(x.form, x.index.ravel()[reduced_places(node)])
    return minus(*(rearranged(each, lambda values: values[..., 0]) for each in (runs, softmax(runs, -1, log=True))))


def _is_nan(node: Node) -> Value:
    """PyTorch asks this of attention's weights, for a row that is masked as a whole."""
    if not all(isinstance(group.operator, Softmax) for group in as_signal(node[0]).form.terms):
        raise Unsupported("is supported only right after a Softmax")
    return np.zeros(node[0].shape, bool)


def _heads(x: Value, count: int) -> Value:
    """(batch, heads, tokens, features)."""
    return x if len(x.shape) == 4 else rearranged(x, lambda v: v.reshape(*v.shape[:2], count, -1).swapaxes(1, 2))


def _masked_scores(node: Node, scores: Value) -> Signal:
    hidden = np.zeros(scores.shape, bool)
    if node.attribute("is_causal", 0):
        hidden |= np.tri(scores.shape[-2], scores.shape[-1]) == 0
    if (mask := node.optional(3)) is not None:
        if mask.shape[-1:] != scores.shape[-1:] or np.broadcast_shapes(mask.shape, scores.shape) != scores.shape:
            raise Unsupported(f"has a mask of shape {list(mask.shape)} for scores of shape {list(scores.shape)}")
        if isinstance(mask, Signal):
            scores = plus(scores, mask)
        elif mask.dtype == bool:
            hidden |= ~mask
        else:
            mask, more = with_mask(node, mask)
            scores, hidden = plus(scores, mask), hidden | more
    if (kind := node.attribute("softmax_precision")) in PRECISIONS:
        scores = cast(scores, max(PRECISIONS[kind], PRECISIONS[node.element_type], key=lambda each: each.unit))
    return Masked.hiding(scores, hidden)


def _attention(node: Node) -> Value:
    node.attribute("qk_matmul_output_mode")
    if any(node.optional(position) is not None for position in (4, 5, 6)):
        raise Unsupported("has a cache of keys and values; export the model without one")
    if {node.attribute(f"{side}_window_size", -1) for side in ("left", "right")} != {-1}:
        raise Unsupported("has a sliding window; give that as a mask")
    q = _heads(node[0], node.attribute("q_num_heads"))
    k, v = (_heads(node[position], node.attribute("kv_num_heads")) for position in (1, 2))
    k, v = (rearranged(x, lambda values: np.repeat(values, q.shape[1] // values.shape[1], 1)) for x in (k, v))
    scores = charged(matrix_product(q, rearranged(k, lambda values: values.swapaxes(2, 3))), _SCALE_ROUNDINGS)
    if (scale := node.attribute("scale")) is None:
        scores = divided(node, scores, np.sqrt(q.shape[-1]))
    else:
        scores = times(scores, scale)
    if cap := node.attribute("softcap", 0.0):
        if node.optional(3) is not None or node.attribute("is_causal", 0):
            raise Unsupported("has both a softcap and a mask, and runtimes differ on which comes first")
        scores = times(activated(divided(node, scores, np.array(cap)), activation("tanh")), cap)
    y = matrix_product(cast(softmax(_masked_scores(node, scores), -1), PRECISIONS[node.element_type]), v)
    return y if len(node[0].shape) == 4 else rearranged(y, lambda x: x.swapaxes(1, 2).reshape(*node[0].shape[:2], -1))


RULES: dict[str, Rule] = {
    "Attention": _attention,
    "IsNaN": _is_nan,
    "LogSoftmax": _softmax,
    "ReduceLogSumExp": _log_sum_exp,
    "Softmax": _softmax,
}
