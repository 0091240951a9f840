"""Functions of many variables whose cost is set by a smaller dimension: that of a vertex, or of a manifold."""
