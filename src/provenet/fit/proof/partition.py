"""Cutting a box into cells until a claim is proved on each, and the tree of those cuts as a short text."""

import base64
import math
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, divisible, select

MOST_CELLS, _DEEPEST = 4_000_000, 500
# A side whose ends differ by more than this factor is cut at their geometric mean.
DECADES = 16.0


class Judgement(NamedTuple):
    """For each cell: whether it is settled, a score for cutting each side, and an order, the least first."""

    closed: NDArray[np.bool_]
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


class Partition:
    """Cells that cover a box. It starts from those of `hint`, if that is the `text` of a partition."""

    def __init__(self, box: Box, hint: str | None = None) -> None:
        self._root: Parts = {"lower": np.array([box.lower]), "upper": np.array([box.upper]), "node": np.zeros(1, int)}
        self._root["depth"] = np.zeros(1, int)
        self._logarithmic = (self._root["lower"] > 0) | (self._root["upper"] < 0)
        # The nodes that were cut and their axes. The children of the k-th are the nodes 2k + 1 and 2k + 2.
        self._nodes: list[NDArray[np.intp]] = []
        self._axes: list[NDArray[np.intp]] = []
        self.cells = 1
        self._search = BranchAndBound(self._leaves(decoded(hint)))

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
            lengths = np.nan_to_num(self._lengths(parts) / self._lengths(self._root))
            scores = np.nan_to_num(scores / scores.max(axis=1, keepdims=True))
            scores += 0.01 * np.nan_to_num(lengths / lengths.max(axis=1, keepdims=True))
            return self._cut(parts, np.where(sides, scores, -1).argmax(axis=1))

        status = activity if callable(activity) else lambda: f"{activity}: {self.cells:,} cells"
        self._search.run(step, batch=batch, deadline=deadline, status=status)

    def text(self) -> str:
        """A cut's symbol is 1 + its axis."""
        return encoded(1, self._nodes, [1 + axes for axes in self._axes])

    def _lengths(self, parts: Parts) -> Floats:
        lower, upper = parts["lower"], parts["upper"]
        return np.where(self._logarithmic, np.abs(np.log(upper / lower)), upper / 2 - lower / 2)

    def _cut(self, parts: Parts, axes: NDArray[np.intp]) -> Parts:
        every = np.arange(len(axes))
        cuts = cut_points(parts["lower"][every, axes], parts["upper"][every, axes])
        halves = select(parts, every.repeat(2))
        halves["upper"][2 * every, axes] = halves["lower"][2 * every + 1, axes] = cuts
        halves["node"], halves["depth"] = 2 * self.cells - 1 + np.arange(2 * len(axes)), halves["depth"] + 1
        self._nodes.append(parts["node"])
        self._axes.append(axes)
        self.cells += len(axes)
        return halves

    def _leaves(self, symbols: NDArray[np.intp]) -> Parts:
        """Whatever the symbols are, these cells cover the box."""
        level, leaves = self._root, []
        while count := len(level["node"]):
            axes = np.pad(symbols[:count], (0, max(count - len(symbols), 0))) - 1
            is_cut = (axes >= 0) & (axes < level["lower"].shape[1]) & (level["depth"] < _DEEPEST)
            leaves.append(select(level, ~is_cut))
            level, symbols = self._cut(select(level, is_cut), axes[is_cut]), symbols[count:]
        return {name: np.concatenate([each[name] for each in leaves]) for name in self._root}


def encoded(roots: int, nodes: Sequence[NDArray[np.intp]], cuts: Sequence[NDArray[np.intp]]) -> str:
    """A tree level by level, with 0 for a leaf and its symbol for a cut, as bytes in zlib and Base64.

    The `nodes` and their `cuts` come in batches. The children of the k-th are the nodes `roots` + 2k and the next.
    """
    count = sum(map(len, nodes))
    symbols, children = np.zeros(roots + 2 * count, np.uint8), np.zeros(roots + 2 * count, np.intp)
    if count:
        cut = np.concatenate(nodes)
        symbols[cut], children[cut] = np.concatenate(cuts), roots + 2 * np.arange(count)
    level: NDArray[np.intp] = np.arange(roots)
    levels = []
    while len(level):
        levels.append(symbols[level])
        level = (children[level[symbols[level] > 0], None] + np.arange(2)).ravel()
    return base64.b64encode(zlib.compress(np.concatenate(levels).tobytes(), 9)).decode()


def decoded(text: str | None) -> NDArray[np.intp]:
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
