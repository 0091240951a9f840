"""A sparse matrix as a few full rectangles, one for each row length: the form that Gather and Mul can apply.

Padding all rows to the longest would be quadratic, as built networks have thousands of rows of two or three entries
beside a few rows of thousands. A matrix with n entries has at most sqrt(2n) different row lengths.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.core.errors import FileFormatError


class RowGroup(NamedTuple):
    """Rows of equal length. Both arrays have shape (rows, length)."""

    columns: NDArray[Any]
    values: NDArray[Any]


def group_rows(matrix: sparse.csr_array) -> tuple[list[RowGroup], NDArray[Any]]:
    """The groups of a matrix with two or more columns, and the place of each of its rows when they are stacked."""
    lengths = np.diff(matrix.indptr)
    padded = np.maximum(lengths, 1)
    # onnxruntime drops a Mul by a single constant that rounds to 1 in float32, so no group may be a single number.
    if np.count_nonzero(padded == 1) == 1:
        padded[padded == 1] = 2
    order = np.argsort(padded, kind="stable")
    columns, values = np.append(matrix.indices, 0), np.append(matrix.data, 0.0)
    groups = []
    for rows in np.split(order, np.flatnonzero(np.diff(padded[order])) + 1):
        slots = np.arange(padded[rows[0]])
        stored = slots < lengths[rows, None]
        entries = np.where(stored, matrix.indptr[rows, None] + slots, -1)
        # The zeros of the padding go to columns of their own, so that no row names a column twice.
        spare = (columns[entries[:, :1]] + slots) % matrix.shape[1]
        groups.append(RowGroup(np.where(stored, columns[entries], spare), values[entries]))
    return groups, np.argsort(order)


def ungroup_rows(groups: list[RowGroup], places: NDArray[Any], inputs: int) -> sparse.csr_array:
    """The inverse of `group_rows`, for arrays that come from a file."""
    for columns, values in groups:
        if columns.shape != values.shape:
            raise FileFormatError(f"it multiplies gathered rows of shape {columns.shape} by {values.shape} weights")
        if values.size == 1:
            raise FileFormatError("it multiplies by a single constant, which a runtime may take for 1 and drop")
        if columns.min() < 0 or columns.max() >= inputs:
            raise FileFormatError(f"it has a Gather index outside 0 to {inputs - 1}")
        # a*x + b*x rounds otherwise than (a + b)*x, so the two may not be read as one weight.
        if (np.diff(np.sort(columns, axis=1), axis=1) == 0).any():
            raise FileFormatError("one of its neurons gathers the same input twice")
    lengths = np.concatenate([np.full(len(group.columns), group.columns.shape[1]) for group in groups])
    if len(lengths) == 1:
        raise FileFormatError("it adds a single constant, which a runtime may take for 0 and drop")
    if not np.array_equal(np.sort(places), np.arange(len(lengths))):
        raise FileFormatError("the Gather that orders a layer's neurons is not a permutation")
    all_values = np.concatenate([group.values.ravel() for group in groups])
    all_columns = np.concatenate([group.columns.ravel() for group in groups])
    starts = np.concatenate([[0], np.cumsum(lengths)])
    return sparse.csr_array((all_values, all_columns, starts), shape=(len(lengths), inputs))[places]
