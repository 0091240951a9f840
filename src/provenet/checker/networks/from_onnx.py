"""The layers of a built network, from the nodes that a runtime would run. Any other graph is refused."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto

from ..onnx_files import attributes, opset, parse_onnx, tensor_values
from ..outcome import expect
from .layers import Entries, Layer, Network, dense_entries, make_layer

FLOAT, DOUBLE, BOOL = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.BOOL
INT32, INT64 = TensorProto.INT32, TensorProto.INT64
# What ONNX takes for an attribute that is left out. A value of -1 is never the one that is wanted.
DEFAULTS: dict[str, dict[str, Any]] = {"Gemm": {"alpha": 1.0, "beta": 1.0, "transB": 0}, "Gather": {"axis": 0}}
DEFAULTS |= {"Concat": {"axis": -1}, "ReduceSum": {"keepdims": 1}, "Cast": {"to": -1}}


def read_onnx(content: bytes) -> tuple[Network, dict[str, str]]:
    """The network and the metadata."""
    model = parse_onnx(content)
    graph, metadata = model.graph, {entry.key: entry.value for entry in model.metadata_props}
    expect("provenet.certificate" in metadata, "the file has no certificate")
    expect(len(metadata) == len(model.metadata_props), "a key of the metadata occurs twice")
    expect(len(model.opset_import) == 1 and opset(model) == 13, "a built network has opset 13 alone")
    expect(len(graph.input) == len(graph.output) == 1, "a built network has one input and one output")
    (outer, width), value = _port(graph.input[0]), graph.input[0].name
    expect(all(tensor.name != value for tensor in graph.initializer), "the input is a stored tensor")
    casts = outer == FLOAT and graph.node[0].op_type == "Cast"
    nodes, layers = _Nodes(graph, DOUBLE if casts else outer), list[Layer]()
    if casts:
        value = nodes.take("Cast", value, to=DOUBLE)[0]
    while not layers or nodes.next not in ("", "Cast"):
        value, layer = nodes.layer(value, width)
        layers.append(layer)
        width = len(layer.bias)
    if casts:
        value = nodes.take("Cast", value, to=FLOAT)[0]
    expect(not nodes.left and value == graph.output[0].name, "the output is not that of the last layer")
    expect(_port(graph.output[0]) == (outer, width), "the output's type or shape is not that of the last layer")
    return Network(tuple(layers), "float32-io" if casts else "float32" if outer == FLOAT else "float64"), metadata


def _port(port: ValueInfoProto) -> tuple[int, int]:
    tensor = port.type.tensor_type
    expect(tensor.elem_type in (FLOAT, DOUBLE) and len(tensor.shape.dim) == 2, "an input or output is no float matrix")
    return tensor.elem_type, tensor.shape.dim[1].dim_value


class _Nodes:
    """The nodes that have not been read yet. `real` is the element type of the arithmetic."""

    def __init__(self, graph: GraphProto, real: int):
        self.left = list(reversed(graph.node))
        self.stored = {tensor.name: tensor for tensor in graph.initializer}
        self.real = real

    @property
    def next(self) -> str:
        return self.left[-1].op_type if self.left else ""

    def take(self, op: str, *inputs: str | tuple[int, int], **wanted: Any) -> list[Any]:
        """The next node's output, then its stored inputs. An input is a name, or a stored tensor's type and rank."""
        expect(self.next == op, f"the graph has {self.next or 'its end'} where a built network has {op}")
        node = self.left.pop()
        plain = len(node.input) == len(inputs) and len(node.output) == 1 and node.output[0]
        expect(plain and attributes(node, **DEFAULTS.get(op, {})) == wanted, f"a {op} is not as in a built network")
        found = [node.output[0]]
        for name, kind in zip(node.input, inputs, strict=True):
            if isinstance(kind, str):
                expect(name == kind, f"a {op} reads another value than in a built network")
                continue
            expect(name in self.stored, f"a {op} reads a value in the place of a stored tensor")
            tensor = self.stored.pop(name) if kind[1] == 2 else self.stored[name]  # No matrix serves twice.
            element = INT64 if op == "Gather" and tensor.data_type == INT32 else tensor.data_type
            expect((element, len(tensor.dims)) == kind, f"the tensor {name} has another type or rank")
            expect(tensor.data_location == TensorProto.DEFAULT, f"the tensor {name} lies outside the file")
            found.append(tensor_values(tensor, Path()))
        return found

    def layer(self, x: str, width: int) -> tuple[str, Layer]:
        z, entries, bias = self.dense(x, width) if self.next == "Gemm" else self.gathered(x)
        value, activation = self.activation(z)
        skips = np.zeros(len(bias), bool)
        if self.next == "Where":
            value, skips = self.take("Where", (BOOL, 1), z, value)
            expect(skips.shape == bias.shape, "a Where has no valid mask")
        return value, make_layer(width, entries, bias, activation, skips)

    def dense(self, x: str, width: int) -> tuple[str, Entries, np.ndarray]:
        z, weight, bias = self.take("Gemm", x, (self.real, 2), (self.real, 1), alpha=1.0, beta=1.0, transB=1)
        expect(weight.shape == (len(bias), width), "the shapes of a Gemm do not fit")
        return z, dense_entries(weight), bias

    def gathered(self, x: str) -> tuple[str, Entries, np.ndarray]:
        groups, parts, count = list[str](), [], 0
        while not groups or self.next == "Gather":
            value, columns = self.take("Gather", x, (INT64, 2), axis=1)
            value, weights = self.take("Mul", value, (self.real, 2))
            value, axes = self.take("ReduceSum", value, (INT64, 1), keepdims=0)
            expect(weights.shape == columns.shape and weights.size > 1 and axes.tolist() == [2], "a group does not fit")
            groups.append(value)
            parts.append((count + np.indices(columns.shape)[0].ravel(), columns.ravel(), weights.ravel()))
            count += len(columns)
        value, places = self.take("Gather", self.take("Concat", *groups, axis=1)[0], (INT64, 1), axis=1)
        z, bias = self.take("Add", value, (self.real, 1))
        expect(len(bias) == count > 1 and np.array_equal(np.sort(places), np.arange(count)), "the groups do not fit")
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return z, (np.argsort(places)[rows], columns, values), bias

    def activation(self, z: str) -> tuple[str, str]:
        if self.next == "Tanh":
            return self.take("Tanh", z)[0], "tanh"
        if self.next == "Relu":
            value = self.take("Relu", z)[0]
            return (self.take("Sqrt", value)[0], "sqrt") if self.next == "Sqrt" else (value, "relu")
        if self.next != "Mul":
            return z, "identity"
        value = self.take("Mul", z, z)[0]
        if self.next != "Add":
            return value, "square"
        value, one = self.take("Add", value, (self.real, 0))
        expect(one == 1, "an isru adds another number than 1")
        return self.take("Div", z, self.take("Sqrt", value)[0])[0], "isru"
