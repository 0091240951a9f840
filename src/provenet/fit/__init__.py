"""Fitting a small smooth network to a tolerance, and proving it. Training only proposes."""

__all__: list[str] = []
