"""Equal ways to write a formula that pass through smaller values or slopes, and so round less.

A trace names those that it uses and `check` applies them again, so each must stay as it is. Signs and sizes that an
identity needs come from interval arithmetic on the whole box.

Float32 needs the smaller rounding, and with them Planck's law takes under a third of the weights.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

from flint import fmpq

from provenet.core.box import Box
from provenet.formula.expression import ONE, Expr, add, call, multiply, nodes, number, split_scale
from provenet.formula.removable.algebra import UNIT, minus, plus, raised, times, with_args
from provenet.formula.removable.zeros import span_on
from provenet.numerics.rounding import exact

_HALF = fmpq(1, 2)


class Rewrite(NamedTuple):
    """Another way to write a node, and the `entry` that tells a checker why, as in docs/certificate-format.md."""

    result: Expr
    entry: dict[str, Any]


# From a node and its arguments as they are now written.
_Rule = Callable[[Expr, list[Expr], Box], Rewrite | None]


def rewritten(expression: Expr, identities: Iterable[str], box: Box) -> Expr:
    """
    >>> from provenet.formula.parser import parse
    >>> product, by_logarithms = parse("x^2/y; exp(2*log(x) - log(y))", "xy").outputs
    >>> rewritten(product, ["monomials"], Box((1.0, 1.0), (9.0, 9.0), ("x", "y"))) == by_logarithms
    True
    """
    for name in identities:
        done: dict[Expr, Expr] = {}
        for node in nodes(expression):
            args = [done[arg] for arg in node.args]
            found = IDENTITIES[name](node, args, box)
            done[node] = with_args(node, args) if found is None else found.result
        expression = done[expression]
    return expression


def _by_logarithms(node: Expr, args: list[Expr], box: Box, most_variables: float) -> Rewrite | None:
    """A product of factors that keep their signs is an exponential of a sum, whose terms are all of one size."""
    if node.kind != "product":
        return None
    sizes, powers, others = [], [], []
    for old, factor, power in zip(node.args, args, node.powers, strict=True):
        low, high = span_on(old, box) if 0 < len(old.variables) <= most_variables and old.kind != "exp" else (0, 0)
        if low > 0 or high < 0:
            sizes.append(factor if low > 0 else -factor)
            powers.append(power)
            others.append((number(1 if low > 0 else -1), power))
        else:
            others.append((factor, power))
    total = add((fmpq(power), call("log", size)) for size, power in zip(sizes, powers, strict=True))
    if len(sizes) < 2 or len(total.variables) < 2:
        return None
    rest = multiply(others)
    return Rewrite(
        times(call("exp", total), rest), {"identity": "logarithms", "args": [rest, *sizes], "powers": powers}
    )


def _law_of_cosines(node: Expr, args: list[Expr], box: Box) -> Rewrite | None:
    """Under a root, a^2 + b^2 + 2ab cos t is (a + b cos t)^2 + (b sin t)^2. A norm has no steep place at zero."""
    if node.kind != "sqrt" or (total := args[0]).kind != "sum":
        return None
    weights = dict(zip(total.args, total.weights, strict=True))
    for term, weight in weights.items():
        if term.kind == "product" and term.powers == (1, 1, 1):
            a, b, cosine = sorted(term.args, key=lambda factor: factor.kind == "cos")
            first, second = (weights.get(raised(side, 2), fmpq(0)) for side in (a, b))
            if cosine.kind == "cos" and first > 0 and weight**2 == 4 * first * second:
                along = add([(ONE, a), (weight / first / 2, times(b, cosine))])
                across = times(b, call("sin", cosine.args[0]))
                old = add((weights[each], each) for each in (raised(a, 2), raised(b, 2), term))
                new = add([(first, raised(along, 2)), (second, raised(across, 2))])
                parts = [minus(total, old), number(first), number(weight / first / 2), a, b, cosine.args[0]]
                return Rewrite(call("sqrt", plus(parts[0], new)), {"identity": "cosines", "args": parts})
    return None


def _arcsine_by_norms(node: Expr, args: list[Expr], box: Box) -> Rewrite | None:
    """The arcsine of a product u of factors in [-1, 1] is steep at u = 1. Here only the factors pass through roots.

    If all are positive, u = exp(-r^2) for the norm r of their sqrt(-log a), and the arcsine is not steep in r.
    Otherwise asin u = 2 asin((q - p)/2), where p = sqrt(1 - u) and q = sqrt(1 + u) are norms of the factors' own, as
    2(1 - ab) = (1 - a)(1 + b) + (1 + a)(1 - b) and 2(1 + ab) = (1 + a)(1 + b) + (1 - a)(1 - b).
    """
    if node.kind not in ("asin", "acos") or len(node.variables) < 2:
        return None
    scale, product = split_scale(args[0])
    if product.kind != "product":
        return None
    factors = []
    for base, power in zip(product.args, product.powers, strict=True):
        low, high = span_on(base, box)
        size = max(-low, high) if power > 0 else max(low, -high)
        if not 0 < size < math.inf:
            return None
        factors.append(add([(exact(size) ** -power, raised(base, power))]))
        scale *= exact(size) ** power
    if abs(scale) > 1:
        return None
    factors[0] = add([(scale, factors[0])])
    entry = {"args": factors, "function": node.kind}
    if all(span_on(a, box)[0] > 0 for a in factors):
        radius = call("sqrt", plus(*(raised(call("sqrt", -call("log", a)), 2) for a in factors)))
        return Rewrite(call(node.kind, call("exp", -raised(radius, 2))), {"identity": "small factors", **entry})
    p, q = reduce(_roots_of_product, ((call("sqrt", minus(UNIT, a)), call("sqrt", plus(UNIT, a))) for a in factors))
    angle = add([(fmpq(2), call("asin", add([(_HALF, q), (-_HALF, p)])))])
    result = angle if node.kind == "asin" else minus(call("asin", UNIT), angle)
    return Rewrite(result, {"identity": "half angle", **entry})


def _roots_of_product(a: tuple[Expr, Expr], b: tuple[Expr, Expr]) -> tuple[Expr, Expr]:
    def mean(first: Expr, second: Expr) -> Expr:
        return call("sqrt", add((_HALF, raised(each, 2)) for each in (first, second)))

    return mean(times(a[0], b[1]), times(a[1], b[0])), mean(times(a[1], b[1]), times(a[0], b[0]))


IDENTITIES: dict[str, _Rule] = {
    "law of cosines": _law_of_cosines,
    "arcsine by norms": _arcsine_by_norms,
    "monomials": partial(_by_logarithms, most_variables=1),
    "products": partial(_by_logarithms, most_variables=math.inf),
}

# Those that are worth a try together.
COMBINATIONS = tuple(("law of cosines", "arcsine by norms", *more) for more in ((), ("monomials",), ("products",)))
