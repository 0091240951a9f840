"""What can be read off a predicate without a search: the signs that it states, and the ranges that it cuts."""

from flint import fmpq

from provenet.formula.descent import Ranges
from provenet.formula.expression import Expr, split_scale
from provenet.formula.predicate import Predicate
from provenet.numerics.rounding import down, up


def implies(guard: Predicate, expression: Expr, strictly: bool, either_sign: bool = False) -> bool:
    """Whether the guard says that the expression is not negative, or `strictly` positive, or that or its negative."""
    if guard.expression is None:
        found = (implies(part, expression, strictly, either_sign) for part in guard.parts)
        return any(found) if guard.kind == "and" else all(found)
    (stated_scale, stated), (scale, core) = split_scale(guard.expression), split_scale(expression)
    is_multiple = stated == core and scale * stated_scale != 0
    return is_multiple and (either_sign or scale * stated_scale > 0) and (guard.kind == ">" or not strictly)


def threshold(test: Expr) -> tuple[int, fmpq, bool] | None:
    """For a test that is linear in one input: that input, where the test is zero, and whether it rises."""
    if test.kind == "variable":
        return test.powers[0], fmpq(0), True
    if test.kind == "sum" and [arg.kind for arg in test.args] == ["variable"]:
        return test.args[0].powers[0], -test.value / test.weights[0], test.weights[0] > 0
    return None


def narrowed(ranges: Ranges, guard: Predicate) -> Ranges | None:
    """Ranges that hold all the points at which the guard does, or None if there are none."""
    if guard.kind == "and":
        for part in guard.parts:
            if (inner := narrowed(ranges, part)) is None:
                return None
            ranges = inner
    elif guard.expression is not None and (cut := threshold(guard.expression)):
        axis, place, rises = cut
        low, high = ranges[axis]
        low, high = (max(low, down(place)), high) if rises else (low, min(high, up(place)))
        return {**ranges, axis: (low, high)} if low <= high else None
    return ranges
