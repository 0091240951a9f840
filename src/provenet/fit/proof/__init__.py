"""Proofs about a fitted network, by Taylor models on a partition of its domain. The manual's page has the mathematics.

Call `require_well_posed` once for a `Problem`, then `prove` for each candidate, and `replay` to check a saved one.
"""

__all__: list[str] = []
