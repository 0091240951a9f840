"""Judging a predicate on cells, and cutting those on which it stays open."""

from typing import NamedTuple

import numpy as np

from provenet.analyze.statements.enclosures import Enclosures
from provenet.analyze.statements.logic import Judged, Logic, decided
from provenet.analyze.statements.subject import Subject
from provenet.analyze.statements.witness import rational_sides
from provenet.core.deadline import Deadline
from provenet.formula.descent import Descent
from provenet.formula.expression import ONE, ZERO, Expr
from provenet.formula.predicate import Predicate
from provenet.formula.rational import Ends, enclose_exactly
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.branch_and_bound import Parts, select
from provenet.numerics.spans import Spans

# A side is not cut below this share of its range.
_NARROWEST = 2.0**-44
_DESCENT_EFFORT = 1_000


class Bounded(NamedTuple):
    """With a row for each cell: lower bounds on the atoms, and the ranges of all variables."""

    judged: Judged
    lows: Floats
    variables: Spans


class Cells:
    def __init__(self, subject: Subject, predicate: Predicate, deadline: Deadline) -> None:
        self._subject, self._deadline = subject, deadline
        self.logic = Logic(predicate)
        self.axes = subject.varying(self.logic.atoms)
        self.enclosures = Enclosures(subject, self.logic.atoms, self.axes)
        box = subject.variables.box
        self._widths = np.subtract(box.upper, box.lower)[self.axes]

    def bound(self, parts: Parts) -> Bounded:
        atoms, variables = self.enclosures(parts["lower"], parts["upper"], self._deadline)
        return Bounded(*self.logic.judge(atoms), variables)

    def holds_exactly(self, bounded: Bounded, cell: int) -> bool:
        """For a cell on which the two sides of a comparison may touch, so that any rounding is too much."""
        sides, ranges = rational_sides(bounded.variables, cell), bounded.variables
        for k, side in enumerate(self._subject.variables.sides):
            sides[k] = max(sides[k][0], side.low), min(sides[k][1], side.high)

        def ends_of(atom: Expr, strict: bool) -> Ends | None:
            """Only the sign of the lower end counts here."""
            if (low := bounded.lows[cell, self.logic.index[atom]]) > 0 or (low == 0 and not strict):
                return ONE, ONE
            if (ends := enclose_exactly(atom, sides)) is None or strict or ends[0] >= 0 or ends[1] < 0:
                return ends
            # Where it is monotone, its least value lies on a face, as that of x - sin(x) does.
            own = {k: (float(ranges.low[cell, k]), float(ranges.high[cell, k])) for k in atom.variables}
            return (
                (ZERO, ends[1])
                if own.keys() <= sides.keys() and Descent(atom, own).proves(0, _DESCENT_EFFORT)
                else ends
            )

        return decided(self.logic.predicate, ends_of) is True

    def divisible(self, parts: Parts) -> Marks:
        """For each cell and axis."""
        low, high = parts["lower"][:, self.axes], parts["upper"][:, self.axes]
        middle = low / 2 + high / 2
        return np.asarray((high - low > _NARROWEST * self._widths) & (low < middle) & (middle < high))

    def cut(self, parts: Parts, scores: Floats) -> Parts:
        """Each cell in two. Where the `scores` say nothing, as at a pole, the sides take turns."""
        if not len(scores):
            return parts
        shares = (parts["upper"] - parts["lower"])[:, self.axes] / self._widths
        scores = np.nan_to_num(scores) + shares / shares.sum(axis=1, keepdims=True) / 1024
        cells = np.arange(len(scores))
        axes = np.array(self.axes)[np.where(self.divisible(parts), scores, -1).argmax(axis=1)]
        halves = select(parts, cells.repeat(2))
        cuts = _round_number_between(parts["lower"][cells, axes], parts["upper"][cells, axes])
        halves["upper"][2 * cells, axes] = halves["lower"][2 * cells + 1, axes] = cuts
        halves["depth"] += 1
        return halves


def _round_number_between(low: Floats, high: Floats) -> Floats:
    """One with few bits near the middle. Two sides often touch at 0 or 1, and a cell that ends there can close."""
    cuts, width = low / 2 + high / 2, high - low
    for finer in (3, 2, 1, 0):
        step = np.ldexp(1.0, np.frexp(width)[1] - finer)
        other = np.rint((low / 2 + high / 2) / step) * step
        cuts = np.where((other - low >= width / 3) & (high - other >= width / 3), other, cuts)
    return cuts
