"""Deep ReLU networks, from hat functions and sawtooth products."""

__all__: list[str] = []
