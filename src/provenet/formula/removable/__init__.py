"""Removable singularities: a formula that is 0/0 or 0 * infinity somewhere, rewritten as an equal one that is not."""

from provenet.formula.removable.rewrite import limits_taken, without_removable_singularities

__all__ = ["limits_taken", "without_removable_singularities"]
