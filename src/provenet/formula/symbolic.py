"""Expressions with arithmetic, so that an operator's rules can be applied to them."""

from dataclasses import dataclass

from provenet.formula.expression import ONE, PI, Expr, add, call, maximum, minimum, multiply, number
from provenet.numerics.rounding import exact
from provenet.operators.base import Symbolic


@dataclass(frozen=True)
class Symbol(Symbolic):
    expression: Expr

    def call(self, function: str) -> "Symbol":
        return Symbol(call(function, self.expression))

    def pi(self) -> "Symbol":
        return Symbol(PI)

    def clamp(self, low: int | None, high: int | None = None) -> "Symbol":
        floored = self.expression if low is None else maximum([self.expression, number(low)])
        return Symbol(floored if high is None else minimum([floored, number(high)]))

    def __neg__(self) -> "Symbol":
        return Symbol(-self.expression)

    def __add__(self, other: "Symbol") -> "Symbol":
        return Symbol(add([(ONE, self.expression), (ONE, other.expression)]))

    def __sub__(self, other: "Symbol") -> "Symbol":
        return self + -other

    def __mul__(self, other: "Symbol") -> "Symbol":
        return Symbol(multiply([(self.expression, 1), (other.expression, 1)]))

    def __pow__(self, exponent: int) -> "Symbol":
        return Symbol(multiply([(self.expression, exponent)]) if exponent else number(1))

    def __radd__(self, constant: float) -> "Symbol":
        return Symbol(add([(ONE, self.expression)], exact(constant)))

    def __rsub__(self, constant: float) -> "Symbol":
        return constant + -self

    def __rmul__(self, constant: float) -> "Symbol":
        return Symbol(add([(exact(constant), self.expression)]))
