"""Directed rounding in float64, from operations that round to nearest."""

import math
import sys
from fractions import Fraction

import numpy as np

from .outcome import expect

# One operation errs by at most this share of its result, unless that underflows.
UNIT = 2.0**-53
LARGEST = Fraction(sys.float_info.max)


def expect_subnormals() -> None:
    """PyTorch, or a library compiled with -ffast-math, can make a thread take them for zero."""
    expect(sys.float_info.min / 4 * 4 == sys.float_info.min, "this process flushes subnormal numbers to zero")


def up(result: np.ndarray) -> np.ndarray:
    """At least the exact value of the one operation that gave this result."""
    return np.nextafter(result, np.inf)


def down(result: np.ndarray) -> np.ndarray:
    """At most the exact value of the one operation that gave this result."""
    return np.nextafter(result, -np.inf)


def float_above(number: Fraction) -> float:
    """The least float that is not below a rational.

    >>> float_below(Fraction(1, 10)), float_above(Fraction(1, 10)), float_above(Fraction(10**400))
    (0.09999999999999999, 0.1, inf)
    """
    nearest = float(max(-LARGEST, min(number, LARGEST)))
    return nearest if nearest >= number else math.nextafter(nearest, math.inf)


def float_below(number: Fraction) -> float:
    """The greatest float that is not above a rational."""
    return 0.0 - float_above(-number)
