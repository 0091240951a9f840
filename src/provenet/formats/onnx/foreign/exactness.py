"""Sums and products of matrices that are returned only if float64 holds them without rounding."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

# A 2-D array, or a CSR array without duplicates.
Matrix: TypeAlias = Any

# With factors between 1 / _RANGE and _RANGE, no product or sum of products overflows or underflows.
_RANGE = 2.0**450


def exact_sum(a: Matrix, b: Matrix) -> Matrix | None:
    """a + b, or None if an entry would round. Of the two differences, the one that takes off the larger is exact."""
    total = a + b
    return None if _differ(total - a, b) or _differ(total - b, a) else total


def exact_product(a: Matrix, b: Matrix) -> Matrix | None:
    """a @ b, or None unless every entry is certain to be exact, in any order of summation."""
    if _only_picks(a) or _only_picks(b.T):
        return a @ b
    if not (in_range(_entries(a)) and in_range(_entries(b))):
        return None
    return a @ b if fits(abs(a) @ abs(b), fineness(a) @ fineness(b)) else None


def exact_multiples(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether a * b, entry by entry, is exact."""
    return in_range(a) and in_range(b) and fits(np.abs(a * b), fineness(a) * fineness(b))


def fineness(matrix: Matrix) -> Matrix:
    """1 / u for each entry, where u is the greatest power of two that divides it; 0 for 0."""
    if sparse.issparse(matrix):
        result = matrix.copy()
        result.data = fineness(matrix.data)
        return result
    fraction, exponent = np.frexp(matrix)
    mantissa = np.ldexp(np.abs(fraction), 53).astype(np.int64)
    unit = np.ldexp((mantissa & -mantissa).astype(np.float64), exponent - 53)
    return np.where(mantissa == 0, 0.0, 1 / np.where(mantissa == 0, 1.0, unit))


def fits(magnitudes: Matrix, finenesses: Matrix) -> bool:
    """Whether sums are exact, given the float sums of their terms' magnitudes and of their terms' finenesses.

    Let u be the finest unit among the terms, so that every partial sum is a multiple of u and `finenesses` is at
    least 1 / u. Rounding is monotone, so a total of magnitudes below 2^53 u was itself summed exactly. It bounds
    every partial sum, and all multiples of u below it are floats.
    """
    return bool(np.all(_entries(magnitudes * finenesses) < 2.0**53))


def in_range(values: np.ndarray) -> bool:
    """Whether `fits` may be used on products of these values."""
    magnitudes = np.abs(values)
    return bool(np.all((magnitudes == 0) | ((magnitudes > 1 / _RANGE) & (magnitudes < _RANGE))))


def is_power_of_two(values: np.ndarray) -> bool:
    """Whether dividing by each of the values, of either sign, is multiplying by a float."""
    return in_range(values) and bool(np.all(np.abs(np.frexp(values)[0]) == 0.5))


def _only_picks(matrix: Matrix) -> bool:
    """Whether no row holds more than a single 1 or -1."""
    if not sparse.issparse(matrix):
        return False
    return bool(np.all(np.abs(matrix.data) == 1) and np.diff(matrix.tocsr().indptr).max() <= 1)


def _entries(matrix: Matrix) -> np.ndarray:
    return matrix.data if sparse.issparse(matrix) else matrix


def _differ(a: Matrix, b: Matrix) -> bool:
    return bool(np.any(_entries(a != b)))
