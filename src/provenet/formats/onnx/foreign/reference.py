"""A graph's values by ONNX's reference implementation, node by node in float64, with constants in their own type.

It shares no rule with the import.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper
from onnx.reference import ReferenceEvaluator

from provenet.formats.onnx.foreign.element_types import ElementTypes
from provenet.formats.onnx.foreign.graph import Graph, operator_of
from provenet.formats.onnx.foreign.stand_ins import STAND_INS, quantised, softmax, sparse_product
from provenet.formats.onnx.foreign.tensors import FLOAT_TYPES, read_tensor
from provenet.numerics.array_types import Floats

_Step = Callable[[Sequence[Any]], Sequence[Any]]


class Reference:
    def __init__(self, graph: Graph, outputs: Sequence[str]) -> None:
        self._graph, self._outputs = graph, outputs
        nodes = graph.nodes_for(outputs)
        self._types = ElementTypes(graph, nodes)
        self._steps = [(node, _step(graph, node, self._types)) for node in nodes]

    @property
    def precision(self) -> float:
        """The evaluator works out the scale of attention and the weights of a cubic in float32."""
        nodes = [node for node, _ in self._steps]
        is_coarse = any(
            node.op_type == "Attention" or b"cubic" in (each.s for each in node.attribute) for node in nodes
        )
        return 1e-5 if is_coarse else 1e-10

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
            reference._run(node, _step(graph, node, reference._types), values, np.asarray)
    return values


def _step(graph: Graph, node: NodeProto, types: ElementTypes) -> _Step:
    operator, variable = operator_of(node), node.output[0] in types.variable
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    if operator == "Constant" and "value" in attributes:
        value = read_tensor(attributes["value"], graph.folder)
        return lambda _: [value]
    if operator == "Cast" and variable and attributes["to"] in FLOAT_TYPES:
        return lambda operands: [operands[0].astype(np.float64)]
    if operator in ("Softmax", "LogSoftmax"):
        return lambda operands: [softmax(operator, graph.opsets[""] < 13, *operands, **attributes)]
    if len(node.input) > 1 and graph.sparse_weight(node, 1) is not None:
        return lambda operands: [sparse_product(*operands, **attributes)]
    if operator == "QuantizeLinear":
        kind = helper.tensor_dtype_to_np_dtype(types[node.output[0]])
        own = np.float64 if variable or types[node.input[1]] == TensorProto.DOUBLE else np.float32
        return lambda operands: [quantised(kind, own, *operands, **attributes)]
    if operator in STAND_INS:
        stand_in = partial(STAND_INS[operator], **attributes)
        return lambda operands: stand_in(*operands) if operator == "RNN" else [stand_in(*operands)]
    if operator == "Upsample" or (operator == "Resize" and graph.opsets[""] < 11):
        spelled = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        mode = attributes.get("mode", b"nearest")
        resize = _evaluated(helper.make_node("Resize", ["x", "", "scales"], ["y"], mode=mode, **spelled), {"": 13})
        return lambda operands: resize([operands[0], None, np.array(attributes.get("scales", operands[-1]))])
    return _evaluated(node, graph.opsets)


def _evaluated(node: NodeProto, opsets: dict[str, int]) -> _Step:
    # The evaluator goes by names, and fails on an operand that occurs twice or an output that is left out.
    alone = NodeProto(op_type=node.op_type, domain="" if operator_of(node) == node.op_type else node.domain)
    alone.input.extend(f"x{position}" if name else "" for position, name in enumerate(node.input))
    alone.output.extend(f"y{position}" for position in range(len(node.output)))
    alone.attribute.extend(node.attribute)
    names = [name for name in alone.input if name]
    inputs, outputs = [[helper.make_empty_tensor_value_info(name) for name in side] for side in (names, alone.output)]
    evaluator = ReferenceEvaluator(helper.make_graph([alone], "node", inputs, outputs), opsets=opsets)
    return lambda operands: evaluator.run(  # type: ignore[return-value]
        None, {name: operand for name, operand in zip(alone.input, operands, strict=True) if name}
    )
