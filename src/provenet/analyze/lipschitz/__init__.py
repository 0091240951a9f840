"""Lipschitz constants."""

__all__: list[str] = []
