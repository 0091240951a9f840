"""The greatest value of a quantity over all regions: floats rule most regions out, and the rest are done exactly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenet.analyze.regions.cells import Cells
from provenet.analyze.regions.partition import Partition
from provenet.numerics.array_types import Floats

# Further regions that tie for the lead keep their float bounds, which are too high by some 1e-15 of their value.
MOST_TIES = 5_000


class Greatest(NamedTuple):
    lower: float
    upper: float
    region: int  # one whose value is at least `lower`
    cells: Cells  # these hold it as it was found again, at `place`
    place: int


def greatest(
    partition: Partition,
    bounds: Floats,
    detail: int,
    sharper: Callable[[Cells], Floats],
    exactly: Callable[[Cells, int], tuple[float, float]],
) -> Greatest:
    """Enclose the maximum, given an upper bound for each region.

    On cells that were found again with `detail`, `sharper` gives better bounds, and `exactly` the floats on either
    side of one region's value.
    """
    best = int(bounds.argmax())
    holder = partition.one(best, detail), 0
    lower, upper = exactly(*holder)
    rivals = np.flatnonzero(bounds > lower)
    rivals, ties, done = rivals[rivals != best], 0, 0
    for indices, cells in partition.visit(rivals, detail):
        if not len(cells):
            continue
        sharp = np.minimum(sharper(cells), bounds[indices])
        for rank, place in enumerate(np.argsort(-sharp).tolist()):
            if sharp[place] <= lower:
                break
            if rank and ties >= MOST_TIES:
                upper = max(upper, float(sharp[place]))
                break
            low, high = exactly(cells, place)
            ties, upper = ties + 1, max(upper, high)
            if low > lower:
                lower, best, holder = low, int(indices[place]), (cells, place)
        done += len(cells)
        partition.progress(f"Compared {done:,} of {len(rivals):,} close regions")
    return Greatest(lower, upper, best, *holder)
