"""What the budget asks of a block, and what it learns of the one that is chosen."""

from dataclasses import dataclass

from provenet.blocks.block import Block, Span
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.operation import Operation
from provenet.core.shapes import Shape

# A fold costs 7 weights and divides the error by 4: this many weights for a factor of e.
SAWTOOTH_MARGINAL_SIZE = 5.0


@dataclass(frozen=True)
class Choice:
    """Estimates: the block's own `error`, and the `slopes` by which it passes on the errors of its arguments.

    `marginal_size` is the number of weights that it would save if its tolerance were e times larger.
    """

    block: Block
    error: float
    slopes: tuple[float, ...]
    marginal_size: float = 0.0


@dataclass(frozen=True)
class BlockOptions:
    """The layers that a block may take, if that is limited, and roughly how many neurons its argument sums.

    `quartics` allows quartic splines, which are deep. Of a `draft`, only the estimates are used, and not the block.
    A block with `shapes` is a polyline.
    """

    max_depth: int | None = None
    fan_in: int = 1
    quartics: bool = False
    draft: bool = False
    size_only: bool = False  # the last block of a draft, whose error and slopes no other needs
    shapes: tuple[Shape, ...] = ()


@dataclass(frozen=True)
class Specification:
    """All that a block is chosen by, but its tolerance. `unit` is the unit roundoff of the network's arithmetic."""

    operation: Operation
    arg_spans: list[Span]
    span: Span
    options: BlockOptions
    unit: float
    enclosures: Enclosures
