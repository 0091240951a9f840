"""Statements: comparisons of formulas in which models are functions, with vectors and derivatives."""

__all__: list[str] = []
