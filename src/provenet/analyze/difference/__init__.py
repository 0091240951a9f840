"""Bounds on graphs that hold two close networks, which follow the differences between their neurons."""

__all__: list[str] = []
