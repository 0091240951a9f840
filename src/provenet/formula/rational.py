"""Intervals with rational ends, for the comparisons that floats cannot settle. Only functions such as exp round."""

from collections.abc import Mapping, Sequence
from functools import reduce

from flint import arb, fmpq

from provenet.core import limits
from provenet.formula.enclosure import enclose_node
from provenet.formula.expression import ZERO, Expr, nodes
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import down, exact, up

Ends = tuple[fmpq, fmpq]


def enclose_exactly(expression: Expr, sides: Mapping[int, Ends]) -> Ends | None:
    """The natural interval extension, or None if it has no bound. A variable without a side has none.

    >>> from provenet.formula.parser import parse
    >>> enclose_exactly(parse("0.3*x^2 - 0.1", "x").outputs[0], {0: (fmpq(-1), fmpq(1, 3))})
    (-1/10, 1/5)
    """
    found: dict[Expr, Ends | None] = {}
    for node in nodes(expression):
        args = [found[arg] for arg in node.args]
        if node.kind == "where" and args[0] is not None and not args[0][0] < 0 <= args[0][1]:
            found[node] = args[1 if args[0][0] >= 0 else 2]
        elif node.kind == "variable":
            found[node] = sides.get(node.powers[0])
        else:
            try:
                found[node] = None if None in args else _shortened(_rule(node, [each for each in args if each]))
            except Unbounded:
                found[node] = None
    return found[expression]


def _rule(node: Expr, args: Sequence[Ends]) -> Ends:
    match node.kind:
        case "number" | "sum":
            terms = [_product((weight, weight), arg) for weight, arg in zip(node.weights, args, strict=True)]
            return sum((low for low, _ in terms), node.value), sum((high for _, high in terms), node.value)
        case "product":
            return reduce(_product, map(_power, args, node.powers))
        case "max":
            return max(low for low, _ in args), max(high for _, high in args)
        case "abs":
            return _magnitude(args[0])
        case "floor":
            return fmpq(args[0][0].floor()), fmpq(args[0][1].floor())
    return _ends(enclose_node(node, [Interval.of(*each) for each in args], {}))


def _product(a: Ends, b: Ends) -> Ends:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


def _magnitude(x: Ends) -> Ends:
    return max(x[0], -x[1], ZERO), max(-x[0], x[1])


def _power(base: Ends, exponent: int) -> Ends:
    if exponent < 0 and base[0] <= 0 <= base[1]:
        raise Unbounded
    values = [end**exponent for end in (base if exponent % 2 else _magnitude(base))]
    return min(values), max(values)


def _shortened(x: Ends) -> Ends:
    return x if max(end.height_bits() for end in x) <= limits.CONSTANT_BITS else _ends(Interval.of(*x))


def _ends(span: Interval) -> Ends:
    return _rational(span.low, down(span.low)), _rational(span.high, up(span.high))


def _rational(end: arb, beyond: float) -> fmpq:
    """The end itself, or where that is too long to write down, the float `beyond` it."""
    mantissa, exponent = end.man_exp()
    if abs(exponent) < limits.CONSTANT_BITS // 2:
        return mantissa * fmpq(2) ** int(exponent)
    if abs(beyond) == float("inf"):
        raise Unbounded
    return exact(beyond)
