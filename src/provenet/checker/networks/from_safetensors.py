"""The layers of a network in provenet's own file."""

import json
from typing import Any

import numpy as np

from ..files import parse_safetensors
from ..onnx_files import is_protobuf
from ..outcome import expect
from .fields import items, parse_json, record, text, whole
from .layers import ACTIVATIONS, PRECISIONS, Layer, Network, dense_entries, make_layer


def read_safetensors(content: bytes) -> tuple[Network, dict[str, str]]:
    """The network and the metadata."""
    tensors, metadata = parse_safetensors(content)
    expect(not is_protobuf(content), "the file can be read both as safetensors and as ONNX")
    parse_json(content[8 : 8 + int.from_bytes(content[:8], "little")], "the header")  # No key may occur twice.
    expect(metadata.get("provenet.certificate", "null") != "null", "the file has no certificate")
    described, precision, arithmetic = (
        parse_json(metadata.get(f"provenet.{key}", "null"), key) for key in ("layers", "precision", "arithmetic")
    )
    expect(text(precision, "the precision") in PRECISIONS, f"the precision {json.dumps(precision)} is not covered")
    expect(arithmetic in (None, precision), "the file has two precisions")
    layers: list[Layer] = []
    for k, entry in enumerate(items(described, "the list of layers")):
        layers.append(_layer(record(entry, "a layer"), tensors, f"layer{k}"))
        expect(k == 0 or layers[k].inputs == len(layers[k - 1].bias), "a layer does not fit the one before it")
    expect(layers and not tensors, "the file has no layers, or a tensor that belongs to none")
    if precision == "float32":
        stored = np.concatenate([part for layer in layers for part in (layer.values, layer.bias)])
        with np.errstate(all="ignore"):
            expect(np.array_equal(stored.astype(np.float32), stored), "a weight or a bias is no float32 number")
    return Network(tuple(layers), precision), metadata


def _layer(entry: dict[str, Any], tensors: dict[str, np.ndarray], prefix: str) -> Layer:
    def take(name: str, dtype: type, rank: int = 1) -> np.ndarray:
        expect(f"{prefix}.{name}" in tensors, f"the tensor {prefix}.{name} is missing")
        tensor = tensors.pop(f"{prefix}.{name}")
        expect(tensor.dtype == dtype and tensor.ndim == rank, f"the tensor {prefix}.{name} has another type or rank")
        return tensor

    plain = entry.keys() == {"inputs", "activation", "parameter"} and entry["parameter"] is None
    expect(plain and text(entry["activation"], "an activation") in ACTIVATIONS, f"{prefix} is of a kind not covered")
    inputs, bias = whole(entry["inputs"], "a layer's count of inputs", 1), take("bias", np.float64)
    if f"{prefix}.weight" in tensors:
        weight = take("weight", np.float64, 2)
        expect(weight.shape == (len(bias), inputs), f"the shapes of {prefix} do not fit")
        entries = dense_entries(weight)
    else:
        starts, columns, values = take("row_starts", np.int64), take("columns", np.int64), take("values", np.float64)
        fits = len(starts) == len(bias) + 1 and starts[0] == 0 and starts[-1] == len(columns) == len(values)
        expect(fits and np.all(starts[:-1] <= starts[1:]), f"the sparse rows of {prefix} do not fit")
        entries = np.repeat(np.arange(len(bias)), np.diff(starts)), columns, values
    skipping = take("identity", np.int64) if f"{prefix}.identity" in tensors else np.zeros(0, int)
    expect(np.all((skipping >= 0) & (skipping < len(bias))), f"{prefix} marks a neuron that it does not have")
    return make_layer(inputs, entries, bias, entry["activation"], np.isin(np.arange(len(bias)), skipping))
