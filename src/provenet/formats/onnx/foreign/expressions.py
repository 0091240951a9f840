"""Functions of one variable in a normal form, so that two spellings of the same function compare equal.

An expression is a polynomial with rational coefficients in atoms. An atom is the variable, or a named function of
another expression. Every rewriting here is an identity of real functions, apart from the constants in `erf` and `tanh`.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

# Pairs of an atom and its exponent.
Monomial: TypeAlias = frozenset[tuple[Any, int]]
_Operand: TypeAlias = "Expression | float | Fraction"

# Irrational constants are recognised in any of their float32 or float64 roundings.
_FLOAT32_STEPS = 2.0**-22


@dataclass(frozen=True)
class Expression:
    terms: frozenset[tuple[Monomial, Fraction]]

    def __add__(self, other: _Operand) -> "Expression":
        return _collected([*self.terms, *expression(other).terms])

    def __mul__(self, other: _Operand) -> "Expression":
        pairs = [(_times(m, n), a * b) for m, a in self.terms for n, b in expression(other).terms]
        return _collected(term for monomial, c in pairs for term in _without_steps(monomial, c))

    def __neg__(self) -> "Expression":
        return self * -1

    def __sub__(self, other: _Operand) -> "Expression":
        return self + -expression(other)

    def __truediv__(self, other: _Operand) -> "Expression":
        divisor = expression(other)
        number = divisor.multiple_of(ONE)
        return self * (1 / number if number else call("inverse", divisor))

    def __rtruediv__(self, other: _Operand) -> "Expression":
        return expression(other) / self

    def multiple_of(self, other: "Expression") -> Fraction | None:
        """The number c for which this is c times the other, which is not zero."""
        monomial, coefficient = next(iter(other.terms))
        ratio = dict(self.terms).get(monomial, 0) / coefficient
        if not ratio:
            return None if self.terms else Fraction(0)
        return ratio if self.terms == _collected((m, c * ratio) for m, c in other.terms).terms else None


def expression(value: _Operand) -> Expression:
    return value if isinstance(value, Expression) else _collected([(frozenset(), Fraction(value))])


def call(name: str, argument: Expression | None) -> Expression:
    return Expression(frozenset({(frozenset({((name, argument), 1)}), Fraction(1))}))


def power(base: Expression, exponent: int) -> Expression:
    """A whole power of a single atom; anything else is left as it is written."""
    if len(base.terms) == 1:
        ((monomial, coefficient),) = base.terms
        if len(monomial) == 1 and coefficient == 1:
            return _collected([(frozenset((atom, n * exponent) for atom, n in monomial), coefficient)])
    return call(f"power {exponent}", base)


def erf(argument: Expression) -> Expression:
    slope = argument.multiple_of(X)
    if slope is not None and abs(abs(slope) * Fraction(math.sqrt(2)) - 1) < _FLOAT32_STEPS:
        return NORMAL_ERF * (1 if slope > 0 else -1)
    return call("erf", argument)


def tanh(argument: Expression) -> Expression:
    terms, slope = dict(argument.terms), math.sqrt(2 / math.pi)
    wanted = {monomial_of(X): Fraction(slope), monomial_of(power(X, 3)): Fraction(0.044715 * slope)}
    if terms.keys() == wanted.keys() and all(abs(terms[each] / c - 1) < _FLOAT32_STEPS for each, c in wanted.items()):
        return GELU_TANH
    return call("tanh", argument)


def at_least(a: Expression, b: Expression) -> Expression:
    """1 where a >= b, and 0 elsewhere."""
    return call("heaviside", a - b)


def where(condition: Expression, a: Expression, b: Expression) -> Expression:
    return condition * a + (ONE - condition) * b


def _collected(terms: Iterable[tuple[Monomial, Fraction]]) -> Expression:
    sums: dict[Monomial, Fraction] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, Fraction(0)) + coefficient
    return Expression(frozenset(term for term in sums.items() if term[1]))


def _times(first: Monomial, second: Monomial) -> Monomial:
    return frozenset((Counter(dict(first)) + Counter(dict(second))).items())


def _without_steps(monomial: Monomial, coefficient: Fraction) -> list[tuple[Monomial, Fraction]]:
    product = _PRODUCTS_WITH_X.get(monomial)
    return [(monomial, coefficient)] if product is None else [(m, c * coefficient) for m, c in product.terms]


def monomial_of(atom: Expression) -> Monomial:
    return next(iter(atom.terms))[0]


ONE = expression(1)
X = call("x", None)
RELU = call("relu", X)
# erf(x / sqrt(2))
NORMAL_ERF = call("normal erf", X)
# tanh(sqrt(2 / pi) (x + 0.044715 x^3))
GELU_TANH = call("gelu tanh", X)

_MINUS_X = Expression(frozenset({(monomial_of(X), Fraction(-1))}))
_PRODUCTS_WITH_X = {
    _times(monomial_of(X), monomial_of(call("heaviside", X))): RELU,
    _times(monomial_of(X), monomial_of(call("heaviside", _MINUS_X))): _collected(
        [(monomial_of(X), Fraction(1)), (monomial_of(RELU), Fraction(-1))]
    ),
    _times(monomial_of(X), monomial_of(RELU)): power(RELU, 2),
}
