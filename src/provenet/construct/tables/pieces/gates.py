"""Rows of one input as gates for a path of a given shape: what stands in its way, and its corners."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
from flint import fmpq

from provenet.construct.tables.pieces.links import Line, Walls, convex_links, fewest_links, hull
from provenet.numerics.array_types import Floats
from provenet.numerics.dyadic import as_integers, power_of_two, quotient

# The tolerance and the gaps have this many bits on the grid of integers, so that both can be cut finely.
_FINE_BITS = 56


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

    `allowed` is the error for all rows or for each, and with a `side` of 1 or -1 it has that sign. A tolerance is the
    half-width of the narrowest gate, in `unit`s; `tolerance` is the one given, and a smaller one narrows all gates
    alike. If they are `walled`, a path stays between the lines that join their ends.
    """

    def __init__(self, x: Floats, y: Floats, allowed: Floats, side: int, shape: Shape, walled: bool) -> None:
        self._shape, self._walled = shape, walled
        self._y_sign = shape.bend or shape.trend or 1
        self._x_sign = shape.trend * self._y_sign or 1
        x, y = self._x_sign * x, self._y_sign * y
        order = np.lexsort((y, x))
        starts = np.flatnonzero(np.append(True, np.diff(x[order]) != 0))
        self._least_rows, self._most_rows = order[starts], order[np.append(starts[1:], len(x)) - 1]

        self._x, self._x_exponent = as_integers(x[order[starts]])
        if walled and len(starts) > 1:
            finer = max(0, _FINE_BITS - np.diff(self._x).min().bit_length())
            self._x, self._x_exponent = self._x << finer, self._x_exponent - finer
        whole, exponent = as_integers(np.append(y, allowed))
        if finer := max(abs(side), _FINE_BITS - whole[len(y) :].min().bit_length()):
            whole <<= finer
        centres, radii = whole[: len(y)], whole[len(y) :] >> abs(side)
        if side:
            centres = centres + side * self._y_sign * radii
        self.tolerance: int = radii.min()
        self._least, self._most = centres[self._least_rows], centres[self._most_rows]
        if len(radii) > 1:
            self._least = self._least + (radii[self._least_rows] - self.tolerance)
            self._most = self._most - (radii[self._most_rows] - self.tolerance)
        self._floors, self._ceilings = self._most, self._least
        if shape.trend and not shape.bend:
            # A rising path that has cleared a bottom stays above it.
            self._floors = np.maximum.accumulate(self._most)
            self._ceilings = np.minimum.accumulate(self._least[::-1])[::-1]
        self._y_exponent = exponent - finer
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
        x, low, high = self._x.tolist(), (self._floors - tolerance).tolist(), (self._ceilings + tolerance).tolist()
        walls = Walls(x, low, high) if self._walled else None
        if self._shape.bend:
            return list(islice(convex_links(x, low, high, self._hull, walls), most))
        if walls and self._shape.trend:
            walls = Walls(x, (self._most - tolerance).tolist(), (self._least + tolerance).tolist())
        return list(islice(fewest_links(x, low, high, bool(self._shape.trend), walls), most))

    @cached_property
    def _hull(self) -> list[int]:
        """The lower hull of the gates' tops, which is the same for every tolerance."""
        return hull(self._x.tolist(), self._least.tolist(), range(len(self)), 1)

    def corners(self, path: list[Line]) -> tuple[Floats, Floats]:
        """The path's ends and knots, rounded to floats, from left to right in the rows' own coordinates."""
        ex, ey = self._x_exponent, self._y_exponent
        points = []
        for (offset, run, rise), (next_offset, next_run, next_rise) in pairwise(path):
            turn = rise * next_run - next_rise * run
            knot, value = next_offset * run - offset * next_run, next_offset * rise - offset * next_rise
            points.append((quotient(knot, turn, ex), quotient(value, turn, ey)))
        first, last = (
            (quotient(x, 1, ex), quotient(line.offset + line.rise * x, line.run, ey))
            for x, line in ((self._x[0], path[0]), (self._x[-1], path[-1]))
        )
        knots, values = np.array([first, *points, last])[:: self._x_sign].T
        return self._x_sign * knots + 0.0, self._y_sign * values + 0.0
