"""Enclosures of a statement's expressions on many cells at once: a Taylor model and a range for each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.statements.networks import Arguments, Enclosure, NetworkEnclosures
from provenet.analyze.statements.subject import Subject, has_taylor_models
from provenet.core import limits
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import LimitError
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr, nodes
from provenet.formula.statements.calls import Kink
from provenet.formula.taylor_models import FormulaModels
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel

# Next to a network's kinks, higher orders gain nothing.
_ORDER_WITH_KINKS, _HIGHEST_ORDER = 2, 4
_NUMBERS_AT_ONCE = 2**19


class Enclosed(NamedTuple):
    """`values` has the expressions, and `variables` the ranges of all variables, with a row for each cell."""

    values: Enclosure
    variables: Spans


class _Formulas:
    """A direction has many entries, but few that differ."""

    def __init__(self, expressions: Sequence[Expr]) -> None:
        places = {each: k for k, each in enumerate(dict.fromkeys(expressions))}
        self._rows = np.array([places[each] for each in expressions])
        self._models, self._ranges = FormulaModels(list(places)), [BatchedFormula(each) for each in places]
        self.trusts_library = any(each.trusts_library for each in self._ranges)

    def __call__(self, models: Sequence[TaylorModel], ranges: Spans, known: dict[Expr, TaylorModel]) -> Enclosure:
        spans = [each.values(ranges.low, ranges.high) for each in self._ranges]
        span = Spans(np.column_stack([each.low for each in spans]), np.column_stack([each.high for each in spans]))
        model, span = Enclosure(TaylorModel.stack(self._models(models, known)), span).met()
        return Enclosure(model[self._rows], Spans(span.low[:, self._rows], span.high[:, self._rows]))


class Enclosures:
    """The models are in the variables `axes`. With none, the cells are points but for rounding.

    They hold at the points where the expressions are real.
    """

    def __init__(self, subject: Subject, expressions: Sequence[Expr], axes: Sequence[int]) -> None:
        if len(axes) > limits.STATEMENT_VARIABLES:
            raise LimitError(
                f"{len(axes):,} variables vary, past the limit of {limits.STATEMENT_VARIABLES:,} for a statement that "
                "is not linear in them and in the models' outputs"
            )
        self._subject, self._axes = subject, list(axes)
        self._reached, graphs = subject.calls.reached(expressions), subject.graphs_in(expressions)
        self._steps = [
            (step, [k for k in places if k in self._reached], places.start)
            for step, places in subject.calls.needed(expressions).items()
        ]
        # They are made when first read, where the deadline is kept.
        self._formulas: dict[tuple[Expr, ...], _Formulas] = {}
        self._roots = _Formulas(expressions)
        self._networks = {graph: NetworkEnclosures(graph) for graph in graphs}
        highest = _HIGHEST_ORDER if all(map(has_taylor_models, graphs)) else _ORDER_WITH_KINKS
        order = basis_for(len(axes)).order if axes else 1
        self.basis = basis_for(len(axes) or 1, min(order, highest) if graphs else order)
        widest = max([1 + len(self._reached) + len(nodes(*expressions)) // 4, *(graph.widest for graph in graphs)])
        numbers = widest * (len(self.basis) + self.basis.variables) + sum(graph.neurons for graph in graphs)
        self.batch = int(np.clip(_NUMBERS_AT_ONCE // numbers, 2, 1024))

    @property
    def trusts_library(self) -> bool:
        """Of the enclosures that it has given."""
        return any(each.trusts_library for each in (self._roots, *self._formulas.values()))

    @np.errstate(all="ignore")
    def __call__(self, lower: Floats, upper: Floats, deadline: Deadline = NEVER) -> Enclosed:
        """For cells with a column for each of the statement's own variables."""
        count, own = lower.shape
        ranges = Spans(*np.full((2, count, len(self._subject.calls)), np.nan))
        ranges.low[:, :own], ranges.high[:, :own] = lower, upper
        models = [TaylorModel.of_spans(Spans(*np.zeros((2, count))), self.basis)] * len(self._subject.calls)
        for k in self._reached.intersection(range(own)).difference(self._axes):
            models[k] = TaylorModel.of_spans(Spans(lower[:, k], upper[:, k]), self.basis)
        if self._axes:
            cells = TaylorModel.of_cells(lower[:, self._axes], upper[:, self._axes], self.basis)
            for k, model in zip(self._axes, cells.rows(), strict=True):
                models[k] = model
        known: dict[Expr, TaylorModel] = {}
        shared: dict[tuple[Graph, tuple[Expr, ...]], Arguments] = {}

        def enclosed(row: tuple[Expr, ...]) -> Enclosure:
            if row not in self._formulas:
                self._formulas[row] = _Formulas(row)
            return self._formulas[row](models, ranges, known)

        for step, wanted, first in self._steps:
            deadline.check()
            if isinstance(step, Kink):
                found = _kink(enclosed(step.reads))
            else:
                key = graph, args = self._subject.graph(step), step.jet[0]
                if key not in shared:
                    shared[key] = Arguments(graph, enclosed(args), deadline)
                found = self._networks[graph](shared[key], list(map(enclosed, step.jet[1:])), np.array(wanted) - first)
            # A value without bounds may be no number at all, and then not even its square is known to be positive.
            span = found.span.unless(~np.isfinite(found.span.high - found.span.low))
            ranges.low[:, wanted], ranges.high[:, wanted] = span.low, span.high
            for k, model in zip(wanted, found.model.rows(), strict=True):
                models[k] = model
        return Enclosed(self._roots(models, ranges, known), ranges)


def _kink(u: Enclosure) -> Enclosure:
    span = Spans(1.0 * (u.span.low > 0), 1.0 * ~(u.span.high < 0))
    return Enclosure(TaylorModel.of_spans(Spans(span.low.T, span.high.T), u.model.basis, u.model.shares), span)
