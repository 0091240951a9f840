"""The interpolants of rows that fill a grid.

With t in [-1, 1]^d on a cell, the multilinear one is the sum of c_S t^S over the sets S of inputs. Any other is the
mean value at a random corner v whose mean is t, so the two differ by the twist, the sum of c_S (t^S - E v^S). For two
inputs that is -c_S Cov(v_i, v_j), and the covariance is greatest on the simplices of `method="mesh"` (Fréchet).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from provenet.fit.tables.cells import Cells, Curvature, Evaluate, Indices, Pieces, nearby_order
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import gamma

# |t^S - E v^S| <= 1 + exp(-2) for every S: for t >= 0 and a = sum (1 - t_i), t^S <= exp(-a) and E v^S >= 1 - min(a, 2).
_HIGHER_TWIST = 1.14


@dataclass(frozen=True, eq=False)
class Boxes(Pieces):
    """`values` are the multilinear ones, and bit i of a corner's number is its end along input i.

    `start` and `end` are the box in t. `pairs` has c_S for each two inputs, and `higher` bounds the rest of the twist.
    """

    lower: Floats
    upper: Floats
    start: Floats
    end: Floats
    pairs: Floats
    higher: Floats


@dataclass(frozen=True, eq=False)
class Grid(Cells[Boxes]):
    """It stands for the multilinear interpolant and that on the simplices of Kuhn, or for `every` one."""

    axes: tuple[Floats, ...]
    every: bool = False

    leeway, typical = 4.0, 0.5

    @classmethod
    def of(cls, points: Floats, values: Floats) -> "Grid | None":
        """None unless these sorted, distinct points fill a grid."""
        axes = tuple(np.unique(column) for column in points.T)
        if math.prod(map(len, axes)) != len(points):
            return None
        grid = cls(points, values, "multilinear or that of the mesh method, on the whole grid", axes)
        return grid if grid.twists else replace(grid, words="which is linear from row to row")

    @property
    def twists(self) -> bool:
        return sum(len(axis) > 1 for axis in self.axes) > 1

    def widened(self) -> "Grid":
        return replace(self, words="multilinear or linear on any simplices of each cell, on the whole grid", every=True)

    @cached_property
    def _counts(self) -> Indices:
        """Of the cells along each input. One that is constant has a cell of no width."""
        return np.maximum([len(axis) - 1 for axis in self.axes], 1)

    @cached_property
    def _strides(self) -> Indices:
        sizes = [len(axis) for axis in self.axes]
        return np.array([math.prod(sizes[i + 1 :]) * (size > 1) for i, size in enumerate(sizes)])

    @cached_property
    def _bits(self) -> Indices:
        return np.arange(2 ** len(self.axes))[:, None] >> np.arange(len(self.axes)) & 1

    def __len__(self) -> int:
        return int(self._counts.prod())

    def centres(self) -> Floats:
        first = self._first_nodes(np.arange(len(self)))
        return np.asarray(self.points[first] / 2 + self.points[first + self._strides.sum()] / 2)

    def _first_nodes(self, cells: Indices) -> Indices:
        return np.asarray(self._strides @ np.unravel_index(cells, tuple(self._counts)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        shares = np.clip(rng.uniform(-0.15, 1.15, (count, len(self.axes))), 0, 1)
        order = np.argsort(-shares, axis=1)
        steps = np.column_stack([self._first_nodes(np.resize(rng.permutation(len(self)), count)), self._strides[order]])
        return steps.cumsum(axis=1), -np.diff(np.take_along_axis(shares, order, 1), axis=1, prepend=1, append=0)

    def gradients(self, nodes: Indices) -> Floats:
        table, slopes = self.values.reshape(*map(len, self.axes), -1), []
        for i, axis in enumerate(self.axes):
            span = np.ptp(axis)
            slope = (
                np.gradient(table, axis / span, axis=i, edge_order=2 if len(axis) > 2 else 1) / span
                if span
                else 0 * table
            )
            slopes.append(slope.reshape(self.values.shape)[nodes])
        return np.stack(slopes, axis=1)

    def in_order(self) -> Indices:
        return nearby_order(np.indices(tuple(self._counts), float).reshape(len(self.axes), -1).T)

    def pieces(self, cells: Indices, errors: Floats) -> Boxes:
        d, corners = len(self.axes), self._first_nodes(cells)[:, None] + self._bits @ self._strides
        terms = values = self.values[corners]
        for i in range(d):
            low, high = np.moveaxis(terms.reshape(len(cells), -1, 2, 2**i, values.shape[2]), 2, 0)
            terms = np.stack([high + low, high - low], axis=2).reshape(values.shape) / 2
        first, second = np.triu_indices(d, 1)
        rounding = gamma(2**d * (d + 4)) * np.abs(values).max(axis=1)
        higher = _HIGHER_TWIST * np.abs(terms[:, self._bits.sum(axis=1) > 2]).sum(axis=1) + rounding
        lower, upper, ones = self.points[corners[:, 0]], self.points[corners[:, -1]], np.ones((len(cells), d))
        return Boxes(values, errors[corners], lower, upper, -ones, ones, terms[:, 2**first + 2**second], higher)

    def boxes(self, pieces: Boxes) -> tuple[Floats, Floats]:
        return pieces.lower, pieces.upper

    def reach(self, pieces: Boxes, curvature: Curvature) -> Floats:
        """Interpolating along one input after the other, each misses by at most h^2 / 8 of the second derivative."""
        sags = ((pieces.upper - pieces.lower) / curvature.radius)[:, None] ** 2 / 8
        bend, spread = (np.diagonal(part, axis1=2, axis2=3) for part in (curvature.hessian, curvature.spread))
        above = pieces.errors.max(axis=1) + (np.maximum(spread - bend, 0) * sags).sum(axis=2)
        below = (np.maximum(spread + bend, 0) * sags).sum(axis=2) - pieces.errors.min(axis=1)
        raised, lowered = self._twist(pieces, pieces.start, pieces.end)
        return np.maximum(above + raised, below + lowered)

    def at_centres(self, pieces: Boxes, evaluate: Evaluate) -> Floats:
        errors = evaluate(pieces.lower / 2 + pieces.upper / 2) - pieces.values.mean(axis=1)
        raised, lowered = self._twist(pieces, *[(pieces.start + pieces.end) / 2] * 2)
        return np.maximum(errors + raised, lowered - errors)

    def _twist(self, pieces: Boxes, start: Floats, end: Floats) -> tuple[Floats, Floats]:
        """How far the multilinear interpolant may lie above the others for t in a box, and how far below."""
        i, j = np.triu_indices(len(self.axes), 1)

        def least(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
            return np.minimum(np.minimum(a * b, c * d), 1)[:, :, None]

        most = least(1 - start[:, i], 1 + end[:, j], 1 + end[:, i], 1 - start[:, j])
        if self.every:
            fewest = -least(1 - start[:, i], 1 - start[:, j], 1 + end[:, i], 1 + end[:, j])
        else:
            fewest = least(1 - end[:, i], 1 + start[:, j], 1 + start[:, i], 1 - end[:, j])
        ends = -pieces.pairs * most, -pieces.pairs * fewest
        raised, lowered = np.maximum(*ends).sum(axis=1), -np.minimum(*ends).sum(axis=1)
        return np.maximum(raised + pieces.higher, 0), np.maximum(lowered + pieces.higher, 0)

    def halves(self, pieces: Boxes, evaluate: Evaluate) -> Boxes:
        axis = ((pieces.end - pieces.start) * (self._strides > 0)).argmax(axis=1)
        along, partners = np.eye(len(self.axes), dtype=bool)[axis], np.arange(len(self._bits)) ^ (1 << axis)[:, None]
        means = (pieces.values + np.take_along_axis(pieces.values, partners[:, :, None], 1)) / 2
        is_far = (self._bits.T[axis] == 1)[:, :, None]
        middle, centre = (pieces.lower + pieces.upper) / 2, (pieces.start + pieces.end) / 2
        near = {"upper": np.where(along, middle, pieces.upper), "end": np.where(along, centre, pieces.end)}
        far = {"lower": np.where(along, middle, pieces.lower), "start": np.where(along, centre, pieces.start)}
        both = replace(pieces, values=np.where(is_far, means, pieces.values), **near).joined(
            replace(pieces, values=np.where(is_far, pieces.values, means), **far)
        )
        corners = np.where(self._bits, both.upper[:, None], both.lower[:, None])
        return replace(both, errors=evaluate(corners) - both.values)
