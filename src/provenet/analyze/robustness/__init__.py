"""Robust radii and adversarial examples."""

__all__: list[str] = []
