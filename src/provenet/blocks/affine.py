"""Blocks that need no neuron."""

from collections.abc import Sequence
from dataclasses import dataclass

from provenet.blocks.block import Block, Measure, Span
from provenet.blocks.circuit import Circuit
from provenet.blocks.value import Value, combination, constant, weighted_sum
from provenet.core.errors import CheckError
from provenet.formula.expression import ONE, Expr
from provenet.numerics.rounding import exact


@dataclass(frozen=True)
class Affine(Block):
    """A sum of its arguments with rational weights."""

    kind = "affine"
    function: Expr

    def meaning(self) -> Expr:
        return self.function

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        total = self.function
        weights, terms = ((ONE,), (total,)) if total.kind not in ("sum", "number") else (total.weights, total.args)
        if any(term.kind != "variable" for term in terms):
            raise CheckError("an affine block holds a function that is not affine")
        pairs = [(term.powers[0], weight) for term, weight in zip(terms, weights, strict=True)]
        value = weighted_sum(((weight, args[index]) for index, weight in pairs), total.value)
        return value.by("sum", of=combination(pairs, total.value))


@dataclass(frozen=True)
class Flat(Block):
    """A constant in place of a function that stays within [low, high]: an irrational number, or a negligible term."""

    kind = "flat"
    function: Expr
    low: float
    high: float

    def meaning(self) -> Expr:
        return self.function

    def verify(self, arg_spans: Sequence[Span], span: Span, measure: Measure) -> None:
        if not self.low <= span[0] <= span[1] <= self.high:
            raise CheckError("a constant block does not cover the range of its function")

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        low, high = exact(self.low), exact(self.high)
        return constant((low + high) / 2, (high - low) / 2).by("constant", function=self.function, low=low, high=high)
