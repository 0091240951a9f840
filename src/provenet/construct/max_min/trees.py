"""Maxima or minima of many groups of nonnegative neurons at once (after Petersen and Zech, Lemma 5.11).

Saved proofs are about exactly these layers, so their layout must not change.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.network import Layer
from provenet.numerics.rounding import UNIT_ROUNDOFF


def extrema(values: Any, sizes: ArrayLike, which: Literal["max", "min"]) -> tuple[list[Layer], Any]:
    """ReLU layers, and the matrix that reads the extremum of each group off the last of them.

    Each row of the sparse matrix `values` picks one neuron, and the groups are runs of `sizes` rows. For a, b >= 0,
    max(a, b) = relu(a) + relu(b - a) and min(a, b) = relu(a) - relu(a - b).

    >>> (layer,), readout = extrema(sparse.eye_array(3, format="csr"), [2, 1], "min")
    >>> readout @ layer.apply(np.array([5.0, 2.0, 7.0]))
    array([2., 7.])
    """
    counts, sign = np.asarray(sizes), 1.0 if which == "max" else -1.0
    layers = []
    while counts.max() > 1:
        place = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        leads = place % 2 == 0
        first, second = np.flatnonzero(leads), np.flatnonzero(~leads)
        weight = sparse.vstack([values[first], sign * (values[second] - values[second - 1])])
        layers.append(Layer(weight, None, "relu"))
        rows = np.concatenate([np.arange(len(first)), np.cumsum(leads)[second] - 1])
        signs = np.repeat([1.0, sign], [len(first), len(second)])
        values = sparse.csr_array((signs, (rows, np.arange(len(rows)))))
        counts = (counts + 1) // 2
    return layers, values


def extrema_rounding(layers: int) -> float:
    """What float64 adds to the error in so many such layers and their readout, relative to the largest value.

    Neither operation enlarges an earlier error. A layer adds gamma_3 on four terms and gamma_1 on two, below 15 u.
    """
    return 15 * UNIT_ROUNDOFF * (layers + 1)
