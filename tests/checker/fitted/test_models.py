"""Spans, Taylor models, derivatives and the rounding bound, against rationals, mpmath and runs in floating point."""

from fractions import Fraction
from itertools import combinations_with_replacement
from math import prod
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from checker.networks.oracle import outputs_at
from mpmath import mpf

from provenet.checker import Rejected
from provenet.checker.fitted.activations import forward
from provenet.checker.fitted.cells import Cells, in_batches
from provenet.checker.fitted.expressions import excluded, models_of
from provenet.checker.fitted.functions import ALGEBRAIC, NODES, _by_arb, _by_numpy
from provenet.checker.fitted.models import Model
from provenet.checker.fitted.runs import rounding
from provenet.checker.fitted.shapes import _derivatives, _rates, check_shapes
from provenet.checker.fitted.spans import Span
from provenet.checker.formula.parser import Text, expression
from provenet.checker.networks.covers import cover_by
from provenet.checker.networks.layers import Network, dense_entries, make_layer
from provenet.checker.networks.saved import read_saved

pytestmark = pytest.mark.usefixtures("as_in_a_check")
EXACT = {
    "identity": lambda z: z,
    "relu": lambda z: max(z, mpf(0)),
    "square": lambda z: z * z,
    "sqrt": lambda z: mpmath.sqrt(max(z, 0)),
    "isru": lambda z: z / mpmath.sqrt(1 + z * z),
    "tanh": mpmath.tanh,
}
IN_FLOATS = {"relu": lambda z: np.maximum(z, 0), "sqrt": lambda z: np.sqrt(np.maximum(z, 0)), "tanh": np.tanh}
IN_FLOATS = EXACT | IN_FLOATS | {"isru": lambda z: z / np.sqrt(z * z + 1)}
CALLS = (
    "exp log sqrt cbrt sin cos tan asin acos atan sinh cosh tanh asinh atanh erf gamma lgamma lambertw sinc abs floor"
)
FORMULAS = [f"{name}(x*y - 1/3)" for name in CALLS.split()]
FORMULAS += ["acosh(1 + x*y)", "x^1.5/y^3", "(x - y)^7", "y^x - x^-0.3", "max(x, y^2, 0.3)", "pi*x + 1e-300*y"]
FORMULAS += ["where(x > y, x*y, log(y))", "1e-310*x*y", "1e300*x/y", "1/(x - y)", "exp(-300*x/y)"]


def test_spans_hold_the_exact_results():
    rng = np.random.default_rng(0)
    ends = rng.normal(size=(2, 2, 300)) * rng.choice([0, 1, 1, 1, 1e-170, 1e-310, 1e150], (2, 2, 300))
    a, b = (Span(*np.sort(pair, axis=0)) for pair in ends)
    rules = [(a + b, Fraction.__add__), (a - b, Fraction.__sub__), (a * b, Fraction.__mul__)]
    rules += [(a.square(), lambda x, _: x * x), (a.inverse(), lambda x, _: 1 / x)]
    for span, rule in rules:
        for k in np.flatnonzero(~np.isnan(span.low)):
            values = [rule(Fraction(x), Fraction(y)) for x in ends[0, :, k] for y in ends[1, :, k]]
            assert float(span.low[k]) <= min(values) and max(values) <= float(span.high[k])
            assert min(values) < 0 or span.low[k] >= 0
    assert np.array_equal(np.isnan(a.inverse().low), (a.low <= 0) & (a.high >= 0))
    root = a.root()
    for k in np.flatnonzero(a.low >= 0):
        assert Fraction(root.low[k]) ** 2 <= a.low[k] and a.high[k] <= Fraction(root.high[k]) ** 2
    matrix, points = rng.normal(size=(30, 10)), np.clip(ends[0, 0], -9, 9).reshape(10, 30)
    span = Span.of(points).mapped(matrix)
    for i, k in np.ndindex(30, 30):
        value = sum(Fraction(w) * Fraction(x) for w, x in zip(matrix[i], points[:, k], strict=True))
        assert float(span.low[i, k]) <= value <= float(span.high[i, k]) < span.low[i, k] + 1e-12


def cells_and_points(rng, inputs, count):
    """Cells of all sizes, of which the last is small, and in each a corner and an inner point."""
    lower = rng.uniform(0, 1.2, (count, inputs)).round(3) * (rng.random((count, inputs)) < 0.9)
    widths = np.r_[[0, 1e-14], 2.0 ** rng.uniform(-7, 0, count - 3), 1e-3]
    lower[-1] = np.linspace(0.7, 0.9, inputs)
    upper = lower + widths[:, None] * rng.uniform(0.5, 1, lower.shape)
    inner = np.clip(rng.uniform(lower, upper), lower, upper)
    return lower, upper, [np.where(rng.random(lower.shape) < 0.5, lower, upper), inner]


