"""Weight matrices as immutable linear operators. Algorithms use `Weight` and need not know how one is stored."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Copies


class Weight(ABC):
    """A matrix of shape (outputs, inputs). Two are equal if their entries are, however they are stored."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nonzero parameters."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """A new array holding W x, for a vector x or for each row x of a batch, on the device of x."""

    @abstractmethod
    def transpose(self) -> "Weight": ...

    @abstractmethod
    def abs(self) -> "Weight":
        """The absolute value of each entry."""

    def pattern(self) -> "Weight":
        """One for each entry that is not zero."""
        return Sparse(self.to_csr() != 0)

    @abstractmethod
    def to_csr(self) -> sparse.csr_array:
        """A copy with sorted indices, no duplicates and no stored zeros."""

    @abstractmethod
    def to_dense(self) -> Floats:
        """All entries, read-only."""

    def bias_size(self, bias: Floats) -> int:
        """The number of nonzero parameters in a bias that goes with this weight, which may share them."""
        return int(np.count_nonzero(bias))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Weight):
            return NotImplemented
        return self.shape == other.shape and (self.to_csr() != other.to_csr()).nnz == 0

    def __hash__(self) -> int:
        return hash(self.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, size={self.size})"


class Dense(Weight):
    """A weight that stores every entry.

    >>> Dense([[1, 0], [2, -3]]).abs().apply(np.array([1.0, 10.0]))
    array([ 1., 32.])
    """

    def __init__(self, matrix: ArrayLike) -> None:
        entries = Sparse(matrix).to_dense() if sparse.issparse(matrix) else matrix
        self._matrix = frozen_parameters(entries, "the weight")
        _require_matrix(self._matrix.shape)
        self._copies = Copies(self._matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self._matrix.shape[0], self._matrix.shape[1]

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self._matrix))

    def apply(self, x: Floats) -> Floats:
        return x @ self._copies.beside(x).T

    def transpose(self) -> "Dense":
        return Dense(self._matrix.T)

    def abs(self) -> "Dense":
        return Dense(np.abs(self._matrix))

    def pattern(self) -> "Dense":
        return Dense((self._matrix != 0).astype(float))

    def to_csr(self) -> sparse.csr_array:
        return sparse.csr_array(self._matrix)

    def to_dense(self) -> Floats:
        return self._matrix.view()

    def __reduce__(self) -> tuple[Any, ...]:
        # An unpickled array is writable; the constructor freezes it again.
        return Dense, (self._matrix,)


class Sparse(Weight):
    """A weight that stores only its nonzero entries, made from a SciPy sparse matrix or an array.

    >>> Sparse([[1, 0], [2, -3]]).transpose()
    Sparse(shape=(2, 2), size=3)
    """

    def __init__(self, matrix: Any) -> None:
        if not sparse.issparse(matrix):
            matrix = frozen_parameters(matrix, "the weight")
        _require_matrix(matrix.shape)
        if matrix.dtype.kind not in "biuf":
            raise ProvenetError(f"the weight must hold real numbers, not {matrix.dtype.name}")
        try:
            matrix = matrix.copy()
            # SciPy trusts the indices of its compressed formats, and so does the compiled kernel.
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
        except ValueError as error:
            raise ProvenetError(f"the sparse weight is malformed: {error}") from error
        matrix = matrix.astype(np.float64, copy=False)
        csr = matrix if type(matrix) is sparse.csr_array else sparse.csr_array(matrix)
        csr.sum_duplicates()
        csr.eliminate_zeros()
        csr.data = frozen_parameters(csr.data, "the weight")
        self._matrix, self._copies = csr, Copies(csr)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self._matrix.shape[0]), int(self._matrix.shape[1])

    @property
    def size(self) -> int:
        return int(self._matrix.nnz)

    def apply(self, x: Floats) -> Floats:
        return (self._copies.beside(x) @ x.T).T

    def transpose(self) -> "Sparse":
        return Sparse(self._matrix.T)

    def abs(self) -> "Sparse":
        return Sparse(abs(self._matrix))

    def to_csr(self) -> sparse.csr_array:
        return self._matrix.copy()

    def to_dense(self) -> Floats:
        entries = self._matrix.toarray()
        entries.setflags(write=False)
        return entries

    def __reduce__(self) -> tuple[Any, ...]:
        return Sparse, (self._matrix,)


def as_weight(matrix: Any) -> Weight:
    """The operator for an array or a SciPy sparse matrix, stored in the way it came."""
    if isinstance(matrix, Weight):
        return matrix
    return Sparse(matrix) if sparse.issparse(matrix) else Dense(matrix)


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ProvenetError(f"a weight must be a matrix with at least one row and one column, not of shape {shape}")
