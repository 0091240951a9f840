"""PyTorch modules."""

__all__: list[str] = []
