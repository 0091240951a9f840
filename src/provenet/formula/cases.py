"""The cases of an expression: leaving out those that a box never meets, and taking their tests apart."""

import math
from collections.abc import Callable

from flint import fmpq

from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula.angle import as_atan2, off_the_x_axis, off_the_y_axis
from provenet.formula.descent import FULL_EFFORT, Descent
from provenet.formula.expression import ONE, Expr, add, nodes, number, rebuild, where
from provenet.formula.extent import greatest
from provenet.numerics.rounding import exact

_JUMPS = ("where", "floor")
_MOST_STEPS, _MOST_TESTS = 16, 64

# Gives an upper bound of an expression on a box.
Greatest = Callable[[Expr, Box], float]


def greatest_by_balls(expression: Expr, box: Box) -> float:
    """For proofs that trust none of NumPy's functions. The sign matters most."""
    search = Descent(-expression, dict(enumerate(zip(box.lower, box.upper, strict=True))))
    search.run(lambda: search.bound > 0 or search.best - search.bound < -search.best / 64, FULL_EFFORT // 40)
    return -search.bound


def may_jump(expression: Expr) -> bool:
    return any(node.kind in _JUMPS and node.variables for node in nodes(expression))


def is_nonnegative(expression: Expr, box: Box, *, strictly: bool = False, greatest: Greatest = greatest) -> bool:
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


def without_decided_cases(expression: Expr, box: Box, greatest: Greatest = greatest) -> Expr:
    """An expression that is equal on the box, with each "where" that is shown to take one branch replaced by it.

    An atan2 becomes one smooth formula if the box allows that, and a floor with few steps becomes their cases.
    """
    if not may_jump(expression):
        return expression
    stand_ins: dict[Expr, Expr | None] = {}

    def read(node: Expr) -> tuple[Expr, ...]:
        if node not in stand_ins:
            stand_ins[node] = _stand_in(node, box, greatest)
        return node.args if (other := stand_ins[node]) is None else (other,)

    done: dict[Expr, Expr] = {}
    for node in post_order([expression], read):
        if (other := stand_ins[node]) is not None:
            done[node] = done[other]
            continue
        try:
            done[node] = rebuild(node.kind, [done[arg] for arg in node.args], node.weights, node.powers, node.value)
        except ZeroDivisionError:  # in a branch that is not read there, or a pole that the conditions will name
            done[node] = node
    return done[expression]


def _stand_in(node: Expr, box: Box, greatest: Greatest) -> Expr | None:
    if node.kind == "floor":
        low, high = -greatest(-node.args[0], box), greatest(node.args[0], box)
        return _steps(node.args[0], math.floor(low), math.floor(high)) if high - low < _MOST_STEPS else None
    if node.kind != "where":
        return None
    if angle := as_atan2(node):
        for formula, divisor in zip((off_the_x_axis, off_the_y_axis), angle, strict=True):
            if any(is_nonnegative(side, box, strictly=True, greatest=greatest) for side in (divisor, -divisor)):
                return formula(*angle)
    if is_nonnegative(node.args[0], box, greatest=greatest):
        return node.args[1]
    return node.args[2] if is_nonnegative(-node.args[0], box, strictly=True, greatest=greatest) else None


def _steps(u: Expr, first: int, last: int) -> Expr:
    if first == last:
        return number(first)
    middle = (first + last + 1) // 2
    return where(add([(ONE, u)], fmpq(-middle)), _steps(u, middle, last), _steps(u, first, middle - 1))


def with_plain_tests(expression: Expr) -> Expr:
    """An equal expression in which a test on a maximum or an absolute value is one test for each of its arguments.

    >>> from provenet.formula.parser import parse
    >>> whole, apart = parse("where(abs(x) >= 1, 2, 3); where(x >= 1, 2, x <= -1, 2, 3)", "x").outputs
    >>> with_plain_tests(whole) == apart
    True
    """
    done: dict[Expr, Expr] = {}
    for node in nodes(expression):
        args = [done[arg] for arg in node.args]
        if node.kind == "where":
            done[node] = _taken_apart(args[0], args[1], args[2], _MOST_TESTS)
        elif tuple(args) == node.args:
            done[node] = node
        else:
            done[node] = rebuild(node.kind, args, node.weights, node.powers, node.value)
    return done[expression]


def _taken_apart(test: Expr, then: Expr, otherwise: Expr, most: int) -> Expr:
    """w max(a, b) + c >= 0 holds if one of w a + c and w b + c is not negative, or for w < 0 if both are not."""
    terms = zip(test.weights, test.args, strict=True) if test.kind == "sum" else [(ONE, test)]
    for weight, term in terms:
        rivals = (term.args[0], -term.args[0]) if term.kind == "abs" else term.args if term.kind == "max" else ()
        if term.variables and 0 < len(rivals) <= most:
            for rival in reversed(rivals):
                part = add([(ONE, test), (-weight, term), (weight, rival)])
                chosen = _taken_apart(part, then, otherwise, most // len(rivals))
                then, otherwise = (then, chosen) if weight > 0 else (chosen, otherwise)
            return otherwise if weight > 0 else then
    return where(test, then, otherwise)
