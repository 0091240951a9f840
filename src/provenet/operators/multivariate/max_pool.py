"""Max-pooling as a tournament of maxima of two: a window of k values takes ceil(log2 k) rounds."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def rounds(windows: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    """For each round, the two rows of its pairs, as places among the winners of the last. A bye meets itself.

    >>> [pairs.tolist() for pairs in rounds(np.array([[4, 5, 6], [7, 7, 7]]))]
    [[[4, 6, 7], [5, 6, 7]], [[0, 2], [1, 2]]]
    """
    ordered = np.sort(windows, axis=1)
    distinct = np.diff(ordered, axis=1, prepend=-1) != 0
    window_of, places = np.nonzero(distinct)[0], ordered[distinct]
    while True:
        rank = np.arange(len(places)) - np.searchsorted(window_of, window_of)
        first = np.flatnonzero(rank % 2 == 0)
        second = first + (np.append(rank, 0)[first + 1] % 2)
        yield np.stack([places[first], places[second]])
        window_of, places = window_of[first], np.arange(len(first))
        if len(places) == len(windows):
            return
