"""Which reader an ONNX model goes to: the strict one for provenet's own spelling, else the general one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from provenet.core import limits
from provenet.core.errors import FileFormatError, LimitError
from provenet.formats.onnx.reader import read_own_layers, with_metadata
from provenet.formats.stored import Metadata, StoredModel, has_metadata
from provenet.numerics.environment import gradual_underflow


def read_onnx(path: Path, input_shape: Sequence[int] | None = None) -> StoredModel:
    return read_proto(_parse(path), path.parent, input_shape)


@gradual_underflow()
def read_proto(model: onnx.ModelProto, folder: Path | None, input_shape: Sequence[int] | None = None) -> StoredModel:
    texts = {str(entry.key): entry.value for entry in model.metadata_props}
    if not has_metadata(texts):
        stored = _imported(model, folder, input_shape)
        if model.producer_name != "provenet":
            return stored
        notice = "its provenet metadata was removed, and any names and certificate with it"
        return replace(stored, notices=(*stored.notices, notice))
    metadata = Metadata(texts)
    storage = metadata.entry("storage", list)
    try:
        layers, precision = read_own_layers(model, storage)
    except FileFormatError as departure:
        stored = _imported(model, folder, input_shape)
        notice = f"it is no longer as provenet wrote it ({departure})"
        return replace(
            stored, network=metadata.label(stored.network), hash_matches=False, notices=(notice, *stored.notices)
        )
    return with_metadata(layers, precision, metadata)


def _imported(model: onnx.ModelProto, folder: Path | None, input_shape: Sequence[int] | None) -> StoredModel:
    from provenet.formats.onnx.foreign import import_onnx

    return import_onnx(model, folder, input_shape)


def _parse(path: Path) -> onnx.ModelProto:
    if path.stat().st_size > limits.ONNX_BYTES:
        raise LimitError("it is larger than the 2 GiB that an ONNX file can hold")
    try:
        # Unlike onnx.load, this never follows a reference to another file.
        return onnx.ModelProto.FromString(path.read_bytes())
    except (DecodeError, UnicodeDecodeError) as error:
        raise FileFormatError("it is cut short, or not an ONNX file") from error
