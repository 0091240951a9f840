"""A network's outputs: by array functions, by a compiled kernel, or in rationals."""

__all__: list[str] = []
