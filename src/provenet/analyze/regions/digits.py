"""Exact sums of products of binary fractions, in compiled code.

Numbers live in one integer array, the arena, and are named by their position in it. A number is a length n, an
exponent e and digits d_0 ... d_(n-1) in [-B/2, B/2) with B = 2^28, and stands for the sum of d_i B^(e + i). Its first
and last digits are not zero, so equal numbers are stored alike and the last digit gives the sign.
"""

import math

import numpy as np
from flint import fmpq

from provenet.analyze.regions.jit import OutOfRoom, compiled, short_loops
from provenet.numerics.array_types import Integers

# The arena starts with its first free position, a count of the work done, and the numbers 0 and 1.
FREE, WORK, ZERO, ONE, SCRATCH = 0, 1, 2, 4, 7
PREAMBLE = (0, 0, 0, 0, 1, 0, 1)
FLOAT_LENGTH = 5

# `quotient` errs by less than this share of their result, unless it underflows.
CONVERSION_ERROR = 2.0**-49

_BITS = 28
_MASK, _HALF = 2**_BITS - 1, 2 ** (_BITS - 1)
# Products of digits are at most 2^54, so this many can be added before a carry is due.
_PRODUCTS_PER_CARRY = 256


@compiled
def _carry(arena: Integers, start: int, length: int) -> None:
    short_loops()
    carry = 0
    for i in range(start, start + length):
        value = arena[i] + carry
        carry = (value + _HALF) >> _BITS
        arena[i] = value - (carry << _BITS)


@compiled
def _finish(arena: Integers, number: int, length: int, exponent: int) -> None:
    short_loops()
    start = number + 2
    _carry(arena, start, length)
    while length > 0 and arena[start + length - 1] == 0:
        length -= 1
    zeros = 0
    while zeros < length and arena[start + zeros] == 0:
        zeros += 1
    if zeros:
        for i in range(start, start + length - zeros):
            arena[i] = arena[i + zeros]
    arena[number] = length - zeros
    arena[number + 1] = exponent + zeros if length else 0


@compiled
def put_float(arena: Integers, number: int, value: float) -> None:
    """Write a float over the `FLOAT_LENGTH` places from `number` on."""
    fraction, power = math.frexp(value)
    whole, power = int(fraction * 2.0**53), power - 53
    shift = power % _BITS
    arena[number + 2] = (whole & _MASK) << shift
    arena[number + 3] = (whole >> _BITS) << shift
    arena[number + 4] = 0
    _finish(arena, number, 3, power // _BITS)


@compiled
def total(arena: Integers, terms: Integers, count: int) -> int:
    """A new number: the sum of s a b over the first `count` rows (a, b, s) of `terms`, where s is 1 or -1."""
    short_loops()
    low, high = 2**62, -(2**62)
    for t in range(count):
        a, b = terms[t, 0], terms[t, 1]
        if arena[a] and arena[b]:
            exponent = arena[a + 1] + arena[b + 1]
            low, high = min(low, exponent), max(high, exponent + arena[a] + arena[b])
    if high < low:
        return ZERO
    number, length = arena[FREE], high - low + 2
    if number + 2 + length > len(arena):
        raise OutOfRoom("arena")
    for i in range(number + 2, number + 2 + length):
        arena[i] = 0
    rows = 0
    for t in range(count):
        a, b = terms[t, 0], terms[t, 1]
        start = number + 2 + arena[a + 1] + arena[b + 1] - low
        for i in range(arena[a]):
            digit = terms[t, 2] * arena[a + 2 + i]
            for k in range(arena[b]):
                arena[start + i + k] += digit * arena[b + 2 + k]
            rows += 1
            if rows % _PRODUCTS_PER_CARRY == 0:
                _carry(arena, number + 2, length)
    _finish(arena, number, length, low)
    arena[FREE] = number + 2 + arena[number]
    arena[WORK] += 4 * (rows + 8) * length
    return number


@compiled
def sign(arena: Integers, number: int) -> int:
    if arena[number] == 0:
        return 0
    return 1 if arena[number + 1 + arena[number]] > 0 else -1


@compiled
def quotient(arena: Integers, above: int, below: int) -> float:
    """A float near above / below, from the four leading digits of each."""
    short_loops()
    top = bottom = 0.0
    for i in range(max(0, arena[above] - 4), arena[above]):
        top = top * 2.0**-_BITS + arena[above + 2 + i]
    for i in range(max(0, arena[below] - 4), arena[below]):
        bottom = bottom * 2.0**-_BITS + arena[below + 2 + i]
    power = _BITS * (arena[above] + arena[above + 1] - arena[below] - arena[below + 1])
    return np.ldexp(top / bottom, np.int32(max(-4000, min(4000, power))))


def rationals(stored: Integers) -> list[fmpq]:
    """The numbers that lie one after the other in an array.

    >>> rationals(np.array([1, 0, 5, 0, 0, 2, -1, -(2**27), 1]))
    [5, 0, 1/2]
    """
    words, at, numbers = stored.tolist(), 0, []
    while at < len(words):
        length, power, whole = words[at], _BITS * words[at + 1], 0
        for digit in reversed(words[at + 2 : at + 2 + length]):
            whole = (whole << _BITS) + digit
        numbers.append(fmpq(whole << power) if power >= 0 else fmpq(whole, 1 << -power))
        at += 2 + length
    return numbers
