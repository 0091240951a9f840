"""Trees that cut boxes into cells. Any tree covers its boxes, so a wrong one can only make a test fail."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from flint import fmpq

from ..formula.enclosures import Cell, lower_bound, margin
from ..formula.expression import Expression, nodes
from ..formula.intervals import Interval, above, below
from ..outcome import Rejected, require
from ..timing import keep_time
from .fields import unpack

# A test takes the lower and the upper corners of cells, as rows. A cell passes if its result is at least 0.
Test = Callable[[np.ndarray, np.ndarray], np.ndarray]
# A cover takes a name, the corners of boxes and a test. It returns only if the test holds on all of those boxes.
Cover = Callable[[str, np.ndarray, np.ndarray, Test], None]

MOST_NODES = 8_000_000
MOST_LEVELS = 2_500
MOST_CORNERS = 2**25  # Numbers in the lower corners of one level.
BATCH = 16_384


def cover_by(trees: dict[str, Any]) -> Cover:
    """The cover that reads the trees of the evidence."""

    def cover(name: str, lower: np.ndarray, upper: np.ndarray, test: Test) -> None:
        label = f"the tree {name!r}"
        tree = unpack(trees[name], MOST_NODES, label) if name in trees else bytes(len(lower))
        levels = list(_levels(np.frombuffer(tree, np.uint8), len(lower), lower.shape[1], label))
        for lows, highs in _cells(levels, lower, upper):
            keep_time()
            if len(failed := np.flatnonzero(~(test(lows, highs) >= 0))):
                ends = zip(lows[failed[0]].tolist(), highs[failed[0]].tolist(), strict=True)
                place = " x ".join(f"[{low!r}, {high!r}]" for low, high in ends)
                raise Rejected(f"the test {name!r} fails" + (place and f" on the cell {place}"))

    return cover


def _cells(levels: list[np.ndarray], lower: np.ndarray, upper: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The corners of all leaves. A batch takes them from several levels, since each call of a test is costly."""
    lows, highs = lower[:0], upper[:0]
    for level in levels:
        lows, highs = np.r_[lows, lower[level == 0]], np.r_[highs, upper[level == 0]]
        while len(lows) >= BATCH:
            yield lows[:BATCH], highs[:BATCH]
            lows, highs = lows[BATCH:], highs[BATCH:]
        lower, upper = _children(lower[level > 0], upper[level > 0], level[level > 0])
    if len(lows):
        yield lows, highs


def _levels(tree: np.ndarray, count: int, sides: int, label: str) -> Iterator[np.ndarray]:
    for _ in range(MOST_LEVELS):
        level, tree = tree[:count], tree[count:]
        require(len(level) == count, f"{label} lacks some of its nodes")
        require(count * sides <= MOST_CORNERS, f"{label} has too many nodes in one level")
        require(np.all(_side(level[level > 0]) < sides), f"{label} cuts a side that its boxes do not have")
        yield level
        count = 2 * int(np.count_nonzero(level))
        if not count:
            require(not len(tree), f"{label} goes on after its last node")
            return
    raise Rejected(f"{label} has more than {MOST_LEVELS:,} levels")


def _side(codes: np.ndarray) -> np.ndarray:
    return np.where(codes < 128, codes - 1, codes - 128)


def _children(lower: np.ndarray, upper: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, side = np.arange(len(codes)), _side(codes)
    low, high = lower[rows, side], upper[rows, side]
    with np.errstate(all="ignore"):
        mean = np.sqrt(abs(low)) * np.sqrt(abs(high))
        cases = [codes >= 128, (low > 0) & (high > 16 * low), (high < 0) & (low < 16 * high)]
        cut = np.clip(np.select(cases, [0.0, mean, -mean], low / 2 + high / 2), low, high)
    lower, upper = np.repeat(lower, 2, axis=0), np.repeat(upper, 2, axis=0)
    upper[2 * rows, side] = lower[2 * rows + 1, side] = cut
    return lower, upper


def at_least(cover: Cover, name: str, g: Expression, box: Cell, least: fmpq, strict: bool = False) -> None:
    """Prove that g has a value on the whole box, and is at least `least` there, or above it if `strict`."""
    order, read = nodes(g), sorted(g.variables)

    def test(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        ends = zip(lower.tolist(), upper.tolist(), strict=True)
        cells = (dict(zip(read, map(Interval.of, low, high), strict=True)) for low, high in ends)
        return np.array([margin(lower_bound(order, cell, least), least, strict) for cell in cells])

    cover(name, np.array([[below(box[i].low) for i in read]]), np.array([[above(box[i].high) for i in read]]), test)
