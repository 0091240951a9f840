"""Which cells meet a domain that a predicate cuts out of its box, and bounds that count only its points."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenet.formula.expression import Expr
from provenet.formula.predicate import Predicate
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.interval import Interval
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel
from provenet.numerics.taylor.ranges import Least, least


class Placement(NamedTuple):
    """Cells that are proved to lie `outside`, and the `walls`: models that are not negative on the domain.

    `shares` says which variables move a cell across the boundary, and is zero for a cell that is clear of it.
    """

    outside: Marks
    walls: Sequence[TaylorModel]
    shares: Floats

    def least(self, model: TaylorModel) -> Least:
        """A lower bound on the cells' points of the domain, for a model of shape (cells,)."""
        found = least(model)
        for wall in self.walls:
            cells = np.flatnonzero(~(found.bound > 0) & (wall.range.low < 0) & ~self.outside)
            if len(cells):
                found.bound[cells] = np.fmax(found.bound[cells], least(model[cells], wall[cells]).bound)
        return found


class Region:
    """Make it under `working_precision`. Without a predicate it is the whole box."""

    def __init__(self, predicate: Predicate | None) -> None:
        self._predicate = predicate
        self._atoms = list(dict.fromkeys(expression for expression, _ in predicate.atoms())) if predicate else []
        self._models = FormulaModels(self._atoms)

    def holds_at(self, points: Floats) -> Marks:
        """In plain floats."""
        return self._predicate.holds_at(points) if self._predicate else np.ones(len(points), bool)

    def surely_holds_at(self, point: Floats) -> bool:
        return self._predicate is None or self._predicate.holds_on(sides_at(point)) is True

    def place(self, lower: Floats, upper: Floats) -> Placement:
        shares = np.zeros(lower.T.shape)
        if self._predicate is None:
            return Placement(np.zeros(len(lower), bool), (), shares)
        inputs = TaylorModel.of_cells(lower, upper, basis_for(lower.shape[1]))
        models = dict(zip(self._atoms, self._models(inputs.rows()), strict=True))
        for model in models.values():
            shares += np.where((model.range.low > 0) | (model.range.high < 0), 0.0, model.shares)
        walls = [models[expression] for expression in necessary(self._predicate)]
        return Placement(_fails(self._predicate, models, len(lower)), walls, shares)


def sides_at(point: Floats) -> dict[int, Interval]:
    return {axis: Interval.of(x) for axis, x in enumerate(point.tolist())}


def necessary(predicate: Predicate) -> Iterator[Expr]:
    """Expressions that are not negative wherever it holds."""
    if predicate.expression is not None:
        yield predicate.expression
    elif predicate.kind == "and":
        for part in predicate.parts:
            yield from necessary(part)


def _fails(predicate: Predicate, models: dict[Expr, TaylorModel], cells: int) -> Marks:
    if predicate.expression is not None:
        return np.asarray(models[predicate.expression].range.high < 0)
    parts = np.array([_fails(part, models, cells) for part in predicate.parts], bool).reshape(-1, cells)
    return np.asarray(parts.any(axis=0) if predicate.kind == "and" else parts.all(axis=0))