def assert_holds(model, x, cell, point, value):
    t = [(mpf(v) - x.terms[0][i, cell]) / (x.terms[i + 1][i, cell] or 1) for i, v in enumerate(point)]
    powers = [prod(term) for k in range(x.basis.order + 1) for term in combinations_with_replacement(t, k)]
    assert not value < model.span.low[cell] and not value > model.span.high[cell]
    if np.isfinite(model.remainder[cell]):
        assert abs(value - mpmath.fsum(c[cell] * powers[i] for i, c in model.terms.items())) <= model.remainder[cell]


@pytest.mark.parametrize(
    ("formula", "quick"),
    [(f, False) for f in FORMULAS] + [(f, True) for f in FORMULAS if "sqrt" in f or "/(" in f or "/y" in f],
)
def test_the_model_of_a_formula_holds_it_and_is_tight(formula, quick):
    lower, upper, samples = cells_and_points(np.random.default_rng(FORMULAS.index(formula)), 2, 16)
    x = Model.inputs(lower, upper, quick)
    (model,) = models_of([expression(formula, ["x", "y"])], [x[0], x[1]])
    clamped = any(name in formula for name in ("sqrt", "asin", "acos"))
    with mpmath.workprec(1200):
        for points in samples:
            for cell, point in enumerate(points.tolist()):
                if values := outputs_at(formula, ["x", "y"], point):
                    assert_holds(model, x, cell, point, values[0])
                else:
                    assert clamped or np.isnan(model.span.size[cell])
    assert model.remainder[-1] <= 1e-6 * model.span.size[-1] + 1e-290


@pytest.mark.parametrize(("name", "low", "high"), [("sqrt", 0.25, 1.0), ("log", 1.0, 3.0), ("exp", -2.0, 2.0)])
def test_a_polynomial_is_as_near_as_it_states_at_the_ends(name, low, high):
    """At one end all the terms of these Chebyshev series add up, so nothing may be left out."""
    error, *coefficients = _by_arb(name, 4, Span(np.array([low]), np.array([high])))[:, 0].tolist()
    with mpmath.workprec(200):
        ends = [getattr(mpmath, name)(x) - mpmath.polyval(coefficients[::-1], v) for x, v in ((low, -1), (high, 1))]
        assert error / 20 < max(map(abs, ends)) <= error


ALGEBRAIC_EXACT = {"inverse": lambda z: 1 / z, "sqrt": EXACT["sqrt"], "isru": EXACT["isru"]}


@pytest.mark.parametrize("name", ALGEBRAIC)
def test_the_bound_on_the_last_taylor_coefficient_holds_and_is_nearly_reached(name):
    points = np.array([0.01, 0.15, 0.5, 1, 3, 100])
    a, d = ALGEBRAIC[name][1](Span.of(points))
    with mpmath.workprec(200):
        true = [abs(mpmath.taylor(ALGEBRAIC_EXACT[name], x, NODES, chop=False)[NODES]) for x in points.tolist()]
        shares = [c * mpf(low) ** NODES / size for c, low, size in zip(true, d.low, a.size, strict=True)]
    assert 0.99 < max(shares) <= 1


@pytest.mark.parametrize("degree", [1, 4, 6])
@pytest.mark.parametrize("name", ALGEBRAIC)
def test_numpy_s_polynomials_are_as_near_as_they_state_and_about_as_near_as_arb_s(name, degree):
    rng = np.random.default_rng(degree)
    low = rng.normal(size=60) * np.r_[np.ones(40), 10.0 ** rng.uniform(-310, 300, 20)]
    z = Span(low, low + abs(low) * 2.0 ** np.r_[rng.uniform(-5, 2, 30), rng.uniform(-50, 4, 30)])
    found, (middles, radii) = _by_numpy(name, degree, z), z.ball()
    assert name == "isru" or np.isnan(found[0][(z.low <= 0) & (z.high >= 0)]).all()
    with mpmath.workprec(200):
        for k in np.flatnonzero(np.isfinite(found[0])):
            error, *coefficients = found[:, k].tolist()
            for v in np.linspace(-1, 1, 9).tolist():
                value = ALGEBRAIC_EXACT[name](mpf(middles[k]) + mpf(radii[k]) * v)
                assert abs(value - mpmath.polyval(coefficients[::-1], v)) <= error
    usual = (z.low[:40] > 0.05) & (radii[:40] < z.low[:40] / 4)
    assert usual.sum() > 5 and np.all(found[0, :40][usual] <= 1.1 * _by_arb(name, degree, z[:40])[0, usual] + 1e-11)


