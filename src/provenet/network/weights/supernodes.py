"""A weight as supernodes: groups of rows that read the same columns, such as the channels at one place of an image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.network.weights.convolution import Conv, patch_indices
from provenet.network.weights.matrices import Weight
from provenet.numerics.array_types import Floats

# So many rows of a dense matrix go together, and what a product reads for them stays in the first cache.
_DENSE_ROWS = 64


class Supernodes(NamedTuple):
    """Group g has the rows `members[g]` and the columns `columns[starts[g] : starts[g + 1]]`. In both, -1 is none.

    Its entries begin at `entries[blocks[g]]`, column by column. The groups of a convolution share theirs.
    """

    members: NDArray[np.int32]
    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    blocks: NDArray[np.int64]
    entries: Floats


def supernodes(weight: Weight) -> Supernodes:
    """
    >>> groups = supernodes(Conv([[[1, 2]], [[3, 4]]], input_shape=(1, 3)))
    >>> groups.members.tolist(), groups.columns.tolist(), groups.entries.tolist()
    ([[0, 2], [1, 3]], [0, 1, 1, 2], [1.0, 3.0, 2.0, 4.0])
    """
    rows, columns = weight.shape
    if isinstance(weight, Conv):
        parts = _of_convolution(weight)
    elif 4 * weight.size > rows * columns:
        size = min(rows, _DENSE_ROWS)
        members = np.pad(np.arange(rows), (0, -rows % size), constant_values=-1).reshape(-1, size)
        starts = np.arange(len(members) + 1) * columns
        entries = weight.to_dense()[members].transpose(0, 2, 1)
        parts = members, starts, np.tile(np.arange(columns), len(members)), starts[:-1] * size, entries.ravel()
    else:
        matrix = weight.to_csr()
        parts = np.arange(rows)[:, None], matrix.indptr, matrix.indices, matrix.indptr[:-1], matrix.data
    kinds = np.int32, np.int64, np.int32, np.int64, np.float64
    return Supernodes(*(np.array(part, kind, order="C") for part, kind in zip(parts, kinds, strict=True)))


def _of_convolution(conv: Conv) -> tuple[np.ndarray, ...]:
    patches = patch_indices(conv)
    groups, length, places = patches.shape
    filters = conv.kernel.reshape(groups, -1, length)
    # A skip connection that was merged into the kernel leaves most of its entries zero.
    used = np.flatnonzero(filters.any(axis=(0, 1)))
    members = np.arange(conv.shape[0]).reshape(groups, -1, places).transpose(0, 2, 1).reshape(groups * places, -1)
    blocks = np.arange(groups).repeat(places) * len(used) * members.shape[1]
    columns, entries = patches[:, used].transpose(0, 2, 1), filters[:, :, used].transpose(0, 2, 1)
    return members, np.arange(len(members) + 1) * len(used), columns.ravel(), blocks, entries.ravel()
