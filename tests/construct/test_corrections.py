"""The counterexamples of docs/corrections.md. A name begins with its text: the book's by default, or the essay."""

import math
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from provenet.construct import (
    barron_constant,
    barron_network,
    compositional_network,
    kolmogorov_width,
    mhaskar_network,
    parameter_lipschitz,
    pieces_needed,
    reconstruct_lipschitz,
    size_rates,
    step_network,
    superexpressive_neuron,
    width_needed,
)
from provenet.network import Network, activation, evaluate_exactly, product, product_error, square

UNIT, LINE = {"x": (0, 1)}, {"x": (-1, 1)}
GRID = np.linspace(0, 1, 1025)


def test_3_19_the_printed_bias_lands_in_the_wrong_cell():
    a, b = 1, 3
    neuron = superexpressive_neuron("x^2", {"x": (a, b)}, 1e-3)
    cell = neuron.weight * a + neuron.bias
    assert cell % 2 == 0 and neuron(3.0)[0] == pytest.approx(9, abs=1e-3)
    printed = cell - a * (b - a)
    assert [neuron.weight * x + printed - cell for x in (a, b)] == [-1.5, -0.5]
    assert abs(neuron.activation(neuron.weight * b + printed) - 9) > 1


def test_5_9_the_dual_form_needs_its_own_sets():
    pieces, sets, dual_sets = (GRID, -GRID), [[0], [1]], [[0, 1]]
    assert (np.max([np.min([pieces[i] for i in each], axis=0) for each in sets], axis=0) == GRID).all()
    for chosen, result in ((sets, -GRID), (dual_sets, GRID)):
        assert (np.min([np.max([pieces[i] for i in each], axis=0) for each in chosen], axis=0) == result).all()


def test_6_2_the_constant_depends_on_more_than_the_integral():
    x = np.linspace(0, 2 * np.pi, 200_001)
    for k in (1, 10, 100):
        assert np.trapezoid(np.sqrt(np.abs(np.sin(k * x))), x) == pytest.approx(4.7926, abs=1e-2)
        assert np.abs(np.sin(k * x) / k**2).max() <= 1 / k**2  # the error of the single piece g = 0
    assert [pieces_needed(f"sin({k}*x)/{k}^2", {"x": (0, 6)}, 1e-3).lower > 1 for k in (1, 100)] == [True, False]


def test_6_4_one_neuron_beats_the_printed_bound():
    neuron = Network.from_arrays([([[1]], [0]), ([[1]], [-1 / 8])])
    assert np.abs(neuron(GRID)[:, 0] - GRID**2).max() == 1 / 8 < math.sqrt(2) * 2**-2
    assert width_needed("x^2", UNIT, 1 / 8, depth=1).lower <= 1


@pytest.mark.parametrize("widths", [(10, 10), (5, 5, 5, 5, 5)])
def test_figure_6_4_has_far_more_pieces_than_one_input_gives(widths):
    generator, counts = np.random.default_rng(0), []
    for _ in range(30):
        x, signs = np.linspace(-1, 1, 4001)[:, None], []
        for before, after in pairwise((1, *widths)):
            x = x @ generator.normal(0, math.sqrt(2 / before), (before, after)) + generator.uniform(-0.5, 0.5, after)
            signs.append(x > 0)
            x = np.maximum(x, 0)
        counts.append(1 + np.diff(np.hstack(signs), axis=0).sum())
    assert max(counts) < 110 / 2


@pytest.mark.parametrize("n", [2, 3, 10])
def test_7_2_the_drawn_square_has_more_than_7n_weights(n):
    folds = [([[2, -4, 0], [2, -4, 0], [-2 / 4**j, 4 / 4**j, 1]], [0, -0.5, 0]) for j in range(1, n)]
    drawn = Network.from_arrays([([[1], [1], [1]], [0, -0.5, 0]), *folds, ([[-2 / 4**n, 4 / 4**n, 1]], [0])])
    assert (drawn(GRID) == square(n)(GRID)).all()
    assert drawn.size == 8 * n - 1 > 7 * n > square(n).size


