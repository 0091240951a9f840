import math
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.construct import kolmogorov_width, pieces_needed, size_rates, width_needed
from provenet.construct.targets.target import Smooth

UNIT = {"x": (0, 1)}


@pytest.mark.parametrize("tol", [0.2, 0.125, 2.0**-5, 2.0**-11, 1e-3, 1e-6, 1e-8])
def test_the_pieces_of_a_parabola(tol):
    # p equal pieces reach 1 / (8 p^2) and no others do better, so the dyadic tolerances are ties.
    fewest = next(p for p in range(1, 10**4) if Fraction(1, 8 * p * p) <= Fraction(tol))
    bound = pieces_needed("x^2", UNIT, tol)
    assert 0.99 * fewest <= bound.lower <= fewest and bound.basis == "proved"


@pytest.mark.parametrize("formula", ["exp(3*x)", "sin(40*x)", "sqrt(x)", "abs(x - 0.3) + x^3"])
def test_a_built_polyline_has_about_as_many_pieces(formula):
    pieces = pn.build(formula, UNIT, tol=1e-4, max_depth=1).pieces
    assert 0.85 * pieces <= pieces_needed(formula, UNIT, 1e-4).lower <= pieces


def test_the_pieces_grow_like_the_root_of_the_tolerance():
    tols = np.array([1e-4, 1e-5, 1e-6])
    counts = [pieces_needed("sin(x*y)", {"x": (0, 2), "y": (0, 2)}, tol).lower for tol in tols]
    assert np.polyfit(np.log(tols), np.log(counts), 1)[0] == pytest.approx(-0.5, abs=0.02)


def test_a_saddle_is_caught_on_a_diagonal_and_a_plane_is_not():
    square = {"x": (0, 1), "y": (0, 1)}
    bound = pieces_needed("x*y", square, 1e-4)
    assert bound.lower == 36 and "from (0.0, 0.0) to (1.0, 1.0)" in bound.quantity
    assert pieces_needed("1e9*x - y/3", square, 1e-12).lower == 1


def test_a_callable_gives_an_assumed_bound():
    bound = pieces_needed(Smooth(np.square, constant=2, order=1), UNIT, 1e-4)
    assert (bound.lower, bound.basis) == (36, "assumed")


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(("formula", "on"), [("x^2", UNIT), ("x*y", {"x": (0, 1), "y": (0, 1)})])
def test_no_built_network_is_narrower_than_the_bound(formula, on, depth):
    width = width_needed(formula, on, 1e-4, depth=depth).lower
    assert width**depth < 36 <= (width + 1) ** depth
    assert width <= pn.build(formula, on, tol=1e-4, max_depth=depth).network.width


def test_the_rates_have_the_dimension_on_top():
    rates = size_rates(dimension=4, smoothness=2, depth=3)
    assert {name: (rate.exponent, rate.logarithms) for name, rate in rates.items()} == {
        "continuous": (2, 0),
        "any": (1, 0),
        "logarithmic_depth": (2, 2),
        "fixed_depth": (2, 1),
    }
    assert size_rates(dimension=1, smoothness=50, depth=3)["fixed_depth"].exponent == Fraction(1, 6)
    assert str(rates["any"]).startswith("size >= c tol^-(1) if")


@pytest.mark.parametrize("d", [1, 2, 5, 100])
def test_the_kolmogorov_width_is_above_barrons_bound(d):
    for n in (1, 7, 1000, 10**9):
        kappa = 1 / (8 * math.pi * math.exp(math.pi - 1))
        assert kolmogorov_width(n, dimension=d, constant=3).lower >= kappa * 3 / d * n ** (-1 / d)


@pytest.mark.parametrize("n", [1, 2, 10, 1000])
def test_the_kolmogorov_width_is_below_what_steps_reach(n):
    # A function of the class is 1-Lipschitz, so its means on n cells are within 1 / (n sqrt 12) of it.
    reached = 1 / (n * math.sqrt(12))
    assert reached / 5 <= kolmogorov_width(n, dimension=1).lower <= reached


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pieces_needed("x^2", UNIT, 0), "positive"),
        (lambda: pieces_needed("sin(1000*x)", UNIT, 1e-11), r"about [\d,]+ pieces"),
        (lambda: width_needed("x^2", UNIT, 0.1, depth=0), "depth"),
        (lambda: size_rates(dimension=2, smoothness=1.5), "smoothness"),
        (lambda: kolmogorov_width(3, dimension=2, constant=-1), "positive"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(pn.ProvenetError, match=words):
        call()


def test_the_segment_is_named_without_rounding():
    certificate = pieces_needed("(x - 1e9)^2", {"x": (1e9, 1e9 + 1)}, 1e-3)
    assert "from (1000000000.0) to (1000000001.0)" in certificate.quantity and certificate.lower == 12
