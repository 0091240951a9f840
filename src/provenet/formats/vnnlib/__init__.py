"""Properties, results and lists of instances in the formats of VNN-COMP."""

__all__: list[str] = []
