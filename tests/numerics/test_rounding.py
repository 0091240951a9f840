import math
import random
import sys
from decimal import Decimal
from fractions import Fraction

import pytest
from flint import arb, fmpq

from provenet.core.printing import format_down, format_up
from provenet.numerics.rounding import down, exact, gamma, nearest, up


def rationals():
    """Of every size, from below the subnormal floats to the largest."""
    rng = random.Random(0)
    for exponent in [*range(-1090, -1010), *range(-1000, 1022, 7)]:
        yield fmpq(rng.randint(2**60, 2**61), rng.randint(2**60, 2**61)) * fmpq(2) ** exponent * rng.choice([1, -1])


def test_a_rational_lies_between_two_neighbouring_floats():
    for value in rationals():
        assert exact(down(value)) < value < exact(up(value))
        assert math.nextafter(down(value), math.inf) == up(value)
        assert nearest(value) in (down(value), up(value))


def test_a_ball_is_rounded_outward():
    for value in rationals():
        assert exact(down(arb(value))) <= value <= exact(up(arb(value)))
    assert down(arb(1, 0.5)) <= 0.5 and up(arb(1, 0.5)) >= 1.5


@pytest.mark.parametrize("value", [0.0, 5e-324, -0.1, 3.0, sys.float_info.max])
def test_a_float_is_left_alone(value):
    assert down(exact(value)) == up(exact(value)) == down(arb(value)) == up(arb(value)) == value


@pytest.mark.parametrize("huge", [fmpq(10) ** 400, arb(10) ** 400, exact(sys.float_info.max) + 1])
def test_past_the_largest_float_only_one_side_is_infinite(huge):
    assert (down(huge), up(huge)) == (sys.float_info.max, math.inf)
    assert (down(-huge), up(-huge)) == (-math.inf, -sys.float_info.max)


def test_an_indeterminate_ball_could_be_anything():
    assert (down(arb.nan()), up(arb.nan())) == (-math.inf, math.inf)


@pytest.mark.parametrize("unit", [2.0**-24, 2.0**-53])
@pytest.mark.parametrize("roundings", [1, 2, 30, 1000])
def test_gamma_covers_compounded_roundings_closely(roundings, unit):
    compounded = (1 - Fraction(unit)) ** -roundings - 1
    assert compounded <= gamma(roundings, unit) <= 1.001 * compounded


def test_gamma_gives_up_where_it_would_be_negative():
    assert gamma(2**25, 2.0**-24) == math.inf


def test_printed_bounds_stay_bounds():
    rng = random.Random(1)
    for value in [1e-6, 0.1, 9.9999e-7, *(10 ** rng.uniform(-300, 300) for _ in range(200))]:
        assert Decimal(format_down(value)) <= Decimal(value) <= Decimal(format_up(value))
        assert float(format_up(value)) <= 1.011 * float(format_down(value))
