"""The ways to cut a formula up that are worth a try, the most promising first."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from provenet.compiler.choice import Room
from provenet.compiler.decompose import Grain
from provenet.core import limits
from provenet.core.box import Box
from provenet.formula.enclosure import enclose_node
from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Interval, Unbounded

# In half periods: where folding a sine starts to pay, where it nearly always wins, and where one fit of all is slow.
_FEW, _MANY, _SLOW = 3, 64, 500

# A quartic spline with fewer layers than this is seldom the smallest block.
_QUARTIC_DEPTH = 16

_FREE = Room(quartics=True)


@dataclass(frozen=True)
class Way:
    """`needed` says when it is tried: always, if the ways before it gave only large networks, or if they all failed."""

    grain: Grain
    needed: Literal["always", "if large", "if failed"]
    waves: frozenset[Expr] = frozenset()
    room: Room = _FREE


def ways_to_cut(outputs: Sequence[Expr], box: Box, max_depth: int | None, hurried: bool) -> list[Way]:
    if max_depth is not None:
        shallow = Way("coarse", "if failed", room=Room(max_depth))
        deep = [Way("smooth", "always")] if max_depth >= _QUARTIC_DEPTH else []
        return [*deep, Way("smooth", "if failed", room=Room()), shallow] if max_depth > 1 else [shallow]
    turns = _half_periods(outputs, box)
    most = max(turns.values(), default=0)
    waves = frozenset(wave for wave in turns if turns[wave] > _FEW)
    folded = [Way("smooth", "always", waves)] if waves else []
    if most > _SLOW:
        hopeless = hurried or most > limits.TAYLOR_CELLS
        return [*folded, Way("fine", "if large", waves), *([] if hopeless else [Way("smooth", "if failed")])]
    smooth = Way("smooth", "always" if most <= _MANY else "if large")
    return [*folded, smooth, Way("fine", "if large", waves), Way("coarse", "if failed")]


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
