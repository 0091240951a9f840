"""`robustness`, of points or of a data set."""

__all__: list[str] = []
