from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provenet.analyze.regions import digits
from provenet.analyze.regions.jit import OutOfRoom
from provenet.numerics.jit import load_numba, uncompiled

FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def dot(arena, terms, values):
    for t in range(len(terms)):
        for k in range(2):
            terms[t, k] = digits.SCRATCH + digits.FLOAT_LENGTH * (2 * t + k)
            digits.put_float(arena, terms[t, k], values[t, k])
    number = digits.total(arena, terms, len(terms))
    return number, digits.sign(arena, number), digits.quotient(arena, number, digits.ONE)


def arguments(pairs, room=400):
    free = digits.SCRATCH + 2 * digits.FLOAT_LENGTH * len(pairs)
    arena = np.full(free + room, 12345, dtype=np.int64)
    arena[: digits.SCRATCH] = free, *digits.PREAMBLE[1:]
    return arena, np.ones((len(pairs), 3), dtype=np.int64), np.array(pairs, dtype=np.float64)


@pytest.fixture(scope="module", params=["compiled", "in Python"])
def any_dot(request):
    return load_numba().njit(dot) if request.param == "compiled" else partial(uncompiled, dot)


def check(any_dot, pairs):
    arena, terms, values = arguments(pairs)
    number, sign, rounded = any_dot(arena, terms, values)
    stored = arena[number : number + 2 + arena[number]]
    wanted = sum(Fraction(a) * Fraction(b) for a, b in pairs)
    [found] = digits.rationals(stored)
    assert Fraction(int(found.p), int(found.q)) == wanted
    assert sign == (wanted > 0) - (wanted < 0)
    if abs(wanted) < 1e308:
        assert abs(Fraction(rounded) - wanted) <= abs(wanted) * Fraction(digits.CONVERSION_ERROR) / 2 + Fraction(5e-324)
    return stored.tolist()


@given(st.lists(st.tuples(FLOATS, FLOATS), min_size=1, max_size=6))
@settings(deadline=None)
def test_sums_of_products_are_exact_and_stored_in_one_way(any_dot, pairs):
    assert check(any_dot, pairs) == check(any_dot, [(1e300, 3.0), *pairs[::-1], (-3.0, 1e300)])


def test_long_sums_of_the_largest_digits_do_not_overflow(any_dot):
    worst = -(2.0**27) * (1 + 2.0**-28)
    assert check(any_dot, [(worst, worst)] * 3000)


def test_a_full_arena_is_reported(any_dot):
    with pytest.raises(OutOfRoom, match="arena"):
        any_dot(*arguments([(1e300, 1e300), (1e-300, 1.0)], room=20))
