"""A continuous piecewise-linear function as a maximum of minima of its pieces."""

__all__: list[str] = []
