"""The part of a formula that one block carries out."""

from dataclasses import dataclass
from enum import Enum, auto

from provenet.blocks.offset import Offset
from provenet.formula.expression import Expr


class Kind(Enum):
    """`ranges` and `select` each have a table with one rule for every kind."""

    AFFINE = auto()
    CONSTANT = auto()  # an irrational one
    SCALING = auto()  # a product with such a constant
    OFFSET = auto()
    KINKS = auto()
    MAXIMUM = auto()
    WAVE = auto()
    SQUARE = auto()
    PRODUCT = auto()
    NORM = auto()
    FUNCTION = auto()  # any other of one argument, whatever operators it is made of


@dataclass(frozen=True)
class Operation:
    """`meaning` is `function` of the values numbered `args`. The inputs are the first values."""

    kind: Kind
    function: Expr
    args: tuple[int, ...]
    meaning: Expr
    offset: Offset | None = None
