"""Interval enclosures of an expression and of its gradient on a box."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import mul

from flint import arb

from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Interval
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
    return FUNCTIONS[node.kind].interval(*args)


def enclose_all(order: Sequence[Expr], sides: Sides) -> dict[Expr, Interval]:
    values: dict[Expr, Interval] = {}
    for node in order:
        values[node] = enclose_node(node, [values[arg] for arg in node.args], sides)
    return values


def enclose(expression: Expr, sides: Sides) -> Interval:
    """The natural interval extension: exact if each variable occurs once, and always an enclosure."""
    return enclose_all(nodes(expression), sides)[expression]


def enclose_gradient(order: Sequence[Expr], values: Mapping[Expr, Interval]) -> dict[int, Interval]:
    """Enclosures of the partial derivatives of the last node (Clarke's, at kinks), by reverse accumulation."""
    adjoints = {order[-1]: Interval.of(1)}
    for node in reversed(order):
        if node.variables and node.args:
            slopes = _slopes(node, [values[arg] for arg in node.args], values[node])
            for arg, slope in zip(node.args, slopes, strict=False):
                term = adjoints[node] * slope
                adjoints[arg] = adjoints[arg] + term if arg in adjoints else term
    return {node.powers[0]: adjoints[node] for node in order if node.kind == "variable"}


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
