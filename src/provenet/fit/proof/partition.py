"""Cutting a box into cells until a claim is proved on each, and the tree of those cuts as a short text."""

import base64
import math
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.numerics.array_types import Floats, Integers, Marks
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, divisible, joined, select

MOST_CELLS, _DEEPEST = 4_000_000, 500
# A side whose ends differ by more than this factor is cut at their geometric mean.
DECADES = 16.0
# The symbol of a cut is 1 + its axis, or this + its axis if it lies at 0.
AT_ZERO = 128


class Judgement(NamedTuple):
    """For each cell: whether it is settled, a score for cutting each side, and an order, the least first."""

    closed: Marks
    scores: Floats
    priority: Floats


class Stuck(Exception):
    """The cells around these points cannot be cut any further, or there are too many."""

    def __init__(self, points: Floats) -> None:
        self.points = points


def cut_points(lower: Floats, upper: Floats) -> Floats:
    """IEEE 754 fixes them, so that a tree of cuts means the same cells everywhere."""
    with np.errstate(over="ignore"):
        geometric = ((lower > 0) & (upper > DECADES * lower)) | ((upper < 0) & (lower < DECADES * upper))
        mean = np.copysign(np.sqrt(np.abs(lower)) * np.sqrt(np.abs(upper)), upper)
    return np.clip(np.where(geometric, mean, lower / 2 + upper / 2), lower, upper)


def halves(parts: Parts, axes: Integers, at_zero: Marks) -> Parts:
    """The two halves of each cell, the lower one first. They meet at the side's `cut_points`, or nearest to 0."""
    every = np.arange(len(axes))
    low, high = parts["lower"][every, axes], parts["upper"][every, axes]
    found = select(parts, every.repeat(2))
    cuts = np.where(at_zero, np.clip(0.0, low, high), cut_points(low, high))
    found["upper"][2 * every, axes] = found["lower"][2 * every + 1, axes] = cuts
    return found


class CutTree:
    """The cuts of some boxes. A cell is a part that has the number of its "node" too, and the boxes are the first."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self._boxes: Parts = {"lower": lower, "upper": upper, "node": np.arange(len(lower))}
        self._boxes["depth"] = np.zeros(len(lower), int)
        self._whole = lower.min(axis=0, initial=np.inf), upper.max(axis=0, initial=-np.inf)
        # The nodes that were cut and their symbols, in batches. The k-th has the nodes 2k and 2k + 1 after the boxes.
        self._cuts: list[tuple[Integers, Integers]] = []
        self.count = 0

    def leaves(self, hint: str | None) -> Parts:
        """Cut the boxes as the `text` of a tree says. Whatever that is, these cells cover them."""
        level, symbols, leaves = self._boxes, _decoded(hint), list[Parts]()
        sides = level["lower"].shape[1]
        while (count := len(level["node"])) or not leaves:
            codes = np.pad(symbols[:count], (0, max(count - len(symbols), 0)))
            at_zero = (codes >= AT_ZERO) & (sides < AT_ZERO)
            axes = codes - np.where(at_zero, AT_ZERO, 1)
            is_cut = (axes >= 0) & (axes < sides) & (level["depth"] < _DEEPEST)
            leaves.append(select(level, ~is_cut))
            level, symbols = self.cut(select(level, is_cut), axes[is_cut], at_zero[is_cut]), symbols[count:]
        return joined(leaves)

    def cut(self, parts: Parts, axes: Integers, at_zero: Marks) -> Parts:
        found = halves(parts, axes, at_zero)
        found["node"] = len(self._boxes["node"]) + 2 * self.count + np.arange(2 * len(axes))
        found["depth"] += 1
        self._cuts.append((parts["node"], axes + np.where(at_zero, AT_ZERO, 1)))
        self.count += len(axes)
        return found

    def lengths(self, parts: Parts) -> Floats:
        """Those of each cell's sides, the longest being 1. Each is a share of the whole, on its own kind of scale."""
        is_logarithmic = (self._whole[0] > 0) | (self._whole[1] < 0)
        own, whole = (
            np.where(is_logarithmic, np.abs(np.log(upper / lower)), upper / 2 - lower / 2)
            for lower, upper in ((parts["lower"], parts["upper"]), self._whole)
        )
        shares = np.nan_to_num(own / whole)
        return np.nan_to_num(shares / shares.max(axis=1, keepdims=True))

    def text(self) -> str:
        """The nodes level by level, with 0 for a leaf and its symbol for a cut, as bytes in zlib and Base64."""
        level, levels = self._boxes["node"], []
        size = len(level) + 2 * self.count
        symbols, children = np.zeros(size, np.uint8), np.zeros(size, np.intp)
        nodes, cuts = map(np.concatenate, zip(*self._cuts, strict=True))
        symbols[nodes], children[nodes] = cuts, np.arange(len(level), size, 2)
        while len(level):
            levels.append(symbols[level])
            level = (children[level[symbols[level] > 0], None] + np.arange(2)).ravel()
        return base64.b64encode(zlib.compress(np.concatenate(levels).tobytes(), 9)).decode()


