"""Comparisons of maxima and absolute values as several plain ones, which bounds follow far better."""

import math

from provenet.formula.expression import ONE, Expr, add, nodes
from provenet.formula.predicate import Predicate, all_of, any_of

_MOST_COMBINATIONS = 64


def with_plain_atoms(predicate: Predicate) -> Predicate:
    """An equal predicate. w max(a, b) + c >= 0 holds if that does for a or for b, or for w < 0 if it does for both.

    >>> from provenet.formula.parser import parse_predicate
    >>> with_plain_atoms(parse_predicate("abs(x) <= 1", "x")) == parse_predicate("x <= 1 and -x <= 1", "x")
    True
    """
    if predicate.expression is None:
        return (all_of if predicate.kind == "and" else any_of)(map(with_plain_atoms, predicate.parts))
    test = predicate.expression
    terms = zip(test.weights, test.args, strict=True) if test.kind == "sum" else [(ONE, test)]
    kinked = [(weight, term) for weight, term in terms if _rivals(term)]
    # One long maximum costs little more than it took to write down, but several multiply.
    if not kinked or _combinations(test) > max(_MOST_COMBINATIONS, 2 * len(nodes(test))):
        return predicate
    weight, term = kinked[0]
    parts = (add([(ONE, test), (-weight, term), (weight, rival)]) for rival in _rivals(term))
    return (any_of if weight > 0 else all_of)(with_plain_atoms(Predicate(predicate.kind, part)) for part in parts)


def _rivals(term: Expr) -> tuple[Expr, ...]:
    if term.kind == "abs":
        return term.args[0], -term.args[0]
    return term.args if term.kind == "max" else ()


def _combinations(test: Expr) -> int:
    """How many plain atoms it has."""
    counts: dict[Expr, int] = {}
    for node in nodes(test):
        inner = [counts[arg] for arg in node.args]
        counts[node] = {"sum": math.prod(inner), "max": sum(inner), "abs": 2 * sum(inner)}.get(node.kind, 1)
    return counts[test]
