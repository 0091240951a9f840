"""Taylor tables, and the distance between piecewise polynomials."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from formula.random_formulas import random_formula, random_range
from formula.reference import SIDES, real, reference

from provenet import LimitError
from provenet.core import limits
from provenet.formula.parser import parse
from provenet.formula.piecewise import Piecewise, distance
from provenet.formula.taylor import tabulate
from provenet.numerics.interval import Unbounded
from provenet.operators.table import FUNCTIONS


def table_of(text, low, high, goal):
    return tabulate(parse(text, "x").outputs[0], low, high, goal, lambda activity: None)


def polynomial_at(pieces, cell, x):
    left, right = map(Fraction, pieces.edges[cell : cell + 2])
    local = (2 * Fraction(x) - left - right) / (right - left)
    return sum(Fraction(c) * local**k for k, c in enumerate(pieces.coefficients[cell]))


def assert_follows(table, text):
    function, rng = reference(text), random.Random(0)
    for cell in rng.sample(range(len(table.slack)), min(len(table.slack), 40)):
        left, right = table.edges[cell : cell + 2].tolist()
        for x in (left, right, min(rng.uniform(left, right), right)):
            assert abs(function(x) - real(polynomial_at(table, cell, x))) <= real(table.slack[cell]), (text, x)


@pytest.mark.parametrize("goal", [1e-2, 1e-12])
@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x)" for name in FUNCTIONS if name not in ("log", "sqrt")),
        *("log(1.01 + x)", "sqrt(1 - x^2)", "abs(x)^1.5", "(x + 2)^-pi", "x^7/(1 + 25*x^2)", "sigmoid(300*x)"),
        *("max(sin(3*x), x^2, 0.1)", "exp(abs(x - 0.3))", "sqrt(1 - cos(x))", "asin(sin(3*x))"),
    ],
)
def test_a_table_follows_its_function_to_the_goal(text, goal):
    table = table_of(text, *SIDES.get(text, (-1.0, 1.0)), goal)
    assert_follows(table, text)
    # Beside a root's branch point, the cells get as narrow as floats allow before they reach the goal.
    divisible = np.diff(table.edges) > np.spacing(np.abs(table.edges[1:]))
    assert table.slack[divisible].max() <= 1.01 * goal


def test_tables_of_random_formulas():
    rng, compared = random.Random(0), 0
    for _ in range(120):
        text, (low, high) = random_formula(rng, "x", rng.randint(2, 4)), random_range(rng)
        if not any(risky in text for risky in ("tan(x", "tan((", "(1/(", "log(", "^5")):
            try:
                assert_follows(table_of(text, low, high, rng.choice([1e-1, 1e-3, 1e-7])), text)
            except ArithmeticError:
                continue
            compared += 1
    assert compared > 60


def test_a_spike_cannot_hide_between_samples():
    table = table_of("exp(-((x - 0.3)/1e-9)^2)", -1.0, 1.0, 1e-6)
    assert table(np.array([0.3, 0.31])) == pytest.approx([1, 0], abs=1e-6)
    assert len(table.slack) < 200


@pytest.mark.parametrize("text", ["sqrt(x^2 - 0.6*x + 0.09)", "sqrt(1 - cos(x))", "asin(sin(3*x))"])
def test_cancellation_at_the_edge_of_a_domain_takes_few_cells(text):
    assert len(table_of(text, -1.0, 1.0, 1e-9).slack) < 2000


def test_a_pole_has_no_table():
    with pytest.raises(Unbounded):
        table_of("1/(x - 0.3)", 0.25, 1.0, 1e3)


def test_the_number_of_cells_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "TAYLOR_CELLS", 50)
    with pytest.raises(LimitError, match="varies too fast"):
        table_of("sin(x)", 0.0, 1e6, 1e-3)


def random_pieces(rng, cells, terms, offset):
    edges = offset + np.array([0, *np.sort(rng.random(cells - 1)), 1])
    return Piecewise(edges, rng.normal(size=(cells, terms)), np.zeros(cells))


@pytest.mark.parametrize("offset", [-0.5, 1e9])
def test_restriction_pays_for_its_own_rounding(offset):
    rng = np.random.default_rng(0)
    coarse = random_pieces(rng, 3, 12, offset)
    fine = coarse.restricted(np.union1d(coarse.edges, offset + rng.random(30)), 12)
    for cell, parent in enumerate(coarse.cells_of(fine.edges[:-1])):
        for x in fine.edges[cell : cell + 2]:
            assert abs(polynomial_at(fine, cell, x) - polynomial_at(coarse, parent, x)) <= fine.slack[cell] < 1e-12


@pytest.mark.parametrize("seed", range(5))
def test_the_distance_is_sound_and_tight(seed):
    rng = np.random.default_rng(seed)
    first, second = random_pieces(rng, 3, 9, -0.3), random_pieces(rng, 4, 3, -0.3)
    edges = np.union1d(first.edges, second.edges)
    cells = zip(edges, edges[1:], first.cells_of(edges), second.cells_of(edges), strict=False)
    worst = max(
        abs(polynomial_at(first, i, x) - polynomial_at(second, j, x))
        for left, right, i, j in cells
        for x in np.linspace(left, right, 40)
    )
    assert worst <= distance(first, second) <= 1.02 * worst


def test_the_distance_sees_a_peak_between_its_grid_points():
    edges, peak = np.array([-1.0, 1.0]), 1 / 64
    arch = Piecewise(edges, np.array([[1 - peak**2, 2 * peak, -1]]), np.array([0.25]))
    assert 1.75 <= distance(arch, Piecewise(edges, np.zeros((1, 1)), np.array([0.5]))) <= 1.75 + 1e-9


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_the_distance_to_what_is_no_number_is_infinite(bad):
    good = Piecewise(np.array([0.0, 1.0, 2.0]), np.zeros((2, 2)), np.zeros(2))
    assert distance(good, Piecewise(good.edges, np.array([[0, 0], [0, bad]]), good.slack)) == math.inf
