"""The native file: safetensors, with each weight stored densely, as CSR or as a kernel, as it is in memory."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from provenet.core.errors import FileFormatError
from provenet.formats.stored import (
    Metadata,
    Outputs,
    StoredModel,
    has_metadata,
    require_storable_width,
    stored_conv,
    write_metadata,
    write_source_metadata,
)
from provenet.network import Conv, Dense, Layer, MaxPool, Network, Sparse, activation
from provenet.network.graph_model import GraphModel

_Tensors = dict[str, NDArray[Any]]
_LENGTH_BYTES = 8


def encode_native(network: Network) -> tuple[bytes, str]:
    """The file's content, and a description of its form."""
    tensors: _Tensors = {}
    layers = []
    for index, layer in enumerate(network.layers):
        entry, parts = _described(layer)
        for part, values in parts.items():
            # safetensors copies the memory as it lies, so a transposed array would come back scrambled.
            tensors[f"layer{index}.{part}"] = np.ascontiguousarray(values)
        layers.append({"inputs": layer.inputs, **entry})
    precision = network.proof.precision if network.proof else (network.origin and network.origin.written) or "float64"
    written = network.origin and network.origin.written
    metadata = write_metadata(network, network.proof, layers=layers, arithmetic=written)
    return _encoded(tensors, metadata), f"native safetensors, {precision}"


def encode_native_source(model: Network | GraphModel) -> tuple[bytes, str]:
    """An imported model is kept as the bytes of its ONNX graph."""
    assert model.origin is not None and model.origin.source is not None
    content = _encoded({"onnx": np.frombuffer(model.origin.source.onnx, np.uint8)}, write_source_metadata(model))
    return content, ", ".join(["native safetensors", *model.origin.precisions, "the model's own graph"])


def _encoded(tensors: _Tensors, metadata: Mapping[str, str]) -> bytes:
    try:
        return _with_sorted_header(safetensors.numpy.save(tensors, dict(metadata)))
    except safetensors.SafetensorError as error:
        raise FileFormatError(f"safetensors cannot hold it: {error}") from error


