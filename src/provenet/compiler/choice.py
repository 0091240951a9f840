"""A block as the budget sees it, and the candidates for a function of one argument."""

from collections.abc import Callable
from dataclasses import dataclass

from provenet.blocks.block import Block, Span
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise

# A fold costs 7 weights and divides the error by 4: this many weights for a factor of e.
SAWTOOTH_APPETITE = 5.0

# Stated errors exceed the proved ones by this factor, so that another version of Arb can prove them again.
MARGIN = 1.0005


@dataclass(frozen=True)
class Choice:
    """Estimates: the block's own `error`, and the `slopes` by which it passes on the errors of its arguments.

    `appetite` is the number of weights that it would save if its tolerance were e times larger.
    """

    block: Block
    error: float
    slopes: tuple[float, ...]
    appetite: float = 0.0


@dataclass(frozen=True)
class Room:
    """The layers that a block may take, if that is limited, and roughly how many neurons its argument sums.

    `quartics` allows quartic splines, which are deep. Of a `draft`, only the estimates are used, and not the block.
    """

    layers: int | None = None
    fan_in: int = 1
    quartics: bool = False
    draft: bool = False


@dataclass(frozen=True)
class Target:
    """`unit` is the unit roundoff of the network's arithmetic."""

    function: Expr
    span: Span
    goal: float
    table: Piecewise
    tolerance: float
    room: Room
    unit: float


@dataclass(frozen=True)
class Candidate:
    """`pieces` is how many `make` has to fit, or the proof to go through."""

    size: float
    rounding: float
    make: Callable[[], Choice]
    pieces: float = 0.0
