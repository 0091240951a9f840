"""The network that one of provenet's own ONNX files computes.

A proof is checked against what this returns, so weights, activations and arithmetic come from the graph alone, and
a graph that departs from `spelling` in anything but its numbers and names is refused.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from provenet.core.errors import FileFormatError
from provenet.core.proof import Precision
from provenet.formats.onnx import spelling as spelling
from provenet.formats.onnx.row_groups import RowGroup, ungroup_rows
from provenet.formats.onnx.walk import GraphWalk, require_known_fields
from provenet.formats.stored import Metadata, StoredModel, require_storable_width, stored_conv
from provenet.network import Activation, Conv, Dense, Layer, MaxPool, Sparse, activation
from provenet.network.weights.convolution import patch_indices
from provenet.numerics.array_types import Floats
from provenet.operators.spelling import TO_FLOAT32, TO_FLOAT64
from provenet.operators.table import ACTIVATIONS

_FLOAT32, _FLOAT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
_INT32, _INT64 = onnx.TensorProto.INT32, onnx.TensorProto.INT64
# Some spellings begin with a shorter one; the identity, which has no nodes, comes last and always fits.
_LONGEST_FIRST = sorted(((name, each.onnx_steps) for name, each in ACTIVATIONS.items()), key=lambda item: -len(item[1]))


def read_own_layers(model: onnx.ModelProto, storage: list[Any]) -> tuple[list[Layer], Precision]:
    """The layers of the graph, and the arithmetic that it works in."""
    require_known_fields(model)
    if [(entry.domain, entry.version) for entry in model.opset_import] != [("", spelling.OPSET)]:
        raise FileFormatError(f"it must import the standard opset {spelling.OPSET} and no other")
    layers, precision = _read_graph(model.graph, storage)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        raise FileFormatError(f"it is not valid ONNX: {' '.join(str(error).split())}") from error
    return layers, precision


def with_metadata(layers: list[Layer], precision: Precision, metadata: Metadata) -> StoredModel:
    stored = metadata.attach(layers, precision)
    activations = {layer.activation.name for layer in layers if not isinstance(layer, MaxPool)}
    if stored.network.proof and not activations <= spelling.covered_activations(stored.network.proof):
        return replace(stored, hash_matches=False)
    return stored


def _read_graph(graph: onnx.GraphProto, storage: list[Any]) -> tuple[list[Layer], Precision]:
    walk = GraphWalk(graph)
    if len(graph.input) != 1 or len(graph.output) != 1:
        raise FileFormatError("its graph must have one input and one output")
    ends, width = _batch_type(graph.input[0])
    value = graph.input[0].name
    precision: Precision = "float64" if ends == _FLOAT64 else "float32"
    if precision == "float32" and walk.upcoming(1) == ["Cast"]:
        precision = "float32-io"
        value, _ = walk.node("Cast", [value], TO_FLOAT64)
    body = _FLOAT32 if precision == "float32" else _FLOAT64

    layers: list[Layer] = []
    while not layers or walk.upcoming(1) in (["Gemm"], ["Gather"], ["Pad"]):
        layer, value = _layer(walk, value, width, body, storage[len(layers)] if len(layers) < len(storage) else None)
        layers.append(layer)
        width = layer.outputs

    if precision == "float32-io":
        value, _ = walk.node("Cast", [value], TO_FLOAT32)
    walk.finish()
    if isinstance(layers[-1], MaxPool) or layers[-1].activation.name != "identity":
        raise FileFormatError("its last layer is not affine")
    if graph.output[0].name != value or _batch_type(graph.output[0]) != (ends, width):
        raise FileFormatError("its declared output is not the result of its last layer")
    return layers, precision


def _batch_type(value: onnx.ValueInfoProto) -> tuple[int, int]:
    """The element type and the width of a value of shape (batch, width)."""
    tensor = value.type.tensor_type
    dims = tensor.shape.dim
    if tensor.elem_type not in (_FLOAT32, _FLOAT64) or len(dims) != 2 or dims[1].dim_value < 1:
        raise FileFormatError(f"{value.name!r} is not declared as float32 or float64 of shape (batch, width)")
    require_storable_width(dims[1].dim_value)
    return tensor.elem_type, dims[1].dim_value


def _layer(walk: GraphWalk, x: str, inputs: int, body: int, storage: Any) -> tuple[Layer, str]:
    """`storage` is the metadata's word on how the weight was held in memory. It has no bearing on the entries."""
    if walk.upcoming(2) == ["Gather", "ReduceMax"]:
        values, (windows,) = walk.node("Gather", [x, None], spelling.ALONG_NEURONS)
        greatest, _ = walk.node("ReduceMax", [values], spelling.ROW_MAX)
        return MaxPool(walk.constant(windows, _INT32, rank=2), inputs), greatest
    weight: Conv | Dense | Sparse
    if walk.upcoming(1) == ["Pad"]:
        weight, bias, z = _convolution(walk, x, inputs, body, storage)
    elif walk.upcoming(1) == ["Gather"]:
        weight, bias, z = _gathered_sums(walk, x, inputs, body)
    else:
        weight, bias, z = _gemm(walk, x, inputs, body)
        weight = Sparse(weight.to_csr()) if storage == "sparse" else weight
    sigma, value = _activation(walk, z, body)
    skips = None
    if walk.upcoming(1) == ["Where"]:
        value, (marks,) = walk.node("Where", [None, z, value])
        skips = walk.constant(marks, onnx.TensorProto.BOOL, rank=1).view(np.uint8) != 0
    return Layer(weight, bias, sigma, identity=skips), value


