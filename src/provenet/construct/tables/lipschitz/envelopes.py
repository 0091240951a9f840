"""The network of Theorem 9.6: the mean of min_k (y_k + M |x - x_k|) and max_k (y_k - M |x - x_k|) in the 1-norm."""

import math

import numpy as np
from scipy import sparse

from provenet.construct.tables.rows import require_rows
from provenet.core.errors import LimitError
from provenet.core.table import Data
from provenet.network import Layer
from provenet.network.calculus.extrema import extrema
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY, UNIT_ROUNDOFF

ROWS = 50_000
SIZE = 20_000_000
CONSTANT = 1e150


def require_room(data: Data, outputs: int) -> None:
    require_rows(data, ROWS, '`method="lipschitz"`')
    if (size := len(data.rows) * (6 * data.inputs.shape[1] + 12 * outputs)) > SIZE:
        raise LimitError(f"the network would have up to {size:,} parameters, past the limit of {SIZE:,}")


def reconstruction_layers(x: Floats, y: Floats, constants: Floats, margin: float | None = None) -> list[Layer]:
    """One output for each column of y, with its own constant. The depth is 2 + ceil(log2 m).

    With a `margin`, the lower and then the upper envelopes follow, moved outward by it.
    """
    rows, targets = y.shape
    least, most = y.min(axis=0), y.max(axis=0)
    # Both envelopes are minima of cones that are shifted to be nonnegative, so that one ReLU carries each.
    heights = np.concatenate([(y - least).T, (most - y).T]).ravel()
    cones = sparse.csr_array(sparse.kron(np.tile(constants, 2)[:, None], sparse.eye_array(rows), format="csr"))
    tree, cones = extrema(cones, [rows] * 2 * targets, "min", bias=heights)
    upper, lower = cones[:targets], -cones[targets:]
    weights, biases = [(upper + lower) * 0.5], [least / 2 + most / 2]
    if margin is not None:
        weights, biases = [*weights, lower, upper], [*biases, most - margin, least + margin]
    return [*_distance_layers(x), *tree, Layer(sparse.vstack(weights), np.concatenate(biases), "identity")]


def reconstruction_rounding(x: Floats, y: Floats, constants: Floats, beyond: float = 0.0) -> float:
    """How far the stored network in float64 may be from the formulas, within `beyond` of the rows' box.

    Every cone lies in [0, V]. A distance is off by d + 1 roundings of V at most, and each level of minima passes
    an error on unchanged and adds at most 14 more: two for a - r, and twelve for a - r - b + s.
    """
    inputs, levels = x.shape[1], (len(x) - 1).bit_length()
    diameter = math.fsum(np.ptp(x, axis=0)) + beyond
    cones = float((np.ptp(y, axis=0) + constants * diameter).max())
    relative = (inputs + 16 * levels + 18) * cones + 8 * float(np.abs(y).max())
    return 1.01 * UNIT_ROUNDOFF * relative + TINY * (inputs + levels + 1) * (1 + float(constants.max()))


def _distance_layers(x: Floats) -> list[Layer]:
    """|x - x_k| for each row. Rows that share a coordinate share its two neurons."""
    rows, inputs = x.shape
    axes, offsets, terms, count = [], [], [], 0
    for axis in range(inputs):
        values, positions = np.unique(x[:, axis], return_inverse=True)
        axes.append(np.full(2 * len(values), axis))
        offsets.append(np.stack([-values, values], axis=1).ravel())
        terms += [count + 2 * positions, count + 2 * positions + 1]
        count += 2 * len(values)
    signs = np.tile([1.0, -1.0], count // 2)
    parts = sparse.csr_array((signs, np.concatenate(axes), np.arange(count + 1)), shape=(count, inputs))
    starts = np.arange(rows + 1) * 2 * inputs
    sums = sparse.csr_array((np.ones(starts[-1]), np.stack(terms, axis=1).ravel(), starts), shape=(rows, count))
    return [Layer(parts, np.concatenate(offsets), "relu"), Layer(sums, None, "relu")]
