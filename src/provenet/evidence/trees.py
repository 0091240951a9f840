"""Trees of cuts that are grown until the checker's own test passes on each cell. All of the search is here."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from provenet.checker.fitted.cells import Retried
from provenet.core.errors import ProvenetError
from provenet.core.progress import Progress, silent
from provenet.fit.proof.partition import cut_points, decoded, encoded
from provenet.numerics.array_types import Floats

# From the corners of cells to a margin for each, which is not negative if the cell passes.
Test = Callable[[Floats, Floats], Floats]
_Symbols = NDArray[np.intp]

_AT_ZERO, _DEEPEST, _BATCH = 128, 2400, 1024
# The cells that may be tested for one tree, and for each that it starts from. Unlike a time, a count repeats.
_BUDGET, _BUDGET_FOR_EACH = 30_000, 10


class NoTree(ProvenetError):
    """The test still fails near a point."""


class Grower:
    """A `cover` for the checker. `trees` are those that it has grown, each from its hint if there is one.

    >>> grower = Grower()
    >>> grower("narrow", np.zeros((1, 1)), np.ones((1, 1)), lambda lower, upper: 0.5 - (upper - lower)[:, 0])
    >>> decoded(grower.trees["narrow"]).tolist()
    [1, 0, 0]
    """

    def __init__(self, hints: Mapping[str, str] | None = None, progress: Progress = silent) -> None:
        self.trees: dict[str, str] = {}
        self._hints, self._progress = hints or {}, progress

    @np.errstate(all="ignore")
    def __call__(self, name: str, lower: Floats, upper: Floats, test: Test) -> None:
        test, tree = partial(_in_batches, test), _Tree(lower, upper, decoded(self._hints.get(name)))
        lower, upper, cells, depths = tree.leaves
        budget, margins = _BUDGET + _BUDGET_FOR_EACH * len(cells), test(lower, upper)
        while (failing := ~(margins >= 0)).any():
            lower, upper, cells, depths = lower[failing], upper[failing], cells[failing], depths[failing] + 1
            self._progress(f"Writing the evidence, {tree.size:,} cells")
            allowed = _cuts_of(lower, upper)
            budget -= 2 * int(allowed.sum())
            if budget < 0 or not allowed.any(axis=1).all() or depths.max() > _DEEPEST:
                raise NoTree(f"the checker's test {name!r} fails near {lower[depths.argmax()].tolist()}")
            symbols, margins = tree.best_cuts(lower, upper, allowed, test)
            lower, upper = _halves(lower, upper, symbols)
            cells, depths = tree.cut(cells, symbols), depths.repeat(2)
        if tree.size > tree.roots:
            self.trees[name] = tree.text()


class _Tree:
    """The children of the node that was cut k-th are the nodes `roots` + 2k and the next."""

    def __init__(self, lower: Floats, upper: Floats, hint: _Symbols) -> None:
        self.roots = self.size = len(lower)
        self._cuts: list[tuple[_Symbols, _Symbols]] = []
        self._whole = lower.min(axis=0, initial=np.inf)[None], upper.max(axis=0, initial=-np.inf)[None]
        cells, levels = np.arange(self.roots), list[tuple[Floats, Floats, _Symbols, _Symbols]]()
        while len(cells) or not levels:
            symbols, hint = np.pad(hint[: len(cells)], (0, max(len(cells) - len(hint), 0))), hint[len(cells) :]
            is_cut = (symbols > 0) & (_axes(symbols) < lower.shape[1]) & (len(levels) < _DEEPEST)
            levels.append((lower[~is_cut], upper[~is_cut], cells[~is_cut], np.full((~is_cut).sum(), len(levels))))
            lower, upper = _halves(lower[is_cut], upper[is_cut], symbols[is_cut])
            cells = self.cut(cells[is_cut], symbols[is_cut])
        self.leaves = tuple(map(np.concatenate, zip(*levels, strict=True)))

    def cut(self, cells: _Symbols, symbols: _Symbols) -> _Symbols:
        self._cuts.append((cells, symbols))
        self.size += 2 * len(cells)
        return np.arange(self.size - 2 * len(cells), self.size)

    def best_cuts(
        self, lower: Floats, upper: Floats, allowed: NDArray[np.bool_], test: Test
    ) -> tuple[_Symbols, Floats]:
        """Sides are tried, the longest first, until both halves pass. Else the cut is the one that falls least short.

        Gives the cut of each cell, and the margins of the halves.
        """
        symbols = np.where((lower < 0) & (upper > 0), _AT_ZERO, 1) + np.arange(lower.shape[1])
        lengths = np.nan_to_num(self._lengths(lower, upper) / self._lengths(*self._whole))
        lengths = np.nan_to_num(lengths / lengths.max(axis=1, keepdims=True))
        every, margins = np.arange(len(lower)), np.full((*allowed.shape, 2), -np.inf)
        for sides in np.argsort(-lengths, axis=1, kind="stable").T:
            cells = np.flatnonzero(allowed[every, sides] & ~np.any(margins.min(axis=2) >= 0, axis=1))
            halves = _halves(lower[cells], upper[cells], symbols[cells, sides[cells]])
            margins[cells, sides[cells]] = test(*halves).reshape(-1, 2)
        shortfalls = np.where(np.isnan(margins), np.inf, np.maximum(-margins, 0)).clip(max=1e300).sum(axis=2)
        worst = np.where(allowed, shortfalls, 0).max(axis=1, keepdims=True)
        scores = 0.05 * lengths - np.nan_to_num(shortfalls / worst) + 0.2 * (margins >= 0).sum(axis=2)
        best = np.where(allowed, scores, -np.inf).argmax(axis=1)
        return symbols[every, best], margins[every, best].ravel()

    def text(self) -> str:
        return encoded(self.roots, *zip(*self._cuts, strict=True))

    def _lengths(self, lower: Floats, upper: Floats) -> Floats:
        keeps_sign = (self._whole[0] > 0) | (self._whole[1] < 0)
        return np.where(keeps_sign, np.abs(np.log(upper / lower)), upper / 2 - lower / 2)


def _in_batches(test: Test, lower: Floats, upper: Floats) -> Floats:
    """To cut a cell costs less than the checker's second try, unless its first try settles hardly any."""
    if isinstance(test, Retried):
        margins = _in_batches(test.quick, lower, upper)
        if np.count_nonzero(margins >= 0) < len(margins) / 10:
            left = ~(margins >= 0)
            margins[left] = np.fmax(margins[left], _in_batches(test.thorough, lower[left], upper[left]))
        return margins
    starts = range(0, len(lower), _BATCH)
    return np.concatenate([[], *(test(lower[k : k + _BATCH], upper[k : k + _BATCH]) for k in starts)])


def _axes(symbols: _Symbols) -> _Symbols:
    return np.where(symbols >= _AT_ZERO, symbols - _AT_ZERO, symbols - 1)


def _cuts_of(lower: Floats, upper: Floats) -> NDArray[np.bool_]:
    """Which sides of each cell can be cut."""
    middle = cut_points(lower, upper)
    return np.asarray((lower < middle) & (middle < upper) & (np.arange(lower.shape[1]) < _AT_ZERO - 1))


def _halves(lower: Floats, upper: Floats, symbols: _Symbols) -> tuple[Floats, Floats]:
    every, axes = np.arange(len(symbols)), _axes(symbols)
    low, high = lower[every, axes], upper[every, axes]
    cuts = np.where(symbols >= _AT_ZERO, np.clip(0.0, low, high), cut_points(low, high))
    lower, upper = lower.repeat(2, axis=0), upper.repeat(2, axis=0)
    upper[2 * every, axes] = lower[2 * every + 1, axes] = cuts
    return lower, upper
