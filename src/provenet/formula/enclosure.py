"""Interval enclosures of an expression and of its gradient on a box."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import mul

from flint import arb

from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.table import FUNCTIONS

Sides = Mapping[int, Interval]


def enclose_node(node: Expr, args: Sequence[Interval], sides: Sides) -> Interval:
    """The enclosure of one node from those of its arguments. Raises `Unbounded` if there is none."""
    match node.kind:
        case "variable":
            return sides[node.powers[0]]
        case "pi":
            return Interval.of(arb.pi())
        case "number" | "sum":
            low = high = arb(node.value)
            for weight, arg in zip(node.weights, args, strict=True):
                least, most = (arg.low, arg.high) if weight > 0 else (arg.high, arg.low)
                low, high = low + least * weight, high + most * weight
            return Interval(low, high)
        case "product":
            return reduce(mul, (arg**power for arg, power in zip(args, node.powers, strict=True)))
        case "power":
            return args[0].real_power(args[1])
        case "max":
            return Interval(max(arg.low for arg in args), max(arg.high for arg in args))
        case "where":
            if (branch := chosen_branch(args[0])) is not None:
                return args[branch]
            return Interval(min(args[1].low, args[2].low), max(args[1].high, args[2].high))
    return FUNCTIONS[node.kind].interval(*args)


def chosen_branch(test: Interval) -> int | None:
    """Which argument a "where" node equals on all of a box on which its test has these values."""
    return 1 if test.low >= 0 else 2 if test.high < 0 else None


def needed_args(node: Expr, values: Mapping[Expr, Interval]) -> tuple[Expr, ...]:
    """The node's arguments, with the chosen branch in place of one that is not read.

    Raises `Unbounded` if one that is needed has no enclosure in `values`.
    """
    args = node.args
    if node.kind == "where" and args[0] in values and (branch := chosen_branch(values[args[0]])):
        args = (args[0], args[branch], args[branch])
    if not all(arg in values for arg in args):
        raise Unbounded
    return args


def enclose_all(order: Sequence[Expr], sides: Sides) -> dict[Expr, Interval]:
    """Raises `Unbounded` if the last node has no enclosure. Nodes that only unread branches need may be left out."""
    values: dict[Expr, Interval] = {}
    for index, node in enumerate(order):
        try:
            args = needed_args(node, values) if len(values) < index else node.args
            values[node] = enclose_node(node, [values[arg] for arg in args], sides)
        except Unbounded:
            if node is order[-1] or not has_cases(order):
                raise
    return values


def has_cases(order: Sequence[Expr]) -> bool:
    return any(node.kind == "where" for node in order)


def enclose(expression: Expr, sides: Sides) -> Interval:
    """The natural interval extension: exact if each variable occurs once, and always an enclosure."""
    return enclose_all(nodes(expression), sides)[expression]


def enclose_gradient(order: Sequence[Expr], values: Mapping[Expr, Interval]) -> dict[int, Interval]:
    """Enclosures of the partial derivatives of the last node (Clarke's, at kinks), by reverse accumulation.

    Raises `Unbounded` where it may jump.
    """
    adjoints = {order[-1]: Interval.of(1)}
    for node in reversed(order):
        if node.variables and node.args and node in adjoints:
            for arg, slope in _links(node, values):
                term = adjoints[node] * slope
                adjoints[arg] = adjoints[arg] + term if arg in adjoints else term
    return {node.powers[0]: adjoints.get(node, Interval.of(0)) for node in order if node.kind == "variable"}


def _links(node: Expr, values: Mapping[Expr, Interval]) -> Iterable[tuple[Expr, Interval]]:
    if node.kind != "where":
        return zip(node.args, _slopes(node, [values[arg] for arg in node.args], values[node]), strict=False)
    if (branch := chosen_branch(values[node.args[0]])) is None:
        raise Unbounded
    return [(node.args[branch], Interval.of(1))]


def _slopes(node: Expr, args: list[Interval], value: Interval) -> list[Interval]:
    one = Interval.of(1)
    match node.kind:
        case "sum":
            return [Interval.of(weight) for weight in node.weights]
        case "product":
            factors = [arg**power for arg, power in zip(args, node.powers, strict=True)]
            before = accumulate(factors[:-1], mul, initial=one)
            after = reversed(list(accumulate(factors[:0:-1], mul, initial=one)))
            return [
                left * right if power == 1 else left * right * (arg ** (power - 1)).scaled(power)
                for arg, power, left, right in zip(args, node.powers, before, after, strict=True)
            ]
        case "power":
            return [args[1] * args[0].real_power(args[1] - one)]
        case "max":
            rivals = [arg.high >= value.low for arg in args]
            shared = one if sum(rivals) == 1 else Interval.of(0, 1)
            return [shared if rival else Interval.of(0) for rival in rivals]
    return [FUNCTIONS[node.kind].slope(args[0], value)]
