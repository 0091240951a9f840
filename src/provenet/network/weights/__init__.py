"""The ways in which a weight is stored."""

__all__: list[str] = []
