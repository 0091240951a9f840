"""Saving and loading networks. docs/files.md describes our files, and docs/importing.md what else is read."""

import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Protocol

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, ProvenetError
from provenet.core.warn import warn
from provenet.formats.layered import in_layers_if_any, with_outputs
from provenet.formats.reading import is_packed, naming, on_disk, present, reading
from provenet.formats.stored import LOGITS, Outputs, StoredModel, fits_float32, require_storable_width
from provenet.formats.stored import weights_hash as weights_hash
from provenet.network import Network
from provenet.network.graph_model import GraphModel
from provenet.network.points import checked_shape
from provenet.numerics.environment import gradual_underflow

_PathLike = str | os.PathLike[str]

_UNKNOWN_FORMAT = "the name of a model file must end in .onnx, .safetensors or .npz"
_PICKLE = "it is a pickle, which can run any code, so it is never loaded. If you trust it, load it yourself and "
_OTHER_FORMATS = {
    **dict.fromkeys(
        (".pt", ".pth", ".pt2", ".ckpt"),
        _PICKLE + "pass the module to pn.load, or export it with torch.onnx.export(module, (example,), 'model.onnx')",
    ),
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        _PICKLE + "pass the model to pn.load, or export it to ONNX with skl2onnx.to_onnx(model, example)",
    ),
    **dict.fromkeys(
        (".h5", ".hdf5", ".keras"),
        "Keras files are not read; export the model to ONNX with model.export('model.onnx', format='onnx') or tf2onnx",
    ),
}


class _HasNetwork(Protocol):
    @property
    def network(self) -> Network: ...


class _OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


class _TorchModule(Protocol):
    def named_modules(self) -> object: ...


class _TorchProgram(Protocol):
    def module(self) -> object: ...


class _ScikitEstimator(Protocol):
    def get_params(self) -> object: ...


# What `load` takes. Other packages' models are protocols, so that none has to be installed or imported.
Model = Network | GraphModel | _HasNetwork | _PathLike | _OnnxModel | _TorchModule | _TorchProgram | _ScikitEstimator
Savable = Network | GraphModel | _HasNetwork
# What `outputs=` takes: "logits", or one or more tensors, by name or by position among the outputs.
OutputChoice = str | int | Sequence[str | int]


def require_model_path(path: _PathLike) -> None:
    """Refuse a path that `save` would refuse, before the work that makes the network."""
    _is_onnx(Path(path))
    require_writable(Path(path))


@gradual_underflow()
def save(model: Savable, path: _PathLike, *, dense: bool = False) -> str:
    """As the public `save`, which first adds the evidence."""
    network = getattr(model, "network", model)
    if not isinstance(network, Network | GraphModel):
        raise ProvenetError(f"save takes a Network or a result that holds one, not {type(model).__name__}")
    path = Path(path)
    require_model_path(path)
    with naming(f"cannot write {path}"):
        if network.origin and network.origin.source and network.proof is None:
            content, description = _encoded_import(network, _is_onnx(path), dense)
        elif isinstance(network, Network):
            content, description = _encoded_layers(network, _is_onnx(path), dense)
        else:
            raise FileFormatError("it is only a part of a model's graph; load that part with `outputs=`")
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return description


def _encoded_import(model: Network | GraphModel, onnx: bool, dense: bool) -> tuple[bytes, str]:
    if dense:
        warn("an imported model is saved as its own graph, so dense has no effect; save network.exact() for its layers")
    if onnx:
        from provenet.formats.onnx.writer import encode_source

        return encode_source(model)
    from provenet.formats.native import encode_native_source

    return encode_native_source(model)


def _encoded_layers(network: Network, onnx: bool, dense: bool) -> tuple[bytes, str]:
    require_storable_width(max(layer.inputs for layer in network.layers))
    if network.proof and network.proof.precision == "float32" and not fits_float32(network):
        raise FileFormatError("its proof is for float32, but not all of its weights are float32 numbers")
    if onnx:
        from provenet.formats.onnx.writer import encode_onnx

        return encode_onnx(network, dense=dense)
    from provenet.formats.native import encode_native

    if dense:
        warn("dense applies to ONNX only: in a .safetensors file, sparse weights stay sparse")
    return encode_native(network)


def load(
    model: Model, *, input_shape: Sequence[int] | None = None, outputs: OutputChoice | None = None
) -> Network | GraphModel:
    """The model, in layers if it can be. A stored certificate is an assumed one, which `pn.load` derives again."""
    return in_layers_if_any(as_stored(model, input_shape, outputs).model)


def as_model(model: Model, outputs: OutputChoice | None = None) -> Network | GraphModel:
    """Whatever a workflow was given, with its real outputs, for work on its graph. No layers are built for it."""
    return as_stored(model, outputs=outputs).model


def as_network(model: Model, outputs: OutputChoice | None = None) -> Network:
    """Whatever a workflow was given, for work that needs layers. A final Softmax is left out, with a warning."""
    return as_stored(model, outputs=outputs).network


