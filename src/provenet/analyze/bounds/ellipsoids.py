"""How large the inner product of two vectors can be, when both are linear in symbols that lie in [-1, 1].

Bounding each term on its own lets the symbols line up with all entries at once, which they cannot. With positive
weights d that add up to s, the vector A e lies in the ellipsoid of E = s A diag(1/d) A^T. So (A e) . (B e) is at most
the root of the largest eigenvalue of E_A E_B. For attention that is several times less.
"""

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.loops import PAD
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, gamma

_SQUARINGS = 5
_NUMBERS_AT_ONCE = 2**20
_LEAST_WEIGHT = 2.0**-100


def largest_inner_products(generators: Floats, left: NDArray[np.intp], right: NDArray[np.intp]) -> Floats:
    """Each row of `left` and of `right` lists the rows of `generators` that make up one vector.

    >>> spread = np.array([[1.0, 1.0], [1.0, -1.0]])  # term by term it would be 8
    >>> largest_inner_products(spread, np.array([[0, 1]]), np.array([[0, 1]])).round(1)
    array([4.])
    """
    terms, bounds = left.shape[1], np.empty(len(left))
    (first, first_size, first_of), (second, second_size, second_of) = (
        _shapes(generators, each) for each in (left, right)
    )
    # The matrices have a trace of at most 1, which also bounds their Frobenius norms and the products of their errors.
    error, step = gamma(8 * (generators.shape[1] + terms + 8)), max(1, _NUMBERS_AT_ONCE // terms**2)
    for part in (slice(start, start + step) for start in range(0, len(left), step)):
        bounds[part] = _spectral_radii(first[first_of[part]] @ second[second_of[part]], error)
    return np.sqrt(bounds) * np.sqrt(first_size[first_of]) * np.sqrt(second_size[second_of]) * SAFETY + PAD


def _shapes(generators: Floats, vectors: NDArray[np.intp]) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """For each distinct vector its E, as a matrix and a factor; and which of them each vector is."""
    distinct, among = np.unique(vectors, axis=0, return_inverse=True)
    shapes, sizes = np.empty((len(distinct), vectors.shape[1], vectors.shape[1])), np.empty(len(distinct))
    for index, rows in enumerate(distinct):
        block = generators[rows]
        weights = np.sqrt(np.einsum("ij,ij->j", block, block)) + _LEAST_WEIGHT
        total = (weights.sum() + _LEAST_WEIGHT) * (1 + gamma(len(weights) + 4))
        block /= np.sqrt(weights * total)
        shapes[index], sizes[index] = block @ block.T, total * total
    return shapes, sizes, among.ravel()


def _spectral_radii(matrices: Floats, first_error: float) -> Floats:
    """Upper bounds for any matrices this near in Frobenius's norm, from a norm of a high power (Gelfand's formula)."""
    rounding = gamma(2 * matrices[0].size + 8)
    radii, error = np.ones(len(matrices)), np.full(len(matrices), first_error)
    for squarings in range(_SQUARINGS + 1):
        norms = (np.sqrt(np.einsum("nij,nij->n", matrices, matrices)) * (1 + rounding) + error + PAD) * SAFETY
        radii *= norms ** (0.5**squarings) * SAFETY
        # Now the true matrices and the computed ones have norms of at most 1.
        matrices = matrices / norms[:, None, None]
        matrices, error = matrices @ matrices, (2 * error / norms + 4 * rounding) * SAFETY
    return radii
