"""A network as an ONNX graph in which each neuron is a plain sum of its products and its bias."""

from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.core.proof import Precision, Proof
from provenet.core.warn import warn
from provenet.formats.onnx import spelling as spelling
from provenet.formats.onnx.row_groups import group_rows
from provenet.formats.stored import write_metadata, write_source_metadata
from provenet.network import Activation, Conv, Dense, Layer, MaxPool, Network
from provenet.network.graph_model import GraphModel
from provenet.network.weights.convolution import patch_indices
from provenet.operators.spelling import TO_FLOAT32, TO_FLOAT64, Attributes

# Up to this many matrix entries in all (8 MB), being readable by every verifier is worth more than a small file.
_ALL_GEMM_ENTRIES = 1_000_000
# Beyond it, a layer stays a Gemm if that takes at most so many entries for each weight and neuron.
_GEMM_ENTRIES_PER_WEIGHT = 4

_PRECISION_WORDS = {
    "float64": "float64",
    "float32-io": "float64 between float32 inputs and outputs",
    "float32": "float32",
}


def encode_onnx(network: Network, *, dense: bool) -> tuple[bytes, str]:
    """The file's content, and a description of its form."""
    proof = _proof_for_file(network)
    precision = proof.precision if proof else (network.origin and network.origin.written) or "float64"
    body = np.float32 if precision == "float32" else np.float64
    all_gemm = dense or sum(layer.inputs * layer.outputs for layer in network.layers) <= _ALL_GEMM_ENTRIES
    gathered = [not all_gemm and _too_wide(layer) for layer in network.layers]
    storage = [_storage(layer) for layer in network.layers]
    metadata = write_metadata(network, proof, storage=storage)
    _require_room(network, gathered, np.dtype(body).itemsize, sum(map(len, metadata.values())))

    model = onnx.ModelProto(
        ir_version=spelling.IR_VERSION, producer_name="provenet", producer_version=version("provenet")
    )
    _write_graph(_Builder(model.graph, body), network, gathered, precision)
    helper.set_model_props(model, metadata)
    # Protobuf takes fields in any order. With the opset last, a file that lost any of its end is no longer ONNX.
    opset = onnx.ModelProto(opset_import=[helper.make_opsetid("", spelling.OPSET)])
    return model.SerializeToString() + opset.SerializeToString(), _description(network, gathered, precision, proof)


def encode_source(model: Network | GraphModel) -> tuple[bytes, str]:
    """An imported model's own graph with its names and caveats, and a description of that form."""
    assert model.origin is not None and model.origin.source is not None
    labels = onnx.ModelProto()
    helper.set_model_props(labels, write_source_metadata(model))
    graph = onnx.ModelProto.FromString(model.origin.source.onnx)
    opsets = onnx.ModelProto(opset_import=graph.opset_import)
    graph.ClearField("opset_import")
    # With the opsets last, a file that lost any of its end is no longer ONNX.
    content = b"".join(part.SerializeToString() for part in (graph, labels, opsets))
    return content, ", ".join(["ONNX", *model.origin.precisions, "the model's own graph"])


class _Builder:
    """Appends to a graph. Each method returns the name of the value that it adds."""

    def __init__(self, graph: onnx.GraphProto, body: type) -> None:
        self.graph = graph
        self._body = body

    def node(self, name: str, operator: str, operands: list[str], attributes: Attributes | None = None) -> str:
        keywords: dict[str, Any] = dict(attributes or {})
        self.graph.node.append(helper.make_node(operator, operands, [name], name=name, **keywords))
        return name

    def constant(self, name: str, values: ArrayLike, dtype: type | None = None) -> str:
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype or self._body), name))
        return name