def test_8_4_the_left_staircase_needs_the_other_sign():
    def g(x):
        return (np.cos(3 * x + 1) - np.cos(1)) / 3

    x, t = -GRID[:, None], np.arange(1, 1001) / 1000
    rises = g(-t) - g(-t + 1 / 1000)
    printed, corrected = (np.abs((-x + sign * t >= 0) @ rises - g(x[:, 0])).max() for sign in (1, -1))
    assert printed > 0.4 and corrected <= 1e-3


def test_8_5_a_steep_vertex_needs_more_than_the_printed_share():
    tol, m = 1e-2, 1
    inner = compositional_network({"u": "x^2"}, UNIT, tol * (2 * m) ** -2)
    whole = compositional_network({"u": "x^2", "v": "1000*u"}, UNIT, tol)
    assert np.abs(whole(GRID)[:, 0] - 1000 * GRID**2).max() <= tol < 1000 * np.abs(inner(GRID)[:, 0] - GRID**2).max()


def test_8_7_the_printed_products_are_too_coarse():
    n, smoothness, m, d = 100, 2, 1, 10
    assert product_error(1) <= n ** (-smoothness / d)
    assert abs(evaluate_exactly(product(1), [0.25, 0.25])[0] - Fraction(1, 16)) > 600 * n ** (-smoothness / m)


def test_exercise_8_8_a_dilation_changes_the_constant():
    on = {"x": (-1, 1), "y": (-1, 1)}
    before, after = (barron_constant(f, on) for f in ("exp(-(x^2 + y^2)/2)", "4*exp(-((x/2)^2 + (y/2)^2)/2)"))
    assert after.lower > before.upper and after.upper == pytest.approx(0.5 ** (1 - 2) * before.upper)


def test_exercise_8_11_the_error_falls():
    errors = []
    for count in (10, 1000):
        networks = (
            barron_network("cos(3*x)", LINE, count, activation="relu", samples=2, seed=seed) for seed in range(6)
        )
        errors.append(np.sqrt(np.mean([(each(GRID)[:, 0] - np.cos(3 * GRID)) ** 2 for each in networks])))
    assert math.log(errors[1] / errors[0], 100) == pytest.approx(-0.5, abs=0.15)


def test_9_6_the_weights_must_reach_the_points():
    # With all parameters at most 0.01, depth L and width below 100, the slope is at most 0.01 (0.01 * 99)^L.
    x, y = [[0.0], [1.0]], [0, 0.01]
    steepest = Network.from_arrays([(np.full((99, 1), 0.01), None), (np.full((1, 99), 0.01), None)])
    assert steepest(1.0)[0] - steepest(0.0)[0] < y[1]
    network = reconstruct_lipschitz(x, y)
    assert max(np.abs(layer.weight.to_dense()).max() for layer in network.layers) > 0.01


def test_9_6_one_layer_holds_a_distance():
    centre, x = np.array([1.0, -2.0, 0.5]), np.random.default_rng(0).integers(-9, 9, (20, 3))
    both = np.vstack([np.eye(3), -np.eye(3)])
    distance = Network.from_arrays([(both, -both @ centre), (np.ones((1, 6)), None)])
    assert (distance.depth, distance.width) == (1, 2 * 3)
    assert (distance(x)[:, 0] == np.abs(x - centre).sum(axis=1)).all()


def test_13_2_the_inputs_count_towards_the_width():
    network = Network.from_arrays([(np.ones((1, 10)), None), ([[1]], None)])
    assert network(np.ones(10))[0] - network(np.zeros(10))[0] == 10 > network.width**2
    assert parameter_lipschitz(network).lower > 10


def test_13_3_softplus_breaks_the_growth_condition():
    assert activation("softplus").value(1 * 1 + 1) > 2 * 1 * 1 * 1
    assert parameter_lipschitz((1, 1, 1), activation="softplus").upper >= 1 + activation("softplus").value(2)


def test_13_12_a_difference_of_sigmoids_has_no_step():
    sigmoid, x = activation("sigmoid").value, np.array([-0.5, 0.5])
    assert np.abs(sigmoid(1000 * x + 1) - sigmoid(1000 * x)).max() < 1e-100
    assert step_network(1000, "sigmoid")(x)[:, 0] == pytest.approx([0, 1])


