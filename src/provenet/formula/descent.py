"""Branch and bound for the minimum of an expression over a box."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from provenet.formula.enclosure import enclose_all, enclose_gradient
from provenet.formula.expression import Expr, nodes
from provenet.numerics.branch_and_bound import BranchAndBound, Parts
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
        self.work = 0
        self.best = math.inf
        self.point = _centre(self._ranges)
        self.negative_at: dict[int, float] | None = None
        self._stuck = False
        self._search = BranchAndBound(self._parts([self._ranges], -math.inf, 0))

    @property
    def bound(self) -> float:
        return self._search.bound

    def run(self, done: Callable[[], bool], effort: int = FULL_EFFORT) -> bool:
        """Refine until `done()`, until `effort` is spent in all, or until no float is left to split at."""
        if done():
            return True
        self._search.run(self._split, done=lambda: self._stuck or self.work >= effort or done())
        return done()

    def proves(self, least: float, effort: int) -> bool:
        """Whether the minimum is shown to be at least `least`."""
        self.run(lambda: self.bound >= least or self.best < least, effort)
        return self.bound >= least

    def _split(self, part: Parts) -> Parts:
        ranges, axis = part["ranges"][0], part["axis"][0]
        if axis is None:
            self._stuck = True
            return part
        low, high = ranges[axis]
        middle = split_point(low, high)
        halves = [{**ranges, axis: ends} for ends in ((low, middle), (middle, high))]
        return self._parts(halves, part["priority"].item(), part["depth"].item() + 1)

    def _parts(self, boxes: Sequence[Ranges], bound: float, depth: int) -> Parts:
        bounds, faces, axes = zip(*(self._examine(ranges, bound) for ranges in boxes), strict=True)
        return {
            "priority": np.array(bounds),
            "depth": np.array([depth] * len(boxes)),
            "ranges": np.array(faces, object),
            "axis": np.array(axes, object),
        }

    def _enclose(self, inputs: dict[int, Interval]) -> dict[Expr, Interval]:
        self.work += self._cost
        return enclose_all(self._order, inputs)

    def _examine(self, ranges: Ranges, bound: float) -> tuple[float, Ranges, int | None]:
        """A lower bound on the box, the face that holds its minimum, and the axis to split that along."""
        root, gradient = self._order[-1], None
        try:
            sides = _intervals(ranges)
            values = self._enclose(sides)
            bound = max(bound, down(values[root].low))
            self.work += self._cost
            gradient = enclose_gradient(self._order, values)
            # Where the expression is monotone, its minimum lies on a face.
            face = {index: _lowest_part(ends, gradient[index]) for index, ends in ranges.items()}
            if face != ranges:
                ranges, sides = face, _intervals(face)
                bound = max(bound, down(self._enclose(sides)[root].low))
        except Unbounded:
            pass
        centre = _centre(ranges)
        try:
            point = {index: Interval.of(x) for index, x in centre.items()}
            value = self._enclose(point)[root]
            if (attained := up(value.high)) < self.best:
                self.best, self.point = attained, centre
            if self.negative_at is None and value.high < 0:
                self.negative_at = centre
            if gradient is not None:
                for index, side in sides.items():
                    value += gradient[index] * (side - point[index])
                bound = max(bound, down(value.low))
        except Unbounded:
            pass
        return bound, ranges, self._axis(ranges, gradient)

    def _axis(self, ranges: Ranges, gradient: dict[int, Interval] | None) -> int | None:
        def spread(index: int) -> float:
            low, high = ranges[index]
            if gradient is not None:
                return (high - low) * float(gradient[index].magnitude())
            return (high - low) / (self._ranges[index][1] - self._ranges[index][0])

        return max(
            (index for index, ends in ranges.items() if split_point(*ends) is not None), key=spread, default=None
        )


def _intervals(ranges: Ranges) -> dict[int, Interval]:
    return {index: Interval.of(*ends) for index, ends in ranges.items()}


def _centre(ranges: Ranges) -> dict[int, float]:
    return {index: min(max(low / 2 + high / 2, low), high) for index, (low, high) in ranges.items()}


def _lowest_part(ends: tuple[float, float], slope: Interval) -> tuple[float, float]:
    low, high = ends
    return (low, low) if slope.low >= 0 else (high, high) if slope.high <= 0 else ends