def _write_graph(builder: _Builder, network: Network, gathered: list[bool], precision: Precision) -> None:
    value = "input"
    if precision == "float32-io":
        value = builder.node("widened", "Cast", [value], TO_FLOAT64)
    for index, (layer, gather) in enumerate(zip(network.layers, gathered, strict=True)):
        value = _layer(builder, f"layer{index}", layer, gather, value)
    if precision == "float32-io":
        builder.node("narrowed", "Cast", [value], TO_FLOAT32)

    graph = builder.graph
    graph.name = "network"
    graph.node[-1].output[0] = "output"
    ends = onnx.TensorProto.DOUBLE if precision == "float64" else onnx.TensorProto.FLOAT
    graph.input.append(helper.make_tensor_value_info("input", ends, ["batch", network.inputs]))
    graph.output.append(helper.make_tensor_value_info("output", ends, ["batch", network.outputs]))


def _layer(builder: _Builder, name: str, layer: Layer, gather: bool, x: str) -> str:
    if isinstance(layer, MaxPool):
        windows = builder.constant(f"{name}.windows", layer.windows, np.int32)
        values = builder.node(f"{name}.values", "Gather", [x, windows], spelling.ALONG_NEURONS)
        return builder.node(f"{name}.greatest", "ReduceMax", [values], spelling.ROW_MAX)
    if isinstance(layer.weight, Conv):
        linear = _convolution(builder, name, layer.weight, x)
        z = builder.node(f"{name}.affine", "Sum", [linear, builder.constant(f"{name}.bias", layer.bias)])
    else:
        z = (_gathered_sums if gather else _gemm)(builder, name, layer, x)
    value = _activation(builder, name, layer.activation, z)
    if not layer.identity.any():
        return value
    skips = builder.constant(f"{name}.identity", layer.identity, np.bool_)
    return builder.node(f"{name}.neurons", "Where", [skips, z, value])


def _convolution(builder: _Builder, name: str, conv: Conv, x: str) -> str:
    """onnxruntime has no float64 Conv, so the filters are multiplied with gathered patches."""
    indices = patch_indices(conv) % (conv.shape[1] + 1)
    pads = builder.constant(f"{name}.pads", spelling.ONE_MORE_COLUMN, np.int64)
    padded = builder.node(f"{name}.padded", "Pad", [x, pads])
    places = builder.constant(f"{name}.places", indices, np.int32)
    patches = builder.node(f"{name}.patches", "Gather", [padded, places], spelling.ALONG_NEURONS)
    filters = builder.constant(f"{name}.filters", conv.kernel.reshape(len(indices), -1, indices.shape[1]))
    products = builder.node(f"{name}.products", "MatMul", [filters, patches])
    return builder.node(f"{name}.linear", "Flatten", [products], spelling.ALONG_NEURONS)


def _gemm(builder: _Builder, name: str, layer: Layer, x: str) -> str:
    weight = builder.constant(f"{name}.weight", layer.weight.to_dense())
    bias = builder.constant(f"{name}.bias", layer.bias)
    return builder.node(f"{name}.affine", "Gemm", [x, weight, bias], spelling.GEMM)


def _gathered_sums(builder: _Builder, name: str, layer: Layer, x: str) -> str:
    groups, places = group_rows(layer.weight.to_csr())
    sums = []
    for group in groups:
        part = f"{name}.length{group.columns.shape[1]}"
        columns = builder.constant(f"{part}.columns", group.columns, np.int32)
        terms = builder.node(f"{part}.terms", "Gather", [x, columns], spelling.ALONG_NEURONS)
        products = builder.node(f"{part}.products", "Mul", [terms, builder.constant(f"{part}.weight", group.values)])
        axes = builder.constant(f"{part}.axes", spelling.ROW_SUM_AXES, np.int64)
        sums.append(builder.node(f"{part}.sums", "ReduceSum", [products, axes], spelling.ROW_SUM))
    stacked = builder.node(f"{name}.stacked", "Concat", sums, spelling.ALONG_NEURONS)
    order = builder.constant(f"{name}.places", places, np.int32)
    linear = builder.node(f"{name}.linear", "Gather", [stacked, order], spelling.ALONG_NEURONS)
    return builder.node(f"{name}.affine", "Add", [linear, builder.constant(f"{name}.bias", layer.bias)])


