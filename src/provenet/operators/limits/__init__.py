"""The functions that take the place of 0/0 and 0 * infinity. Formulas cannot name them, but saved traces do."""

from provenet.operators.base import Elementwise
from provenet.operators.limits.divided_difference import DividedDifference
from provenet.operators.limits.xlogx import XLogX

__all__ = ["DividedDifference", "XLogX", "limit_operator"]


def limit_operator(name: str) -> Elementwise:
    """Raises `KeyError` if there is none of that name."""
    return XLogX() if name == XLogX.name else DividedDifference.named(name)