def _described(layer: Layer) -> tuple[dict[str, Any], _Tensors]:
    if isinstance(layer, MaxPool):
        return {"pooling": "max"}, {"windows": layer.windows}
    weight = layer.weight
    entry: dict[str, Any] = {"activation": layer.activation.name, "parameter": layer.activation.parameter}
    parts: _Tensors = {"bias": layer.bias}
    if isinstance(weight, Conv):
        entry |= {"kernel_shape": weight.kernel.shape, "conv": weight.geometry}
        parts["kernel"] = weight.kernel.ravel()
    elif isinstance(weight, Dense):
        parts["weight"] = weight.to_dense()
    else:
        matrix = weight.to_csr()
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        parts |= {"row_starts": starts, "columns": columns, "values": matrix.data}
    if layer.identity.any():
        parts["identity"] = np.flatnonzero(layer.identity).astype(np.int64)
    return entry, parts


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors orders the metadata at random, and the same network should give the same bytes."""
    length = int.from_bytes(content[:_LENGTH_BYTES], "little")
    header = json.loads(content[_LENGTH_BYTES : _LENGTH_BYTES + length])
    ordered = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
    ordered += b" " * (-len(ordered) % 8)
    return b"".join([len(ordered).to_bytes(_LENGTH_BYTES, "little"), ordered, content[_LENGTH_BYTES + length :]])


def read_native(path: Path, outputs: Outputs | None = None) -> StoredModel:
    """`outputs` applies to an imported model; layers have no tensors to choose from."""
    with path.open("rb"):  # safetensors reports a file that may not be read as missing.
        pass
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            texts = file.metadata() or {}
            if not has_metadata(texts):
                raise FileFormatError("it is a safetensors file, but not one that provenet wrote")
            metadata = Metadata(texts)
            if metadata.optional("imported", dict) is not None:
                return _imported(file, metadata, outputs)
            tensors = {name: _tensor(file, name) for name in file.keys()}  # noqa: SIM118 (not a mapping)
    except safetensors.SafetensorError as error:
        raise FileFormatError(f"it is cut short, or not a safetensors file ({error})") from error

    layers = [_layer(tensors, f"layer{index}", entry) for index, entry in enumerate(metadata.entry("layers", list))]
    if tensors:
        raise FileFormatError(f"its tensor {next(iter(tensors))!r} belongs to no layer")
    return metadata.attach(layers)


def _imported(file: Any, metadata: Metadata, outputs: Outputs | None) -> StoredModel:
    from provenet.formats.onnx.files import read_saved_import
    from provenet.formats.onnx.parsing import parse_bytes

    if file.keys() != ["onnx"] or file.get_slice("onnx").get_dtype() != "U8":
        raise FileFormatError("it must hold the one tensor 'onnx', of bytes")
    return read_saved_import(parse_bytes(file.get_tensor("onnx").tobytes()), None, metadata, outputs)


def _tensor(file: Any, name: str) -> NDArray[Any]:
    declared = file.get_slice(name)
    shape = declared.get_shape()
    # An empty matrix takes no room in the file, so nothing else would bound its other side.
    if declared.get_dtype() not in ("F64", "I64") or not (len(shape) == 1 or (len(shape) == 2 and all(shape))):
        raise FileFormatError(f"its tensor {name!r} is not a vector or matrix of float64 or int64")
    return file.get_tensor(name)


def _layer(tensors: _Tensors, name: str, entry: Any) -> Layer:
    """Build a layer, and take its tensors out of `tensors`."""

    def take(part: str, dtype: type, rank: int = 1) -> NDArray[Any]:
        values = tensors.pop(f"{name}.{part}", None)
        if values is None or values.dtype != dtype or values.ndim != rank:
            raise FileFormatError(f"its tensor {name}.{part} is missing, or has the wrong type or rank")
        return values

    match entry:
        case {"inputs": int(inputs), "pooling": "max"}:
            require_storable_width(inputs)
            return MaxPool(take("windows", np.int64, rank=2), inputs)
        case {"inputs": int(inputs), "activation": str(sigma), "parameter": float() | None as parameter} if inputs > 0:
            require_storable_width(inputs)
        case _:
            raise FileFormatError(f"its description of {name} is damaged")
    bias = take("bias", np.float64)
    shape = len(bias), inputs
    weight: Conv | Dense | Sparse
    if "conv" in entry:
        kernel = take("kernel", np.float64)
        try:
            kernel = kernel.reshape(tuple(entry["kernel_shape"]))
        except (KeyError, TypeError, ValueError) as error:
            raise FileFormatError(f"its description of {name} is damaged") from error
        weight = stored_conv(kernel, entry["conv"])
    elif f"{name}.weight" in tensors:
        weight = Dense(take("weight", np.float64, rank=2))
    else:
        starts, columns, values = take("row_starts", np.int64), take("columns", np.int64), take("values", np.float64)
        if not (len(columns) == len(values) and _is_sorted_csr(starts, columns, shape)):
            raise FileFormatError(f"the sparse weight of {name} has indices out of range, out of order or repeated")
        weight = Sparse(sparse.csr_array((values, columns, starts), shape=shape))
    if weight.shape != shape:
        raise FileFormatError(f"the weight of {name} has shape {weight.shape}, not {shape}")
    listed = take("identity", np.int64) if f"{name}.identity" in tensors else np.empty(0, np.int64)
    skips = np.isin(np.arange(len(bias)), listed)
    if skips.sum() != len(listed):
        raise FileFormatError(f"the identity neurons of {name} are out of range or repeated")
    return Layer(weight, bias, activation(sigma, parameter), identity=skips)


def _is_sorted_csr(starts: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]) -> bool:
    rows, inputs = shape
    if len(starts) != rows + 1 or starts[0] != 0 or starts[-1] != len(columns) or (starts[1:] < starts[:-1]).any():
        return False
    if ((columns < 0) | (columns >= inputs)).any():
        return False
    positions = np.repeat(np.arange(rows), np.diff(starts)) * inputs + columns
    return bool((np.diff(positions) > 0).all())