def _activation(builder: _Builder, name: str, sigma: Activation, x: str) -> str:
    values = {"x": x}
    if sigma.parameter is not None:
        values["parameter"] = builder.constant(f"{name}.parameter", sigma.parameter)
    for step in sigma.operator.onnx_steps:
        result = f"{name}.{step.result}"
        operands = [
            values[operand] if isinstance(operand, str) else builder.constant(f"{result}.constant", operand)
            for operand in step.operands
        ]
        x = values[step.result] = builder.node(result, step.operator, operands, step.attributes)
    return x


def _storage(layer: Layer) -> Any:
    if isinstance(layer, MaxPool):
        return "max_pool"
    if isinstance(layer.weight, Conv):
        return {"window": layer.weight.kernel.shape[2:], "conv": layer.weight.geometry}
    return "dense" if isinstance(layer.weight, Dense) else "sparse"


def _activation_names(network: Network) -> set[str]:
    return {layer.activation.name for layer in network.layers if not isinstance(layer, MaxPool)}


def _too_wide(layer: Layer) -> bool:
    if _storage(layer) != "sparse":
        return False
    # A layer of one neuron never is, which matters: onnxruntime drops an Add of one constant that is 0 in float32.
    budget = _GEMM_ENTRIES_PER_WEIGHT * (layer.weight.size + layer.inputs + layer.outputs)
    return layer.inputs * layer.outputs > budget


def _proof_for_file(network: Network) -> Proof | None:
    if network.proof is None:
        return None
    inexact = sorted(_activation_names(network) - spelling.covered_activations(network.proof))
    if not inexact:
        return network.proof
    warn(
        f"the certificate is left out, as it does not cover how an ONNX runtime rounds {', '.join(inexact)}; "
        "a .safetensors file keeps it"
    )
    return None


def _require_room(network: Network, gathered: list[bool], float_bytes: int, metadata_bytes: int) -> None:
    """Refuse, before any matrix is filled in, a file that protobuf could not hold."""
    index_bytes, bytes_per_group, bytes_per_layer = 4, 600, 2_000
    needed = metadata_bytes
    for layer, gather in zip(network.layers, gathered, strict=True):
        needed += bytes_per_layer + layer.outputs * float_bytes
        if isinstance(layer, MaxPool):
            needed += layer.windows.size * index_bytes
        elif isinstance(layer.weight, Conv):
            kernel, groups = layer.weight.kernel, layer.weight.geometry["groups"]
            needed += kernel.size * float_bytes + groups * kernel[0].size * layer.outputs // len(kernel) * index_bytes
        elif gather:
            entries = layer.weight.size + layer.outputs
            needed += entries * (float_bytes + index_bytes) + layer.outputs * index_bytes
            needed += int((2 * entries) ** 0.5) * bytes_per_group
        else:
            needed += layer.inputs * layer.outputs * float_bytes
    if needed > limits.ONNX_BYTES:
        avoidable = any(_too_wide(layer) and not gather for layer, gather in zip(network.layers, gathered, strict=True))
        cure = "leave out `dense=True`" if avoidable else "write a .safetensors file"
        raise LimitError(f"it would take {needed / 2**30:,.1f} GiB, and an ONNX file holds at most 2 GiB; {cure}")


def _description(network: Network, gathered: list[bool], precision: Precision, proof: Proof | None) -> str:
    names = sorted(_activation_names(network) - {"identity"})
    if any(gathered):
        form = f"{sum(gathered)} of {len(gathered)} layers as Gather/Mul/ReduceSum"
    else:
        form = "Gemm/Relu" if names == ["relu"] else "Gemm"
    parts = ["ONNX", _PRECISION_WORDS[precision], form]
    storage = [_storage(layer) for layer in network.layers]
    if any(isinstance(kind, dict) for kind in storage):
        parts.append("convolutions as Gather/MatMul")
    if "max_pool" in storage:
        parts.append("pooling as Gather/ReduceMax")
    if any(layer.identity.any() for layer in network.layers if not isinstance(layer, MaxPool)):
        parts.append("identity neurons as Where")
    parts += [f"{name} in float32" for name in names if spelling.runs_in_float32(name)]
    if proof is not network.proof:
        parts.append("without the certificate")
    return ", ".join(parts)
