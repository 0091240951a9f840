"""Taylor models against mpmath at 400 bits. No check of an enclosure has a tolerance."""

import math
import random

import numpy as np
import pytest
from analyze.reference import precise, random_network
from formula.random_formulas import random_formula, random_range
from formula.reference import mp, reference

from provenet.analyze.bounds.network_models import network_models, slope_range
from provenet.core.errors import ProvenetError
from provenet.formula.parser import parse
from provenet.formula.taylor_models import FormulaModels
from provenet.network.activations import ACTIVATION_NAMES
from provenet.numerics.environment import working_precision
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel
from provenet.numerics.taylor.ranges import least
from provenet.operators.table import ACTIVATIONS, FUNCTIONS


@pytest.fixture(autouse=True)
def arithmetic():
    with working_precision(), np.errstate(all="ignore"):
        yield


def models_of(text, names, lower, upper, order=None):
    lower, upper = np.array(lower, float).reshape(-1, len(names)), np.array(upper, float).reshape(-1, len(names))
    inputs = TaylorModel.of_cells(lower, upper, basis_for(len(names), order))
    return inputs, FormulaModels(parse(text, list(names)).outputs)(inputs.rows())[0]


def polynomial(model, inputs, cell, point):
    """Its exact value at a point of a cell."""
    centre, radius = inputs.coefficients[0, :, cell], inputs.coefficients[1:, :, cell].diagonal()
    t = [(mp.mpf(x) - c) / r if r else 0 for x, c, r in zip(point, centre.tolist(), radius.tolist(), strict=True)]
    assert all(abs(each) <= 1 for each in t)
    terms = zip(model.coefficients[:, cell].tolist(), model.basis.exponents.tolist(), strict=False)
    return mp.fsum(c * mp.fprod(s**n for s, n in zip(t, powers, strict=True) if n) for c, powers in terms)


def assert_encloses(model, inputs, lower, upper, f, rng, count=4):
    """Returns on how many cells the model says something."""
    known, bound = np.flatnonzero(np.isfinite(model.remainder)), least(model).bound
    for cell in known:
        shares = np.vstack(
            [np.zeros(len(lower[cell])), np.ones(len(lower[cell])), rng.random((count, len(lower[cell])))]
        )
        for point in np.clip(lower[cell] + shares * (upper[cell] - lower[cell]), lower[cell], upper[cell]).tolist():
            try:
                true = f(*point)
            except (ArithmeticError, ValueError):
                continue
            assert abs(true - polynomial(model, inputs, cell, point)) <= model.remainder[cell]
            assert model.range.low[cell] <= true <= model.range.high[cell] and bound[cell] <= true
    return len(known)


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas_are_enclosed(seed):
    chooser, rng, names = random.Random(seed), np.random.default_rng(seed), "xyz"[: 1 + seed % 3]
    text = random_formula(chooser, names, 2 + seed % 4)
    lower = np.array([[random_range(chooser)[0] for _ in names] for _ in range(5)])
    upper = lower + np.array([[1.0], [0.2], [0.02], [1e-7], [0.0]])
    try:
        inputs, model = models_of(text, names, lower, upper, order=(None, 2, 3, 1)[seed % 4])
    except ProvenetError:
        pytest.skip("the constant has no value")
    assert_encloses(model, inputs, lower, upper, reference(text, names), rng)


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_every_function_is_enclosed_and_converges(name):
    centres = np.array([-2.3, -0.7, -0.2, 0.0, 0.3, 1.0, 1.4, 6.5])
    lower, upper = ((centres[:, None] + sign * np.array([0.3, 0.004])).reshape(-1, 1) for sign in (-1, 1))
    inputs, model = models_of(f"{name}(x)", "x", lower, upper)
    try:
        f = reference(f"{name}(x)")
    except KeyError:

        def f(x):  # Arb's own value, which tests/operators holds against mpmath
            from flint import arb

            ball = FUNCTIONS[name].ball(arb(x))
            if not ball.is_finite():
                raise ArithmeticError
            return mp.ldexp(*map(int, ball.mid().man_exp()))

    assert assert_encloses(model, inputs, lower, upper, f, np.random.default_rng(0), count=1) >= 2
    assert np.nanmin(model.remainder[1::2] / (1 + model.size[1::2])) < 1e-11


