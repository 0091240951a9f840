"""One inequality that a cell must meet."""

from typing import NamedTuple

from provenet.fit.proof.region import Flags
from provenet.numerics.taylor.model import TaylorModel


class Margin(NamedTuple):
    """It is met on the cells where it is `evident`, and on those where the model is `valid` and positive."""

    model: TaylorModel
    valid: Flags | bool = True
    evident: Flags | bool = False
