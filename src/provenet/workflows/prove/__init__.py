"""Proving statements in which networks are functions."""

__all__: list[str] = []