@pytest.mark.parametrize(
    ("text", "low", "high", "most"),
    [
        ("log(x)", 1e-250, 1.1e-250, 1e-10),
        ("log(x)", 1e200, 1.1e200, 1e-10),
        ("1/x^3", -1.1e-20, -1e-20, 1e53),
        ("exp(x)", -800.0, -799.9, 1e-290),
        ("sin(x)", 1e9, 1e9 + 0.1, 1e-6),
        ("sin(x)", -40.0, 40.0, 1.01),
        ("sqrt(x)", 0.0, 1e-4, 0.0013),
        ("x^0.3", 0.0, 1e-10, 6e-4),
        ("asin(x)", 1 - 1e-6, 1.0, 1e-3),
        ("abs(x)", -1.0, 1.0, 0.501),
        ("max(x, 2*x, -1)", -3.0, 1.0, 1.1),
    ],
)
def test_scales_and_singular_ends(text, low, high, most):
    lower, upper = np.array([[low]]), np.array([[high]])
    inputs, model = models_of(text, "x", lower, upper)
    assert assert_encloses(model, inputs, lower, upper, reference(text), np.random.default_rng(0), count=20)
    assert model.remainder.item() <= most


@pytest.mark.parametrize(
    ("text", "low", "high"), [("1/x", -1, 1), ("log(x)", 0, 1), ("tan(x)", 1, 2), ("exp(x)", 0, 800)]
)
def test_nothing_is_claimed_at_a_pole_or_an_overflow(text, low, high):
    assert not least(models_of(text, "x", low, high)[1]).bound.item() > -math.inf


def test_cases_are_enclosed_across_a_jump_and_a_dead_branch_is_not_read():
    lower, upper = np.array([[0.9], [1.1], [-3.0]]), np.array([[1.1], [1.2], [-1.0]])
    inputs, model = models_of("where(x > 1, log(x) + 2, x^2)", "x", lower, upper)
    f = lambda x: mp.log(x) + 2 if x > 1 else mp.mpf(x) ** 2  # noqa: E731
    assert assert_encloses(model, inputs, lower, upper, f, np.random.default_rng(0), count=20) == 3
    assert model.remainder[0] < 0.6 and model.remainder[1:].max() < 1e-10


@pytest.mark.parametrize("order", range(1, 7))
def test_the_remainder_falls_with_the_order_plus_one(order):
    sizes = np.array([[0.2], [0.1]])
    model = models_of("exp(x*y)/(2 + sin(x - y))", "xy", 0.5 - sizes * [1, 1], 0.5 + sizes * [1, 1], order)[1]
    assert math.log2(model.remainder[0] / model.remainder[1]) > order + 0.8


@pytest.mark.parametrize("name", ACTIVATION_NAMES)
def test_networks_and_slopes_are_enclosed(name):
    network, rng = random_network(1, [2, 4, 3, 1], name, skips=True), np.random.default_rng(1)
    lower = rng.uniform(-1, 1, (4, 2))
    upper = lower + np.array([[1.0], [0.2], [1e-3], [0.0]])
    models = network_models(network, lower, upper)
    f = lambda *point: mp.mpf(precise(network, point)[0])  # noqa: E731
    assert assert_encloses(models.outputs[0], models.inputs, lower, upper, f, rng, count=2) == 4
    assert models.outputs.remainder[0, 2] < 1e-10

    ends = np.array([[-3.0, -0.5, 0.0, 0.2, 4.0], [-2.9, 0.7, 0.1, 0.2001, 9.0]])
    found, single = slope_range(ACTIVATIONS[name], Spans(*ends)), network.from_arrays([([[1]], [0])] * 2, name)
    for low, high, least_slope, most_slope in zip(*ends, found.low, found.high, strict=True):
        grid = np.linspace(low, high, 8).tolist()
        values = [mp.mpf(precise(single, [x])[0]) for x in grid]
        for a, b, u, v in zip(grid, grid[1:], values, values[1:], strict=False):
            assert least_slope <= (v - u) / (mp.mpf(b) - a) <= most_slope
    assert found.high[3] - found.low[3] < 1e-3


@pytest.mark.parametrize("variables", [1, 2, 4, 6, 8, 11])
def test_the_least_value_is_sound_and_beats_the_sum_of_terms(variables):
    basis, rng = basis_for(variables), np.random.default_rng(variables)
    coefficients = rng.normal(size=(len(basis), 6)) * 0.5 ** basis.degrees[:, None]
    model = TaylorModel(basis, coefficients, np.zeros(6), np.zeros((variables, 6)))
    points = np.clip(rng.uniform(-2, 2, (3000, variables)), -1, 1)
    sampled = (np.prod(points[:, None] ** basis.exponents, axis=2) @ coefficients).min(axis=0)
    bound = least(model).bound
    assert (bound <= sampled).all()
    if variables <= 6:
        assert (sampled - bound).sum() < 0.3 * (sampled - model.range.low).sum()


def test_a_constraint_leaves_out_only_the_points_that_break_it():
    inputs, model = models_of("x + y + x*y/10", "xy", [-1, -1], [1, 1])
    bound = least(model, given=inputs[0] + inputs[1]).bound.item()
    assert -0.2 < bound <= -0.1 and least(model).bound.item() < -1.8