def test_a_cell_that_needs_all_digits_passes_on_the_second_try():
    network = network_of([([[1]], [0], "isru", [0]), ([[1]], [0], "identity", [0])])
    test = in_batches(network, lambda x: 2e-14 - Cells(network, x).outputs.remainder[0], 0)
    lower, upper = np.array([[1.0], [1.0]]), np.array([[1.001], [2.0]])
    assert (test.quick(lower, upper) < 0).all() and (test(lower, upper) >= 0).tolist() == [True, False]


@pytest.mark.parametrize("activation", ["isru", "sqrt", "square", "tanh", "relu"])
def test_models_of_the_second_order_hold_a_network(activation):
    rng = np.random.default_rng(2)
    network, (lower, upper, samples) = random_network(rng, 2, activation), cells_and_points(rng, 2, 14)
    cells = Cells(network, Model.inputs(lower, upper, quick=True, most_order=2))
    model = cells.outputs[1]
    with mpmath.workprec(1500):
        for points in samples:
            for cell, point in enumerate(points.tolist()):
                assert_holds(model, cells.x, cell, point, exactly(network, point)[1])
    assert cells.x.basis.count == 6 and model.remainder[-1] < 1e-4 * (1 + model.span.size[-1])


def test_a_cell_that_is_not_narrow_after_all_gets_the_full_order_in_the_first_try():
    network = network_of([([[1]], [0], "isru", [0]), ([[1]], [0], "identity", [0])])
    orders = []

    def margins(x):
        orders.append((x.basis.order, len(x.remainder[0])))
        return 1e-6 - Cells(network, x).outputs.remainder[0]

    test = in_batches(network, margins, 0, narrow=True)
    assert (test.quick(np.array([[1.0], [1.0]]), np.array([[1.001], [1.2]])) >= 0).all() and orders == [(2, 2), (6, 1)]


def test_sums_are_rounded_to_the_next_float_but_zero_stays():
    sizes = np.array([0, 5e-324, 2.0**-1022, 0.1, 1, np.finfo(float).max, np.inf, np.nan])
    x = np.r_[sizes, -sizes]
    span = Span.of(x) + 0.0
    for end, towards in ((span.low, -np.inf), (span.high, np.inf)):
        assert np.array_equal(end, np.where(x == 0, 0, np.nextafter(x, towards)), equal_nan=True)


def test_a_cell_is_left_out_only_if_a_condition_fails_on_all_of_it():
    conditions = Text("x + y <= 1; not (x > 0.5 and log(y) < -1)", ["x", "y"]).conditions()
    lower = np.array([[0.6, 0.6], [0.5, 0.5], [0.1, 0.1], [0.6, 0.1], [0.6, -0.1], [0.45, 0.1]])
    x = Model.inputs(lower, lower + 0.1)
    assert excluded(conditions, [x[0], x[1]]).tolist() == [True, False, False, True, False, False]


def network_of(layers, precision="float64"):
    made = [
        make_layer(len(w[0]), dense_entries(np.array(w, float)), np.array(b, float), name, np.array(skips, bool))
        for w, b, name, skips in layers
    ]
    return Network(tuple(made), precision)


def random_network(rng, inputs, activation, precision="float64"):
    layers, kind = [], np.float32 if precision == "float32" else float
    for before, count, name in ((inputs, 4, activation), (4, 3, activation), (3, 2, "identity")):
        weights = rng.normal(size=(count, before)) * (rng.random((count, before)) < 0.85)
        weights[0, 0] = 0.5
        layers.append((weights.astype(kind), rng.normal(1, 1, count).astype(kind), name, np.arange(count) == 1))
    return network_of(layers, precision)


def exactly(network, point):
    values = [mpf(x) for x in point]
    for layer in network.layers:
        sums = [mpmath.fdot(row, values) + b for row, b in zip(layer.weight.tolist(), layer.bias.tolist(), strict=True)]
        values = [z if skip else EXACT[layer.activation](z) for z, skip in zip(sums, layer.skips, strict=True)]
    return values