def _convolution(walk: GraphWalk, x: str, inputs: int, body: int, storage: Any) -> tuple[Conv, Floats, str]:
    padded, (pads,) = walk.node("Pad", [x, None])
    patches, (places,) = walk.node("Gather", [padded, None], spelling.ALONG_NEURONS)
    products, (weight,) = walk.node("MatMul", [None, patches])
    linear, _ = walk.node("Flatten", [products], spelling.ALONG_NEURONS)
    value, (bias,) = walk.node("Sum", [linear, None])
    filters = walk.constant(weight, body, rank=3)
    try:
        kernel, geometry = filters.reshape(len(filters) * filters.shape[1], -1, *storage["window"]), storage["conv"]
    except (KeyError, TypeError, ValueError) as error:
        raise FileFormatError("its description of a convolution is damaged") from error
    conv = stored_conv(kernel, geometry)
    if not (
        (conv.shape[1], geometry["groups"]) == (inputs, len(filters))
        and walk.constant(pads, _INT64, rank=1).tolist() == spelling.ONE_MORE_COLUMN
        and np.array_equal(walk.constant(places, _INT32, rank=3), patch_indices(conv) % (inputs + 1))
    ):
        raise FileFormatError(f"{patches!r} does not gather the patches of the convolution that the file describes")
    return conv, walk.constant(bias, body, rank=1), value


def _gemm(walk: GraphWalk, x: str, inputs: int, body: int) -> tuple[Dense, Floats, str]:
    value, (weight, bias) = walk.node("Gemm", [x, None, None], spelling.GEMM)
    matrix = walk.constant(weight, body, rank=2)
    if matrix.shape[1] != inputs:
        raise FileFormatError(f"the weight {weight!r} has {matrix.shape[1]} columns for {inputs} inputs")
    return Dense(matrix), walk.constant(bias, body, rank=1), value


def _gathered_sums(walk: GraphWalk, x: str, inputs: int, body: int) -> tuple[Sparse, Floats, str]:
    groups, sums = [], []
    while walk.upcoming(1) == ["Gather"]:
        terms, (columns,) = walk.node("Gather", [x, None], spelling.ALONG_NEURONS)
        products, (weight,) = walk.node("Mul", [terms, None])
        total, (axes,) = walk.node("ReduceSum", [products, None], spelling.ROW_SUM)
        if walk.constant(axes, _INT64, rank=1).tolist() != spelling.ROW_SUM_AXES:
            raise FileFormatError(f"{total!r} does not sum along the rows of its weights")
        groups.append(RowGroup(walk.constant(columns, _INT32, rank=2), walk.constant(weight, body, rank=2)))
        sums.append(total)
    stacked, _ = walk.node("Concat", sums, spelling.ALONG_NEURONS)
    linear, (places,) = walk.node("Gather", [stacked, None], spelling.ALONG_NEURONS)
    value, (bias,) = walk.node("Add", [linear, None])
    matrix = ungroup_rows(groups, walk.constant(places, _INT32, rank=1), inputs)
    return Sparse(matrix), walk.constant(bias, body, rank=1), value


def _activation(walk: GraphWalk, x: str, body: int) -> tuple[Activation, str]:
    name, steps = next(
        (name, steps) for name, steps in _LONGEST_FIRST if walk.upcoming(len(steps)) == [s.operator for s in steps]
    )
    values: dict[str | float, str] = {"x": x}
    parameter = None
    for step in steps:
        x, constants = walk.node(step.operator, [values.get(operand) for operand in step.operands], step.attributes)
        for constant, wanted in zip(constants, [each for each in step.operands if each not in values], strict=True):
            number = float(walk.constant(constant, body, rank=0))
            if wanted == "parameter":
                parameter = number
            elif number != wanted:
                raise FileFormatError(f"the constant {constant!r} is {number}, where {name} has {wanted}")
        values[step.result] = x
    return activation(name, parameter), x
