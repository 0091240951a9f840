"""From a point that floats propose to a witness that is known to meet a case."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import enclose_at
from provenet.analyze.search.goal import rounded
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.property import Case, Constraint
from provenet.graph.graph import Graph
from provenet.graph.replay import replay
from provenet.network.rounding import FLOAT32, FLOAT64, Precision
from provenet.numerics.array_types import Floats

Point = tuple[Fraction, ...]


class Replay:
    """On a graph with a runtime's rounding, a witness must meet the case exactly and in that precision too."""

    def __init__(self, graph: Graph, case: Case, deadline: Deadline) -> None:
        self._graph, self._case, self._deadline = graph, case, deadline

    def witness_near(self, point: Sequence[float | Fraction]) -> Point | None:
        """The first that will do of the point in the model's type, in float32, in float64, and as it is.

        Each is taken as far as the box allows.
        """
        return self._first(point, self.meets)

    def sure_witness_near(self, point: Sequence[float | Fraction]) -> Point | None:
        return self._first(point, self.meets_surely)

    def meets(self, x: Point) -> bool:
        """Whether it is proved that the exact outputs at x meet a clause, and a runtime's are at least seen to."""
        if not self._meets_exactly(x):
            return False
        if not self._graph.precisions or self.meets_surely(x):
            return True
        point = np.array([x], np.float64)
        y = self._graph(point)[0]
        # Other orders of summation will stray about as far as these.
        stray = 2 * np.abs(replay(self._graph, point[0]) - y).max(axis=0)
        return self._meets_between(x, y - stray, y + stray)

    def meets_surely(self, x: Point) -> bool:
        """Whether the outputs meet a clause however a runtime rounds."""
        return self._inside(x) and self._meets_between(x, *enclose_outputs(self._graph, *rounded(x)))

    def _first(self, point: Sequence[float | Fraction], will_do: Callable[[Point], bool]) -> Point | None:
        tried: set[Point] = set()
        for candidate in self._candidates(point):
            if candidate not in tried and will_do(candidate):
                return candidate
            tried.add(candidate)
        return None

    def _inside(self, x: Point) -> bool:
        return all(low <= value <= high for low, value, high in zip(self._case.lower, x, self._case.upper, strict=True))

    def _meets_between(self, x: Point, lower: Floats, upper: Floats) -> bool:
        """For all outputs between the bounds; with the bounds swapped, whether any might."""
        if not np.isfinite([lower, upper]).all():
            return False
        ends = [list(map(Fraction, end.tolist())) for end in (lower, upper)]
        return any(all(each.admits(_extreme(each, x, *ends)) for each in clause) for clause in self._case.clauses)

    @cached_property
    def _exact(self) -> Graph:
        return self._graph.exact()

    def _meets_exactly(self, x: Point) -> bool:
        case = self._case
        if not self._inside(x):
            return False
        lower, upper = enclose_outputs(self._exact, *rounded(x))
        if self._meets_between(x, lower, upper):
            return True
        if np.isfinite([lower, upper]).all() and not self._meets_between(x, upper, lower):
            return False
        try:
            y = self._graph.evaluate_exactly(x, self._deadline.check)
        except ProvenetError:  # an activation without rational values
            return False
        return any(all(each.admits(each.excess(x, y)) for each in clause) for clause in case.clauses)

    def _candidates(self, point: Sequence[float | Fraction]) -> Iterator[Point]:
        sides = zip(point, self._case.lower, self._case.upper, self._open_sides, strict=True)
        inside = [(min(max(Fraction(x), low), high), low, high, is_open) for x, low, high, is_open in sides]
        kinds = (*(each for each in self._graph.precisions if each.unit > FLOAT32.unit), FLOAT32, FLOAT64)
        for first in range(len(kinds)):
            yield tuple(_float_near(*side, kinds[first:]) for side in inside)
        yield tuple(side[0] for side in inside)

    @cached_property
    def _open_sides(self) -> list[bool]:
        strict = {j for clause in self._case.clauses for each in clause if each.strict for j, _ in each.inputs}
        return [j in strict for j in range(len(self._case.lower))]


def enclose_outputs(graph: Graph, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The outputs on a box so small that it is a point but for rounding."""
    least, most = enclose_at(graph, boxes(lower, upper))
    return least[0], most[0]


def _extreme(constraint: Constraint, x: Point, lower: list[Fraction], upper: list[Fraction]) -> Fraction:
    """The greatest excess for outputs between the bounds; with the bounds swapped, the least."""
    terms = [weight * (upper if weight > 0 else lower)[index] for index, weight in constraint.outputs]
    return sum(terms + [weight * x[index] for index, weight in constraint.inputs], constraint.constant)


def _float_near(x: Fraction, low: Fraction, high: Fraction, is_open: bool, kinds: tuple[Precision, ...]) -> Fraction:
    for kind in kinds:
        for candidate in kind.neighbours(float(x)):
            value = Fraction(candidate)
            if low < value < high or (not is_open and value in (low, high)):
                return value
    return (low + high) / 2 if is_open and x in (low, high) else x
