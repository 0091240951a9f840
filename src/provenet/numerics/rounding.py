"""Conversions between exact rationals, Arb balls and floats, and the constants of rounding-error analysis.

Exact arithmetic is done in `fmpq`. `Fraction` is what the public interface takes and shows.
"""

import math
import numbers
import sys
from fractions import Fraction

from flint import arb, fmpq

UNIT_ROUNDOFF = 2.0**-53

# Bounds that are themselves computed in float64 are multiplied by this; it covers 2^20 roundings.
SAFETY = 1 + 2.0**-32

# Added to such bounds, it covers every underflow in them.
TINY = 2.0**-1000


def exact(value: float | Fraction | fmpq) -> fmpq:
    """The rational that a finite float, or any other real number of Python or NumPy, stands for.

    >>> exact(0.375), exact(Fraction(1, 3)), as_fraction(fmpq(1, 3))
    (3/8, 1/3, Fraction(1, 3))
    """
    if not isinstance(value, float) and isinstance(value, numbers.Rational | fmpq):
        return fmpq(int(value.numerator), int(value.denominator))
    return fmpq(*value.as_integer_ratio())


def as_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def nearest(value: fmpq) -> float:
    """The nearest float, or an infinity if there is none."""
    try:
        return int(value.p) / int(value.q)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def up(value: fmpq | arb) -> float:
    """The least float that is no smaller than a rational, or than every number of a ball.

    >>> up(fmpq(1, 3)) > 1 / 3, up(fmpq(1, 4))
    (True, 0.25)
    """
    if not isinstance(value, arb):
        return ratio_up(int(value.p), int(value.q))
    if not value.is_finite():
        return math.inf
    value = value.upper()
    if math.isinf(guess := float(value)):
        return max(guess, -sys.float_info.max)
    return guess if arb(guess) >= value else math.nextafter(guess, math.inf)


def ratio_up(numerator: int, denominator: int) -> float:
    """The least float that is no smaller than the ratio. The denominator must be positive."""
    try:
        guess = numerator / denominator
    except OverflowError:
        return math.inf if numerator > 0 else -sys.float_info.max
    p, q = guess.as_integer_ratio()
    return guess if p * denominator >= numerator * q else math.nextafter(guess, math.inf)


def down(value: fmpq | arb) -> float:
    """The greatest float that is no larger."""
    return 0.0 - up(-value)


def gamma(roundings: int, unit: float = UNIT_ROUNDOFF) -> float:
    """Higham's gamma_n: the relative error that n successive roundings can reach."""
    total = roundings * unit
    return total / (1 - total) * SAFETY if total < 0.5 else math.inf
