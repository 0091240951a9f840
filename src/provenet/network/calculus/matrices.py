"""The matrix algebra behind the calculus. It alone decides whether a result is stored dense or sparse."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.network.weights.matrices import Dense, Sparse, Weight

# Up to this many entries, the zeros of a dense matrix cost less than the indices of a sparse one.
_SMALL = 1024


def require_within_limits(size: int, depth: int = 0) -> None:
    """Refuse a network that may have `size` parameters, before memory is spent on it."""
    if depth > limits.NETWORK_DEPTH:
        raise LimitError(f"the network would be deeper than the limit of {limits.NETWORK_DEPTH:,} layers")
    if size > limits.NETWORK_SIZE:
        raise LimitError(f"the network would be larger than the limit of {limits.NETWORK_SIZE:,} parameters")


def stored_like(matrix: sparse.sparray, sources: Iterable[Weight]) -> Weight:
    """A SciPy matrix as a weight: dense if it was made from dense weights and is not mostly zeros, else sparse."""
    entries = int(matrix.shape[0]) * int(matrix.shape[1])
    if all(isinstance(source, Dense) for source in sources) and entries <= max(_SMALL, 4 * matrix.nnz):
        return Dense(matrix)
    return Sparse(matrix)


def matrix_product(left: Weight, right: Weight) -> Weight:
    rows, columns = left.shape[0], right.shape[1]
    if isinstance(left, Dense) and isinstance(right, Dense):
        require_within_limits(rows * columns)
        return Dense(left.to_dense() @ right.to_dense())
    a, b = left.to_csr(), right.to_csr()
    terms = int(np.diff(b.indptr)[a.indices].sum(dtype=np.int64))
    require_within_limits(min(terms, rows * columns))
    return Sparse(a @ b)


def repeated_on_diagonal(weight: Weight, copies: int) -> Sparse:
    return Sparse(sparse.kron(sparse.eye_array(copies), weight.to_csr(), format="csr"))


def selection(columns: ArrayLike, width: int) -> sparse.csr_array:
    """The matrix whose row i picks entry `columns[i]` of a vector of length `width`."""
    count = np.size(columns)
    return sparse.csr_array((np.ones(count), columns, np.arange(count + 1)), shape=(count, width))
