"""A graph's values by ONNX's reference implementation, node by node in float64, with constants in their own type.

It shares no rule with the import.
"""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator
from scipy import special

from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, operator_of
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, read_tensor
from provenet.numerics.array_types import Floats

_Step = Callable[[Sequence[Any]], Sequence[Any]]


class Reference:
    def __init__(self, graph: Graph, outputs: Sequence[str]) -> None:
        self._graph, self._outputs = graph, outputs
        nodes = graph.nodes_for(outputs)
        self._types = ElementTypes(graph, nodes)
        self._steps = [(node, _step(graph, node, node.output[0] in self._types.variable)) for node in nodes]

    def __call__(self, inputs: Mapping[str, Floats], disturb: Callable[[Floats], Floats]) -> list[Floats]:
        """The outputs, when `disturb` is applied to every float tensor that depends on the input."""
        values: dict[str, Any] = {name: disturb(value) for name, value in inputs.items()}
        for node, step in self._steps:
            self._run(node, step, values, disturb)
        return [np.asarray(self._value(name, values), np.float64) for name in self._outputs]

    def _value(self, name: str, values: Mapping[str, Any]) -> Any:
        return values[name] if name in values else self._graph.constant(name)

    def _run(self, node: NodeProto, step: _Step, values: dict[str, Any], disturb: Callable[[Floats], Floats]) -> None:
        operands = [self._graph.sparse_weight(node, position) for position in range(len(node.input))]
        for position, name in enumerate(node.input):
            if name and operands[position] is None:
                operands[position] = self._value(name, values)
        for name, result in zip(node.output, map(np.asarray, step(operands)), strict=False):
            if result.dtype.kind not in "biu":
                result = result.astype(np.float64, copy=False)
                is_variable = name in self._types.variable
                result = np.asarray(disturb(result)) if is_variable else self._types.rounded(name, result)
            values[name] = result


def values_in(graph: Graph, outputs: Sequence[str], inputs: Mapping[str, Floats]) -> dict[str, Any]:
    """The values that the outputs need, as far as the reference implementation gets."""
    reference, values = Reference(graph, []), dict[str, Any](inputs)
    reference._types = ElementTypes(graph, nodes := graph.nodes_for(outputs))
    for node in nodes:
        # The evaluator has no exception of its own.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            reference._run(node, _step(graph, node, node.output[0] in reference._types.variable), values, np.asarray)
    return values


def _step(graph: Graph, node: NodeProto, variable: bool) -> _Step:
    operator = operator_of(node)
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if operator == "Constant" and "value" in attributes:
        value = read_tensor(attributes["value"], graph.folder)
        return lambda _: [value]
    if operator == "Cast" and variable and attributes["to"] in FLOAT_TYPES:
        return lambda operands: [operands[0].astype(np.float64)]
    if operator in ("Softmax", "LogSoftmax"):
        return lambda operands: [_softmax(operator, graph.opsets[""] < 13, *operands, **attributes)]
    if len(node.input) > 1 and graph.sparse_weight(node, 1) is not None:
        return lambda operands: [_sparse_product(*operands, **attributes)]
    if operator in _STAND_INS:
        return lambda operands: [_STAND_INS[operator](*operands, **attributes)]
    # The evaluator goes by names, and fails on an operand that occurs twice or an output that is left out.
    alone = NodeProto(op_type=node.op_type, domain="" if operator == node.op_type else node.domain)
    alone.input.extend(f"x{position}" if name else "" for position, name in enumerate(node.input))
    alone.output.extend(f"y{position}" for position in range(len(node.output)))
    alone.attribute.extend(node.attribute)
    names = [name for name in alone.input if name]
    inputs, outputs = [[helper.make_empty_tensor_value_info(name) for name in side] for side in (names, alone.output)]
    evaluator = ReferenceEvaluator(helper.make_graph([alone], "node", inputs, outputs), opsets=graph.opsets)
    return lambda operands: evaluator.run(  # type: ignore[return-value]
        None, {name: operand for name, operand in zip(alone.input, operands, strict=True) if name}
    )


def _softmax(operator: str, flattens: bool, x: Floats, axis: int | None = None) -> Floats:
    axis = (1 if flattens else -1) if axis is None else axis
    axes = tuple(range(axis % x.ndim, x.ndim)) if flattens else axis
    return (special.softmax if operator == "Softmax" else special.log_softmax)(x, axes)


def _sparse_product(a: Floats, b: Any, c: Floats | None = None, **attributes: float) -> Floats:
    a, b = a.T if attributes.get("transA") else a, b.T if attributes.get("transB") else b
    product = attributes.get("alpha", 1) * (a.reshape(-1, a.shape[-1]) @ b).reshape(*a.shape[:-1], -1)
    return product if c is None else product + attributes.get("beta", 1) * c


def _batch_normalization(x: Floats, *parameters: Floats, epsilon: float = float(np.float32(1e-5)), **_: Any) -> Floats:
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


# The reference implementation pools in Python loops, slices as Python does rather than as specified, and before
# opset 14 it normalises as in training.
_STAND_INS: dict[str, Callable[..., Floats]] = {
    "AveragePool": partial(_pool, np.nanmean),
    "BatchNormalization": _batch_normalization,
    "MaxPool": partial(_pool, np.nanmax),
    "Slice": _slice,
}
