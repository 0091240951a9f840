"""Parameters, losses, gradients and the training loop."""

__all__: list[str] = []
