"""Operators that are no activation of a layer. Each works entry by entry on one or more operands of equal length."""

__all__: list[str] = []
