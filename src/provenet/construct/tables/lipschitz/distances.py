"""Distances between rows in the 1-norm, summed in a fixed order so that every platform gets the same floats."""

import numpy as np

from provenet.core.progress import Progress
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import gamma

_BLOCK = 2**15


def distances(points: Floats, columns: Floats) -> Floats:
    """From each of the points, of shape (n, d), to each of the rows whose coordinates `columns` holds as (d, m)."""
    total = np.zeros((len(points), columns.shape[1]))
    term = np.empty_like(total)
    for coordinates, column in zip(points.T, columns, strict=True):
        total += np.abs(np.subtract(coordinates[:, None], column, out=term), out=term)
    return total


def steepest_pairs(x: Floats, y: Floats, progress: Progress, *, labels: bool = False) -> list[tuple[float, int, int]]:
    """For each target, an upper bound on |y_i - y_j| / |x_i - x_j| (9.2.2), and two rows that all but attain it.

    The inputs must be distinct. With `labels`, any two different targets count as 2 apart.
    """
    columns, targets = np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)
    best = [(0.0, 0, 0)] * len(targets)
    step = max(1, _BLOCK // len(x))
    for start in range(0, len(x), step):
        progress(f"Comparing row {start + 1:,} of {len(x):,} with the others")
        apart = distances(x[start : start + step], columns[:, start:])
        np.fill_diagonal(apart, np.inf)
        for k, target in enumerate(targets):
            rises = np.abs(target[start : start + step, None] - target[start:])
            with np.errstate(over="ignore"):
                slopes = (2.0 * (rises > 0) if labels else rises) / apart
            i, j = divmod(int(slopes.argmax()), slopes.shape[1])
            if slopes[i, j] > best[k][0]:
                best[k] = float(slopes[i, j]), start + i, start + j
    # The floor covers a quotient that underflows.
    floors = np.where(np.ptp(y, axis=0) > 0, 1e-200, 0.0).tolist()
    margin = 1 + gamma(x.shape[1] + 6)
    return [(max(slope * margin, floor), i, j) for (slope, i, j), floor in zip(best, floors, strict=True)]
