"""From a point that floats propose to one at which a predicate is proved to fail."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from flint import fmpq

from provenet.analyze.statements.enclosures import Enclosures
from provenet.analyze.statements.logic import Logic, decided
from provenet.analyze.statements.subject import Sampler, Subject
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.formula.predicate import Predicate
from provenet.formula.rational import Ends, enclose_exactly
from provenet.formula.statements.calls import Call
from provenet.graph.graph import Graph
from provenet.graph.replay import ORDERS, replay
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import as_fraction, down, exact, nearest, up
from provenet.numerics.spans import Spans

Point = tuple[fmpq, ...]
_MOST_DIGITS = 7


class Examined(NamedTuple):
    """At a point the predicate holds or fails however a runtime rounds, or fails exactly and in replays.

    Otherwise it is too close to tell: by the runtime's "rounding" alone, or "exactly" too.
    """

    outcome: Literal["holds", "fails", "replays", "rounding", "exactly"]
    point: Point


class Witnesses:
    def __init__(self, subject: Subject, predicate: Predicate, deadline: Deadline) -> None:
        self._subject, self._deadline, self._logic = subject, deadline, Logic(predicate)
        self._sampler = Sampler(subject, self._logic.atoms, deadline)
        self._rounds = any(graph.precisions for graph in subject.graphs_in(self._logic.atoms))

    @cached_property
    def _as_run(self) -> Enclosures:
        return Enclosures(self._subject, self._logic.atoms, ())

    @cached_property
    def _exact(self) -> Enclosures:
        return Enclosures(self._subject.exact(), self._logic.atoms, ()) if self._rounds else self._as_run

    @property
    def trusts_library(self) -> bool:
        """Of the points that it has examined."""
        return any(vars(self)[name].trusts_library for name in ("_as_run", "_exact") if name in vars(self))

    def margins(self, points: Floats) -> Floats:
        return np.nan_to_num(self._logic.margin(self._sampler(points)), nan=np.inf, posinf=np.inf, neginf=-np.inf)

    def near(self, x: Floats, noise: float) -> Examined:
        """What is found at x, unless a point with fewer digits fails about as clearly. Margins err by `noise`."""
        *shorter, own = self._candidates(x)
        margins = self.margins(np.array([list(map(nearest, each)) for each in (*shorter, own)]))
        enough = margins[-1] * 0.9 if margins[-1] < -noise else noise
        for point in [each for each, margin in zip(shorter, margins, strict=False) if margin <= enough][:2]:
            if (found := self.at(point)).outcome == "fails":
                return found
        return self.at(own)

    def at(self, point: Point) -> Examined:
        # A range such as pi:pi holds no rational number, and stands for itself.
        sides = zip(point, self._subject.variables.sides, strict=True)
        own = {k: (x, x) if s.inner_low <= s.inner_high else (s.low, s.high) for k, (x, s) in enumerate(sides)}
        if self._rounds and (surely := self._decided(self._sides(self._as_run, own))) is not None:
            return Examined("holds" if surely else "fails", point)
        ranges = self._sides(self._exact, own)
        if (exactly := self._decided(ranges)) is None:
            exactly = self._decided(self._with_exact_outputs(ranges))
        if exactly is None:
            return Examined("exactly", point)
        if not self._rounds:
            return Examined("holds" if exactly else "fails", point)
        return Examined("replays" if not exactly and self._decided(self._replayed(own)) is False else "rounding", point)

    def _decided(self, sides: dict[int, Ends]) -> bool | None:
        return decided(self._logic.predicate, lambda atom, _: enclose_exactly(atom, sides))

    def _sides(self, enclosures: Enclosures, own: dict[int, Ends]) -> dict[int, Ends]:
        lower, upper = np.array([[(down(low), up(high)) for low, high in own.values()]]).transpose(2, 0, 1)
        return rational_sides(enclosures(lower, upper, self._deadline).variables, 0) | own

    def _with_exact_outputs(self, sides: dict[int, Ends]) -> dict[int, Ends]:
        sides = dict(sides)
        for step, places in self._subject.calls.needed(self._logic.atoms).items():
            if isinstance(step, Call) and len(step.jet) == 1:
                args = [enclose_exactly(each, sides) for each in step.jet[0]]
                x = [as_fraction(each[0]) for each in args if each and each[0] == each[1]]
                with suppress(ProvenetError):  # an activation without rational values
                    graph = self._subject.exact_graphs[step.model]
                    y = graph.evaluate_exactly(x, self._deadline.check) if len(x) == len(args) else ()
                    sides.update({k: (exact(value),) * 2 for k, value in zip(places, y, strict=False)})
        return sides

    def _replayed(self, own: dict[int, Ends]) -> dict[int, Ends]:
        """Other orders of summation will stray about as far as those of the replays."""

        def run(graph: Graph, x: Floats) -> Floats:
            return np.vstack([graph(x[:1]), *(replay(graph, row)[k] for k, row in enumerate(x[1:]))])

        points = np.tile([nearest(low) for low, _ in own.values()], (1 + ORDERS, 1))
        y, *others = self._sampler.all_variables(points, run)
        stray = 2 * np.abs(others - y).max(axis=0)
        return rational_sides(Spans((y - stray)[None], (y + stray)[None]), 0) | own

    def _candidates(self, x: Floats) -> Iterator[Point]:
        """The point in ever more digits of its ranges' widths, and at last as it is."""
        variables, seen = self._subject.variables, set[Point]()
        box = variables.inner_box
        scales = [Decimal(high - low).adjusted() for low, high in zip(box.lower, box.upper, strict=True)]
        for digits in range(1, _MOST_DIGITS):
            point = self._inside([round(Fraction(v), digits - s) for v, s in zip(x.tolist(), scales, strict=True)], x)
            if point not in seen:
                seen.add(point)
                yield point
        yield self._inside(x.tolist(), x)

    def _inside(self, values: Sequence[float | Fraction], x: Floats) -> Point:
        """A coordinate of x that is the last float of its range stands for the range's own end."""
        variables, found = self._subject.variables, list[fmpq]()
        for k, side in enumerate(variables.sides):
            if x[k] <= variables.inner_box.lower[k] or x[k] >= variables.inner_box.upper[k]:
                found.append(side.inner_low if x[k] <= variables.inner_box.lower[k] else side.inner_high)
            else:
                found.append(min(max(exact(values[k]), side.inner_low), side.inner_high))
        return tuple(found)


def rational_sides(ranges: Spans, row: int) -> dict[int, Ends]:
    """Those of one cell that are known."""
    low, high = ranges.low[row], ranges.high[row]
    return {k: (exact(float(low[k])), exact(float(high[k]))) for k in np.flatnonzero(np.isfinite(low + high)).tolist()}
