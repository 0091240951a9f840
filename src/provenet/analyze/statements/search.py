"""Branch and bound on the variables, until a predicate is proved on all cells or fails at a point."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from provenet.analyze.statements.cells import Bounded, Cells
from provenet.analyze.statements.subject import Sampler, Subject
from provenet.analyze.statements.witness import Examined, Point, Witnesses
from provenet.core.deadline import Deadline, TimeUp
from provenet.formula.predicate import Predicate
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, joined, select
from provenet.numerics.rounding import exact, nearest

Result = Literal["holds", "fails", "unknown", "timeout"]

# A bound that is negative by this share of an atom's size may be that of two sides which touch.
_NOISE = 2.0**-36
# Once no proof can be found, a counterexample is sought in so many more batches, and as many cells again.
_LAST_BATCHES = 24
_MOST_EXACT_FAILURES = 4
_FREE_CELLS, _FEW_AXES = 16, 4
_SAMPLE_NUMBERS, _MOST_SAMPLES = 2**26, 2048
_DESCENT_STEPS, _DESCENT_POINTS = 16, 256


@dataclass(frozen=True)
class Outcome:
    """`point` is the counterexample, or for "unknown" a place where the search was stuck. `cause` is as `Examined`."""

    result: Result
    cells: int = 0
    point: Point | None = None
    cause: str = ""


class _Found(Exception):
    def __init__(self, examined: Examined) -> None:
        self.examined = examined


class Search:
    """A counterexample must also violate `excuse`, which says where the predicate is not real."""

    def __init__(
        self, subject: Subject, predicate: Predicate, deadline: Deadline, excuse: Predicate | None = None
    ) -> None:
        self._deadline, self.cells = deadline, Cells(subject, predicate, deadline)
        self.witnesses = Witnesses(
            subject, Predicate("or", parts=(excuse, predicate)) if excuse else predicate, deadline
        )
        self._sampler = Sampler(subject, self.cells.logic.atoms, deadline)
        box, inner = subject.variables.box, subject.variables.inner_box
        self._low, self._high = np.array(inner.lower), np.array(inner.upper)
        self._search = BranchAndBound(
            {"lower": np.array([box.lower]), "upper": np.array([box.upper]), "urgent": np.zeros(1, bool)}
        )
        self._rng = np.random.default_rng(0)
        self._noise = np.zeros(len(self.cells.logic.atoms))
        self._nearest, self._count, self._most_cells = math.inf, 0, math.inf
        self._stuck: Examined | None = None
        self._touch: Floats | None = None
        self._dropped_cells = False

    @np.errstate(all="ignore")
    def run(self) -> Outcome:
        search = self._search
        try:
            self._sample()
            search.run(
                self._urgent_step,
                batch=self.cells.enclosures.batch,
                deadline=self._deadline,
                done=lambda: self._count >= self._most_cells,
                status=lambda: f"{self._count:,} cells bounded, {search.frontier.count:,} open",
            )
        except _Found as found:
            return Outcome("fails", self._count, found.examined.point, found.examined.outcome)
        except TimeUp:
            pass
        if not (search.frontier.count or self._dropped_cells):
            return Outcome("holds", self._count)
        if self._stuck is None:
            return Outcome("timeout", self._count)
        result: Result = "fails" if self._stuck.outcome == "replays" else "unknown"
        return Outcome(result, self._count, self._stuck.point, self._stuck.outcome)

    def _sample(self) -> None:
        """Random points, half of them on faces and corners. They also tell the sizes of the atoms."""
        count = int(np.clip(_SAMPLE_NUMBERS // (_DESCENT_STEPS * self._sampler.cost), 16, _MOST_SAMPLES))
        shares = self._rng.random((count, len(self._low)))
        shares[0], shares[1::4], shares[2::4] = 0.5, shares[1::4].round(), 2 * shares[2::4] - 0.5
        points = self._clipped(self._low * (1 - shares) + self._high * shares)
        sizes = np.nan_to_num(np.abs(self._sampler(points)), posinf=0.0)
        offsets = [min(abs(nearest(atom.value)), 1e300) for atom in self.cells.logic.atoms]
        self._noise = _NOISE * (np.quantile(sizes, 0.9, axis=0) + offsets + (sizes.max(axis=0) == 0))
        self._offer(points, descend=True)

    def _urgent_step(self, parts: Parts) -> Parts:
        """The way down to the smallest cell has many steps, and they should not each take a whole batch."""
        urgent = parts["urgent"] if self._stuck is None and parts["urgent"].any() else np.ones_like(parts["urgent"])
        return joined([select(parts, ~urgent), self._step(select(parts, urgent))])

    def _step(self, parts: Parts) -> Parts:
        bounded = self.cells.bound(parts)
        self._count += len(parts["depth"])
        parts["urgent"] = np.zeros_like(parts["urgent"])
        judged, axes = bounded.judged, self.cells.axes
        parts["priority"], is_open = judged.bound.copy(), ~judged.proved
        if not is_open.any():
            return select(parts, is_open)
        centres = parts["lower"] / 2 + parts["upper"] / 2
        lowest = centres.copy()
        lowest[:, axes] += (judged.place[:, : len(axes)] * (parts["upper"] - parts["lower"])[:, axes]) / 2
        self._offer(self._clipped(np.vstack([centres[is_open], lowest[is_open]])))
        if judged.refuted.any():  # The best points may all lie on a kink, where nothing can be confirmed.
            self._examine(self._clipped(centres[judged.refuted.argmax()]))

        waits = self._close_exactly(parts, bounded, is_open) if self._stuck is None else np.zeros_like(is_open)
        ended = is_open & ~waits & (judged.refuted | ~self.cells.divisible(parts).any(axis=1))
        self._dropped_cells |= bool(ended.any())
        if ended.any() and self._stuck is None:
            self._give_up(Examined("exactly", tuple(map(exact, self._clipped(centres[ended.argmax()]).tolist()))))
        chosen = is_open & ~waits & ~ended
        pieces = self.cells.cut(select(parts, chosen), judged.scores[chosen][:, : len(axes)])
        # At the start, a few more cells take no longer to bound than two do.
        free = min(_FREE_CELLS, self.cells.enclosures.batch) * (self._count == 1 and len(axes) <= _FEW_AXES)
        while 0 < 2 * len(pieces["depth"]) <= free and self.cells.divisible(pieces).any(axis=1).all():
            pieces = self.cells.cut(pieces, np.zeros((len(pieces["depth"]), len(axes))))
        if self._touch is not None and self._stuck is None:
            # Where two sides touch along a line, the cells on it never close. One of them shows that soon.
            pieces["urgent"] |= ((pieces["lower"] <= self._touch) & (self._touch <= pieces["upper"])).all(axis=1)
        pieces["priority"][pieces["urgent"]] = -np.inf
        return joined([select(parts, waits), pieces])

    def _close_exactly(self, parts: Parts, bounded: Bounded, is_open: Marks) -> Marks:
        """Close cells that rounding alone keeps open. Returns those that have to wait for their turn.

        The pieces of one that stays open are urgent, to see soon whether they are stuck.
        """
        near = is_open & (self.cells.logic.margin(bounded.lows + self._noise) >= 0)
        waits, failures = near.copy(), 0
        for cell in sorted(np.flatnonzero(near).tolist(), key=lambda each: -parts["depth"][each]):
            self._deadline.check()
            waits[cell], is_open[cell] = False, not self.cells.holds_exactly(bounded, cell)
            parts["urgent"][cell], failures = True, failures + is_open[cell]
            if failures == _MOST_EXACT_FAILURES:
                break
        return waits

    def _offer(self, points: Floats, descend: bool = False) -> None:
        """Examine the best of the points, if it seems to fail or is a good deal nearer to that than any before."""
        margins, noise = self.witnesses.margins(points), float(self._noise.max(initial=0))
        point, margin = points[margins.argmin()], float(margins.min())
        if not (margin < -noise or max(margin, 0) < 0.75 * self._nearest):
            return
        if descend or margin < -noise:
            point, margin = self._descended(point, margin, len(points) if descend else _DESCENT_POINTS)
        self._nearest = min(self._nearest, max(margin, 0))
        self._touch = point if margin <= noise else self._touch
        self._examine(point)

    def _examine(self, point: Floats) -> None:
        found = self.witnesses.near(point, float(self._noise.max(initial=0)))
        if found.outcome == "fails":
            raise _Found(found)
        if found.outcome != "holds":
            self._give_up(found)

    def _descended(self, point: Floats, margin: float, count: int) -> tuple[Floats, float]:
        """A random search with ever shorter steps. A clear counterexample is worth more than the first."""
        for step in 0.6 ** np.arange(1, _DESCENT_STEPS + 1):
            self._deadline.check()
            moves = self._rng.normal(size=(max(8, count // 4), len(point))) * (self._high - self._low)
            points = self._clipped(point + step * moves * self._rng.random((len(moves), 1)))
            if (margins := self.witnesses.margins(points)).min() < margin:
                point, margin = points[margins.argmin()], float(margins.min())
        return point, margin

    def _give_up(self, found: Examined) -> None:
        """However small the cells get, they cannot do better than this point."""
        if self._stuck is None:
            self._most_cells = 2 * self._count + _LAST_BATCHES * self.cells.enclosures.batch
        if self._stuck is None or found.outcome == "replays":
            self._stuck = found

    def _clipped(self, points: Floats) -> Floats:
        return np.clip(points, self._low, self._high)
