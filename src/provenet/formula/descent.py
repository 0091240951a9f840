"""Branch and bound for the minimum of an expression over a box."""

import heapq
import math
from collections.abc import Callable, Mapping
from itertools import count

from provenet.formula.enclosure import enclose_all, enclose_gradient
from provenet.formula.expression import Expr, nodes
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import down, up

Ranges = Mapping[int, tuple[float, float]]

# Work is counted in edges of the graph times enclosures, never in seconds, so that results repeat.
FULL_EFFORT = 400_000


def split_point(low: float, high: float) -> float | None:
    """Where to halve an interval, if floats allow it. Kinks and poles like to sit at zero."""
    middle = 0.0 if low < 0 < high else low / 2 + high / 2
    return middle if low < middle < high else None


class Descent:
    """A search that can be resumed. At all times `bound <= minimum <= best`, and `point` attains `best`.

    `negative_at` is a point of negative value, if one was met. It shows what `best` cannot: -exp(-800) rounds up to 0.
    """

    def __init__(self, expression: Expr, ranges: Ranges) -> None:
        self._order = nodes(expression)
        self._cost = sum(1 + len(node.args) for node in self._order)
        self._ranges = {index: ranges[index] for index in sorted(expression.variables)}
        self._serial = count()
        self._open: list[tuple[float, int, int | None, Ranges]] = []
        self.work = 0
        self.best = math.inf
        self.point = _centre(self._ranges)
        self.negative_at: dict[int, float] | None = None
        self._examine(self._ranges, -math.inf)

    @property
    def bound(self) -> float:
        return self._open[0][0]

    def run(self, done: Callable[[], bool], effort: int = FULL_EFFORT) -> bool:
        """Refine until `done()`, until `effort` is spent in all, or until no float is left to split at."""
        while not done():
            bound, _, axis, ranges = self._open[0]
            if axis is None or self.work >= effort:
                return False
            heapq.heappop(self._open)
            low, high = ranges[axis]
            middle = split_point(low, high)
            assert middle is not None
            self._examine({**ranges, axis: (low, middle)}, bound)
            self._examine({**ranges, axis: (middle, high)}, bound)
        return True

    def proves(self, least: float, effort: int) -> bool:
        """Whether the minimum is shown to be at least `least`."""
        self.run(lambda: self.bound >= least or self.best < least, effort)
        return self.bound >= least

    def _enclose(self, ranges: Ranges) -> dict[Expr, Interval]:
        self.work += self._cost
        return enclose_all(self._order, {index: Interval.of(*ends) for index, ends in ranges.items()})

    def _examine(self, ranges: Ranges, bound: float) -> None:
        root, gradient = self._order[-1], None
        try:
            values = self._enclose(ranges)
            bound = max(bound, down(values[root].low))
            self.work += self._cost
            gradient = enclose_gradient(self._order, values)
            # Where the expression is monotone, its minimum lies on a face.
            face = {index: _lowest_part(ends, gradient[index]) for index, ends in ranges.items()}
            if face != ranges:
                ranges = face
                bound = max(bound, down(self._enclose(ranges)[root].low))
        except Unbounded:
            pass
        centre = _centre(ranges)
        try:
            value = self._enclose({index: (x, x) for index, x in centre.items()})[root]
            if (attained := up(value.high)) < self.best:
                self.best, self.point = attained, centre
            if self.negative_at is None and value.high < 0:
                self.negative_at = centre
            if gradient is not None:
                for index, ends in ranges.items():
                    value += gradient[index] * (Interval.of(*ends) - Interval.of(centre[index]))
                bound = max(bound, down(value.low))
        except Unbounded:
            pass
        # Among equal bounds the newest box goes first, which homes in on one pole instead of tracing them all.
        heapq.heappush(self._open, (bound, -next(self._serial), self._axis(ranges, gradient), ranges))

    def _axis(self, ranges: Ranges, gradient: dict[int, Interval] | None) -> int | None:
        def spread(index: int) -> float:
            low, high = ranges[index]
            if gradient is not None:
                return (high - low) * float(gradient[index].magnitude())
            return (high - low) / (self._ranges[index][1] - self._ranges[index][0])

        return max(
            (index for index, ends in ranges.items() if split_point(*ends) is not None), key=spread, default=None
        )


def _centre(ranges: Ranges) -> dict[int, float]:
    return {index: min(max(low / 2 + high / 2, low), high) for index, (low, high) in ranges.items()}


def _lowest_part(ends: tuple[float, float], slope: Interval) -> tuple[float, float]:
    low, high = ends
    return (low, low) if slope.low >= 0 else (high, high) if slope.high <= 0 else ends
