"""ONNX files: provenet's own spelling, which is read strictly, and any other graph in `foreign`."""

__all__: list[str] = []
