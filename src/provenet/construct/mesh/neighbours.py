"""Which cells lie near each other: their widened bounding boxes meet. Found in a balanced tree of boxes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from provenet.construct.mesh.jit import compiled
from provenet.core.errors import LimitError
from provenet.core.mesh import Mesh
from provenet.core.progress import Progress
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import SAFETY

# A box is widened on each side by this share of its width. Saved proofs depend on it.
REACH = 1 / 8
PAIRS = 1_000_000_000
_PAIRS_AT_ONCE = 1 << 20
# The pairs of more cells will need the compiled loops anyway.
_FEW_CELLS = 250


class Block(NamedTuple):
    """Cell `cells[i]` is near the cells `others[starts[i]:starts[i + 1]]`, itself among them."""

    cells: Integers
    starts: Integers
    others: Integers


class Neighbours:
    def __init__(self, mesh: Mesh) -> None:
        corners = mesh.points[mesh.cells]
        low, high = corners.min(axis=1), corners.max(axis=1)
        margin = np.nextafter((high - low) * (REACH * SAFETY), np.inf)
        low, high = np.nextafter(low - margin, -np.inf), np.nextafter(high + margin, np.inf)
        self._order = _tree_order(corners.mean(axis=1))

        # Node i has the children 2i and 2i + 1. It holds its lower corner, then minus its upper corner.
        leaves = 1 << (len(low) - 1).bit_length()
        self._boxes = np.full((2 * leaves, 2 * mesh.dimension), np.inf)
        self._boxes[leaves : leaves + len(low)] = np.hstack([low, -high])[self._order]
        while leaves > 1:
            level = self._boxes[leaves : 2 * leaves]
            self._boxes[leaves // 2 : leaves] = np.minimum(level[::2], level[1::2])
            leaves //= 2

    def blocks(self, activity: str, progress: Progress) -> Iterator[Block]:
        """Every cell once, with all that are near it. A block is overwritten by the next."""
        count, done, pairs = len(self._order), 0, 0
        starts, others = np.zeros(count + 1, np.int64), np.empty(count + _PAIRS_AT_ONCE, np.int64)
        while done < count:
            progress(f"{activity}: cell {done:,} of {count:,}")
            taken = _search(self._boxes, self._order, done, starts, others)
            pairs += int(starts[taken])
            if pairs > PAIRS:
                raise LimitError(
                    f"more than the limit of {PAIRS:,} pairs of cells lie near each other; "
                    "use a mesh with fewer long, slanted cells"
                )
            yield Block(self._order[done : done + taken], starts, others)
            done += taken

    def around(self, points: Floats) -> tuple[Integers, Integers]:
        """Each pair of a row of `points` and a cell whose widened box holds it."""
        signed, leaves = np.hstack([points, -points]), len(self._boxes) // 2
        rows: Integers = np.arange(len(points))
        nodes = np.ones_like(rows)
        for level in range(leaves.bit_length()):
            if level:
                rows, nodes = np.repeat(rows, 2), np.column_stack([2 * nodes, 2 * nodes + 1]).ravel()
            holds = (self._boxes[nodes] <= signed[rows]).all(axis=1)
            rows, nodes = rows[holds], nodes[holds]
        return rows, self._order[nodes - leaves]


def _tree_order(centres: Floats) -> Integers:
    """An order in which each aligned run of 2^k cells is compact. It affects only speed."""
    count = len(centres)
    extent = np.ptp(centres, axis=0)
    columns = (centres / np.where(extent > 0, extent, 1)).T.copy()
    order, run = np.arange(count), 1 << (count - 1).bit_length()
    while run > 2:
        whole = count // run * run
        for part in (order[:whole].reshape(-1, run), order[whole:].reshape(1, -1)):
            if part.size:
                widest = np.argmax([np.ptp(column[part], axis=1) for column in columns], axis=0)
                ranks = np.argsort(columns[widest[:, None], part], axis=1, kind="stable")
                part[:] = np.take_along_axis(part, ranks, axis=1)
        run //= 2
    return order


@compiled(lambda boxes, order, *_: 5e-5 * len(order) * boxes.shape[1] if len(order) <= _FEW_CELLS else np.inf)
def _search(boxes: Floats, order: Integers, first: int, starts: Integers, others: Integers) -> int:
    leaves, d = len(boxes) // 2, boxes.shape[1] // 2
    taken = found = 0
    while first + taken < len(order) and found + len(order) <= len(others):
        own, node = leaves + first + taken, 1
        while node:
            meets = True
            for axis in range(d):
                meets &= (boxes[node, axis] <= -boxes[own, d + axis]) & (boxes[own, axis] <= -boxes[node, d + axis])
            if meets and node < leaves:
                node *= 2
                continue
            if meets:
                others[found] = order[node - leaves]
                found += 1
            while node & 1:
                node >>= 1
            if node:
                node += 1
        taken += 1
        starts[taken] = found
    return taken


@compiled(lambda cells, starts, *_: 1e-6 * starts[len(cells)])
def colour(cells: Integers, starts: Integers, others: Integers, colours: Integers, taken_for: Integers) -> None:
    """Give each cell the least colour that no cell near it has. Both arrays start at -1."""
    for i in range(len(cells)):
        t = cells[i]
        for at in range(starts[i], starts[i + 1]):
            if colours[others[at]] >= 0:
                taken_for[colours[others[at]]] = t
        least = 0
        while taken_for[least] == t:
            least += 1
        colours[t] = least


def colours_clash(block: Block, colours: Integers) -> bool:
    """Whether some cell has the colour of one near it, other than itself."""
    starts = block.starts[: len(block.cells) + 1]
    own = np.repeat(block.cells, np.diff(starts))
    others = block.others[: len(own)]
    return bool(((colours[own] == colours[others]) & (own != others)).any())
