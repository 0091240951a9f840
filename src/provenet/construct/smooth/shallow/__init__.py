"""Sums of ridge functions, with any activation."""

__all__: list[str] = []
