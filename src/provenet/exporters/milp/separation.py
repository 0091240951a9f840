"""exp(a(x) + b(y)) as exp(a(x)) exp(b(y)), so that a formula becomes a short sum of products u(x) v(y).

All the factors then share the binaries of x and of y, and their ranges are exact.
"""

import math
from collections import defaultdict
from itertools import chain, product

from flint import fmpq

from provenet.formula.expression import ONE, Expr, add, call, multiply, nodes, number

_MOST_TERMS = 8

# The factors of a product.
_Term = list[Expr]


def separated(expression: Expr) -> Expr:
    """An equal expression. It is the same one unless it has such an exponential of two variables.

    >>> from provenet.formula.parser import parse
    >>> given, expected = parse("(x + y)*exp(x^2 + y); x*exp(x^2)*exp(y) + exp(x^2)*y*exp(y)", "xy").outputs
    >>> separated(given) == expected
    True
    """
    terms: dict[Expr, list[_Term]] = {}
    for node in nodes(expression):
        if any(arg in terms for arg in node.args) or node.kind == "exp":
            found = _terms(node, [terms.get(arg) or _summands(arg) for arg in node.args])
            terms.update({node: found} if found else {})
    if expression not in terms:
        return expression
    # Terms with the same factor in the last variable take one product.
    cofactors: dict[Expr, list[Expr]] = defaultdict(list)
    for term in terms[expression]:
        last = max((variable for factor in term for variable in factor.variables), default=None)
        is_last = [factor.variables == {last} for factor in term]
        shared, rest = (
            multiply((factor, 1) for factor, flag in zip(term, is_last, strict=True) if flag == wanted)
            for wanted in (True, False)
        )
        cofactors[shared].append(rest)
    return add((ONE, multiply([(shared, 1), (add((ONE, r) for r in rest), 1)])) for shared, rest in cofactors.items())


def _terms(node: Expr, args: list[list[_Term]]) -> list[_Term] | None:
    if node.kind == "sum":
        scaled = [[number(weight), *term] for weight, arg in zip(node.weights, args, strict=True) for term in arg]
        return scaled + [[number(node.value)]] * bool(node.value)
    if node.kind == "product":
        choices = [
            own if power == 1 else [[multiply([(arg, power)])]]
            for arg, own, power in zip(node.args, args, node.powers, strict=True)
        ]
        is_short = math.prod(map(len, choices)) <= _MOST_TERMS
        return [list(chain(*each)) for each in product(*choices)] if is_short else None
    if node.kind == "exp" and len(node.variables) == 2:
        parts = _summands(node.args[0])
        if all(len(part.variables) == 1 for (part,) in parts):
            return [[call("exp", part) for (part,) in parts]]
    return None


def _summands(node: Expr) -> list[_Term]:
    """A sum of several variables in a part for each set of them. Its constant goes with the first."""
    if node.kind != "sum" or len(node.variables) < 2:
        return [[node]]
    first = min(node.variables)
    groups: dict[frozenset[int], list[tuple[fmpq, Expr]]] = defaultdict(list)
    for weight, term in zip(node.weights, node.args, strict=True):
        groups[term.variables or frozenset([first])].append((weight, term))
    parts = [groups[key] for key in sorted(groups, key=sorted)]
    return [[add(parts[0], node.value)], *([add(part)] for part in parts[1:])]
