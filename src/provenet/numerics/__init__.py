"""Arithmetic that proofs rest on: directed rounding, intervals, balls and exact numbers."""

__all__: list[str] = []
