"""Saving and loading networks. docs/files.md describes our files, and docs/importing.md what else is read."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from provenet.core.atomic import replacing, require_writable
from provenet.core.errors import FileFormatError, LimitError, ProvenetError
from provenet.core.warn import warn
from provenet.formats.reading import reading
from provenet.formats.stored import StoredModel, fits_float32, require_storable_width
from provenet.formats.stored import weights_hash as weights_hash
from provenet.network import Network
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


class _ScikitEstimator(Protocol):
    def get_params(self) -> object: ...


# What `load` takes. Other packages' models are protocols, so that none has to be installed or imported.
Model = Network | _HasNetwork | _PathLike | _OnnxModel | _TorchModule | _ScikitEstimator


def require_model_path(path: _PathLike) -> None:
    """Refuse a path that `save` would refuse, before the work that makes the network."""
    _is_onnx(Path(path))
    require_writable(Path(path))


@gradual_underflow()
def save(model: Network | _HasNetwork, path: _PathLike, *, dense: bool = False) -> str:
    """Write a network, or the result of `build`, with its names and proof, and say in which form.

    The path ends in .onnx or .safetensors, and the file appears whole or not at all. With `dense`, an ONNX file has
    every layer as a Gemm, however wide.
    """
    network = getattr(model, "network", model)
    if not isinstance(network, Network):
        raise ProvenetError(f"save takes a Network or a result that holds one, not {type(model).__name__}")
    path = Path(path)
    require_model_path(path)
    onnx = _is_onnx(path)
    with _naming(f"cannot write {path}"):
        require_storable_width(max(layer.inputs for layer in network.layers))
        if network.proof and network.proof.precision == "float32" and not fits_float32(network):
            raise FileFormatError("its proof is for float32, but not all of its weights are float32 numbers")
        if onnx:
            from provenet.formats.onnx.writer import encode_onnx

            content, description = encode_onnx(network, dense=dense)
        else:
            from provenet.formats.native import encode_native

            if dense:
                message = "dense applies to ONNX only: in a .safetensors file, sparse weights stay sparse"
                warn(message)
            content, description = encode_native(network)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return description


def load(model: Model, *, input_shape: Sequence[int] | None = None) -> Network:
    """The network in a model, with any stored certificate as an assumed one. `pn.load` can also derive that again."""
    return as_stored(model, input_shape).network


def as_network(model: Model) -> Network:
    """The network in whatever a workflow was given: a Network, a result that holds one, or what `load` takes."""
    return as_stored(model).network


def as_stored(model: Model, input_shape: Sequence[int] | None = None) -> StoredModel:
    """As `as_network`, with what a reader found out beside the network."""
    shape = None if input_shape is None else checked_shape(input_shape)
    if isinstance(model, str | os.PathLike):
        source, stored = os.fspath(model), read_model(model, shape)
    else:
        source = f"the {type(model).__name__}"
        stored = _read_object(model, shape, source)
    network = trusted_network(stored, source)
    return replace(stored, network=network if shape is None else replace(network, input_shape=shape))


def trusted_network(stored: StoredModel, source: _PathLike) -> Network:
    """The stored network, less its proof if the file was altered. The user is told of that and of any notices."""
    network, name = stored.network, os.fspath(source)
    messages = [f"{name}: {'; '.join(stored.notices)}"] if stored.notices else []
    if not stored.hash_matches:
        consequence = ", so its certificate is set aside" if network.proof else ""
        if messages:
            messages = [f"{name} was altered after it was saved{consequence}: {'; '.join(stored.notices)}"]
        else:
            messages = [f"the weights or the arithmetic of {name} were altered after it was saved{consequence}"]
    for message in messages:
        warn(message)
    return network if stored.hash_matches else replace(network, proof=None)


@gradual_underflow()
def read_model(path: _PathLike, input_shape: Sequence[int] | None = None) -> StoredModel:
    """What the file computes, with the proof that it claims, even if that no longer applies."""
    path = Path(path)
    with reading(path), _naming(f"cannot read {path}"):
        match path.suffix.lower():
            case ".onnx":
                from provenet.formats.onnx.files import read_onnx

                return read_onnx(path, input_shape)
            case ".safetensors":
                from provenet.formats.native import read_native

                return read_native(path)
            case ".npz":
                from provenet.formats.npz import read_npz

                return read_npz(path)
            case suffix:
                raise FileFormatError(_OTHER_FORMATS.get(suffix, _UNKNOWN_FORMAT))


def _read_object(model: Any, input_shape: Sequence[int] | None, source: str) -> StoredModel:
    def is_a(module: str, name: str) -> bool:
        # An object of a package exists only if that is loaded, so none has to be imported to ask.
        return isinstance(model, getattr(sys.modules.get(module), name, ()))

    if isinstance(network := getattr(model, "network", model), Network):
        return StoredModel(network, hash_matches=True)
    with _naming(f"cannot read {source}"):
        if is_a("onnx", "ModelProto"):
            from provenet.formats.onnx.files import read_proto

            return read_proto(model, None, input_shape)
        if is_a("torch.nn", "Module"):
            from provenet.formats.frameworks.pytorch.modules import import_torch

            return import_torch(model, input_shape)
        if is_a("sklearn.base", "BaseEstimator"):
            from provenet.formats.frameworks.scikit.models import import_sklearn

            return import_sklearn(model)
    raise ProvenetError(
        "a model is a Network, the path of a file, an onnx.ModelProto, a PyTorch module or a scikit-learn "
        f"perceptron, not {type(model).__name__}"
    )


def _is_onnx(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".safetensors"):
        raise FileFormatError(f"cannot write {path}: the name of a model file must end in .onnx or .safetensors")
    return suffix == ".onnx"


@contextmanager
def _naming(context: str) -> Iterator[None]:
    """Put the file's name before a refusal. A weight that `Network` refuses is here a fault of the file."""
    try:
        yield
    except LimitError as error:
        raise LimitError(f"{context}: {error}") from error
    except ProvenetError as error:
        raise FileFormatError(f"{context}: {error}") from error
