"""An ONNX file as the layers that a proof file speaks of (docs/proof-format.md).

The importer drops, merges and reorders neurons as it sees fit. A checker knows only the file, so here they stay put.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, NodeProto, TensorProto, helper

from provenet.core.errors import ProvenetError
from provenet.formats.onnx.foreign.constant_rounding import is_droppable
from provenet.formats.onnx.foreign.graph import name_of
from provenet.formats.onnx.foreign.tensors import PRECISIONS, read_tensor, type_name
from provenet.formats.onnx.parsing import parse_bytes
from provenet.formats.reading import unpacked
from provenet.network import Conv
from provenet.network.chain import Chain, ChainLayer
from provenet.numerics.array_types import Floats

MOST_INPUTS, MOST_NEURONS, MOST_ENTRIES, MOST_ENTRYWISE = 2**15 - 1, 2**16 - 1, 2**26, 16

_MATRICES, _ENTRYWISE = ("MatMul", "Gemm", "Conv"), ("Add", "Sub", "Mul", "Div", "BatchNormalization")
_SHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Dropout", "Cast")
_TYPES = [getattr(TensorProto, name) for name in ("FLOAT16", "FLOAT", "DOUBLE", "INT32", "INT64", "BOOL")]
_OTHERS = ("Relu", "Transpose", "Constant")


def read_chain(path: Path) -> Chain:
    """The file must have passed the importer, which finds what is not valid ONNX. A refusal says what "it" has."""
    with unpacked(path) as file:
        model = parse_bytes(file.read())
    graph = model.graph
    if others := [each.op_type for each in graph.node if not _is_known(each)]:
        raise ProvenetError(f"it has the operator {others[0]}, and proofs cover dense and convolutional ReLU networks")
    _require(all(each.version >= 7 for each in model.opset_import if not each.domain), "its opset is older than 7")
    _require(not graph.sparse_initializer, "it has sparse initialisers")
    constants, nodes = _constants_and_nodes(graph, path.parent)
    _require(sum(each.size for each in constants.values()) <= 2 * MOST_ENTRIES, "its constants are too large")
    _require(all(each.data_type in _TYPES for each in graph.initializer), "it has constants of unusual types")
    ports = [each for each in graph.input if each.name not in constants]
    _require(len(ports) == len(graph.output) == 1, "it has several inputs or outputs")
    kind, name = ports[0].type.tensor_type, ports[0].name
    _require(kind.elem_type in (TensorProto.FLOAT, TensorProto.DOUBLE), f"it runs in {type_name(kind.elem_type)}")
    shape = tuple(each.dim_value if axis else max(each.dim_value, 1) for axis, each in enumerate(kind.shape.dim))
    _require(min(shape, default=0) > 0, "its input has no fixed shape")
    _require(math.prod(shape) <= MOST_INPUTS, f"it has more than the limit of {MOST_INPUTS:,} inputs")

    walk = _Walk(shape, kind.elem_type)
    for node in nodes:
        where = f"its {node.op_type} node {name_of(node)!r}"
        computed = [each for each in node.input if each and each not in constants]
        _require(computed == [name], f"it is no chain, as {where} does not read just the one before it")
        operands = [constants.get(each) for each in node.input]
        try:
            walk.take(node.op_type, operands, node.input[0] == name, _attributes(node))
        except ProvenetError as cause:
            raise ProvenetError(f"{where} {cause}") from None
        except ValueError:
            raise ProvenetError(f"{where} does not fit the tensor of a single point") from None
        name = node.output[0]
    _require(name == graph.output[0].name, "its last node does not give its output")
    return Chain(math.prod(shape), walk.finished(), PRECISIONS[kind.elem_type])


def _is_known(node: NodeProto) -> bool:
    return node.domain in ("", "ai.onnx") and node.op_type in (*_MATRICES, *_ENTRYWISE, *_SHAPES, *_OTHERS)


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _constants_and_nodes(graph: GraphProto, folder: Path) -> tuple[dict[str, NDArray[Any]], list[NodeProto]]:
    constants, nodes = {each.name: read_tensor(each, folder) for each in graph.initializer}, []
    for node in graph.node:
        if node.op_type == "Constant":
            _require([each.name for each in node.attribute] == ["value"], "it has a Constant that is no tensor")
            constants[node.output[0]] = read_tensor(node.attribute[0].t, folder)
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        elif node.op_type == "Transpose" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]].transpose(_attributes(node).get("perm"))
        else:
            nodes.append(node)
    return constants, nodes


class _Walk:
    """`layer` is the one in hand, and `shape` that of its tensor so far."""

    def __init__(self, shape: tuple[int, ...], element_type: int) -> None:
        self.shape, self.layer = shape, ChainLayer.identity(math.prod(shape))
        self._type, self._done = element_type, list[ChainLayer]()
        self._entries, self._reads, self._pending = 0, math.prod(shape), False

    def take(self, operator: str, operands: list[Any], first: bool, attributes: dict[str, Any]) -> None:
        """An operand is None if it is the computed tensor, which may be the `first`, or is left out."""
        _require(first or operator in ("MatMul", "Add", "Sub", "Mul"), "has a constant as its first operand")
        operands = [*operands, None, None]
        if operator == "Relu":
            self.layer = replace(self.layer, relu=True)
            self._cut()
        elif operator == "Transpose":
            places = np.arange(math.prod(self.shape)).reshape(self.shape).transpose(attributes.get("perm"))
            self.shape, self.layer = places.shape, self.layer.permuted(places.ravel())
        elif operator in _SHAPES:
            self._reshape(operator, operands, attributes)
        elif operator in _MATRICES:
            if self.layer.matrix is not None:
                self._cut()
            self.layer = self.layer.through(self._matrix(operator, operands[first], first, attributes))
            if (bias := operands[2]) is not None:
                self.layer = self.layer.plus(self._by_channel(bias) if operator == "Conv" else self._spread(bias))
        elif operator == "BatchNormalization":
            scale, bias, mean, variance = map(self._by_channel, operands[1:5])
            squares = variance + attributes.get("epsilon", float(np.float32(1e-5)))
            usual = variance.min() >= 0 and 2.0**-60 <= squares.min() <= squares.max() <= 2.0**100
            _require(usual, "has a variance that is negative, near zero or huge")
            self.layer = self.layer.plus(-mean).times(1 / np.sqrt(squares)).times(scale).times(np.ones(1)).plus(bias)
        elif operator in ("Mul", "Div"):
            factor = self._spread(operands[first])
            _require(operator == "Mul" or factor.all(), "divides by zero")
            self.layer = self.layer.times(factor if operator == "Mul" else 1 / factor)
        else:
            term = self._spread(operands[first])
            minuend = self.layer.negated() if operator == "Sub" and not first else self.layer
            self.layer = minuend.plus(-term if operator == "Sub" and first else term)
        if operator in ("Add", "Sub", "Mul", "Div") and is_droppable(operator, operands[first]):
            self.layer = replace(self.layer, droppable=True)
        self._pending = self._pending if operator in _SHAPES else operator != "Relu"
        _require(self.layer.permutations <= MOST_ENTRYWISE, f"is past a layer's {MOST_ENTRYWISE} transposes")
        _require(self.layer.entrywise <= MOST_ENTRYWISE, f"is past a layer's {MOST_ENTRYWISE} entrywise operators")

    def finished(self) -> tuple[ChainLayer, ...]:
        if self._pending or not self._done:
            self._cut()
        neurons = sum(len(layer.bias) for layer in self._done)
        _require(neurons <= MOST_NEURONS, f"it has more than the limit of {MOST_NEURONS:,} neurons")
        _require(self._entries <= MOST_ENTRIES, f"as dense matrices, its layers pass {MOST_ENTRIES:,} entries")
        return tuple(self._done)

    def _cut(self) -> None:
        size = len(self.layer.bias)
        self._done.append(self.layer)
        self._entries, self._reads = self._entries + size * self._reads, size
        self.layer = ChainLayer.identity(size)

    def _matrix(self, operator: str, weight: Floats, first: bool, attributes: dict[str, Any]) -> Any:
        shape, size = self.shape, math.prod(self.shape)
        if operator == "Conv":
            _require(len(shape) in (3, 4) and shape[0] == 1, f"reads a tensor of the shape {list(shape)}")
            if attributes.get("auto_pad", b"").startswith(b"SAME"):
                attributes = attributes | {"pads": _same_pads(shape[2:], weight.shape[2:], attributes)}
            names = {"strides": "strides", "pads": "padding", "dilations": "dilations", "group": "groups"}
            _require(max(np.max(attributes.get(key, 1)) for key in names) <= 2**20, "has strides or pads past 2^20")
            conv = Conv(weight, shape[1:], **{own: attributes[key] for key, own in names.items() if key in attributes})
            self.shape = (1, *conv.output_shape)
            _require(math.prod(conv.shape) <= MOST_ENTRIES, f"passes {MOST_ENTRIES:,} entries as a dense matrix")
            return conv.to_csr()
        plain = (attributes.get("transA", 0), attributes.get("alpha", 1), attributes.get("beta", 1)) == (0, 1, 1)
        _require(plain, "has transA, alpha or beta")
        is_vector = shape[-1:] == (size,) if first else shape in ((size,), (size, 1))
        _require(weight.ndim == 2 and is_vector, f"multiplies a tensor of the shape {list(shape)}, not one vector")
        matrix = weight.T if first and not attributes.get("transB") else weight
        self.shape = (*shape[:-1], len(matrix)) if first else (len(matrix), *shape[1:])
        return matrix

    def _spread(self, constant: Floats) -> Floats:
        shape = np.broadcast_shapes(self.shape, constant.shape)
        _require(math.prod(shape) == math.prod(self.shape), "broadcasts its tensor to a larger one")
        self.shape = shape
        return np.broadcast_to(constant, shape).ravel()

    def _by_channel(self, constant: Floats) -> Floats:
        return self._spread(constant.reshape(-1, *[1] * (len(self.shape) - 2)))

    def _reshape(self, operator: str, operands: list[Any], attributes: dict[str, Any]) -> None:
        tensor, given = np.empty(self.shape, bool), operands[1]
        _require(operator != "Cast" or attributes["to"] == self._type, "changes the type")
        if operator == "Flatten":
            tensor = tensor.reshape(math.prod(self.shape[: attributes.get("axis", 1)]), -1)
        elif operator == "Reshape":
            tensor = tensor.reshape([length or self.shape[axis] for axis, length in enumerate(given.tolist())])
        elif operator in ("Squeeze", "Unsqueeze"):
            axes = attributes.get("axes") if given is None else given.ravel().tolist()
            axes = None if axes is None else tuple(axes)
            tensor = tensor.squeeze(axes) if operator == "Squeeze" else np.expand_dims(tensor, axes or ())
        self.shape = tensor.shape


def _same_pads(grid: tuple[int, ...], window: tuple[int, ...], attributes: dict[str, Any]) -> list[int]:
    _require(set(attributes.get("dilations", [1])) == {1}, "has auto_pad with dilations, on which runtimes differ")
    strides = np.array(attributes.get("strides", 1))
    totals = (-(-np.array(grid) // strides) - 1) * strides + window - np.array(grid)
    _require(totals.min() >= -1, "has auto_pad with strides longer than its kernel, on which runtimes differ")
    totals = np.maximum(totals, 0)
    before = (totals + (attributes["auto_pad"] == b"SAME_LOWER")) // 2
    return [*before.tolist(), *(totals - before).tolist()]


def _require(condition: Any, cause: str) -> None:
    if not condition:
        raise ProvenetError(cause)
