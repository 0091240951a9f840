"""Curves of one layer take short cuts to their ranges, tables and worst points, none of which may weaken the claim."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from compiler.refutation import assert_holds, compiled
from flint import fmpq

import provenet as pn
from provenet.blocks.realise import body_format
from provenet.blocks.spline import Spline
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.pieces import corners
from provenet.core.box import Box
from provenet.core.errors import CheckError
from provenet.formula.parser import parse
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import as_fraction


@pytest.mark.parametrize(
    ("text", "side", "pieces"),
    [
        ("sin(x)", (0, 2 * math.pi), 39),
        ("exp(x)", (0, 1), 11),
        ("log(x)", (0.1, 10), 37),
        ("tanh(x)", (-4, 4), 27),
        ("1/(1+25*x^2)", (-1, 1), 32),
        ("sqrt(x)", (0, 1), 16),
        ("abs(x-0.3)+x^2", (-1, 1), 23),
        ("x*exp(-x)", (0, 8), 17),
        ("sin(x); cos(x)", (0, 3), 36),
    ],
)
def test_the_error_is_sound_and_tight(text, side, pieces):
    built = compiled(text, {"x": side}, 1e-3, max_depth=1)
    assert_holds(built, text)
    assert 0.997 * built.error.upper <= built.error.lower <= built.error.upper <= 1e-3
    assert built.pieces <= pieces


def test_the_fewest_pieces_follow_a_factor():
    plain, scaled = (
        compiled(text, {"x": (0, 1)}, tol, max_depth=1) for text, tol in (("exp(x)", 1e-4), ("-9*exp(x)", 9e-4))
    )
    integral = 2 * (math.exp(0.5) - 1)
    assert plain.asymptotic_pieces == pytest.approx(integral / 0.04, rel=1e-3)
    assert scaled.asymptotic_pieces == pytest.approx(integral / 0.04, rel=1e-3)


@pytest.mark.parametrize("text", ["x^2/(x^2 - 2*x + 2)", "exp(400*x*(1 - x) - 100)"])
def test_a_curve_that_interval_arithmetic_bounds_badly_is_built(text):
    assert assert_holds(compiled(text, {"x": (0, 1)}, 1e-2, max_depth=1), text) > 0.9e-2


@pytest.mark.parametrize("seed", range(5))
def test_corners_are_the_values_at_the_hinges(seed):
    rng = np.random.default_rng(seed)
    weights, biases = rng.integers(-2, 3, (30, 1)), rng.integers(-4, 5, 30) / 2
    network = pn.Network.from_arrays([(weights, biases), (rng.normal(size=(2, 30)), rng.normal(size=2))])
    knots, values = corners(network, Box((-1.0,), (1.5,), ("x",)))
    x = np.linspace(-1, 1.5, 201)
    between = np.array([np.interp(x, knots, each) for each in values]).T
    assert between == pytest.approx(evaluate_by_layers(network, x[:, None]), abs=1e-11)


def test_a_distance_that_is_kept_serves_no_other_fit():
    square, cube = parse("x^2; x^3", "x").outputs
    chords = Spline(square, 0.0626, 1e-9, (0.0, 0.5, 1.0), (0.0, 0.25, 1.0))
    others = {"line": (0.0, 0.26, 1.0)}, {"knots": (0.0, 0.4, 1.0)}, {"function": cube}, {"error": 0.0624}
    enclosures = Enclosures(lambda activity: None)
    with working_precision():
        chords.verify([(0.0, 1.0)], (0.0, 1.0), enclosures.distance)
        for change in others:
            with pytest.raises(CheckError, match="further"):
                replace(chords, **change).verify([(0.0, 1.0)], (0.0, 1.0), enclosures.distance)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_a_rounded_weight_is_charged_the_least_float_that_covers_it(precision):
    number_format, rng = body_format(precision), np.random.default_rng(0)
    for exponent in range(-1100, 120, 3):
        value = fmpq(int(rng.integers(-(2**60), 2**60)), int(rng.choice([2**60, 3**38]))) * fmpq(2) ** exponent
        near, charge = number_format.round(value)
        assert near == number_format.dtype(near)
        assert Fraction(math.nextafter(charge, -1)) < abs(as_fraction(value) - Fraction(near)) <= Fraction(charge)
