"""Pieces (Petersen and Zech, Definition 6.1): regions joined across facets where the map stays the same."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from provenet.analyze.regions.output import EXACT_MAPS
from provenet.analyze.regions.partition import Partition
from provenet.numerics.array_types import Integers
from provenet.numerics.rounding import SAFETY

_NUMBERS_AT_ONCE = 2**20


def piece_of_each_region(partition: Partition) -> Integers:
    """The pieces are numbered from 0, in the order of their first regions."""
    partition.progress("Matching neighbouring regions")
    _, pairs = partition.neighbours()
    step = 1 + _NUMBERS_AT_ONCE // partition.cells.maps[0].size
    chunks = np.split(pairs, range(step, len(pairs), step))
    pairs = np.concatenate([chunk[~_surely_differ(partition, chunk)] for chunk in chunks])
    names = _exact_names(partition, np.unique(pairs))
    a, b = pairs[names[pairs[:, 0]] == names[pairs[:, 1]]].T
    if not len(a):
        # As in most trained networks, which then need not wait for SciPy's graph routines to load.
        return np.arange(len(partition))
    graph = sparse.coo_array((np.ones(len(a), dtype=bool), (a, b)), shape=(len(partition),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def _surely_differ(partition: Partition, pairs: Integers) -> np.ndarray:
    a, b = partition.cells.maps[pairs.T]
    with np.errstate(over="ignore"):
        distance = np.abs(a[..., :-1] - b[..., :-1]) @ partition.program.extent[2]
        return ((distance > (a[..., -1] + b[..., -1]) * SAFETY) & np.isfinite(distance)).any(axis=1)


def _exact_names(partition: Partition, regions: Integers) -> Integers:
    """Numbers for the given regions that are equal just where their exact maps are."""
    names, done = np.full(len(partition), -1), 0
    known: dict[bytes, int] = {}
    for indices, cells in partition.visit(regions, EXACT_MAPS):
        stored, ends = cells.digits.astype(np.int32).tobytes(), (4 * cells.starts[:, 2]).tolist()
        names[indices] = [known.setdefault(stored[a:b], len(known)) for a, b in pairwise(ends)]
        done += len(cells)
        partition.progress(f"Compared {done:,} of {len(regions):,} maps exactly")
    return names
