"""Partial derivatives as expressions, each valid and continuous on the whole of a box.

A rule is applied only where it holds at every point, so a kink is never differentiated away. As everywhere in
`formula/`, a root or a fractional power of a negative number is 0.
"""

from flint import fmpq

from provenet.core.box import Box
from provenet.core.traversal import post_order
from provenet.formula.cases import is_nonnegative, may_jump, without_decided_cases
from provenet.formula.expression import ONE, Expr, add, maximum, multiply, number, power
from provenet.formula.extent import greatest
from provenet.formula.symbolic import Symbol
from provenet.operators.table import FUNCTIONS

_ZERO, _UNIT = number(0), number(1)

# The derivative of a node is a sum of products: a factor, times the derivative of an inner expression.
_Chain = list[tuple[Expr, Expr]]


class NotDifferentiable(ArithmeticError):
    """The expression was not shown to have a continuous derivative on the box."""


def derivative(expression: Expr, axis: int, box: Box) -> Expr:
    """The partial derivative of an expression that has no pole in the box.

    >>> from provenet.formula.parser import parse
    >>> f, slope = parse("max(x, 0)^3; 3*max(x, 0)^2", ["x"]).outputs
    >>> derivative(f, 0, Box((-1.0,), (1.0,), ("x",))) == slope
    True
    """
    expression = without_decided_cases(expression, box)
    if may_jump(expression):
        raise NotDifferentiable
    chains: dict[Expr, _Chain] = {}

    def inner(node: Expr) -> list[Expr]:
        if node not in chains:
            chains[node] = _chain(node, axis, box) if axis in node.variables else []
        return [part for _, part in chains[node]]

    slopes: dict[Expr, Expr] = {}
    for node in post_order([expression], inner):
        terms = [(ONE, _times(factor, slopes[part])) for factor, part in chains[node]]
        slopes[node] = _UNIT if node.kind == "variable" and axis in node.variables else add(terms)
    return slopes[expression]


def _chain(node: Expr, axis: int, box: Box) -> _Chain:
    match node.kind:
        case "variable":
            return []
        case "sum":
            return [(number(weight), arg) for weight, arg in zip(node.weights, node.args, strict=True)]
        case "product":
            factors = list(zip(node.args, node.powers, strict=True))
            return [
                (_times(outer, multiply(factors[:index] + factors[index + 1 :])), part)
                for index, (base, exponent) in enumerate(factors)
                if axis in base.variables
                for outer, part in [_integer_power(base, exponent)]
            ]
        case "power":
            return [_real_power(node.args[0], node.args[1], box)]
        case "abs" | "max":
            rivals = node.args if node.kind == "max" else (node.args[0], -node.args[0])
            for leader in rivals:
                if all(is_nonnegative(add([(ONE, leader), (-ONE, rival)]), box) for rival in rivals if rival != leader):
                    return [(_UNIT, leader)]
            raise NotDifferentiable
    return [(outer_slope(node, box), node.args[0])]


def _integer_power(base: Expr, exponent: int) -> tuple[Expr, Expr]:
    """From the second power on, the kinks of |u| and of max(u, 0) are smoothed out."""
    if exponent >= 2 and base.kind == "abs":
        (u,), n = base.args, fmpq(exponent)
        plain, clamped = (multiply([(each, exponent - 1)]) for each in (u, maximum([u, _ZERO])))
        # For odd n, |u|^n = 2 max(u, 0)^n - u^n, and these can be differentiated again.
        return add([(2 * n, clamped), (-n, plain)] if exponent % 2 else [(n, plain)]), u
    return multiply([(number(exponent), 1), (base, exponent - 1)]), _unclamped(base) if exponent >= 2 else base


def _real_power(base: Expr, exponent: Expr, box: Box) -> tuple[Expr, Expr]:
    less = add([(ONE, exponent)], -ONE)
    if greatest(-less, box) >= 0:
        _require_positive(base, box)
    elif base.kind == "abs":
        (u,) = base.args
        return _times(exponent, add([(ONE, power(u, less)), (-ONE, power(-u, less))])), u
    else:
        base = _unclamped(base)
    return _times(exponent, power(base, less)), base


def _unclamped(base: Expr) -> Expr:
    return maximum(arg for arg in base.args if arg != _ZERO) if base.kind == "max" and _ZERO in base.args else base


def outer_slope(node: Expr, box: Box) -> Expr:
    """g'(u), for a node g(u) with g an operator."""
    function, u = FUNCTIONS[node.kind], Symbol(node.args[0])
    if (margin := function.smooth_where(u)) is not None:
        _require_positive(margin.expression, box)
    return function.slope(u, Symbol(node)).expression


def _require_positive(expression: Expr, box: Box) -> None:
    if not greatest(-expression, box) < 0:
        raise NotDifferentiable


def _times(first: Expr, second: Expr) -> Expr:
    return multiply([(first, 1), (second, 1)])
