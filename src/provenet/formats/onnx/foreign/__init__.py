"""Any feed-forward ONNX graph as a model. docs/importing.md says what is read, and how exactly."""

from provenet.formats.onnx.foreign.importer import import_onnx, with_layers

__all__ = ["import_onnx", "with_layers"]