def test_14_24_and_essay_1_4_the_exponent_is_dimension_over_smoothness():
    # 355 nodal values give every function with |f''| <= 1 to 1e-6, where tol^(-k/d) would ask for 1e12.
    nodes, x = np.linspace(0, 1, 355), np.linspace(0, 1, 709)
    assert np.abs(np.interp(x, nodes, nodes**2 / 2) - x**2 / 2).max() <= 1e-6
    rates = size_rates(dimension=1, smoothness=2)
    assert rates["continuous"].exponent == rates["logarithmic_depth"].exponent == 2 * rates["any"].exponent == 0.5


def test_essay_1_5_needs_an_output_bias():
    wide = "exp(-(x/100)^2/2)"
    assert 2 * barron_constant(wide, LINE).upper < 0.016 and math.exp(-1e-4 / 2) > 0.999
    assert barron_network(wide, LINE, 10, samples=1000).certificate.upper < 1e-4


def test_essay_1_8_one_sample_leaves_a_risk():
    # Half the mass is where g and -g vanish. A sample there cannot tell them apart on the other half, where g = 1.
    guesses = np.linspace(-2, 2, 401)
    risk = 0.5 * 0.5 * ((guesses - 1) ** 2 + (guesses + 1) ** 2) / 2
    neurons, samples = 10**6, 1
    assert risk.min() == 0.25 > 1 / neurons + neurons / samples * math.log(samples)


def test_essay_1_9_no_span_is_close_in_the_norm_of_the_class():
    hidden, (x, weights) = mhaskar_network("x", LINE, 9).layers[0], np.polynomial.legendre.leggauss(200)
    w, root = hidden.weight.to_dense()[:, 0], np.sqrt(np.tile(weights, 2))[:, None]
    z, k = np.outer(x, w) + 1, np.pi * np.arange(1, 19)
    span = root * np.vstack([hidden.activation.value(z), w * hidden.activation.derivative(z)])
    waves = root * np.vstack([np.sin(np.outer(x, k)), k * np.cos(np.outer(x, k))]) / np.sqrt(1 + k**2)
    basis = np.linalg.qr(span)[0]
    assert np.linalg.norm(waves, axis=0) == pytest.approx(1)
    assert np.linalg.norm(waves - basis @ (basis.T @ waves), axis=0).max() > 0.99


def test_essay_1_11_a_point_mass_has_no_width():
    values = np.array([[math.sin(0.3), math.cos(0.3), 7.0]])  # three targets at the one point that counts
    constant = np.ones((1, 1))
    assert (constant @ np.linalg.solve(constant, values) == values).all()
    assert kolmogorov_width(1, dimension=1).lower > 0


def test_essay_2_1_the_measure_must_be_bounded():
    # One neuron is monotone, and |x| = relu(x) + relu(-x) has norm at most 2.
    values = np.array([100.0, 0, 100])
    best = min(np.sqrt(np.mean((isotonic_regression(values, increasing=way).x - values) ** 2)) for way in (True, False))
    assert best == pytest.approx(40.8, abs=0.1) and best > 3 * 2


def test_essay_2_2_it_is_the_gradient_that_counts():
    def f(x):
        return 100 * mpmath.sin(x / 100)

    printed = 2 * barron_constant("100*sin(x/100)", LINE, order=2).upper + 2 * abs(mpmath.diff(f, 0, 2)) + 2 * abs(f(0))
    assert printed == pytest.approx(0.02) and mpmath.diff(f, 0) == pytest.approx(1)  # the norm bounds the slope


def test_essay_2_10_a_line_is_twice_as_close_as_printed():
    c1, length = 2, 2
    assert np.abs(GRID**2 - 0.5).max() == c1 / 4 * (length / 2) ** 2 < c1 / 2 * (length / 2) ** 2
    assert [pieces_needed("x^2", LINE, tol).lower for tol in (0.5, 0.499)] == [1, 2]