@pytest.mark.parametrize(("activation", "inputs"), list(zip(EXACT, [30, 2, 13, 3, 5, 1], strict=True)))
def test_the_models_of_a_network_and_of_its_derivatives_hold_them(activation, inputs):
    rng = np.random.default_rng(inputs)
    network, (lower, upper, samples) = random_network(rng, inputs, activation), cells_and_points(rng, inputs, 14)
    cells = Cells(network, Model.inputs(lower, upper, quick=True))
    rates = [_rates(layer, z, v) for layer, (z, v) in zip(network.layers, cells.layers, strict=True)]
    models = [model[1] for model in (cells.outputs, *_derivatives(cells, rates, 0))]
    with mpmath.workprec(1500):
        step = mpf(2) ** -400
        for points in samples:
            for cell, point in enumerate(points.tolist()):
                a, b, c = (exactly(network, [point[0] + k * step, *point[1:]])[1] for k in (-1, 0, 1))
                rates = [mpmath.chop(rate, 1e-200) for rate in ((c - a) / (2 * step), (a - 2 * b + c) / step**2)]
                for model, value in zip(models, [b, *rates], strict=True):
                    assert_holds(model, cells.x, cell, point, value)
    assert all(model.remainder[-1] < 1e-4 * (1 + model.span.size[-1]) for model in models)


@pytest.mark.parametrize("activation", ["relu", "sqrt"])
def test_a_kink_on_a_cut_is_not_missed(activation):
    network = network_of([([[1]], [0], activation, [0]), ([[1]], [0], "identity", [0])])
    halves = SimpleNamespace(lower=np.array([[-1.0], [0.0]]), upper=np.array([[0.0], [1.0]]))
    passed = []

    def cover(name, lower, upper, test):
        passed.append(bool(np.all(test(halves.lower, halves.upper) >= 0)))

    box = Span(np.array([-1.0]), np.array([1.0]))
    for order, sign in ((1, 1), (1, -1), (2, 1), (2, -1)):
        check_shapes(network, [(0, 0, order, sign)], box, [], cover)
    assert passed == [True, False, activation == "relu", False]
    with pytest.raises(Rejected, match="shapes"):
        check_shapes(network, [(0, 0, 2, -1)], box, [], cover_by({}))


def run(network, points, rng):
    """In the network's types, with each sum in a random order."""
    x = points.T.astype(network.inner.name)
    for layer in network.layers:
        terms = np.r_[layer.weight.T[:, :, None] * x[:, None], np.tile(layer.bias[None, :, None], x.shape[1])]
        z = sum(rng.permuted(terms.astype(x.dtype), axis=0))
        x = np.where(layer.skips[:, None], z, IN_FLOATS[layer.activation](z))
    return x.astype(network.outer.name).T


def shares_of_the_bound(network, points, runs):
    x = Span.of(points.T.astype(float))
    bounds = rounding(network, x, forward(network, x)).T.tolist()
    with mpmath.workprec(300):
        values = [exactly(network, point) for point in points.tolist()]
        pairs = [zip(np.ravel(values), run.ravel().tolist(), np.ravel(bounds).tolist(), strict=True) for run in runs]
        return [abs(value - y) / bound for found in pairs for value, y, bound in found]


@pytest.mark.parametrize("precision", ["float64", "float32", "float32-io"])
@pytest.mark.parametrize("activation", EXACT)
def test_runs_stay_within_the_rounding_bound_and_come_near_it(activation, precision):
    rng = np.random.default_rng(len(activation))
    network = random_network(rng, 3, activation, precision)
    points = rng.normal(size=(60, 3)).astype(network.outer.name)
    assert 0.04 < max(shares_of_the_bound(network, points, [run(network, points, rng) for _ in range(4)])) <= 1


def test_the_foot_of_a_root_and_overflow_are_counted():
    rng, third = np.random.default_rng(0), float(np.float32(1 / 3))
    network = network_of([([[third, -1]], [0], "sqrt", [0]), ([[1]], [0], "identity", [0])], "float32")
    x = rng.uniform(1, 3, 100).astype(np.float32)
    points = np.c_[x, x * np.float32(third)]
    assert 0.5 < max(shares_of_the_bound(network, points, [run(network, points, rng)])) <= 1
    x = Span.of(np.array([[1e18, 2e19]]))
    for name in ("square", "isru"):
        network = network_of([([[1]], [0], name, [0]), ([[0]], [1], "identity", [0])], "float32")
        assert np.isfinite(rounding(network, x, forward(network, x))).tolist() == [[True, False]]


@pytest.mark.parametrize("name", ["float32", "rounding", "float32-io", "tanh", "distance"])
def test_onnxruntime_stays_within_the_rounding_bound(name, built):
    file = built(name)
    saved = read_saved(file.content())
    points = np.random.default_rng(0).uniform(saved.box_lower, saved.box_upper, (100, len(saved.box)))
    points = points.astype(saved.network.outer.name)
    assert 0.02 < max(shares_of_the_bound(saved.network, points, [file.run(points)])) <= 1
