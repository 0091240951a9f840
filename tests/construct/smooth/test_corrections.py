"""Where a printed statement fails, or float64 defeats it, and what the constructions give in its place."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from construct.smooth.truth import LINE, error_of

from provenet import Box, Network
from provenet.construct import (
    approximate_identity,
    approximate_monomial,
    b_spline,
    cached_network,
    spline_network,
)
from provenet.construct.smooth.relu.hats import Hats
from provenet.construct.smooth.splines.power_circuit import PowerCircuit
from provenet.network import activation, evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers

X = np.linspace(-1, 1, 201)
sigmoid = activation("sigmoid").value


def test_the_hat_needs_a_hidden_layer():
    assert math.ceil(math.log2(2 - 1)) == 0
    network = b_spline(2, {"x": (0, 2)})
    left, peak, right = evaluate_by_layers(network, [[0], [1], [2]])[:, 0]
    # An affine map has no second difference, so it errs by a quarter of this one.
    assert (2 * peak - left - right) / 4 > 0.49
    assert network.depth == 1


def test_spline_depth_goes_by_the_order():
    # For k = 2 and d = 1 the printed depth is 0, but no line is within 1/2 of x^2 on [-1, 1].
    assert math.ceil(math.log2(1)) + math.ceil(math.log2(2 - 1)) == 0
    networks = [spline_network("x^2", LINE, 1e-2, order=n) for n in (2, 3, 4, 6)]
    assert [network.depth for network in networks] == [1, 1, 2, 3]
    assert all(error_of(network, lambda x: x**2, count=20) < 1 / 2 for network in networks)


def test_five_squares_are_no_product():
    def square(z):
        return max(z, 0) ** 2

    a, b = 0, 1
    assert (square(a + b) + square(-a - b) - square(a) - square(-a) - square(-b)) / 2 == 1 / 2 != a * b
    circuit = PowerCircuit(Box((-1.0, -1.0), (1.0, 1.0), ("a", "b")), 2)
    network, _ = circuit.realise(circuit.product(circuit.inputs))
    assert [evaluate_exactly(network, point)[0] for point in [(0, 1), (Fraction(1, 3), -1)]] == [0, Fraction(-1, 3)]


def test_a_rotation_breaks_the_norm_bound():
    # f = exp(y1 + y2) and all its derivatives reach the same value on the rotated square. In x it is exp(sqrt(2) x1).
    rotation = np.array([[1, -1], [1, 1]]) / math.sqrt(2)
    gradient, k = rotation.T @ [1, 1], 4
    norm_before = math.exp(max(gradient @ corner for corner in itertools.product([0, 1], repeat=2)))
    norm_after = np.abs(gradient).max() ** k * norm_before
    assert norm_after > 1.99 * (1 + np.linalg.norm(rotation, 2) ** k) * norm_before


def test_the_printed_bumps_sum_to_three():
    n, x = 8, np.linspace(0.25, 0.75, 17)
    assert sum(np.clip(2 - n * np.abs(x - j / n), 0, 1) for j in range(n + 1)).tolist() == [3] * 17
    hats = Hats.on(Box((0.0, 0.0), (1.0, 1.0), ("x", "y")), (n, n))
    total = Network.from_arrays([*hats.layers(), (np.ones((1, (n + 1) ** 2)), None)])
    assert all(evaluate_exactly(total, (Fraction(j, 7), Fraction(j * j, 49))) == (1,) for j in range(8))


def test_the_printed_cache_is_too_large():
    tol = 1e-4
    printed = math.ceil(math.log(1 / tol, 3))
    assert printed * 3**printed > 10 / tol
    assert cached_network("abs(sin(3000*x))/3000", {"x": (0, 1)}, tol).size < 4 / tol


def test_no_cached_shape_is_within_one_over_m():
    # In units of 1/m, with m = 3: a 2-Lipschitz function that vanishes at both ends, on a grid of tenths.
    tenths = np.arange(31) / 10
    shapes = [[0, a, b, 0] for a, b in itertools.product([-2, 0, 2], repeat=2) if abs(a - b) <= 2]
    worst = 0
    for first, second in itertools.product(np.arange(-10, 11) / 5, repeat=2):
        if abs(first - second) <= 2:
            highest = np.min([v + 2 * np.abs(tenths - t) for t, v in enumerate([0, first, second, 0])], axis=0)
            worst = max(worst, min(np.abs(highest - np.interp(tenths, range(4), shape)).max() for shape in shapes))
    assert 1.15 < worst <= 1.5


def test_forward_differences_stall_sooner():
    b, k = 1.0, 2
    s = float(sigmoid(b))
    quotients = ((sigmoid(2 * h * X + b) - 2 * sigmoid(h * X + b) + s) / h**k for h in 2.0 ** -np.arange(1, 30))
    forward = min(np.abs(quotient / (s * (1 - s) * (1 - 2 * s)) - X**k).max() for quotient in quotients)
    assert approximate_monomial(k, LINE, 3e-6, activation="sigmoid").certificate.upper < forward


def test_the_identity_is_better_at_an_inflection():
    s = float(sigmoid(1.0))
    at_one = min(np.abs((sigmoid(1 + h * X) - s) / (h * s * (1 - s)) - X).max() for h in 2.0 ** -np.arange(1, 45))
    assert approximate_identity(LINE, 3e-9, activation="sigmoid").certificate.upper < at_one / 4


def test_a_b_spline_cancels_far_from_its_support():
    far = np.linspace(500, 1024, 97)
    assert np.abs(sum((-1) ** j * math.comb(6, j) * (far - j) ** 5 for j in range(7)) / 120).max() > 1e-3
    network = spline_network("exp(x)", LINE, cells=1024, order=6)
    assert evaluate_by_layers(network, X[:, None])[:, 0] == pytest.approx(np.exp(X), abs=1e-10)
    assert network.certificate.upper < 1e-8
