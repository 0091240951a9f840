"""The functions that only formulas have. Two that are each other's derivative share a file."""

__all__: list[str] = []
