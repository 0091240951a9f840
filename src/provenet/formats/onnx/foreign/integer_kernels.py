"""What onnxruntime quantises by default, beyond what a graph says, to run a product with quantised weights in integers.

With a quantised first operand, it rounds a float bias to a multiple of the product of the two scales. With a float
one, it rounds that to 8 bits, on a scale that the largest entry of its row or block sets.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import NodeProto
from scipy import sparse

from provenet.formats.onnx.foreign.graph import Graph, operator_of
from provenet.formats.onnx.foreign.neurons import Form, Neurons
from provenet.formats.onnx.foreign.node import Node
from provenet.formats.onnx.foreign.rules import rearranging
from provenet.formats.onnx.foreign.rules.arithmetic import plus
from provenet.formats.onnx.foreign.rules.nonlinear import absolute
from provenet.formats.onnx.foreign.rules.products import maxima, places_of
from provenet.formats.onnx.foreign.signals import Signal, Value

_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# Half a step of 8 bits is 1 / 254 of the largest entry, and a rounded zero point may add as much again.
_STEP = 1 / 126


def with_further_quantisation(graph: Graph, values: Mapping[str, Any], proto: NodeProto, node: Node, y: Value) -> Value:
    """The node's result, charged for that."""
    if operator_of(proto) not in _PRODUCTS or not isinstance(y, Signal) or y.form.roundoff is None:
        return y
    first, second, bias = (_scale(graph, values, name) for name in [*proto.input, ""][:3])
    if second is None or isinstance(node[1], Signal) or not isinstance(x := node[0], Signal):
        return y
    if first is not None and bias is None and (node.optional(2) is not None or "Add" in node.readers):
        slack = 0.51 * first * second * max(1.0, abs(node.attribute("beta", 1.0)))
        y = Signal(replace(y.form, roundoff=y.form.roundoff.widened(slack)), y.index)
    is_direct = getattr(graph.producers.get(proto.input[0]), "op_type", "") == "DequantizeLinear"
    if node.operator.startswith("Conv") or is_direct or len(node[1].shape) != 2:
        return y
    weights = abs(node.constant(1).T if node.attribute("transB", 0) else node.constant(1))
    rows = places_of(x).swapaxes(-1, -2) if node.attribute("transA", 0) and len(x.shape) > 1 else places_of(x)
    largest = maxima(absolute(x), rows.reshape(-1, len(weights))).flat().held()
    ((group, picks),) = largest.terms.items()
    sizes = _STEP * abs(node.attribute("alpha", 1.0)) * (weights.sum(axis=0) + second)
    gain = Form({group: sparse.kron(picks, sizes[:, None], "csr")}, np.zeros(y.index.size))
    assert largest.precision is not None
    nothing = Form({}, gain.bias, roundoff=Form({}, gain.bias).roundoff_in(largest.precision))
    return plus(y, Signal.of(Neurons(len(gain), nothing, depth=gain.depth + 1, gain=gain).values, y.shape))


def _scale(graph: Graph, values: Mapping[str, Any], name: str) -> float | None:
    """The largest scale of the DequantizeLinear that the value comes from, if only copies lie between."""
    while (node := graph.producers.get(name)) is not None and node.input:
        if operator_of(node) == "DequantizeLinear":
            return float(np.max(scale)) if isinstance(scale := values.get(node.input[1]), np.ndarray) else None
        if operator_of(node) not in (*rearranging.RULES, "MaxPool", "Relu"):
            break
        name = node.input[0]
    return None
