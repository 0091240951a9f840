"""atan2, written in cases that each stay well away from their pole, and recognised again in that form."""

from flint import fmpq

from provenet.formula.expression import ONE, PI, Expr, add, call, multiply, number, split_scale, where

_ZERO, _RIGHT_ANGLE = number(0), add([(fmpq(1, 2), PI)])


def atan2(y: Expr, x: Expr) -> Expr:
    """The angle of (x, y) in (-pi, pi]. It jumps across the negative x axis, and has no value at the origin."""
    if x == _ZERO or (y.kind == "number" and y != _ZERO):
        return off_the_x_axis(y, x)
    if y == _ZERO or x.kind == "number":
        return off_the_y_axis(y, x)
    shrink = 1 / abs(split_scale(y)[0])
    y, x = add([(shrink, y)]), add([(shrink, x)])
    return where(add([(ONE, call("abs", x)), (-ONE, call("abs", y))]), off_the_y_axis(y, x), off_the_x_axis(y, x))


def off_the_y_axis(y: Expr, x: Expr) -> Expr:
    """The angle where x is not zero."""
    return add([(ONE, _arctangent(y, x)), (ONE, where(x, _ZERO, where(y, PI, -PI)))])


def off_the_x_axis(y: Expr, x: Expr) -> Expr:
    """The angle where y is not zero."""
    return add([(ONE, where(y, _RIGHT_ANGLE, -_RIGHT_ANGLE)), (-ONE, _arctangent(x, y))])


def _arctangent(rise: Expr, run: Expr) -> Expr:
    return _ZERO if rise == _ZERO else call("atan", multiply([(rise, 1), (run, -1)]))


def as_atan2(node: Expr) -> tuple[Expr, Expr] | None:
    """y and x, if the node is their `atan2`.

    >>> from provenet.formula.parser import parse
    >>> angle, y, x = parse("atan2(2*v, u + 1); v; (u + 1)/2", "uv").outputs
    >>> as_atan2(angle) == (y, x)
    True
    """
    parts = {part.kind: part.args[0] for part in node.args[2].args if part.args} if node.kind == "where" else {}
    if parts.keys() != {"where", "atan"}:
        return None
    y = parts["where"]
    x = multiply([(parts["atan"], 1), (y, 1)])
    return (y, x) if atan2(y, x) == node else None
