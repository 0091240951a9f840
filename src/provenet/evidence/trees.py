"""Trees of cuts that are grown until the checker's own test passes on each cell. All of the search is here."""

from collections.abc import Callable, Mapping

import numpy as np

from provenet.checker.fitted.cells import Retried
from provenet.checker.networks.covers import BATCH
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress, silent
from provenet.fit.proof.partition import AT_ZERO, CutTree, cut_points, halves
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.branch_and_bound import Parts, select

# From the corners of cells to a margin for each, which is not negative if the cell passes.
Test = Callable[[Floats, Floats], Floats]

_DEEPEST = 2400
_FEW = 64  # A call of a test costs about as much as so many more cells.
# The cells that may be tested for one tree, and for each that it starts from. Unlike a time, a count repeats.
_BUDGET, _BUDGET_FOR_EACH = 30_000, 10


class NoTree(ProvenetError):
    """The test still fails near a point."""


class Grower:
    """A `cover` for the checker. `trees` are those that it has grown, each from its hint if there is one.

    >>> grower = Grower()
    >>> grower("narrow", np.zeros((1, 1)), np.ones((1, 1)), lambda lower, upper: 0.5 - (upper - lower)[:, 0])
    >>> CutTree(np.zeros((1, 1)), np.ones((1, 1))).leaves(grower.trees["narrow"])["upper"].tolist()
    [[0.5], [1.0]]
    """

    def __init__(self, hints: Mapping[str, str] | None = None, progress: Progress = silent) -> None:
        self.trees: dict[str, str] = {}
        self._hints, self._progress = hints or {}, progress

    @np.errstate(all="ignore")
    def __call__(self, name: str, lower: Floats, upper: Floats, test: Test) -> None:
        tree = CutTree(lower, upper)
        cells = tree.leaves(self._hints.get(name))
        cells["margin"] = _margins(test, cells)
        budget = _BUDGET + _BUDGET_FOR_EACH * len(cells["node"])
        while (failing := ~(cells["margin"] >= 0)).any():
            self._progress(f"Writing the evidence, {len(lower) + tree.count:,} cells")
            cells = select(cells, failing)
            allowed = _sides_to_cut(cells["lower"], cells["upper"])
            budget -= 2 * int(allowed.sum())
            if budget < 0 or not allowed.any(axis=1).all() or cells["depth"].max() >= _DEEPEST:
                deepest = cells["lower"][cells["depth"].argmax()]
                raise NoTree(f"the checker's test {name!r} fails near {deepest.tolist()}")
            cells = _cut_best(tree, cells, allowed, test)
        if tree.count:
            self.trees[name] = tree.text()


def _cut_best(tree: CutTree, cells: Parts, allowed: Marks, test: Test) -> Parts:
    """Sides are tried, the longest first, until both halves pass.

    Else the cut falls least short among those that help a half, and if none does, it is of the longest side.
    """
    at_zero, lengths = (cells["lower"] < 0) & (cells["upper"] > 0), tree.lengths(cells)
    every, margins = np.arange(len(allowed)), np.full((*allowed.shape, 2), -np.inf)
    turns = lengths.shape[1] if len(every) > _FEW else 1
    for sides in np.split(np.argsort(-lengths, axis=1, kind="stable"), turns, axis=1):
        is_open = ~np.any(margins.min(axis=2) >= 0, axis=1, keepdims=True)
        tried, ranks = np.nonzero(allowed[every[:, None], sides] & is_open)
        place = tried, sides[tried, ranks]
        margins[place] = _margins(test, halves(select(cells, tried), place[1], at_zero[place])).reshape(-1, 2)
    shortfalls = _shortfalls(margins)
    shares = shortfalls.sum(axis=2) / np.where(allowed, shortfalls.sum(axis=2), 0).max(axis=1, keepdims=True)
    scores = 0.05 * lengths - np.nan_to_num(shares) + 0.2 * (margins >= 0).sum(axis=2)
    # The cut that is needed may do harm at first, so one that changes nothing would win for ever.
    helps = shortfalls.min(axis=2) < 0.9 * _shortfalls(cells["margin"])[:, None]
    best = np.where(allowed, np.where(helps, 3 + scores, lengths), -np.inf).argmax(axis=1)
    return tree.cut(cells, best, at_zero[every, best]) | {"margin": margins[every, best].ravel()}


def _shortfalls(margins: Floats) -> Floats:
    return np.where(np.isnan(margins), np.inf, -margins).clip(0, 1e300)


def _margins(test: Test, cells: Parts) -> Floats:
    if isinstance(test, Retried):
        # To cut a cell costs less than the checker's second try, unless the first settles hardly any.
        margins = _margins(test.quick, cells)
        if np.count_nonzero(left := ~(margins >= 0)) > max(0.9 * len(margins), _FEW):
            margins[left] = np.fmax(margins[left], _margins(test.thorough, select(cells, left)))
        return margins
    batches = (select(cells, slice(k, k + BATCH)) for k in range(0, len(cells["node"]), BATCH))
    return np.concatenate([[], *(test(batch["lower"], batch["upper"]) for batch in batches)])


def _sides_to_cut(lower: Floats, upper: Floats) -> Marks:
    middle = cut_points(lower, upper)
    return np.asarray((lower < middle) & (middle < upper) & (np.arange(lower.shape[1]) < AT_ZERO - 1))
