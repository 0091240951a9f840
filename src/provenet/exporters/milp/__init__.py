"""Mixed-integer linear programs that contain the graph of a formula, a mesh's interpolant or a network."""

__all__: list[str] = []