def as_stored(
    model: Model, input_shape: Sequence[int] | None = None, outputs: OutputChoice | None = None
) -> StoredModel:
    """As `as_model`, with what a reader found out beside the model."""
    shape = None if input_shape is None else checked_shape(input_shape)
    if isinstance(model, str | os.PathLike):
        source, stored = os.fspath(model), read_model(model, shape, outputs)
    else:
        source = f"the {type(model).__name__}"
        stored = _read_object(model, shape, _read_choice(outputs), source)
    found = trusted_model(stored, source)
    return replace(stored, model=found if shape is None else replace(found, input_shape=shape))


def trusted_model(stored: StoredModel, source: _PathLike) -> Network | GraphModel:
    """The stored model, less its proof if the file was altered. The user is told of that and of any notices."""
    model, name = stored.model, os.fspath(source)
    messages = [f"{name}: {'; '.join(stored.notices)}"] if stored.notices else []
    if not stored.hash_matches:
        consequence = ", so its certificate is set aside" if model.proof else ""
        if messages:
            messages = [f"{name} was altered after it was saved{consequence}: {'; '.join(stored.notices)}"]
        else:
            messages = [f"the weights or the arithmetic of {name} were altered after it was saved{consequence}"]
    for message in messages:
        warn(message)
    return model if stored.hash_matches or isinstance(model, GraphModel) else replace(model, proof=None)


@gradual_underflow()
def read_model(
    path: _PathLike, input_shape: Sequence[int] | None = None, outputs: OutputChoice | None = None
) -> StoredModel:
    """What the file computes, with the proof that it claims, even if that no longer applies."""
    path, kept = present(Path(path)), _read_choice(outputs)
    with reading(path), naming(f"cannot read {path}"):
        match (path.with_suffix("") if is_packed(path) else path).suffix.lower():
            case ".onnx":
                from provenet.formats.onnx.files import read_onnx

                return read_onnx(path, input_shape, kept)
            case ".safetensors":
                from provenet.formats.native import read_native

                with on_disk(path) as plain:
                    return _whole_if_layers(read_native(plain, kept), kept)
            case ".npz":
                from provenet.formats.npz import read_npz

                with on_disk(path) as plain:
                    return _whole_if_layers(read_npz(plain), kept)
            case suffix:
                raise FileFormatError(_OTHER_FORMATS.get(suffix, _UNKNOWN_FORMAT))


def _read_choice(outputs: OutputChoice | None) -> Outputs | None:
    if outputs is None:
        return None
    listed = list(outputs) if isinstance(outputs, Iterable) and not isinstance(outputs, str) else [outputs]
    if not listed or not all(isinstance(each, str | Integral) and not isinstance(each, bool) for each in listed):
        raise ProvenetError("`outputs=` takes 'logits', the name of a tensor, an output's position, or a list of these")
    return LOGITS if listed == [LOGITS] else tuple(each if isinstance(each, str) else int(each) for each in listed)


def _whole_if_layers(stored: StoredModel, outputs: Outputs | None) -> StoredModel:
    if isinstance(stored.model, Network) and outputs not in (None, LOGITS, (0,)):
        raise FileFormatError(
            "it is a chain of layers with one output tensor, so `outputs=` has nothing to choose from"
        )
    return stored


def _read_object(model: Any, input_shape: Sequence[int] | None, outputs: Outputs | None, source: str) -> StoredModel:
    def is_a(module: str, name: str) -> bool:
        # An object of a package exists only if that is loaded, so none has to be imported to ask.
        return isinstance(model, getattr(sys.modules.get(module), name, ()))

    with naming(f"cannot read {source}"):
        if isinstance(found := getattr(model, "network", model), Network | GraphModel):
            is_whole = outputs == LOGITS and isinstance(found, Network)
            if outputs is not None and not is_whole and found.origin and found.origin.source:
                return with_outputs(found, outputs)
            return _whole_if_layers(StoredModel(found, hash_matches=True), outputs)
        if is_a("onnx", "ModelProto"):
            from provenet.formats.onnx.files import read_proto

            return read_proto(model, None, input_shape, outputs)
        if is_a("torch.nn", "Module") or is_a("torch.export", "ExportedProgram"):
            from provenet.formats.frameworks.pytorch.modules import import_torch

            return import_torch(model, input_shape, outputs)
        if is_a("sklearn.base", "BaseEstimator"):
            from provenet.formats.frameworks.scikit.models import import_sklearn

            return import_sklearn(model, outputs)
    raise ProvenetError(
        "a model is a Network, the path of a file, an onnx.ModelProto, a PyTorch module or a scikit-learn "
        f"perceptron, not {type(model).__name__}"
    )


def _is_onnx(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".safetensors"):
        raise FileFormatError(f"cannot write {path}: the name of a model file must end in .onnx or .safetensors")
    return suffix == ".onnx"
