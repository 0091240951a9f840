"""Proofs about a fitted network, by Taylor models on a partition of its domain. The manual's page has the mathematics.

Call `require_well_posed` once for a `Problem`, then `prove` for each candidate, and `replay` to check a saved one.
"""

from provenet.fit.proof.problem import Attempt, Problem
from provenet.fit.proof.prove import prove, replay, require_well_posed

__all__ = ["Attempt", "Problem", "prove", "replay", "require_well_posed"]
