import mpmath
import numpy as np
import pytest
import sympy
from analyze.reference import EVERY, in_box, precise, random_network

import provenet as pn

SQUARE = {"x": (0, 1), "y": (-1, 1)}
FORMULAS = ["sin(3*x)*exp(-y^2)", "sqrt(x) - abs(y)", "Max(x, y^3)/(2 + y)", "atan(x*y) + x^1.5"]


@pytest.mark.parametrize("seed", range(len(EVERY) - 1))
def test_the_enclosure_holds_the_largest_sampled_error_and_is_attained(seed):
    network, formula = random_network(seed, [2, 8, 8, 1], EVERY[seed]), FORMULAS[seed % 4]
    error = pn.check(network, formula.lower(), on=SQUARE, gap=1e-4, timeout=300)
    assert error.basis == "proved" and error.upper <= (1 + 1e-4) * error.lower

    expression, variables = sympy.sympify(formula, rational=True), sympy.symbols("x y")
    points = in_box(0, [0, -1], [1, 1], 50_000)
    worst = points[np.abs(network(points)[:, 0] - sympy.lambdify(variables, expression)(*points.T)).argmax()]
    true = sympy.lambdify(variables, expression, "mpmath")
    with mpmath.workprec(300):
        sampled, attained = (abs(precise(network, x)[0] - true(*map(mpmath.mpf, x))) for x in (worst, error.witness))
        assert sampled <= error.upper and error.lower <= attained <= error.upper


def test_a_narrow_spike_is_not_missed():
    error = pn.check(pn.Network.from_arrays([([[0, 0]], [0])]), "exp(-1e10*((x-0.3)^2+(y-0.7)^2))", on=SQUARE)
    assert 0.99 <= error.lower <= 1 <= error.upper <= 1.01


def test_the_worst_of_several_outputs_counts():
    error = pn.check(pn.Network.from_arrays([([[1], [1]], [0, 0])]), "x^2; x^3", on=(0, 1), gap=1e-6)
    assert error.lower <= 2 / 27**0.5 <= error.upper < 0.38491


def test_an_exact_network_ends_at_rounding_with_a_warning():
    with pytest.warns(pn.ProvenetWarning, match="within rounding"):
        error = pn.check(pn.Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])]), "abs(x)", on=(-1, 2))
    assert error.lower == 0 <= error.upper < 1e-11


@pytest.mark.parametrize("max_depth", [1, None])
def test_it_confirms_the_compiler_from_the_weights_alone(max_depth):
    built = pn.build("exp(x)*sin(4*x)", on={"x": (0, 1)}, tol=1e-4, max_depth=max_depth)
    error = pn.check(pn.Network(built.network.layers), "exp(x)*sin(4*x)", on=(0, 1), gap=1e-3, timeout=300)
    assert 0.99 * built.error.lower < error.lower <= built.error.upper
    assert built.error.lower <= error.upper


def test_a_built_network_brings_its_own_bound():
    built = pn.build("sin(x)*y", on=SQUARE, tol=1e-9)
    assert pn.check(built, "y*sin(x)", tol=1e-9).upper == built.error.upper
    assert pn.check(built, "y*sin(x) + x/1000", tol=1e-6).lower > 1e-6


@pytest.mark.parametrize(
    ("formula", "options"),
    [("1/y", {}), ("x; y", {}), ("z", {}), ("x", {"gap": 0}), ("x", {"tol": -1}), ("x", {"on": None}), (None, {})],
)
def test_bad_arguments_are_refused(formula, options):
    with pytest.raises(pn.ProvenetError):
        pn.check(random_network(0, [2, 3, 1]), formula, **{"on": SQUARE, **options})


def test_a_tolerance_that_fails_at_once_still_gets_an_upper_bound():
    error = pn.check(pn.Network.from_arrays([([[1]], [0])]), "x^2", on=(0, 1), tol=0.1)
    assert 0.1 < error.lower <= 0.25 <= error.upper < 2
