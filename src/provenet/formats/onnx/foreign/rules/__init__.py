"""How each ONNX operator is read."""

__all__: list[str] = []
