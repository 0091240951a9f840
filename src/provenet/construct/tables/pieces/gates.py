"""Rows of one input as gates for a path of a given shape: what stands in its way, and its corners."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
from flint import fmpq

from provenet.construct.tables.pieces.links import Line, convex_links, fewest_links, hull
from provenet.numerics.array_types import Floats
from provenet.numerics.dyadic import as_integers, power_of_two, quotient

# The tolerance has at least this many bits on the grid of integers, so that it can be lowered in fine steps.
_TOLERANCE_BITS = 56


@dataclass(frozen=True)
class Shape:
    """The signs asked of a function's slope and of its curvature; 0 asks nothing."""

    trend: int = 0
    bend: int = 0

    @property
    def words(self) -> list[str]:
        both = ("", "increasing", "decreasing")[self.trend], ("", "convex", "concave")[self.bend]
        return [word for word in both if word]


@dataclass(frozen=True)
class Obstacle:
    """No function of the shape comes closer than `error` to all of these rows, which are counted from 0."""

    error: fmpq
    rows: tuple[int, ...]


class Gates:
    """The rows in exact integers, mirrored so that the shape asked for is increasing, convex, or both.

    A tolerance is a whole number of `unit`s; `tolerance` is the one given.
    """

    def __init__(self, x: Floats, y: Floats, tol: float, shape: Shape) -> None:
        self._shape = shape
        self._y_sign = shape.bend or shape.trend or 1
        self._x_sign = shape.trend * self._y_sign or 1
        x, y = self._x_sign * x, self._y_sign * y
        order = np.lexsort((y, x))
        starts = np.flatnonzero(np.append(True, np.diff(x[order]) != 0))
        self._least_rows, self._most_rows = order[starts], order[np.append(starts[1:], len(x)) - 1]

        self._x, self._x_exponent = as_integers(x[order[starts]])
        whole_y, exponent = as_integers(np.append(y, tol))
        if finer := max(0, _TOLERANCE_BITS - whole_y[-1].bit_length()):
            whole_y <<= finer
        self._least, self._most = whole_y[self._least_rows], whole_y[self._most_rows]
        self._floors, self._ceilings = self._most, self._least
        if shape.trend and not shape.bend:
            # A rising path that has cleared a bottom stays above it.
            self._floors = np.maximum.accumulate(self._most)
            self._ceilings = np.minimum.accumulate(self._least[::-1])[::-1]
        self._y_exponent = exponent - finer
        self.tolerance: int = whole_y[-1]
        self.unit = power_of_two(self._y_exponent)

    def __len__(self) -> int:
        return len(self._x)

    def obstacle(self) -> Obstacle:
        """The rows that set the least tolerance for the shape."""
        peaks = np.maximum.accumulate(self._most) if self._shape.trend else self._most
        drops = peaks - self._least
        k = int(drops.argmax())
        peak = int(self._most[: k + 1].argmax()) if self._shape.trend else k
        excess, rows = fmpq(drops[k]), [self._most_rows[peak], self._least_rows[k]]
        if self._shape.bend:
            x, least, most = self._x.tolist(), self._least.tolist(), self._most.tolist()
            for a, b in pairwise(self._hull):
                run, rise = x[b] - x[a], least[b] - least[a]
                heights = [(most[q] - least[a]) * run - rise * (x[q] - x[a]) for q in range(a + 1, b)]
                if heights and (height := fmpq(max(heights), run)) > excess:
                    q = a + 1 + heights.index(max(heights))
                    excess, rows = height, [self._least_rows[a], self._most_rows[q], self._least_rows[b]]
        return Obstacle(excess * self.unit / 2, tuple(sorted(map(int, rows))))

    def path(self, tolerance: int, most: int | None = None) -> list[Line]:
        """The fewest lines within a tolerance that no obstacle exceeds. The search stops at `most` lines."""
        return list(islice(self._links(tolerance, slice(None)), most))

    def confirms(self, path: list[Line]) -> bool:
        """Whether the few gates that shaped a path take as many lines even at the full tolerance."""
        chosen = sorted({0, *(gate for line in path for gate in line.gates)})
        return sum(1 for _ in self._links(self.tolerance, chosen)) == len(path)

    def _links(self, tolerance: int, chosen: slice | list[int]) -> Iterator[Line]:
        x = self._x[chosen].tolist()
        low, high = (self._floors[chosen] - tolerance).tolist(), (self._ceilings[chosen] + tolerance).tolist()
        if not self._shape.bend:
            return fewest_links(x, low, high, bool(self._shape.trend))
        return convex_links(x, low, high, self._hull if len(x) == len(self) else hull(x, high, range(len(x)), 1))

    @cached_property
    def _hull(self) -> list[int]:
        """The lower hull of the gates' tops, which is the same for every tolerance."""
        return hull(self._x.tolist(), self._least.tolist(), range(len(self)), 1)

    def corners(self, path: list[Line]) -> tuple[Floats, Floats]:
        """The path's ends and knots, rounded to floats, from left to right in the rows' own coordinates."""
        ex, ey = self._x_exponent, self._y_exponent
        points = []
        for (offset, run, rise, _), (next_offset, next_run, next_rise, _) in pairwise(path):
            turn = rise * next_run - next_rise * run
            knot, value = next_offset * run - offset * next_run, next_offset * rise - offset * next_rise
            points.append((quotient(knot, turn, ex), quotient(value, turn, ey)))
        first, last = (
            (quotient(x, 1, ex), quotient(line.offset + line.rise * x, line.run, ey))
            for x, line in ((self._x[0], path[0]), (self._x[-1], path[-1]))
        )
        knots, values = np.array([first, *points, last])[:: self._x_sign].T
        return self._x_sign * knots + 0.0, self._y_sign * values + 0.0
