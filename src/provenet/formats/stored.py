"""What both kinds of model file keep beside the weights: the format version, names, proof and hash."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Final, Literal, NoReturn, TypeAlias, TypeVar, get_args

import numpy as np

from provenet.core import limits
from provenet.core.box import Box, box_from_json, box_to_json
from provenet.core.certificate import certificate_from_json, certificate_to_json
from provenet.core.errors import FileFormatError, LimitError, ProvenetError
from provenet.core.proof import Precision, Proof
from provenet.network import Conv, Layer, MaxPool, Network
from provenet.network.graph_model import GraphModel
from provenet.network.origin import Origin
from provenet.network.points import checked_shape
from provenet.network.training_record import TrainingRecord, training_from_json, training_to_json

FORMAT_VERSION = 3
_PREFIX = "provenet."

LOGITS: Final = "logits"
# The outputs to keep: those before a final Softmax, or tensors by their names or their positions among the outputs.
Outputs: TypeAlias = Literal["logits"] | tuple[str | int, ...]
AnyModel = TypeVar("AnyModel", bound=Network | GraphModel)


@dataclass(frozen=True)
class StoredModel:
    """A model as a file has it, with the stored proof attached, unchecked, whether or not that still applies.

    `hash_matches` is False if the file no longer computes what was saved: the weights or activations differ from
    the stored hash, or the arithmetic is not the one that the proof is for. `precision` is the file's arithmetic.
    `set_aside` names the operators that turn the scores of an imported graph into a label, such as ArgMax: if there
    are any, the model's outputs are not just the graph's. `notices` are what the user must be told about it.

    `model` has the real outputs. An imported one is a `GraphModel`, as its layers are built only for `network`.
    """

    model: Network | GraphModel
    hash_matches: bool
    precision: Precision = "float64"
    set_aside: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()

    @cached_property
    def network(self) -> Network:
        """The model as a chain of layers: with a warning those before a final Softmax, or else a refusal."""
        from provenet.formats.layered import in_layers

        return in_layers(self.model)


def weights_hash(network: Network | GraphModel) -> str:
    """The SHA-256 of the layers, be they stored dense or sparse. It detects accidents, not forgery.

    Each layer contributes the ASCII line "ROWS COLUMNS ACTIVATION PARAMETER\\n", where the parameter is `float.hex`
    or "-"; then its nonzero weights in sorted CSR form, as row starts and columns (int64) and values (float64);
    then its bias (float64, with -0.0 as 0.0). All are little-endian. docs/files.md has the forms for identity
    neurons, convolutions and pooling. A model without layers is known by its ONNX graph.
    """
    digest = hashlib.sha256()
    if isinstance(network, GraphModel):
        assert network.origin.source is not None
        return hashlib.sha256(network.origin.source.onnx).hexdigest()
    for layer in network.layers:
        words, arrays = _hashed_parts(layer)
        digest.update(f"{layer.outputs} {layer.inputs} {' '.join(words)}\n".encode("ascii"))
        for array in arrays:
            digest.update(array.astype("<f8" if array.dtype.kind == "f" else "<i8").tobytes())
    return digest.hexdigest()


def _hashed_parts(layer: Layer) -> tuple[list[str], list[np.ndarray]]:
    if isinstance(layer, MaxPool):
        return ["max_pool", str(layer.windows.shape[1])], [layer.windows]
    sigma, weight = layer.activation, layer.weight
    words = [sigma.name, "-" if sigma.parameter is None else sigma.parameter.hex()]
    if isinstance(weight, Conv):
        words += ["conv", *map(str, np.hstack([weight.kernel.shape, *weight.geometry.values()]))]
        arrays = [weight.kernel + 0.0, layer.bias + 0.0]
    else:
        matrix = weight.to_csr()
        arrays = [matrix.indptr, matrix.indices, matrix.data, layer.bias + 0.0]
    return ([*words, "identity"], [*arrays, layer.identity]) if layer.identity.any() else (words, arrays)


def stored_conv(kernel: np.ndarray, geometry: Any) -> Conv:
    """The convolution that a file describes by `Conv.geometry`."""
    keys = {"input_shape", "strides", "padding", "dilations", "groups"}
    if not isinstance(geometry, dict) or set(geometry) != keys:
        raise FileFormatError("its description of a convolution is damaged")
    return Conv(kernel, **geometry)


def fits_float32(network: Network) -> bool:
    """Whether every weight and bias is a float32 number."""
    parameters = (part for layer in network.layers for part in _hashed_parts(layer)[1] if part.dtype.kind == "f")
    with np.errstate(over="ignore", under="ignore"):
        return all(np.array_equal(values.astype(np.float32), values) for values in parameters)


def require_storable_width(width: int) -> None:
    if width > limits.STORED_WIDTH:
        raise LimitError(f"a layer has {width:,} inputs; the limit for a file is {limits.STORED_WIDTH:,}")


def write_metadata(network: Network, proof: Proof | None, **extra: Any) -> dict[str, str]:
    """JSON texts by key. Every key is always there, so that a file which lost its end is noticed."""
    entries = {
        "format": FORMAT_VERSION,
        "weights_sha256": weights_hash(network),
        "input_names": network.input_names,
        "output_names": network.output_names,
        "shared": network.shared,
        "input_shape": network.input_shape,
        "caveats": network.caveats,
        "parts_box": network.parts_box and box_to_json(network.parts_box),
        "training": network.training and training_to_json(network.training),
        **extra,
        "evidence": proof and proof.evidence,
        "certificate": proof and certificate_to_json(proof.stated),
        "precision": proof and proof.precision,
        "trace": proof and proof.trace,
    }
    try:
        return {_PREFIX + key: json.dumps(value, allow_nan=False) for key, value in entries.items()}
    except (TypeError, ValueError) as error:
        raise FileFormatError(f"its proof cannot be written as JSON: {error}") from error


def write_source_metadata(model: Network | GraphModel) -> dict[str, str]:
    """For a file that holds an imported model's own graph. The last key shows a file that lost its end."""
    assert model.origin is not None and model.origin.source is not None
    entries = {
        "format": FORMAT_VERSION,
        **{key: getattr(model, key) for key in ("input_names", "output_names", "input_shape", "caveats")},
        "imported": {"input_shape": model.origin.source.input_shape},
    }
    return {_PREFIX + key: json.dumps(value) for key, value in entries.items()}


