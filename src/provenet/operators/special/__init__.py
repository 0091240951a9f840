"""Gamma, Bessel and Lambert functions. Their enclosures come from Arb alone, and SciPy gives only plain values."""

__all__: list[str] = []
