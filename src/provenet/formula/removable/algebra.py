"""Exact algebra beyond the normal form: values at known points, and rational functions of an expression's atoms."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import mul

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from provenet.core.traversal import post_order
from provenet.formula.expression import ONE, PI, Expr, add, multiply, nodes, number, rebuild, replace
from provenet.formula.symbolic import Symbol
from provenet.operators.limits import DividedDifference
from provenet.operators.table import FUNCTIONS

NOUGHT, UNIT = number(0), number(1)

_MOST_TERMS, _MOST_ATOMS, _MOST_DEGREE = 2000, 40, 100

_AT_ZERO = {
    **dict.fromkeys(("sin", "tan", "sinh", "tanh", "asin", "atan", "asinh", "atanh", "erf", "expm1", "log1p"), NOUGHT),
    **dict.fromkeys(("sqrt", "cbrt", "xlogx", "silu", "gelu", "mish", "elu"), NOUGHT),
    **dict.fromkeys(("exp", "cos", "cosh", "erfc"), UNIT),
    "sigmoid": number(fmpq(1, 2)),
}


def plus(*terms: Expr) -> Expr:
    return add((ONE, term) for term in terms)


def minus(first: Expr, second: Expr) -> Expr:
    return add([(ONE, first), (-ONE, second)])


def times(*factors: Expr) -> Expr:
    return multiply((factor, 1) for factor in factors)


def over(numerator: Expr, denominator: Expr) -> Expr:
    return multiply([(numerator, 1), (denominator, -1)])


def raised(base: Expr, exponent: int) -> Expr:
    return multiply([(base, exponent)]) if exponent else UNIT


def with_args(node: Expr, args: list[Expr]) -> Expr:
    return node if tuple(args) == node.args else rebuild(node.kind, args, node.weights, node.powers, node.value)


def evaluated(node: Expr) -> Expr:
    """The node as a rational, if it is a function at a point where that is known to have such a value."""
    if node.kind in ("sum", "product", "max", "where") or not node.args:
        return node
    u = node.args[0]
    if node.kind == "power":
        return u if u == UNIT else _root(node, node.args[1].value) if node.args[1].kind == "number" else node
    if u.kind != "number" and is_zero(u):
        u = NOUGHT
    if u == NOUGHT and node.kind in _AT_ZERO:
        return _AT_ZERO[node.kind]
    if u == NOUGHT and len(node.args) == 1 and isinstance(function := FUNCTIONS[node.kind], DividedDifference):
        return number(function.at_zero)
    match node.kind:
        case "log" | "xlogx" if is_zero(minus(u, UNIT)):
            return NOUGHT
        case "log" if u.kind == "exp":
            return u.args[0]
        case "sqrt" | "cbrt":
            return _root(node, fmpq(1, 2 if node.kind == "sqrt" else 3))
        case "sin" | "cos" | "tan" if u == PI or (u.kind == "sum" and u.args == (PI,) and u.value == 0):
            quarters = 2 * (ONE if u == PI else u.weights[0])
            if quarters.q == 1 and (node.kind != "tan" or quarters.p % 2 == 0):
                return number((0, 1, 0, -1)[(int(quarters.p) + (node.kind == "cos")) % 4])
    return node


def simplified(root: Expr) -> Expr:
    """With every function `evaluated`. Raises ZeroDivisionError if that shows a division by zero."""
    done: dict[Expr, Expr] = {}
    for node in nodes(root):
        done[node] = evaluated(with_args(node, [done[arg] for arg in node.args]))
    return done[root]


def required(node: Expr, need: str) -> list[Expr]:
    """What has to meet the need for the node, if it is a function, to have a value."""
    if node.kind in ("sum", "product", "max") or len(node.args) != 1:
        return []
    return [x.expression for x, needs, _ in FUNCTIONS[node.kind].requirements(Symbol(node.args[0])) if needs == need]


def _root(node: Expr, exponent: fmpq) -> Expr:
    base = node.args[0]
    if base.kind != "number" or base.value < 0 or exponent.height_bits() > 6 or (base.value == 0 and exponent < 0):
        return node
    root = fmpq(base.value.p.root(int(exponent.q)), base.value.q.root(int(exponent.q)))
    return number(root ** int(exponent.p)) if root ** int(exponent.q) == base.value else node


def is_zero(expression: Expr) -> bool:
    """Whether it is shown to be zero wherever it has a value."""
    if expression.kind != "sum":
        return expression == NOUGHT
    fraction = RationalFunction.of(expression)
    return fraction is not None and fraction.numerator == 0


class _TooLarge(Exception):
    pass


class RationalFunction:
    """An expression multiplied out. Its `atoms` are the outermost nodes that are no number, sum or product."""

    def __init__(self, expression: Expr) -> None:
        order = post_order([expression], lambda node: node.args if node.kind in ("sum", "product") else ())
        self.atoms = sorted((n for n in order if n.kind not in ("number", "sum", "product")), key=lambda n: n.digest)
        if len(self.atoms) > _MOST_ATOMS:
            raise _TooLarge
        ring = fmpq_mpoly_ctx.get(("a", max(1, len(self.atoms))), "lex")
        one = ring.constant(1)
        parts = {atom: (generator, one) for atom, generator in zip(self.atoms, ring.gens(), strict=False)}
        for node in order:
            if node.kind == "product":
                pairs = [parts[arg][:: 1 if p > 0 else -1] for arg, p in zip(node.args, node.powers, strict=True)]
                top, bottom = ([(pair[k], abs(p)) for pair, p in zip(pairs, node.powers, strict=True)] for k in (0, 1))
                parts[node] = _product(top), _product(bottom)
            elif node not in parts:
                top, bottom = one * node.value, one
                for weight, (a, b) in zip(node.weights, (parts[arg] for arg in node.args), strict=True):
                    if b != bottom:
                        top, a, bottom = (_product([(u, 1), (v, 1)]) for u, v in ((top, b), (a, bottom), (bottom, b)))
                    top = top + a * weight
                parts[node] = top, bottom
        self.numerator = parts[expression][0]

    @staticmethod
    def of(expression: Expr) -> "RationalFunction | None":
        """None if it would have too many terms."""
        try:
            return RationalFunction(expression)
        except _TooLarge:
            return None

    def factors(self) -> Iterator[tuple[Expr, list[tuple[Expr, Expr]]]]:
        """Each irreducible factor of the numerator, with the atoms in which it is linear and their coefficients."""
        for factor, _ in self.numerator.factor()[1] if self.numerator != 0 else ():
            linear = [index for index, degree in enumerate(factor.degrees()) if degree == 1]
            yield self._expression(factor), [(self.atoms[k], self._expression(factor.derivative(k))) for k in linear]

    def _expression(self, polynomial: fmpq_mpoly) -> Expr:
        return add(
            (weight, multiply((atom, int(power)) for atom, power in zip(self.atoms, powers, strict=False) if power))
            for powers, weight in polynomial.terms()
        )


def _product(factors: list[tuple[fmpq_mpoly, int]]) -> fmpq_mpoly:
    terms = math.prod(math.comb(max(len(base), 1) + power - 1, power) for base, power in factors)
    if terms > _MOST_TERMS or sum(base.total_degree() * power for base, power in factors) > _MOST_DEGREE:
        raise _TooLarge
    return reduce(mul, (base**power for base, power in factors))


def substituted(root: Expr, old: Expr, new: Expr) -> Expr:
    return replace(root, lambda node: new if node == old else None if old.variables <= node.variables else node)
