"""Maxima or minima of many groups of values at once, as ReLU layers (after Petersen and Zech, Lemma 5.11)."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.network.activations import RELU
from provenet.network.layer import Layer
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import UNIT_ROUNDOFF


def extrema(
    values: sparse.csr_array,
    sizes: ArrayLike,
    which: Literal["max", "min"],
    *,
    bias: Floats | None = None,
    signed: bool = False,
) -> tuple[list[Layer], sparse.csr_array]:
    """Layers for the extrema of many groups at once, and the matrix that reads them off the last layer.

    The groups are runs of `sizes` entries of `values @ x + bias`; a bias needs a group of two or more. A round takes
    max(a, b) = a + relu(b - a) or min(a, b) = a - relu(a - b) of neighbours. One neuron carries a: a ReLU, so that the
    entries must be nonnegative, or with `signed` an identity neuron.

    Saved proofs are about exactly these layers, so their layout must not change.

    >>> (layer,), readout = extrema(sparse.eye_array(3, format="csr"), [2, 1], "min")
    >>> readout @ layer.apply(np.array([5.0, 2.0, 7.0]))
    array([2., 7.])
    """
    counts, layers = np.asarray(sizes), []
    while counts.max() > 1:
        neurons = np.arange(counts.sum())
        leads = (neurons - np.repeat(np.cumsum(counts) - counts, counts)) % 2 == 0
        a, b = np.flatnonzero(leads), np.flatnonzero(~leads)
        plus, minus, sign = (b, b - 1, 1.0) if which == "max" else (b - 1, b, -1.0)
        weight = sparse.vstack([values[a], values[plus] - values[minus]])
        shifts = None if bias is None else np.concatenate([bias[a], bias[plus] - bias[minus]])
        layers.append(Layer(weight, shifts, RELU, identity=(neurons < len(a)) & signed))
        pairs = np.concatenate([np.arange(len(a)), np.cumsum(leads)[b] - 1])
        values = sparse.csr_array((np.repeat([1.0, sign], [len(a), len(b)]), (pairs, neurons)))
        counts, bias = (counts + 1) // 2, None
    return layers, values


def extrema_rounding(layers: int) -> float:
    """What float64 adds to the error in so many layers of `extrema` and their readout, relative to the largest value.

    Each entry is to be one nonnegative neuron, without a bias. Neither operation enlarges an earlier error. A layer
    adds gamma_3 on four terms and gamma_1 on two, below 15 u.
    """
    return 15 * UNIT_ROUNDOFF * (layers + 1)
