"""A small network within a tolerance of a table's rows or a mesh's nodes, and near their interpolant between them."""

__all__: list[str] = []
