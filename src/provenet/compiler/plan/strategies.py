"""The ways to cut a formula up that are worth a try, the most promising first."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from provenet.compiler.plan.choice import BlockOptions
from provenet.compiler.plan.decompose import Granularity
from provenet.core import limits
from provenet.core.box import Box
from provenet.formula.enclosure import enclose_node
from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Interval, Unbounded

# In half periods: where folding a sine starts to pay, where it nearly always wins, and where one fit of all is slow.
_FEW, _MANY, _SLOW = 3, 64, 500

# A quartic spline with fewer layers than this is seldom the smallest block.
_QUARTIC_DEPTH = 16

_FREE = BlockOptions(quartics=True)


class When(Enum):
    """When a strategy is tried, by the outcome of those before it."""

    ALWAYS = auto()
    IF_LARGE = auto()  # if they gave only large networks, or none
    IF_FAILED = auto()


@dataclass(frozen=True)
class Strategy:
    granularity: Granularity
    when: When
    waves: frozenset[Expr] = frozenset()
    options: BlockOptions = _FREE


def strategies(outputs: Sequence[Expr], box: Box, max_depth: int | None, first_only: bool) -> list[Strategy]:
    coarse, smooth, fine = Granularity
    if max_depth is not None:
        shallow = Strategy(coarse, When.IF_FAILED, options=BlockOptions(max_depth))
        if max_depth == 1:
            return [shallow]
        deep = [Strategy(smooth, When.ALWAYS)] if max_depth >= _QUARTIC_DEPTH else []
        return [*deep, Strategy(smooth, When.IF_FAILED, options=BlockOptions()), shallow]
    turns = _half_periods(outputs, box)
    most = max(turns.values(), default=0)
    waves = frozenset(wave for wave in turns if turns[wave] > _FEW)
    folded = [Strategy(smooth, When.ALWAYS, waves)] if waves else []
    by_node = Strategy(fine, When.IF_LARGE, waves)
    if most > _SLOW:
        too_slow = first_only or most > limits.TAYLOR_CELLS
        return [*folded, by_node, *([] if too_slow else [Strategy(smooth, When.IF_FAILED)])]
    unfolded = Strategy(smooth, When.ALWAYS if most <= _MANY else When.IF_LARGE)
    return [*folded, unfolded, by_node, Strategy(coarse, When.IF_FAILED)]


def _half_periods(outputs: Sequence[Expr], box: Box) -> dict[Expr, float]:
    """For each sine and cosine whose argument can be bounded, at most how many it runs through."""
    sides = {index: Interval.of(*ends) for index, ends in enumerate(zip(box.lower, box.upper, strict=True))}
    ranges: dict[Expr, Interval] = {}
    turns = {}
    for node in nodes(*outputs):
        if all(arg in ranges for arg in node.args):
            args = [ranges[arg] for arg in node.args]
            with suppress(Unbounded):
                ranges[node] = enclose_node(node, args, sides)
            if node.kind in ("sin", "cos") and node.variables:
                turns[node] = float(args[0].high - args[0].low) / math.pi
    return turns
