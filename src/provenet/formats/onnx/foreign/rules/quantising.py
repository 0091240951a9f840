"""Rules for QuantizeLinear and DequantizeLinear. A quantised value is a signal whose entries are whole."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray
from onnx import TensorProto, helper

from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import applied
from provenet.formats.onnx.foreign.rules.arithmetic import divided, minus, plus, times
from provenet.formats.onnx.foreign.signals import Signal, Value, cast, charged, finite
from provenet.formats.onnx.foreign.tensors import PRECISIONS, WHOLE_TYPES, type_name
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.staircases import Round

# An integer kernel sums exactly. It then converts to a float and multiplies by a rounded product of three scales.
_REQUANTISING_ROUNDINGS = 6
_AS_WRITTEN = (
    "is taken not to be fused into a kernel that saturates its sums, quantises float weights, merges two scales or "
    "approximates a Softmax (onnxruntime does none of these with session.disable_quant_qdq and "
    "session.disable_double_qdq_remover at 1)"
)


def _scale_and_zero(node: Node) -> tuple[Floats, Floats]:
    """Shaped so that they broadcast against the operand."""
    shape, axis, block = node[0].shape, node.attribute("axis", 1), node.attribute("block_size", 0)
    scale = finite(node.constant(1))
    node.unread -= {"output_dtype", "saturate"}
    if not (scale > 0).all():
        raise ValueError("a scale is not positive")

    def spread(values: NDArray[Any]) -> Floats:
        if values.size == 1:
            return finite(values).reshape(())
        along = normalize_axis_index(axis, len(shape))
        if block:
            return finite(values).take(np.arange(shape[along]) // block, along)
        return finite(values).reshape(shape[along], *[1] * (len(shape) - along - 1))

    return spread(scale), spread(node.constant(2, 0))


def _quantise(node: Node) -> Value:
    if node.element_type not in WHOLE_TYPES or node.operand_types[0] not in PRECISIONS:
        raise Unsupported(f"converts {type_name(node.operand_types[0])} to {type_name(node.element_type)}")
    (scale, zero), kind = _scale_and_zero(node), helper.tensor_dtype_to_np_dtype(node.element_type)
    x, span, own = node[0], np.iinfo(kind), node.attribute("precision", 0) or node.operand_types[1]
    if not isinstance(x, Signal):
        # Runtimes work on 16-bit numbers in float32.
        narrow, wide = helper.tensor_dtype_to_np_dtype(own), np.float64 if own == TensorProto.DOUBLE else np.float32
        x, scale = finite(x).astype(wide), scale.astype(wide)
        ways = x / scale, x * (1 / scale), (x / scale).astype(narrow).astype(wide)
        levels, *others = (np.clip(np.rint(each) + zero, span.min, span.max) for each in ways)
        if not all(np.array_equal(levels, each) for each in others):
            node.note(f"is taken to divide in {np.dtype(wide).name}, as other arithmetic gives other whole numbers")
        return np.asarray(levels).astype(kind)
    node.note(_AS_WRITTEN)
    levels = applied(Round(), divided(node, charged(cast(x, PRECISIONS[own]), _REQUANTISING_ROUNDINGS), scale))
    if zero.ndim:
        return applied(Clip(float(span.min), float(span.max)), plus(levels, zero))
    # The zero point then merges with the one that is taken off again.
    return plus(applied(Clip(float(span.min - zero), float(span.max - zero)), levels), zero)


def _dequantise(node: Node) -> Value:
    (scale, zero), x = _scale_and_zero(node), node[0]
    if node.operand_types[0] not in WHOLE_TYPES:
        raise Unsupported(f"converts from {type_name(node.operand_types[0])}")
    node.note(_AS_WRITTEN)
    if not isinstance(x, Signal):
        return np.asarray((x - zero) * scale)
    return times(minus(cast(x, PRECISIONS[node.element_type]), zero), scale)


RULES: dict[str, Rule] = {"DequantizeLinear": _dequantise, "QuantizeLinear": _quantise}
