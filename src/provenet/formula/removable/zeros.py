"""The factors by which a denominator may vanish. They are only proposals, but each comes with true identities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

from flint import fmpq

from provenet.core.box import Box
from provenet.formula.domain import holds
from provenet.formula.enclosure import enclose
from provenet.formula.expression import PI, Expr, add, nodes, number, split_scale
from provenet.formula.removable.algebra import NOUGHT, UNIT, RationalFunction, minus, over, times
from provenet.formula.symbolic import Symbol
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.table import FUNCTIONS

_MOST_SEEDS, _MOST_TURNS = 200, 8


@dataclass(frozen=True)
class Zero:
    """A factor t. Each of `leaves` is a node, and a and b such that the node equals a + t b on the whole box."""

    t: Expr
    leaves: tuple[tuple[Expr, Expr, Expr], ...]

    @property
    def is_linear(self) -> bool:
        return all(node.kind in ("variable", "sum") or not node.variables for node in nodes(self.t))


def zeros_of(expression: Expr, context: Sequence[Expr], box: Box) -> list[Zero]:
    """Factors that may vanish in the box, but on no open part of it. The `context` holds the numerators."""
    found: dict[Zero, None] = {}
    near = (node for node in nodes(expression, *context) if node.variables and node.variables <= expression.variables)
    for seed in islice(dict.fromkeys(_seeds(list(islice(near, _MOST_SEEDS)), box)), _MOST_SEEDS):
        if seed.variables and may_vanish(seed, box):
            found.update(dict.fromkeys(solutions(seed, box)))
    zeros = [zero for zero in found if may_vanish(zero.t, box) and _is_seldom_zero(zero.t, box)]
    return sorted(zeros, key=lambda zero: (not zero.is_linear, zero.t.kind != "sqrt", len(nodes(zero.t))))


def _seeds(near: Sequence[Expr], box: Box) -> Iterator[Expr]:
    for node in near:
        yield node
        if node.kind == "variable":
            yield minus(node, UNIT)
        elif node.kind in ("log", "power", "sqrt"):
            yield minus(node.args[0], UNIT)
        elif node.kind in ("sin", "cos", "tan"):
            yield from _quarter_turns(node.args[0], box)
        elif node.kind == "sum":
            for first, second in islice(combinations(node.args, 2), _MOST_SEEDS):
                if first.kind == second.kind != "product" and first.args:
                    yield minus(first.args[0], second.args[0])


def _quarter_turns(angle: Expr, box: Box) -> Iterator[Expr]:
    low, high = (end * 2 / math.pi for end in span_on(angle, box))
    if high - low <= _MOST_TURNS:
        for turns in range(math.floor(low), math.ceil(high) + 1):
            yield minus(angle, add([(fmpq(turns, 2), PI)]))


def solutions(seed: Expr, box: Box) -> Iterator[Zero]:
    """The seed's irreducible factors, solved for an atom, and then the seed as it stands."""
    if seed.kind == "sqrt" and holds(radicand := seed.args[0], "never negative", box):
        for ((leaf, start, slope),) in (zero.leaves for zero in _for_a_term(radicand)):
            yield Zero(seed, ((seed, NOUGHT, UNIT), (leaf, start, times(slope, seed))))
    fraction = RationalFunction.of(seed)
    for factor, linear in sorted(fraction.factors() if fraction else (), key=lambda each: each[0].digest):
        # A factor is known only up to a rational multiple, which must not depend on the version of FLINT.
        scale, t = split_scale(factor)
        for atom, coefficient in sorted(linear, key=lambda each: (each[0].kind != "variable", bool(each[1].variables))):
            if atom.variables and not may_vanish(coefficient, box):
                slope = over(number(scale), coefficient)
                yield Zero(t, ((atom, _without(atom, slope, t), slope),))
    if split_scale(seed)[1].kind != "product":
        yield from _for_a_term(seed)


def _without(atom: Expr, slope: Expr, t: Expr) -> Expr:
    """atom - slope t, where t is a polynomial that is linear in the atom, with the coefficient 1 / slope."""
    terms = zip(t.weights, t.args, strict=True) if t.kind == "sum" else [(fmpq(1), t)]
    rest = [(w, term) for w, term in terms if term != atom and not (term.kind == "product" and atom in term.args)]
    return -times(add(rest, t.value), slope)


def _for_a_term(t: Expr) -> Iterator[Zero]:
    if t.kind != "sum":
        yield Zero(t, ((t, NOUGHT, UNIT),))
        return
    for weight, term in islice(zip(t.weights, t.args, strict=True), 3):
        if term.variables:
            yield Zero(t, ((term, add([(fmpq(1), term), (-1 / weight, t)]), number(1 / weight)),))


def span_on(expression: Expr, box: Box) -> tuple[float, float]:
    try:
        return enclose(expression, {k: Interval.of(box.lower[k], box.upper[k]) for k in expression.variables}).floats()
    except Unbounded:
        return -math.inf, math.inf


def may_vanish(expression: Expr, box: Box) -> bool:
    low, high = span_on(expression, box)
    return low <= 0 <= high


def _is_seldom_zero(t: Expr, box: Box) -> bool:
    """An analytic function that is not zero at one point of a box is zero on no open part of it."""
    while t.kind in ("sqrt", "abs") and (t.kind == "abs" or holds(t.args[0], "never negative", box)):
        t = t.args[0]
    if not all(_is_analytic(node, box) for node in nodes(t) if node.variables):
        return False
    for probe in range(1, 4):
        shares = [math.sqrt(2 + 5 * probe + 17 * k) % 1 for k in range(len(box))]
        ends = zip(box.lower, box.upper, shares, strict=True)
        point = tuple(min(max(low * (1 - share) + high * share, low), high) for low, high, share in ends)
        if not may_vanish(t, Box(point, point, box.names)):
            return True
    return False


def _is_analytic(node: Expr, box: Box) -> bool:
    """Wherever it has a value. The formula's own conditions rule out poles."""
    if node.kind in ("variable", "sum", "product"):
        return True
    if node.kind == "power":
        return holds(node.args[0], "positive", box)
    if node.kind == "max" or len(node.args) != 1 or (function := FUNCTIONS[node.kind]).smoothness < math.inf:
        return False
    return not function.domain or holds(function.branch_cut(Symbol(node.args[0])).expression, "positive", box)
