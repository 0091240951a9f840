"""Any feed-forward ONNX graph as a network. docs/importing.md says what is read, and how exactly."""

from provenet.formats.onnx.foreign.importer import import_onnx

__all__ = ["import_onnx"]
