"""A search that leaves the evidence of its `unsat`, for a checker that shares no code with it."""

__all__: list[str] = []
