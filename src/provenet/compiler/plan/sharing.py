"""Find the squares and products that differ only by shifts of their factors: (x - 2)^2 follows from (x - 1)^2 and x."""

import math
from collections import defaultdict
from collections.abc import Mapping

from flint import fmpq

from provenet.blocks.offset import Offset
from provenet.core.box import Box
from provenet.formula import expression as ex
from provenet.formula.enclosure import enclose
from provenet.formula.expression import ONE, Expr
from provenet.numerics.interval import Interval

Factors = tuple[Expr, Expr]


def find_offsets(products: Mapping[Expr, Factors], box: Box) -> dict[Expr, tuple[Offset, tuple[Expr, Expr, Expr]]]:
    """For each product that can follow from another, its block and that block's arguments.

    Only factors that are affine in the inputs count: an error in a factor would be charged twice.
    """
    families: dict[Factors, dict[Expr, Factors]] = defaultdict(dict)
    for node, factors in products.items():
        if all(map(_is_affine_in_inputs, factors)):
            u, v = sorted(factors, key=lambda factor: _direction(factor).digest)
            if u == v or _direction(u) != _direction(v):
                families[_direction(u), _direction(v)][node] = u, v

    sides = {index: Interval.of(*ends) for index, ends in enumerate(zip(box.lower, box.upper, strict=True))}
    offsets = {}
    for family in families.values():
        if len(family) == 1:
            continue
        reaches = {node: [_reach(factor, sides) for factor in factors] for node, factors in family.items()}
        source = min(family, key=lambda node: math.prod(reaches[node]))
        for node, factors in family.items():
            # Small values must not be found as differences of large ones.
            if node != source and all(a <= 4 * b for a, b in zip(reaches[source], reaches[node], strict=True)):
                lines = map(_in_terms_of, factors, family[source], map(ex.variable, range(2)))
                offsets[node] = Offset(*lines), (*family[source], source)
    return offsets


def _is_affine_in_inputs(node: Expr) -> bool:
    return all(term.kind == "variable" for term in (node.args if node.kind == "sum" else [node]))


def _slope(line: Expr) -> fmpq:
    return line.weights[0] if line.kind == "sum" else ONE


def _direction(line: Expr) -> Expr:
    """What all shifts and multiples of a line have in common."""
    return ex.add([(1 / _slope(line), line)], -line.value / _slope(line))


def _in_terms_of(line: Expr, other: Expr, name: Expr) -> Expr:
    ratio = _slope(line) / _slope(other)
    return ex.add([(ratio, name)], line.value - ratio * other.value)


def _reach(line: Expr, sides: Mapping[int, Interval]) -> float:
    return float(enclose(ex.add([(1 / _slope(line), line)]), sides).magnitude())
