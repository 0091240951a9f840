"""Cancel the powers of a factor t between numerators and denominators, and between the terms of a sum."""

from dataclasses import replace
from typing import NamedTuple

from provenet.core.traversal import post_order
from provenet.formula.domain import Condition, nonzero_factors
from provenet.formula.expression import Expr, add, call, multiply, nodes
from provenet.formula.parser import Formula
from provenet.formula.removable.algebra import NOUGHT, is_zero, raised, required, times, with_args
from provenet.formula.removable.division import MOST_ORDER, Division, NoRule


class _Pole(NamedTuple):
    """`numerator` / t^`order`"""

    order: int
    numerator: Expr


def without_poles(formula: Formula, division: Division) -> Formula:
    """Raises `NoRule` unless they all cancel."""
    cancel = _Cancellation(division)
    outputs = tuple(map(cancel.regular, formula.outputs))
    conditions = list(map(cancel.condition, formula.conditions))
    # The normal form may group a denominator in other ways than its condition, so each is accounted for anew.
    divisors = [each.expression for each in conditions if each.needs == "nonzero"]
    covered = {factor for divisor in divisors for factor in nonzero_factors(divisor)}
    changed = [old for old, new in zip(formula.conditions, conditions, strict=True) if old != new]
    for node in nodes(*outputs, *(each.expression for each in conditions)) if changed else ():
        for base in (arg for arg, power in zip(node.args, node.powers, strict=False) if power < 0):
            if not covered.issuperset(nonzero_factors(base)):
                covered.update(nonzero_factors(base))
                owner = next((old for old in changed if base in nodes(old.expression)), changed[0])
                conditions.append(replace(owner, expression=base, needs="nonzero"))
    return replace(formula, outputs=outputs, conditions=tuple(conditions))


class _Cancellation:
    def __init__(self, division: Division) -> None:
        self._division = division
        self._poles: dict[Expr, _Pole] = {}

    def regular(self, expression: Expr) -> Expr:
        order, numerator = self._pole(expression)
        if order:
            raise NoRule
        return numerator

    def condition(self, condition: Condition) -> Condition:
        """A denominator need only be nonzero once t is divided out."""
        if condition.needs != "nonzero":
            return replace(condition, expression=self.regular(condition.expression))
        return replace(condition, expression=self._division.factored(self._pole(condition.expression).numerator)[1])

    def _pole(self, root: Expr) -> _Pole:
        concerns = self._division.concerns
        for node in post_order([root], lambda node: node.args if concerns(node) and node not in self._poles else ()):
            if node not in self._poles:
                self._poles[node] = self._of_node(node) if concerns(node) else _Pole(0, node)
        return self._poles[root]

    def _of_node(self, node: Expr) -> _Pole:
        args = [self._poles[arg] for arg in node.args]
        if node.kind == "product":
            return self._product(list(zip(args, node.powers, strict=True)))
        if node.kind == "sum" and any(arg.order for arg in args):
            return self._sum(node, args)
        numerators = [self.regular(arg) for arg in node.args]
        if node.kind == "tan" and self._division.divided(cosine := call("cos", numerators[0])) is not None:
            return self._product([(_Pole(0, call("sin", numerators[0])), 1), (_Pole(0, cosine), -1)])
        result = with_args(node, numerators)
        if any(self._division.divided(divisor) is not None for divisor in required(result, "nonzero")):
            raise NoRule
        return _Pole(0, result)

    def _product(self, factors: list[tuple[_Pole, int]]) -> _Pole:
        order, rests = sum(pole.order * power for pole, power in factors), []
        for pole, power in sorted(factors, key=lambda factor: factor[1]):
            zeros, rest = self._division.factored(pole.numerator) if power < 0 or order > 0 else (0, pole.numerator)
            order -= zeros * power
            rests.append((rest, power))
        return _Pole(max(order, 0), times(multiply(rests), raised(self._division.t, max(-order, 0))))

    def _sum(self, node: Expr, terms: list[_Pole]) -> _Pole:
        order, t = max(term.order for term in terms), self._division.t
        if order > MOST_ORDER:
            raise NoRule
        parts = [times(term.numerator, raised(t, order - term.order)) for term in terms]
        numerator = add([*zip(node.weights, parts, strict=True), (node.value, raised(t, order))])
        while order and not is_zero(numerator):
            if (quotient := self._division.divided(numerator)) is None:
                return _Pole(order, numerator)
            order, numerator = order - 1, quotient
        return _Pole(0, NOUGHT if order else numerator)
