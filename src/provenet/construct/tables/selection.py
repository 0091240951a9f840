"""The rows of a table at which a condition on the inputs holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from provenet.core.errors import DomainError, FormulaError
from provenet.core.table import Data
from provenet.core.text import listed, shortened
from provenet.formula.inputs import formula_text
from provenet.formula.parser import parse_predicate
from provenet.formula.predicate import Predicate, all_of
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.environment import working_precision


@dataclass(frozen=True, eq=False)
class Selection(Data):
    """Rows that were chosen by the conditions in `where`."""

    where: tuple[str, ...] = ()


def read_conditions(where: object, names: Sequence[str]) -> tuple[str, ...]:
    """The texts of `where=`, which is none, one or several."""
    parts = [] if where is None else where if isinstance(where, Iterable) and not isinstance(where, str) else [where]
    return tuple(formula_text(part, names).strip() for part in parts)


def rows_where(data: Data, where: Sequence[str]) -> Data:
    """The conditions are evaluated in float64. A row at which one has no value is left out."""
    if not where:
        return data
    chosen = holds_at(where, data.input_names, data.inputs)
    if not chosen.any():
        raise DomainError(f"{data.source} has no row where {where_text(where)}")
    rows = {"inputs": data.inputs[chosen], "targets": data.targets[chosen], "rows": np.asarray(data.rows)[chosen]}
    return Selection(**vars(data) | rows, where=tuple(where))


def where_of(data: Data) -> tuple[str, ...]:
    return data.where if isinstance(data, Selection) else ()


def where_text(where: Sequence[str]) -> str:
    return shortened(" and ".join(f"({text})" if len(where) > 1 else text for text in where), 200)


@working_precision()
def predicate(where: Sequence[str], inputs: Sequence[str]) -> Predicate | None:
    try:
        return all_of(parse_predicate(text, inputs) for text in where) if where else None
    except FormulaError as error:
        odd = [name for name in inputs if not name.isidentifier()]
        cure = f", of which it can only read {listed(odd)} under a plain name" * bool(odd)
        raise FormulaError(f"`where=` is a condition on the inputs {listed(inputs)}{cure}: {error}") from error


@working_precision()
def holds_at(where: Sequence[str], inputs: Sequence[str], points: Floats) -> Marks:
    condition = predicate(where, inputs)
    return np.ones(len(points), bool) if condition is None else condition.holds_at(points)
