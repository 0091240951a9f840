"""Pair each logarithm of a factor t with a power of t beside it, as in x log x and x^x."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flint import fmpq

from provenet.core.traversal import post_order
from provenet.formula.domain import Condition, holds
from provenet.formula.expression import Expr, add, call, nodes, number, power, split_scale
from provenet.formula.parser import Formula
from provenet.formula.removable.algebra import NOUGHT, UNIT, evaluated, over, plus, raised, required, times, with_args
from provenet.formula.removable.division import MOST_ORDER, Division, NoRule
from provenet.formula.removable.zeros import span_on

# The coefficients of a polynomial in log|t|, by their degree.
_InLog = dict[int, Expr]


def without_logarithms(formula: Formula, division: Division) -> Formula:
    """Raises `NoRule` unless each finds a partner."""
    pairing = _Pairing(division)
    outputs = tuple(map(pairing.regular, formula.outputs))
    conditions = tuple(new for condition in formula.conditions for new in pairing.conditions(condition))
    for node in nodes(*outputs, *(condition.expression for condition in conditions)):
        if not pairing.relaxed.isdisjoint(_needed_positive(node, division)):
            raise NoRule
    return replace(formula, outputs=outputs, conditions=conditions)


def logarithm_parts(u: Expr, division: Division) -> tuple[Expr, int, Expr]:
    """p, n and r with log u = p (n log|t| + log|r|), wherever u is positive."""
    scale = UNIT
    while True:
        order, rest = division.factored(u)
        if order or u.kind not in ("abs", "sqrt", "power"):
            return scale, order, rest
        scale = times(scale, {"abs": UNIT, "sqrt": number(fmpq(1, 2))}.get(u.kind, u.args[-1]))
        u = u.args[0]


def _needed_positive(node: Expr, division: Division) -> list[Expr]:
    if node.kind == "power":
        return [] if span_on(node.args[1], division.box)[0] > 0 else [node.args[0]]
    return required(node, "positive")


class _Pairing:
    def __init__(self, division: Division) -> None:
        self._division = division
        self._polynomials: dict[Expr, _InLog] = {}
        self.relaxed: set[Expr] = set()

    def regular(self, root: Expr) -> Expr:
        concerns, known = self._division.concerns, self._polynomials
        for node in post_order([root], lambda node: node.args if concerns(node) and node not in known else ()):
            if node not in known:
                known[node] = self._polynomial(node) if concerns(node) else {0: node}
        return plus(*(self._paired(coefficient, degree) for degree, coefficient in known[root].items()))

    def conditions(self, condition: Condition) -> Iterator[Condition]:
        u = self.regular(condition.expression)
        _, order, rest = logarithm_parts(u, self._division) if condition.needs == "positive" else (u, 0, u)
        if order and not condition.may_be_limit:
            raise NoRule
        if order:
            self.relaxed.add(u)
            yield replace(condition, expression=u, needs="nonnegative")
        yield replace(condition, expression=self._size(rest) if order else u)

    def _polynomial(self, node: Expr) -> _InLog:
        args = [self._polynomials[arg] for arg in node.args]
        if node.kind == "sum":
            terms = ((k, add([(w, c)])) for w, arg in zip(node.weights, args, strict=True) for k, c in arg.items())
            return _collected([(0, number(node.value)), *terms])
        if node.kind == "product":
            total = {0: UNIT}
            for base, arg, exponent in zip(node.args, args, node.powers, strict=True):
                plain = exponent < 0 or set(arg) == {0}
                for factor in [{0: raised(self.regular(base), exponent)}] if plain else [arg] * exponent:
                    total = _collected((i + j, times(a, b)) for i, a in total.items() for j, b in factor.items())
            return total
        regular = [self.regular(arg) for arg in node.args]
        if node.kind in ("log", "log1p"):
            u = regular[0] if node.kind == "log" else plus(UNIT, regular[0])
            scale, order, rest = logarithm_parts(u, self._division)
            if order:
                return {1: times(scale, number(order)), 0: times(scale, evaluated(call("log", self._size(rest))))}
        return {0: with_args(node, regular)}

    def _size(self, rest: Expr) -> Expr:
        low, high = span_on(rest, self._division.box)
        return rest if low >= 0 else -rest if high <= 0 else call("abs", rest)

    def _paired(self, coefficient: Expr, degree: int) -> Expr:
        """coefficient log|t|^degree"""
        if degree == 0 or coefficient == NOUGHT:
            return coefficient
        t, (order, rest) = self._division.t, self._division.factored(coefficient)
        if order >= degree:
            return times(raised(call("xlogx", t), degree), raised(t, order - degree), rest)
        for sign, size in ((1, t), (-1, -t)):
            if holds(size, "never negative", self._division.box):
                exponent, rest = _real_power_of(size, times(number(sign**order), rest))
                share = over(plus(exponent, number(order)), number(degree))
                if span_on(share, self._division.box)[0] > 0:
                    return times(raised(over(call("xlogx", power(size, share)), share), degree), rest)
        raise NoRule


def _real_power_of(base: Expr, product: Expr) -> tuple[Expr, Expr]:
    """p and r with product = base^p r."""
    exponent, core = NOUGHT, split_scale(product)[1]
    for factor, count in zip(core.args, core.powers, strict=True) if core.kind == "product" else [(core, 1)]:
        if factor.kind in ("power", "sqrt") and factor.args[0] == base:
            own = factor.args[1] if factor.kind == "power" else number(fmpq(1, 2))
            exponent, product = plus(exponent, times(own, number(count))), times(product, raised(factor, -count))
    return exponent, product


def _collected(terms: Iterable[tuple[int, Expr]]) -> _InLog:
    groups: dict[int, list[Expr]] = defaultdict(list)
    for degree, term in terms:
        if degree > MOST_ORDER:
            raise NoRule
        groups[degree].append(term)
    return {degree: plus(*group) for degree, group in groups.items()}
