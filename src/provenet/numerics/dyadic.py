"""Floats as whole multiples of one power of two, so that Python's integers compute with them exactly.

They need no common divisor taken out after each step, as rationals do.
"""

from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats


def as_integers(values: Floats) -> tuple[NDArray[Any], int]:
    """An array n of Python integers and the largest e with values = n 2^e; 0 if all are zero.

    >>> as_integers(np.array([0.75, 0.0, -6.0]))
    (array([3, 0, -24], dtype=object), -2)
    """
    fractions, exponents = np.frexp(values)
    whole = np.ldexp(fractions, 53).astype(np.int64)
    nonzero = whole != 0
    zeros = np.where(nonzero, np.frexp((whole & -whole).astype(np.float64))[1] - 1, 0)
    exponents = exponents - 53 + zeros
    least = int(exponents[nonzero].min()) if nonzero.any() else 0
    return (whole >> zeros).astype(object) << np.where(nonzero, exponents - least, 0).astype(object), least


def as_floats(whole: NDArray[Any], exponent: int) -> Floats:
    """The floats nearest to 2^exponent times each integer."""
    return (whole << exponent if exponent >= 0 else whole / (1 << -exponent)).astype(np.float64)


def quotient(numerator: int, denominator: int, exponent: int) -> float:
    """The float nearest to 2^exponent numerator / denominator."""
    return (numerator << exponent) / denominator if exponent >= 0 else numerator / (denominator << -exponent)


def power_of_two(exponent: int) -> fmpq:
    return fmpq(2) ** exponent
