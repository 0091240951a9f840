"""Half the largest gap between the two Lipschitz envelopes on a box: the worst-case error of Theorem 9.5.

The upper envelope is at most the mean of any of its cones, and the lower one at least the mean of any of its own.
The difference of such means is a sum of convex functions of one coordinate each, so its maximum on a cell takes
two values for each axis. `search` proposes cells and cones; `upper_bound` and `lower_bound` alone are trusted.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.construct.tables.lipschitz.distances import distances
from provenet.core.deadline import Deadline
from provenet.core.errors import CheckError
from provenet.core.printing import format_outward
from provenet.core.progress import Progress
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import BranchAndBound, Parts
from provenet.numerics.rounding import TINY, gamma

_CLOSE_ENOUGH = 1.01
# In coordinates visited. A pass over a cell's rows costs as much as this many more.
_WORK, _OVERHEAD = 6e8, 15_000


def upper_bound(x: Floats, y: Floats, constant: float, tree: list[int]) -> float:
    """The bound that a tree proves on the rows' box.

    In preorder, -1 - j halves a cell along axis j, and a leaf is a count r followed by r pairs of rows.
    """
    cells, position, bound = [(x.min(axis=0), x.max(axis=0))], 0, 0.0
    while cells:
        low, high = cells.pop()
        code, position = tree[position], position + 1
        if code < 0:
            cells += reversed(_halves(low, high, -1 - code))
            continue
        rows, position = tree[position : position + 2 * code], position + 2 * code
        if code == 0 or len(rows) != 2 * code:
            raise CheckError("the stored cells are malformed")
        cones = x[rows]
        # Unlike sum, cumsum adds in one order on every platform.
        ends = [np.cumsum(np.abs(end - cones), axis=0)[-1] for end in (low, high)]
        reach, rises = constant * math.fsum(np.maximum(*ends)), y[rows[::2]] - y[rows[1::2]]
        slack = gamma(2 * code + 10) * (reach + math.fsum(np.abs(rises)))
        bound = max(bound, (reach + math.fsum(rises) + slack) / (2 * code) + TINY)
    return bound


def lower_bound(x: Floats, y: Floats, constant: float, point: Floats) -> float:
    """Half the gap at a point. Both envelopes fit the rows, so any network misses one of them by that much."""
    reach, y = constant * distances(point[None], x.T)[0], y - y.min()
    slack = gamma(x.shape[1] + 10) * (reach.max() + y.max())
    return max(0.0, float(((reach + y).min() + (reach - y).min()) / 2 - slack - TINY))


@dataclass(eq=False)
class _Cell:
    low: Floats
    high: Floats
    rows: NDArray[Any]
    bound: float = math.inf
    code: list[int] = field(default_factory=list)
    halves: tuple["_Cell", ...] = ()


def search(x: Floats, y: Floats, constant: float, share: float, progress: Progress) -> tuple[list[int], Floats]:
    """A tree for `upper_bound` and a point for `lower_bound`, found with a share of the usual effort."""
    state = _Search(x, y - y.min(), constant)
    root = _Cell(x.min(axis=0), x.max(axis=0), np.arange(len(x)))
    state.examine(root)
    state.climb(root.low, root.high)
    cells = BranchAndBound(_as_parts((root,), 0))
    cells.run(
        state.split,
        deadline=Deadline(progress=progress),
        done=lambda: -cells.bound <= _CLOSE_ENOUGH * state.best + state.noise or state.work >= _WORK * share,
        status=lambda: f"Enclosing the worst-case error in [{', '.join(format_outward(state.best, -cells.bound, 3))}]",
    )
    state.climb(root.low, root.high)

    tree, stack = [], [root]
    while stack:
        tree += (cell := stack.pop()).code
        stack += reversed(cell.halves)
    return tree, state.point


def _as_parts(cells: tuple[_Cell, ...], depth: int) -> Parts:
    bounds = np.array([cell.bound for cell in cells])
    return {"cell": np.array(cells), "priority": -bounds, "depth": np.full(len(cells), depth)}


class _Search:
    def __init__(self, x: Floats, y: Floats, constant: float) -> None:
        self.columns, self.y, self.constant = np.ascontiguousarray(x.T), y, constant
        self.best, self.point, self.work = 0.0, x[0], 0
        self.noise = 1e-13 * (y.max() + constant * np.ptp(x, axis=0).sum())
        self.rounds = min(2 + len(self.columns), 24)

    def split(self, part: Parts) -> Parts:
        (cell,) = part["cell"]
        axis = int((cell.high - cell.low).argmax())
        sides = _halves(cell.low, cell.high, axis)
        cell.halves = tuple(_Cell(low, high, cell.rows, cell.bound, cell.code) for low, high in sides)
        cell.code, cell.rows = [-1 - axis], cell.rows[:0]
        for half in cell.halves:
            self.examine(half)
        return _as_parts(cell.halves, part["depth"][0] + 1)

    def examine(self, cell: _Cell) -> None:
        """Drop the cones that are nowhere the lowest in the cell, and look for a good mean of the others."""
        columns, y = self.columns[:, cell.rows], self.y[cell.rows]
        from_low, from_high = columns - cell.low[:, None], cell.high[:, None] - columns
        far = self.constant * np.maximum(from_low, from_high).sum(axis=0)
        near = self.constant * np.maximum(-np.minimum(from_low, from_high), 0).sum(axis=0)
        keep = (near + y <= (far + y).min() + self.noise) | (near - y <= (far - y).min() + self.noise)
        self.work += 4 * (columns.size + _OVERHEAD)
        if not keep.all():
            cell.rows, columns, y = cell.rows[keep], columns[:, keep], y[keep]

        # Fictitious play: the worst corner for the cones so far is answered by the cones that are lowest there.
        ends, sums = np.array([cell.low, cell.high]), np.zeros((2, len(columns)))
        point, rise, chosen = (cell.low + cell.high) / 2, 0.0, []
        for count in range(1, self.rounds + 1):
            reach = self.constant * np.abs(columns - point[:, None]).sum(axis=0)
            above, below = int((reach + y).argmin()), int((reach - y).argmin())
            self._offer((reach[above] + y[above] + reach[below] - y[below]) / 2, point)
            self.work += columns.size + _OVERHEAD
            chosen += [int(cell.rows[above]), int(cell.rows[below])]
            sums += np.abs(ends - columns[:, above]) + np.abs(ends - columns[:, below])
            rise += y[above] - y[below]
            if (bound := (rise + self.constant * np.maximum(sums[0], sums[1]).sum()) / (2 * count)) < cell.bound:
                cell.bound, cell.code = bound, [count, *chosen]
            if cell.bound <= _CLOSE_ENOUGH * self.best:
                break
            point = np.where(sums[0] > sums[1], cell.low, cell.high)

    def climb(self, low: Floats, high: Floats) -> None:
        """Move the best point along one axis at a time."""
        for scale in (1, 1, 1, 0.1, 0.01, 0.001):
            reach = self.constant * np.abs(self.columns - self.point[:, None]).sum(axis=0)
            for axis, column in enumerate(self.columns):
                steps = np.linspace(-scale, scale, 17) * (high[axis] - low[axis])
                places = np.unique(np.clip(self.point[axis] + steps, low[axis], high[axis]))
                trials = reach + self.constant * (np.abs(places[:, None] - column) - np.abs(self.point[axis] - column))
                gaps = ((trials + self.y).min(axis=1) + (trials - self.y).min(axis=1)) / 2
                if gaps[k := int(gaps.argmax())] > self.best:
                    self._offer(gaps[k], np.where(np.arange(len(low)) == axis, places[k], self.point))
                    reach = trials[k]

    def _offer(self, gap: float, point: Floats) -> None:
        if gap > self.best:
            self.best, self.point = gap, point


def _halves(low: Floats, high: Floats, axis: int) -> list[tuple[Floats, Floats]]:
    middle, top = low.copy(), high.copy()
    middle[axis] = top[axis] = min(max((low[axis] + high[axis]) / 2, low[axis]), high[axis])
    return [(low, top), (middle, high)]
