"""Interval arithmetic on an expression, with slopes, and the test that it is at least some number on a cell.

A cell gives the interval of each variable by its position. An enclosure also proves that the expression, with its
clamps, has a value on the whole cell. Where that is not known, there is `None` in its place.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce

from flint import arb, fmpq

from ..timing import keep_time
from .expression import Expression, nodes
from .functions import DOMAINS, SLOPES, image, real_power
from .intervals import Interval, Unbounded, below, greatest, hull

Cell = Sequence[Interval] | Mapping[int, Interval]
Ranges = dict[Expression, Interval]
ZERO, ONE = Interval.of(0), Interval.of(1)


def enclose(root: Expression, cell: Cell) -> Interval | None:
    return ranges_of(nodes(root), cell).get(root)


def ranges_of(order: list[Expression], cell: Cell) -> Ranges:
    """The range of each of the `nodes` that has one."""
    ranges: Ranges = {}
    for node in order:
        keep_time()
        args = deciding(node, ranges)
        if all(arg in ranges for arg in args) and (node.op != "case" or node.args[0] in ranges):
            with suppress(Unbounded):
                ranges[node] = _range(node, [ranges[arg] for arg in args], cell).shortened()
    return ranges


def deciding(node: Expression, ranges: Ranges) -> Sequence[Expression]:
    """The arguments, but of a case only the branches that may be chosen."""
    if node.op != "case":
        return node.args
    test = ranges.get(node.args[0])
    return node.args[1:2] if test and test.low >= 0 else node.args[2:] if test and test.high < 0 else node.args[1:]


def contenders(node: Expression, ranges: Ranges) -> list[Expression]:
    """Arguments of a maximum, of which one is the greatest at each point."""
    best = max(node.args, key=lambda arg: (ranges[arg].low, ranges[arg].high))
    return [arg for arg in node.args if arg is best or ranges[arg].high > ranges[best].low]


def _range(node: Expression, args: list[Interval], cell: Cell) -> Interval:
    match node.op:
        case "number":
            return Interval.of(node.data[0])
        case "variable":
            return cell[node.data[0]]
        case "pi":
            return Interval.around(arb.pi())
        case "sum":
            return _sum(Interval.of(node.data[0]), args, node.data[1:])
        case "product":
            return _product([arg**power for arg, power in zip(args, node.data, strict=True)])
        case "max":
            return greatest(args)
        case "case":
            return hull(args)
        case "power":
            return real_power(*args)
    return image(node.op, args[0])


def _sum(total: Interval, terms: list[Interval], weights: Sequence[fmpq]) -> Interval:
    for term, weight in zip(terms, weights, strict=True):
        keep_time()  # Unlike denominators make each addition slower than the last.
        total += term * weight
    return total


def _product(factors: list[Interval]) -> Interval:
    return reduce(lambda a, b: (a * b).shortened(), factors)


def slope_of(order: list[Expression], ranges: Ranges, position: int) -> Interval | None:
    """An interval that holds each difference quotient of the last node along one variable, within the cell."""
    slopes: Ranges = {}
    for node in order:
        keep_time()
        if node in ranges and position not in node.variables:
            slopes[node] = ZERO
        elif node in ranges:
            args = contenders(node, ranges) if node.op == "max" else deciding(node, ranges)
            if all(arg in slopes for arg in args):
                with suppress(Unbounded):
                    slopes[node] = _slope(node, ranges, [slopes[arg] for arg in args]).shortened()
    return slopes.get(order[-1])


def _slope(node: Expression, ranges: Ranges, slopes: list[Interval]) -> Interval:
    match node.op:
        case "variable":
            return ONE
        case "sum":
            return _sum(ZERO, slopes, node.data[1:])
        case "product":
            value, slope = ONE, ZERO
            for arg, power, inner in zip(node.args, node.data, slopes, strict=True):
                factor, rise = ranges[arg] ** power, inner if power == 1 else ranges[arg] ** (power - 1) * inner * power
                value, slope = (value * factor).shortened(), (slope * factor + value * rise).shortened()
            return slope
        case "max" | "case":
            if node.op == "case" and len(slopes) > 1:
                raise Unbounded
            return hull(slopes)
        case "power":  # For b > 1 this holds where the clamp acts too, since the slope there is 0.
            base, exponent = (ranges[arg] for arg in node.args)
            return real_power(base, exponent - 1) * exponent * slopes[0]
    return SLOPES[node.op](ranges[node.args[0]], ranges[node]) * slopes[0]


def lower_bound(order: list[Expression], cell: Mapping[int, Interval], enough: fmpq) -> fmpq | None:
    """A lower bound of the last node on the cell. The work stops once that is above `enough`."""
    root, ranges = order[-1], ranges_of(order, cell)
    if root not in ranges or ranges[root].low > enough:
        return ranges[root].low if root in ranges else None
    slopes = {i: slope_of(order, ranges, i) for i in cell}
    face = {i: _lowest_part(cell[i], slopes[i]) for i in cell}
    bounds = [ranges[root], ranges_of(order, face).get(root)]
    middle = {i: Interval.of((side.low + side.high) / 2) for i, side in face.items()}
    rises = [slope and slope * (face[i] - middle[i]) for i, slope in slopes.items() if face[i].width]
    if rises and all(rises) and (centre := ranges_of(order, middle).get(root)):
        bounds.append(sum(filter(None, rises), centre))
    return max(bound.low for bound in bounds if bound)


def _lowest_part(side: Interval, slope: Interval | None) -> Interval:
    if slope and slope.low >= 0:
        return Interval.of(side.low)
    return Interval.of(side.high) if slope and slope.high <= 0 else side


def margin(bound: fmpq | None, least: fmpq, strict: bool = False) -> float:
    """How far a lower bound is above `least`, as a test of a cover returns it: negative unless that is enough."""
    if bound is None:
        return -math.inf
    return -math.ulp(0) if strict and bound == least else below(bound - least)


def outside_a_domain(root: Expression, point: Cell, slack: fmpq) -> bool:
    """Whether a clamp moves an argument by more than `slack` at a point, in a branch that is chosen there."""
    order = nodes(root)
    ranges, needed = ranges_of(order, point), {root}
    for node in reversed(order):
        if node in needed:
            needed.update(node.args[:1], deciding(node, ranges))
            least, most = (0, None) if node.op == "power" else DOMAINS.get(node.op, (None, None))
            if least is not None and node.args[0] in ranges:
                x = ranges[node.args[0]].widened(slack)
                if x.high < least or (most is not None and x.low > most):
                    return True
    return False
