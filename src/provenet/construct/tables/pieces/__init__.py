"""The fewest linear pieces within a tolerance of every row."""

__all__: list[str] = []
