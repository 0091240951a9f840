"""From a point that floats propose to a witness that is known to meet a case."""

from collections.abc import Iterator, Sequence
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
from provenet.numerics.array_types import Floats

Point = tuple[Fraction, ...]


class Replay:
    def __init__(self, graph: Graph, case: Case, deadline: Deadline) -> None:
        self._graph, self._case, self._deadline = graph, case, deadline

    def witness_near(self, point: Sequence[float | Fraction]) -> Point | None:
        """The first that will do of the point in float32, as far as the box allows, in float64, and as it is."""
        return next((candidate for candidate in dict.fromkeys(self._candidates(point)) if self.meets(candidate)), None)

    def meets(self, x: Point) -> bool:
        """Whether it is proved that the network's exact outputs at x meet a clause."""
        case = self._case
        if not all(low <= value <= high for low, value, high in zip(case.lower, x, case.upper, strict=True)):
            return False
        lower, upper = enclose_outputs(self._graph, *rounded(x))
        if np.isfinite([lower, upper]).all():
            ends = [list(map(Fraction, end.tolist())) for end in (lower, upper)]
            if any(all(each.admits(_extreme(each, x, *ends)) for each in clause) for clause in case.clauses):
                return True
            if not any(all(each.admits(_extreme(each, x, *ends[::-1])) for each in clause) for clause in case.clauses):
                return False
        try:
            y = self._graph.evaluate_exactly(x, self._deadline.check)
        except ProvenetError:  # an activation without rational values
            return False
        return any(all(each.admits(each.excess(x, y)) for each in clause) for clause in case.clauses)

    def _candidates(self, point: Sequence[float | Fraction]) -> Iterator[Point]:
        sides = zip(point, self._case.lower, self._case.upper, self._open_sides, strict=True)
        inside = [(min(max(Fraction(x), low), high), low, high, is_open) for x, low, high, is_open in sides]
        for kinds in ((np.float32, np.float64), (np.float64,)):
            yield tuple(_float_near(*side, kinds) for side in inside)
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


def _float_near(x: Fraction, low: Fraction, high: Fraction, is_open: bool, kinds: tuple[type, ...]) -> Fraction:
    for kind in kinds:
        nearest = kind(float(x))
        for candidate in (nearest, *(np.nextafter(nearest, kind(end)) for end in (np.inf, -np.inf))):
            if np.isfinite(candidate):
                value = Fraction(float(candidate))
                if low < value < high or (not is_open and value in (low, high)):
                    return value
    return (low + high) / 2 if is_open and x in (low, high) else x
