import math

import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import (
    BUMP,
    CUBE,
    CUSP,
    FAR,
    LINE,
    RATIO,
    SQUARE,
    WAVE,
    assert_sound_and_tight,
    error_of,
    rounding_of,
    slope,
)

from provenet.construct import Smooth, b_spline, spline_network
from provenet.construct.smooth.splines.truncated_powers import predicted_size


def de_boor(n, x):
    if n == 1:
        return mp.mpf(0 <= x < 1)
    return (x * de_boor(n - 1, x) + (n - x) * de_boor(n - 1, x - 1)) / (n - 1) if 0 < x < n else mp.mpf(0)


def stated_depth(d, n, q):
    return math.ceil(math.log2(d)) + next(layers for layers in range(1, n + 1) if q**layers >= n - 1)


@pytest.mark.parametrize(
    ("n", "q", "bound"),
    [(2, 2, 1e-5), (3, 2, 1e-12), (4, 2, 1e-10), (6, 2, 1e-8), (2, 3, 1e-2), (3, 3, 1e-6), (8, 3, 1e-6), (7, 5, 1e-6)],
)
def test_b_splines_agree_with_de_boor(n, q, bound):
    network = b_spline(n, {"x": (-1, n + 0.5)}, power=q)
    points = np.append(np.arange(-1, n + 0.6, 0.25), np.random.default_rng(0).uniform(-1, n, 30))[:, None]
    assert error_of(network, lambda x: de_boor(n, x), points) <= network.certificate.upper < bound
    assert rounding_of(network) <= network.certificate.rounding
    assert network.depth == stated_depth(1, n, q)
    assert {str(layer.activation) for layer in network.layers[:-1]} == {f"relu_power({q})"}


@pytest.mark.parametrize("n", [2, 3, 4])
def test_a_shifted_and_dilated_b_spline_in_two_variables(n):
    network = b_spline(n, SQUARE, level=1, shift=(0.25, -1.5))
    error = error_of(network, lambda x, y: de_boor(n, 2 * (x - 0.25)) * de_boor(n, 2 * (y + 1.5)), count=100)
    assert error <= network.certificate.upper < (1e-4 if n == 2 else 1e-9)
    assert network.depth == stated_depth(2, n, 2)


@pytest.mark.parametrize(
    ("case", "tol", "options"),
    [
        (WAVE, 1e-9, {}),
        (WAVE, 1e-3, {"order": 2}),
        (WAVE, 1e-6, {"order": 8, "power": 3}),
        (WAVE, 1e-3, {"order": 3, "power": 3}),
        (FAR, 1e-6, {}),
        (BUMP, 1e-5, {}),
        (RATIO, 1e-4, {"power": 3}),
        (CUBE, 1e-3, {}),
    ],
)
def test_formulas_are_within_their_bounds(case, tol, options):
    network = spline_network(case.formula, case.on, tol, **options)
    assert_sound_and_tight(network, case.value, tol, slack=8)
    assert rounding_of(network, 3) <= network.certificate.rounding


def test_a_rough_formula_and_a_callable():
    network = spline_network(CUSP.formula, LINE, cells=100)
    assert error_of(network, CUSP.value, [[1 / 3]]) <= network.certificate.upper < 0.5
    network = spline_network(Smooth(lambda x, y: np.sin(x + y), constant=1.5, order=2), SQUARE, 1e-3)
    assert network.certificate.basis == "assumed"
    assert_sound_and_tight(network, lambda x, y: mp.sin(x + y), 1e-3)


@pytest.mark.parametrize(
    ("case", "n", "meshes"), [(WAVE, 3, [16, 32, 64]), (WAVE, 5, [16, 32, 64]), (BUMP, 4, [6, 12, 24])]
)
def test_rate_is_the_order_over_the_dimension(case, n, meshes):
    d = len(case.on)
    networks = [spline_network(case.formula, case.on, cells=m, order=n) for m in meshes]
    cells = [m**d for m in meshes]
    assert slope(cells, [network.certificate.upper for network in networks]) == pytest.approx(-n / d, rel=0.06)
    assert slope(cells, [error_of(network, case.value) for network in networks]) == pytest.approx(-n / d, rel=0.1)
    for network, m in zip(networks, meshes, strict=True):
        assert network.depth == stated_depth(d, n, 2)
        assert network.size <= 1.1 * predicted_size([m + n - 1] * d, n - 1, 2) <= 45 * (m + n) ** d


def test_rate_on_a_target_with_no_more_smoothness():
    meshes = [15, 45, 135]
    networks = [spline_network("abs(x)^3", LINE, cells=m, order=4) for m in meshes]
    assert slope(meshes, [network.certificate.upper for network in networks]) == pytest.approx(-3, abs=0.02)
    assert slope(meshes, [error_of(network, lambda x: 0, [[0]]) for network in networks]) == pytest.approx(-3, abs=0.02)


def test_a_spike_between_the_samples_is_in_the_bound():
    assert spline_network("exp(-10^12*(x - 0.123)^2)", LINE, cells=10).certificate.upper >= 1