class Partition:
    """Cells that cover a box. It starts from those of `hint`, if that is the `text` of a partition."""

    def __init__(self, box: Box, hint: str | None = None) -> None:
        self._tree = CutTree(np.array([box.lower]), np.array([box.upper]))
        self._search = BranchAndBound(self._tree.leaves(hint))

    @property
    def cells(self) -> int:
        return 1 + self._tree.count

    @property
    def least_priority(self) -> float:
        """Among all cells, closed or open. An open cell has that of its parent."""
        return self._search.bound

    def refine(
        self,
        judge: Callable[[Floats, Floats], Judgement],
        batch: int,
        deadline: Deadline,
        activity: str | Callable[[], str],
        most: int = MOST_CELLS,
    ) -> None:
        """Cut until `judge`, which takes the corners of cells, has closed them all. Raises `Stuck` or `TimeUp`."""

        def step(parts: Parts) -> Parts:
            closed, scores, priority = judge(parts["lower"], parts["upper"])
            parts["priority"] = np.nan_to_num(priority, nan=-math.inf, posinf=1e308, neginf=-math.inf)
            parts, scores = self._search.close(parts, closed), scores[~closed]
            sides = divisible(parts)
            hopeless = ~sides.any(axis=1) | (parts["depth"] >= _DEEPEST) | (self.cells > most)
            if hopeless.any():
                raise Stuck(cut_points(parts["lower"], parts["upper"])[hopeless])
            # Where the scores say nothing, the longest side goes first.
            scores = np.nan_to_num(scores / scores.max(axis=1, keepdims=True)) + 0.01 * self._tree.lengths(parts)
            return self._tree.cut(parts, np.where(sides, scores, -1).argmax(axis=1), np.zeros(len(scores), bool))

        status = activity if callable(activity) else lambda: f"{activity}: {self.cells:,} cells"
        self._search.run(step, batch=batch, deadline=deadline, status=status)

    def text(self) -> str:
        return self._tree.text()


def _decoded(text: str | None) -> Integers:
    """A damaged text is no hint."""
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text or ""), MOST_CELLS // 2)
    except (ValueError, TypeError, zlib.error):
        data = b""
    return np.frombuffer(data, np.uint8).astype(np.intp)


def scattered(box: Box, count: int) -> Floats:
    """Seeded points of the box, many on its faces. Half are spread on a logarithmic scale, where a side has one."""
    lower, upper = np.array(box.lower), np.array(box.upper)
    shares = np.clip(np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(box))), 0, 1)
    points = lower * (1 - shares) + upper * shares
    with np.errstate(all="ignore"):
        logarithmic = lower * (upper / lower) ** shares[::2]
    points[::2] = np.where((lower > 0) | (upper < 0), logarithmic, points[::2])
    return np.clip(points, lower, upper)