def is_own_key(key: str) -> bool:
    return key.startswith(_PREFIX)


def has_metadata(texts: Mapping[str, str]) -> bool:
    return any(map(is_own_key, texts))


class Metadata:
    """The `provenet.*` entries of a file whose format version we know."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        version = self.entry("format", int)
        if version > FORMAT_VERSION:
            raise FileFormatError(
                f"it has format version {version}, and this provenet reads up to {FORMAT_VERSION}; upgrade provenet"
            )
        if version < 1:
            raise _damaged("format")

    def entry(self, key: str, kind: Any) -> Any:
        if _PREFIX + key not in self._texts:
            raise FileFormatError(f"it lacks the entry {_PREFIX}{key}, so it was cut short or stripped")
        try:
            value = json.loads(self._texts[_PREFIX + key], parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            raise _damaged(key) from error
        if not isinstance(value, kind):
            raise _damaged(key)
        return value

    def optional(self, key: str, kind: Any) -> Any:
        """An entry that the earliest files lack. It is written before entries that are required."""
        return self.entry(key, kind) if _PREFIX + key in self._texts else None

    def attach(self, layers: Sequence[Layer], precision: Precision | None = None) -> StoredModel:
        """The model with these layers. `precision` is the arithmetic that the file fixes, if it fixes one."""
        proof = self._proof()
        inputs, outputs = (self.entry(key, list | None) for key in ("input_names", "output_names"))
        shared = self.entry("shared", list)
        shape, caveats = self.optional("input_shape", list | None), self.optional("caveats", list) or ()
        network = Network(
            layers,
            input_names=inputs,
            output_names=outputs,
            proof=proof,
            input_shape=shape,
            caveats=caveats,
            parts_box=self._parts_box(),
        )
        intact = weights_hash(network) == self.entry("weights_sha256", str)
        if shared:
            try:
                network = replace(network, shared=shared)
            except ProvenetError:
                # An altered weight may have left its class, and then the hash already tells.
                if intact:
                    raise
        # An ONNX file runs in its own arithmetic. A native one is exact, unless it says how it is meant to run.
        written = (
            precision or self._arithmetic() or (proof.precision if proof and proof.precision != "float64" else None)
        )
        precision = written or "float64"
        if written:
            network = replace(network, origin=Origin(network.layers, written=written))
        if proof is not None:
            intact = intact and proof.precision == precision and (precision != "float32" or fits_float32(network))
        if intact and (record := self._training(network)):
            network = replace(network, training=record)
        return StoredModel(network, intact, precision)

    def source_shape(self) -> tuple[int, ...] | None:
        """The `input_shape` with which the graph of an imported model was read."""
        shape = self.entry("imported", dict).get("input_shape")
        return None if shape is None else checked_shape(shape)

    def label_rewritten(self, network: Network) -> Network:
        """A network that was read from a rewritten graph, with the claimed proof and whatever else still fits it."""
        return self.label(replace(network, proof=self._proof(), parts_box=self._parts_box()))

    def label(self, network: AnyModel) -> AnyModel:
        """The model with the stored caveats, and with the names and the shape that fit it."""
        network = replace(network, caveats=(*(self.optional("caveats", list) or ()), *network.caveats))
        for key in ("input_names", "output_names", "input_shape"):
            with suppress(ProvenetError):
                network = replace(network, **{key: self.entry(key, list)})
        return network

    def _arithmetic(self) -> Precision | None:
        if (name := self.optional("arithmetic", str | None)) not in (None, *get_args(Precision)):
            raise _damaged("arithmetic")
        return name

    def _parts_box(self) -> Box | None:
        stored = self.optional("parts_box", dict | None)
        try:
            return None if stored is None else box_from_json(stored)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise _damaged("parts_box") from error

    def _training(self, network: Network) -> TrainingRecord | None:
        stored = self.optional("training", dict | None)
        try:
            record = None if stored is None else training_from_json(stored)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise _damaged("training") from error
        if record and record.classes and len(record.classes) != max(2, network.outputs):
            raise _damaged("training")
        if record and not record.suits(network.inputs):
            raise _damaged("training")
        return record

    def _proof(self) -> Proof | None:
        stated = self.entry("certificate", dict | None)
        precision = self.entry("precision", str | None)
        trace = self.entry("trace", dict | None)
        if stated is None:
            return None
        if precision not in get_args(Precision):
            raise _damaged("precision")
        if trace is None:
            raise _damaged("trace")
        try:
            certificate = certificate_from_json(stated)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise _damaged("certificate") from error
        # NaN would slip through any test of the form "the stated bound is too low".
        if math.isnan(certificate.lower) or math.isnan(certificate.upper):
            raise _damaged("certificate")
        return Proof(certificate, precision, trace, evidence=self.optional("evidence", dict | None)).unchecked()


def _damaged(key: str) -> FileFormatError:
    return FileFormatError(f"its entry {_PREFIX}{key} is damaged")


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
