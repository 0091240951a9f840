"""Conditions on the inputs: comparisons joined by "and" and "or", and whether they hold at points and on boxes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from provenet.formula.batched import BatchedFormula
from provenet.formula.enclosure import Sides, enclose
from provenet.formula.expression import Expr, maximum, minimum, nodes, where
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.interval import Unbounded

if TYPE_CHECKING:
    from provenet.formula.domain import Condition


_ALWAYS_REAL = ("number", "pi", "variable", "sum", "product", "max", "abs")


@dataclass(frozen=True)
class Predicate:
    """An atom `expression >= 0` or `expression > 0`, or the "and" or "or" of `parts`, which are read left to right.

    One that was parsed has its `text`, and the `conditions` under which its own expressions are real.
    """

    kind: Literal[">=", ">", "and", "or"]
    expression: Expr | None = None
    parts: tuple["Predicate", ...] = ()
    text: str = field(default="", compare=False)
    conditions: tuple["Condition", ...] = field(default=(), compare=False, repr=False)

    def __invert__(self) -> "Predicate":
        if self.expression is not None:
            return Predicate(">" if self.kind == ">=" else ">=", -self.expression)
        return Predicate("or" if self.kind == "and" else "and", parts=tuple(~part for part in self.parts))

    def atoms(self) -> Iterator[tuple[Expr, bool]]:
        """The expression of each atom, and whether it must be strictly positive."""
        if self.expression is not None:
            yield self.expression, self.kind == ">"
        for part in self.parts:
            yield from part.atoms()

    @property
    def variables(self) -> frozenset[int]:
        return frozenset[int]().union(*(expression.variables for expression, _ in self.atoms()))

    def mapped(self, change: Callable[[Expr], Expr]) -> "Predicate":
        """The same tree with each atom's expression changed. Its `conditions` stay as they are."""
        if self.expression is not None:
            return replace(self, expression=change(self.expression))
        return replace(self, parts=tuple(part.mapped(change) for part in self.parts))

    def holds_at(self, points: Floats) -> Marks:
        """In plain float64, at points of shape (points, variables). Nothing here is proved."""
        if self.expression is not None:
            values = sample([self.expression], points)[:, 0]
            return values > 0 if self.kind == ">" else values >= 0
        held = np.array([part.holds_at(points) for part in self.parts], bool).reshape(len(self.parts), len(points))
        return np.asarray(held.all(axis=0) if self.kind == "and" else held.any(axis=0))

    def holds_on(self, sides: Sides) -> bool | None:
        """True if it is proved to hold on all of the box, False if nowhere on it, and else None."""
        if self.expression is None:
            found, settles = {part.holds_on(sides) for part in self.parts}, self.kind == "or"
            return settles if settles in found else None if None in found else not settles
        try:
            span = enclose(self.expression, sides)
        except Unbounded:
            return None
        if self.kind == ">":
            return True if span.low > 0 else False if span.high <= 0 else None
        return True if span.low >= 0 else False if span.high < 0 else None

    def select(self, then: Expr, otherwise: Expr) -> Expr:
        """The expression that is `then` where this holds, and `otherwise` elsewhere."""
        if (atom := self._as_atom()) is not None:
            test, strict = atom
            return where(-test, otherwise, then) if strict else where(test, then, otherwise)
        for part in reversed(self.parts):
            chosen = part.select(then, otherwise)
            then, otherwise = (chosen, otherwise) if self.kind == "and" else (then, chosen)
        return then if self.kind == "and" else otherwise

    def _as_atom(self) -> tuple[Expr, bool] | None:
        """One test is a minimum or maximum of several, if all are as strict and none needs another to be real."""
        if self.expression is not None:
            return self.expression, self.kind == ">"
        atoms = [atom for part in self.parts if (atom := part._as_atom()) is not None]
        if len(atoms) < len(self.parts) or len({strict for _, strict in atoms}) != 1:
            return None
        tests = [test for test, _ in atoms]
        if any(node.kind not in _ALWAYS_REAL or min(node.powers, default=0) < 0 for node in nodes(*tests)):
            return None
        return (minimum if self.kind == "and" else maximum)(tests), atoms[0][1]


def all_of(predicates: Iterable[Predicate]) -> Predicate:
    """Their "and", with their texts and conditions. That of none always holds."""
    return _joined("and", list(predicates))


def any_of(predicates: Iterable[Predicate]) -> Predicate:
    return _joined("or", list(predicates))


def _joined(kind: Literal["and", "or"], predicates: Sequence[Predicate]) -> Predicate:
    if len(predicates) == 1:
        return predicates[0]
    parts = tuple(part for each in predicates for part in (each.parts if each.kind == kind else (each,)))
    texts = [f"({each.text})" if each.kind == "or" else each.text for each in predicates if each.text]
    conditions = tuple(condition for each in predicates for condition in each.conditions)
    return Predicate(kind, None, parts, f" {kind} ".join(texts), conditions)


class BatchedPredicate:
    """Make it under `working_precision`; after that threads may share it."""

    def __init__(self, predicate: Predicate) -> None:
        self._kind = predicate.kind
        self._formula = None if predicate.expression is None else BatchedFormula(predicate.expression)
        self._parts = [BatchedPredicate(part) for part in predicate.parts]

    def decide(self, lower: Floats, upper: Floats) -> tuple[Marks, Marks]:
        """For boxes of shape (boxes, variables): on which it is proved to hold everywhere, and on which nowhere."""
        if self._formula is not None:
            with np.errstate(all="ignore"):
                span = self._formula.values(lower, upper)
            return (span.low > 0, span.high <= 0) if self._kind == ">" else (span.low >= 0, span.high < 0)
        found = np.array([part.decide(lower, upper) for part in self._parts], bool)
        found = found.reshape(len(self._parts), 2, len(lower))
        every, some = np.asarray(found.all(axis=0)), np.asarray(found.any(axis=0))
        return (every[0], some[1]) if self._kind == "and" else (some[0], every[1])
