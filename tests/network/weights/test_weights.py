import numpy as np
import pytest
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.network.weights.matrices import Dense, Sparse

MATRIX = np.array([[1.0, 0, -2], [0, 0, 0]])
each_kind = pytest.mark.parametrize("kind", [Dense, Sparse])


@each_kind
@pytest.mark.parametrize("store", [np.array, sparse.csr_array, sparse.coo_matrix, sparse.lil_array])
def test_operator_interface(kind, store):
    weight = kind(store(MATRIX))
    assert (weight.shape, weight.size) == ((2, 3), 2)
    assert weight.apply(np.array([1.0, 2, 3])).tolist() == [-5, 0]
    assert weight.abs().apply(np.array([[1.0, 2, 3], [0, 0, 1]])).tolist() == [[7, 0], [2, 0]]
    assert weight.transpose().to_dense().tolist() == MATRIX.T.tolist()
    assert weight == Dense(MATRIX) == Sparse(MATRIX) != weight.abs()


def test_csr_form_is_canonical_and_the_source_is_untouched():
    untidy = sparse.csr_array(([5.0, 1, 0, 2, 3, -3], [2, 0, 1, 0, 1, 1], [0, 4, 6]), shape=(2, 3))
    csr = Sparse(untidy).to_csr()
    assert (csr.data.tolist(), csr.indices.tolist(), csr.indptr.tolist()) == ([3, 5], [0, 2], [0, 2, 2])
    assert untidy.indices.tolist() == [2, 0, 1, 0, 1, 1]


@each_kind
def test_entries_cannot_be_changed_from_outside(kind):
    source = sparse.csr_array(MATRIX) if kind is Sparse else MATRIX.copy()
    weight = kind(source)
    source[0, 0] = 9
    weight.to_csr().data[:] = 9
    with pytest.raises(ValueError, match="read-only"):
        weight.to_dense()[0, 0] = 9
    assert weight.to_dense().tolist() == MATRIX.tolist()


@each_kind
@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[np.nan]], "finite"),
        (sparse.csr_array([[np.inf]]), "finite"),
        ([[1j]], "real numbers"),
        (sparse.csr_array([[1j]]), "real numbers"),
        ([["1"]], "real numbers"),
        ([[1], [1, 2]], "rectangular"),
        ([1, 2], "matrix"),
        (np.zeros((0, 2)), "at least one row"),
    ],
)
def test_refusals(kind, matrix, message):
    with pytest.raises(ProvenetError, match=message):
        kind(matrix)


@each_kind
@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_index_outside_the_matrix_is_refused(kind, store, dtype):
    with pytest.raises(ProvenetError, match="malformed"):
        kind(store((np.ones(1, dtype), [7], [0, 1, 1]), shape=(2, 2)))
