"""The cells on which a predicate is proved to hold, and those on which it is proved to fail, for a picture."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from provenet.analyze.statements.cells import Cells
from provenet.analyze.statements.subject import Subject
from provenet.core.deadline import Deadline, TimeUp
from provenet.formula.predicate import Predicate
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, joined, select

_MOST_CELLS = 30_000
# A cell is not cut once all its sides are within this share of their ranges.
_FINEST = 2.0**-9


class Paving(NamedTuple):
    """Cells that cover the box. One that is neither `proved` nor `refuted` is open."""

    lower: Floats
    upper: Floats
    proved: Marks
    refuted: Marks


@np.errstate(all="ignore")
def pave(subject: Subject, predicate: Predicate, deadline: Deadline) -> Paving:
    cells, box = Cells(subject, predicate, deadline), subject.variables.box
    search = BranchAndBound({"lower": np.array([box.lower]), "upper": np.array([box.upper])})
    finest, done = _FINEST * np.subtract(box.upper, box.lower)[cells.axes], list[Parts]()

    def step(parts: Parts) -> Parts:
        judged, wide = cells.bound(parts).judged, (parts["upper"] - parts["lower"])[:, cells.axes] > finest
        is_open = ~(judged.proved | judged.refuted) & (wide & cells.divisible(parts)).any(axis=1)
        done.append(select(parts | {"proved": judged.proved, "refuted": judged.refuted}, ~is_open))
        parts["priority"] = 1.0 * parts["depth"]
        return cells.cut(select(parts, is_open), ((judged.scores[:, : len(finest)] + 1) * wide)[is_open])

    with suppress(TimeUp):
        search.run(step, batch=cells.enclosures.batch, deadline=deadline, done=lambda: search.examined >= _MOST_CELLS)
    while search.frontier.count:
        left = search.frontier.pop(search.frontier.count)
        done.append(left | dict.fromkeys(("proved", "refuted"), np.zeros(len(left["depth"]), bool)))
    found = joined(done)
    return Paving(*(found[name] for name in Paving._fields))
