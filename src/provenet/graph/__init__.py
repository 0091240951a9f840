"""The graph that bounds and searches walk: its nodes, how networks lower to it, and how graphs compose."""

__all__: list[str] = []
