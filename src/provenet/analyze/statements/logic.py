"""What the enclosures of a predicate's atoms say of the whole of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.statements.networks import Enclosure
from provenet.formula.expression import Expr
from provenet.formula.predicate import Predicate
from provenet.formula.rational import Ends
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.rounding import TINY
from provenet.numerics.taylor.basis import weighted
from provenet.numerics.taylor.model import TaylorModel, capped
from provenet.numerics.taylor.ranges import least

# With more variables, Bernstein's coefficients are too many. With more alternatives, so are their pairs.
_MOST_FOR_BERNSTEIN, _MOST_GIVEN = 7, 6


class Judged(NamedTuple):
    """For each cell: whether the predicate is proved on all of it, or its negation, and a lower bound on its margin.

    The rest are guesses, with a column for each axis: where in [-1, 1] it may fail, and how much a split would help.
    """

    proved: Marks
    refuted: Marks
    bound: Floats
    place: Floats
    scores: Floats


class Logic:
    """An atom's margin is its expression. That of an "and" is the least of its parts', and of an "or" the greatest."""

    def __init__(self, predicate: Predicate) -> None:
        self.predicate = predicate
        self.atoms = list(dict.fromkeys(expression for expression, _ in predicate.atoms()))
        self.index = {atom: k for k, atom in enumerate(self.atoms)}

    def margin(self, values: Floats, predicate: Predicate | None = None) -> Floats:
        """From the atoms' values, with a row for each point. One that is not real counts for nothing."""
        predicate = predicate or self.predicate
        if predicate.expression is not None:
            return values[:, self.index[predicate.expression]]
        margins = np.array([self.margin(values, part) for part in predicate.parts]).reshape(-1, len(values))
        if predicate.kind == "and":
            return np.asarray(np.fmin.reduce(margins, initial=np.inf))
        return np.asarray(np.fmax.reduce(margins, initial=-np.inf))

    def judge(self, atoms: Enclosure) -> tuple[Judged, Floats]:
        """Also the lower bounds on the atoms, with a row for each cell."""
        lows, found = np.empty(atoms.span.low.shape), list[tuple[Floats, Floats]]()
        for k, model in enumerate(atoms.model.rows()):
            bound, place = _least(model)
            lows[:, k] = np.fmax(np.fmax(bound, atoms.span.low[:, k]), -np.inf)
            found.append((place, _scores(model)))
        count, axes = len(lows), atoms.model.basis.variables

        def visit(predicate: Predicate, denied: Sequence[int]) -> Judged:
            """Only the points count at which the `denied` atoms are not positive."""
            if predicate.expression is not None:
                k, strict = self.index[predicate.expression], predicate.kind == ">"
                low, high = lows[:, k], atoms.span.high[:, k]
                refuted = high <= 0 if strict else high < 0
                for other in denied if axes <= _MOST_FOR_BERNSTEIN else ():
                    if len(
                        cells := np.flatnonzero(
                            (low <= 0) & ~refuted & (lows[:, other] <= 0) & (atoms.span.high[:, other] > 0)
                        )
                    ):
                        low = low.copy()
                        bound = least(atoms.model[k][cells], -atoms.model[other][cells]).bound
                        low[cells] = np.fmax(low[cells], bound)
                return Judged(low > 0 if strict else low >= 0, refuted, low, *found[k])
            if not predicate.parts:
                always, guess = np.full(count, predicate.kind == "and"), np.zeros((count, axes))
                return Judged(always, ~always, np.where(always, np.inf, -np.inf), guess, guess)
            parts, denied = list[Judged](), list(denied)
            for part in predicate.parts:
                parts.append(visit(part, denied[-_MOST_GIVEN:]))
                if predicate.kind == "or" and part.expression is not None:
                    denied.append(self.index[part.expression])
            return _joined(Judged(*map(np.array, zip(*parts, strict=True))), predicate.kind == "and")

        return visit(self.predicate, ()), lows


def decided(predicate: Predicate, ends_of: Callable[[Expr, bool], Ends | None]) -> bool | None:
    """From the range of each atom, given also whether it is strict: True if it holds everywhere, False if nowhere."""
    if predicate.expression is None:
        settles, is_open = predicate.kind == "or", False
        for part in predicate.parts:
            if (found := decided(part, ends_of)) is settles:
                return settles
            is_open |= found is None
        return None if is_open else not settles
    if (ends := ends_of(predicate.expression, predicate.kind == ">")) is None:
        return None
    if predicate.kind == ">":
        return True if ends[0] > 0 else False if ends[1] <= 0 else None
    return True if ends[0] >= 0 else False if ends[1] < 0 else None


def _joined(parts: Judged, needs_all: bool) -> Judged:
    """The fields of `parts` have one more axis, in front."""
    cells, is_open = np.arange(parts.bound.shape[1]), ~(parts.proved | parts.refuted)
    scores = (parts.scores * is_open[:, :, None]).sum(axis=0)
    if needs_all:
        proved, refuted, lead = parts.proved.all(axis=0), parts.refuted.any(axis=0), parts.bound.argmin(axis=0)
    else:
        # The claim comes after the conditions, and it is there that a search for a counterexample gains most.
        proved, refuted = parts.proved.any(axis=0), parts.refuted.all(axis=0)
        lead = len(is_open) - 1 - is_open[::-1].argmax(axis=0)
    bound = parts.bound.min(axis=0) if needs_all else parts.bound.max(axis=0)
    return Judged(np.asarray(proved), np.asarray(refuted), bound, parts.place[lead, cells], scores)


def _least(model: TaylorModel) -> tuple[Floats, Floats]:
    if (axes := model.basis.variables) <= _MOST_FOR_BERNSTEIN:
        return least(model)
    return model.range.low, -np.sign(
        np.nan_to_num(model.padded(max(len(model.coefficients), 1 + axes))[1 : 1 + axes].T)
    )


def _scores(model: TaylorModel) -> Floats:
    """The polynomial is bounded closely, so its variation counts for less than the remainder does."""
    variation = weighted(model.basis.exponents.T * np.where(model.basis.degrees > 1, 1 / 4, 1 / 32), model.magnitudes)
    scores = capped(model.blame + variation)
    return np.where(np.isfinite(model.remainder), scores / (scores.sum(axis=0) + TINY), 0.0).T
