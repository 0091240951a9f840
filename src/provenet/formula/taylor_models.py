"""Taylor models of a formula's expressions."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from operator import add, mul

import numpy as np
from flint import arb_series, fmpq

from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, nodes, number
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import TINY, nearest
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.composition import by_series, compose, either, hinge, square_root
from provenet.numerics.taylor.expansions import Function
from provenet.numerics.taylor.model import TaylorModel
from provenet.operators.table import FUNCTIONS

_GROWING = ("exp", "expm1", "sinh", "cosh")


class FormulaModels:
    """Make it under `working_precision`. Its models hold at the points where the expressions are real.

    The roots of the expressions in `never_negative` are enclosed only where those are not negative.
    """

    def __init__(self, expressions: Sequence[Expr], never_negative: Collection[Expr] = ()) -> None:
        self._roots, self._never_negative = expressions, never_negative
        self._order = nodes(*expressions)
        self._constants = {node: _constant(node) for node in self._order if not node.variables}
        self._may_overflow = any(node.kind in _GROWING and node.variables for node in self._order)

    def __call__(
        self, variables: Sequence[TaylorModel], known: dict[Expr, TaylorModel] | None = None
    ) -> list[TaylorModel]:
        """Each model has the shape (cells,). Calls on the same variables may share what is `known`, and add to it."""
        models = {} if known is None else known
        shape, basis = variables[0].remainder.shape, variables[0].basis

        def model_of(node: Expr) -> TaylorModel:
            if node not in models:
                low, high = self._constants[node]
                models[node] = TaylorModel.of_spans(Spans(np.full(shape, low), np.full(shape, high)), basis)
            return models[node]

        for node in self._order:
            if node.kind == "variable":
                models[node] = variables[node.powers[0]]
            elif node.variables and node not in models:
                models[node] = self._model(node, [model_of(arg) for arg in node.args])
        found = [model_of(root) for root in self._roots]
        return list(map(partial(_past_overflow, variables), self._roots, found)) if self._may_overflow else found

    def _model(self, node: Expr, args: list[TaylorModel]) -> TaylorModel:
        match node.kind:
            case "sum":
                pairs = zip(node.weights, args, strict=True)
                total = reduce(add, (arg if weight == 1 else arg.scaled(nearest(weight)) for weight, arg in pairs))
                offset = nearest(node.value)
                return (total + offset).widened(abs(offset) * 2.0**-52 + TINY) if node.value else total
            case "product":
                return reduce(mul, map(_whole_power, args, node.powers))
            case "power":
                return compose(_Power(node.args[1]), args[0])
            case "max":
                return reduce(lambda a, b: b + hinge(a - b), args)
            case "where":
                test, then, otherwise = args
                mixed = either(then, otherwise, test.shares)
                return then.where(test.range.low >= 0, otherwise.where(test.range.high < 0, mixed))
            case "abs":
                return hinge(args[0], -1.0)
            case "sqrt":
                smooth, poor = by_series(FUNCTIONS["sqrt"], args[0])
                return square_root(args[0], smooth, node.args[0] in self._never_negative) if poor.any() else smooth
        return compose(FUNCTIONS[node.kind], args[0])


def _past_overflow(variables: Sequence[TaylorModel], expression: Expr, model: TaylorModel) -> TaylorModel:
    """Arb's range where nothing is known: 1/(1 + exp(x)) is flat where floats cannot hold its parts."""
    spans, low, high = [each.range for each in variables], *np.full((2, *model.remainder.shape), np.nan)
    bounded = np.isfinite([span.high - span.low for span in spans]).all(axis=0)
    if not (unknown := bounded & ~np.isfinite(model.remainder)).any():
        return model
    for cell in np.flatnonzero(unknown):
        sides = {k: Interval.of(float(spans[k].low[cell]), float(spans[k].high[cell])) for k in expression.variables}
        with suppress(Unbounded):
            low[cell], high[cell] = enclose(expression, sides).floats()
    return TaylorModel.of_spans(Spans(low, high), model.basis, model.shares).where(np.isfinite(high - low), model)


def _constant(node: Expr) -> tuple[float, float]:
    try:
        return enclose(node, {}).floats()
    except Unbounded:
        return np.nan, np.nan


def _whole_power(base: TaylorModel, exponent: int) -> TaylorModel:
    return base**exponent if exponent > 0 else compose(constant_power(fmpq(exponent)), base)


def constant_power(exponent: fmpq) -> Function:
    return _Power(number(exponent), int(exponent.p) if exponent.q == 1 else None)


@dataclass(frozen=True)
class _Power:
    """x to a constant power. Unless that is `whole`, x counts as 0 where it is negative."""

    exponent: Expr
    whole: int | None = None

    def series(self, x: arb_series) -> arb_series:
        if x[0].contains(0) or not (self.whole or x[0] > 0):
            raise Unbounded
        if self.whole and x[0] < 0:
            return (-1) ** -self.whole * self.series(-x)
        return 1 / x if self.whole == -1 else (x.log() * enclose(self.exponent, {}).ball()).exp()

    def interval(self, x: Interval) -> Interval:
        return x**self.whole if self.whole else x.real_power(enclose(self.exponent, {}))
