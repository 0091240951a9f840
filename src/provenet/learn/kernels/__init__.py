"""Kernel regression, tangent kernels, and what they predict of training."""

__all__: list[str] = []
