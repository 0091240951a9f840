"""The function that a construction approximates, and what can be proved about it."""

__all__: list[str] = []
