"""Which reader an ONNX model goes to: the strict one for provenet's own spelling, else the general one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx

from provenet.core.errors import FileFormatError
from provenet.formats.onnx.parsing import parse_onnx
from provenet.formats.onnx.reader import read_own_layers, with_metadata
from provenet.formats.stored import LOGITS, Metadata, Outputs, StoredModel, has_metadata
from provenet.network.graph_model import GraphModel
from provenet.numerics.environment import gradual_underflow


def read_onnx(path: Path, input_shape: Sequence[int] | None = None, outputs: Outputs | None = None) -> StoredModel:
    return read_proto(parse_onnx(path), path.parent, input_shape, outputs)


@gradual_underflow()
def read_proto(
    model: onnx.ModelProto,
    folder: Path | None,
    input_shape: Sequence[int] | None = None,
    outputs: Outputs | None = None,
) -> StoredModel:
    texts = {str(entry.key): entry.value for entry in model.metadata_props}
    if not has_metadata(texts):
        stored = _imported(model, folder, input_shape, outputs)
        if model.producer_name != "provenet":
            return stored
        notice = "its provenet metadata was removed, and any names and certificate with it"
        return replace(stored, notices=(*stored.notices, notice))
    metadata = Metadata(texts)
    if metadata.optional("imported", dict) is not None:
        return read_saved_import(model, folder, metadata, outputs)
    storage = metadata.entry("storage", list)
    if outputs not in (None, LOGITS):
        return _labelled(_imported(model, folder, input_shape, outputs), metadata, outputs)
    try:
        layers, precision = read_own_layers(model, storage)
    except FileFormatError as departure:
        stored = _imported(model, folder, input_shape, outputs)
        notices = (f"it is no longer as provenet wrote it ({departure})", *stored.notices)
        found = stored.model
        is_graph = isinstance(found, GraphModel) and found.obstacles
        found = metadata.label(found) if is_graph else metadata.label_rewritten(stored.network)
        return replace(stored, model=found, hash_matches=False, notices=notices)
    return with_metadata(layers, precision, metadata)


def read_saved_import(
    model: onnx.ModelProto, folder: Path | None, metadata: Metadata, outputs: Outputs | None
) -> StoredModel:
    """An imported model that `save` wrote is its own graph, so it is imported again."""
    return _labelled(_imported(model, folder, metadata.source_shape(), outputs), metadata, outputs)


def _labelled(stored: StoredModel, metadata: Metadata, outputs: Outputs | None) -> StoredModel:
    model = metadata.label(stored.model)
    if outputs not in (None, LOGITS):
        model = replace(model, output_names=stored.model.output_names)
    return replace(stored, model=model)


def _imported(
    model: onnx.ModelProto, folder: Path | None, input_shape: Sequence[int] | None, outputs: Outputs | None
) -> StoredModel:
    from provenet.formats.onnx.foreign import import_onnx

    return import_onnx(model, folder, input_shape, outputs)
