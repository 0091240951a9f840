"""One inequality that a cell must meet."""

from typing import NamedTuple

from provenet.numerics.array_types import Marks
from provenet.numerics.taylor.model import TaylorModel


class Margin(NamedTuple):
    """It is met on the cells where it is `evident`, and on those where the model is `valid` and positive."""

    model: TaylorModel
    valid: Marks | bool = True
    evident: Marks | bool = False
