"""Where arrays live: in NumPy, or in PyTorch on some device."""

__all__: list[str] = []
