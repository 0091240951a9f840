"""Leaving out the cases of an expression that a box never meets."""

from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula.expression import Expr, nodes, rebuild
from provenet.formula.extent import greatest
from provenet.numerics.rounding import exact

_JUMPS = ("where",)


def may_jump(expression: Expr) -> bool:
    return any(node.kind in _JUMPS and node.variables for node in nodes(expression))


def is_nonnegative(expression: Expr, box: Box, *, strictly: bool = False) -> bool:
    """Whether that is proved on the box. An affine expression is decided exactly, as it may vanish on a face."""
    gap = -expression
    if gap.kind == "variable":
        top = exact(box.upper[gap.powers[0]])
    elif gap.kind == "sum" and all(arg.kind == "variable" for arg in gap.args):
        ends = ((box.lower[arg.powers[0]], box.upper[arg.powers[0]]) for arg in gap.args)
        top = sum((max(w * exact(end) for end in pair) for w, pair in zip(gap.weights, ends, strict=True)), gap.value)
    else:
        top = greatest(gap, box)
    return bool(top < 0 if strictly else top <= 0)


def without_decided_cases(expression: Expr, box: Box) -> Expr:
    """An expression that is equal on the box, with each "where" that is shown to take one branch replaced by it."""
    if not may_jump(expression):
        return expression
    kept: dict[Expr, tuple[Expr, ...]] = {}

    def read(node: Expr) -> tuple[Expr, ...]:
        if node not in kept:
            kept[node] = node.args
            if node.kind == "where" and is_nonnegative(node.args[0], box):
                kept[node] = node.args[1:2]
            elif node.kind == "where" and is_nonnegative(-node.args[0], box, strictly=True):
                kept[node] = node.args[2:]
        return kept[node]

    done: dict[Expr, Expr] = {}
    for node in post_order([expression], read):
        args = [done[arg] for arg in kept[node]]
        is_decided = len(args) < len(node.args)
        done[node] = args[0] if is_decided else rebuild(node.kind, args, node.weights, node.powers, node.value)
    return done[expression]
