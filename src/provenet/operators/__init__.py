"""The operators of formulas and networks. Each has one file with all its rules, and one line in `table`."""

__all__: list[str] = []
