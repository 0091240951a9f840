"""Deciding statements: enclosures of formulas that call networks, and the searches that use them."""

__all__: list[str] = []
