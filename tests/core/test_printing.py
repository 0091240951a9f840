import math
import sys
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provenet import Box
from provenet.core.printing import format_down, format_exact, format_inward, format_outward, format_up

floats = st.floats(allow_nan=False, allow_infinity=False)
seeded = settings(derandomize=True, deadline=None, max_examples=300)


@seeded
@given(floats, st.integers(1, 18))
def test_a_printed_bound_is_on_the_safe_side_and_close(x, digits):
    for low, high in ((format_down(x, digits), format_up(x, digits)), format_outward(x, x, digits)):
        assert Fraction(low) <= x <= Fraction(high)
        assert Fraction(high) - Fraction(low) <= abs(Fraction(x)) * Fraction(10) ** (1 - digits)
    assert float(format_exact(x)) == x


@seeded
@given(floats, st.floats(0, 1), st.integers(0, 17))
def test_a_printed_domain_is_inside_and_nearly_all(low, share, narrowing):
    high = min(low + abs(low) * share * 10.0**-narrowing, sys.float_info.max)
    start, end = map(float, format_inward(low, high))
    assert low <= start <= end <= high
    assert Fraction(end) - Fraction(start) >= (Fraction(high) - Fraction(low)) * Fraction(99_999, 100_000)


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1700000004.0, 1700000096.0, "t in [1700000004, 1700000096]"),
        (math.e, 2 * math.pi, "t in [2.71828183, 6.2831853]"),
        (0.1, 0.3, "t in [0.1, 0.3]"),
        (1e-9, 1e20, "t in [1e-09, 1e+20]"),
        (1 / 3, 1 / 3, "t in [0.3333333333333333, 0.3333333333333333]"),
    ],
)
def test_a_box_is_printed_inward(low, high, text):
    assert str(Box((low,), (high,), ("t",))) == text
