import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import BUMP, CUBE, CUSP, FAR, LINE, assert_sound_and_tight, error_of, rounding_of, slope

from provenet import Box, LimitError, Network, ProvenetError
from provenet.construct import Smooth, grid_network
from provenet.construct.smooth.relu.hats import Hats, hats_size
from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers


def cube(d):
    return {f"x{i}": (0, 1) for i in range(d)}


def cones(exponent, cells):
    """The distance to the nearest node, to a power. No function with Hölder constant 1 is worse."""
    return lambda *xs: sum((x - np.rint(x * cells) / cells) ** 2 for x in xs) ** (exponent / 2)


@pytest.mark.parametrize(("case", "tol"), [(CUSP, 0.03), (FAR, 1e-7), (BUMP, 1e-3), (CUBE, 0.03)])
def test_formulas_are_within_their_bounds(case, tol):
    network = grid_network(case.formula, case.on, tol)
    assert network.certificate.basis == "proved"
    assert_sound_and_tight(network, case.value, tol, slack=4)
    assert rounding_of(network, 3) <= network.certificate.rounding < tol / 1000


@pytest.mark.parametrize(("d", "exponent"), [(1, 1), (1, 0.25), (2, 0.5), (3, 1)])
def test_the_bound_is_sharp(d, exponent):
    network = grid_network(Smooth(cones(exponent, 4), constant=1, exponent=exponent), cube(d), cells=4)
    error = error_of(network, lambda *xs: (mp.sqrt(d) / 8) ** exponent, [[1 / 8] * d])
    assert network.certificate.basis == "assumed"
    assert error <= network.certificate.upper < 1.02 * error


@pytest.mark.parametrize(("d", "meshes"), [(1, [15, 63, 255]), (2, [15, 31, 63])])
def test_rate_is_the_exponent_over_the_dimension(d, meshes):
    networks = [grid_network(" + ".join(f"sqrt(abs({x} - 0.5))" for x in cube(d)), cube(d), cells=m) for m in meshes]
    errors = [error_of(net, lambda *xs: 0, [[0.5] * d]) for net in networks]
    nodes = [m**d for m in meshes]
    assert slope(nodes, [net.certificate.upper for net in networks]) == pytest.approx(-0.5 / d, abs=1e-6)
    assert slope(nodes, errors) == pytest.approx(-0.5 / d, abs=1e-6)
    assert all(error <= net.certificate.upper for error, net in zip(errors, networks, strict=True))


@pytest.mark.parametrize(("d", "m"), [(1, 1), (1, 9), (2, 1), (2, 9), (3, 1), (3, 4), (4, 2), (5, 1), (7, 1)])
def test_size_and_depth(d, m):
    network = grid_network("1 + " + " + ".join(cube(d)), dict.fromkeys(cube(d), (1, 2)), cells=m)
    assert network.depth == 2 + math.ceil(math.log2(d))
    assert network.size == hats_size([m] * d) + (m + 1) ** d <= 8 * d * (m + 1) ** d


@pytest.mark.parametrize("cells", [(50,), (7, 3), (3, 2, 4)])
def test_computed_hats_are_within_their_error_and_exactly_zero_far_away(cells):
    d = len(cells)
    hats = Hats.on(Box((1e6 + 0.1,) * d, (1e6 + 0.8,) * d, tuple(cube(d))), cells)
    count = math.prod(m + 1 for m in cells)
    network = Network.from_arrays([*hats.layers(), (np.eye(count), None)])
    points = np.random.default_rng(0).uniform(1e6 + 0.1, 1e6 + 0.8, (12, d))
    points[:4] = np.array([nodes[[0, 1, -2, -1]] for nodes in hats.axes]).T
    for point, computed in zip(points, evaluate_by_layers(network, points), strict=True):
        assert np.count_nonzero(computed) <= 3**d
        assert abs(sum(evaluate_exactly(network, point)) - 1) <= (d + 1) * hats.error
        for place, value in zip(np.ndindex(*(m + 1 for m in cells)), computed, strict=True):
            assert abs(Fraction(value) - true_hat(hats.axes, place, point)) <= hats.error < 1e-14


def true_hat(axes, place, point):
    above = below = Fraction(0)
    for nodes, j, x in zip(axes, place, point, strict=True):
        step = Fraction(x) - Fraction(nodes[j])
        if step > 0:
            above = max(above, step / (Fraction(nodes[j + 1]) - Fraction(nodes[j])))
        elif step < 0:
            below = max(below, step / (Fraction(nodes[j - 1]) - Fraction(nodes[j])))
    return max(1 - above - below, 0)


def test_a_spike_between_the_nodes_is_in_the_bound():
    assert grid_network("exp(-10^12*(x - 0.123)^2)", LINE, cells=10).certificate.upper >= 1


def test_a_false_constant_is_caught_where_a_sample_shows_it():
    with pytest.raises(ProvenetError, match="not as smooth as stated"):
        grid_network(Smooth(lambda x: np.sin(50 * x), constant=1), LINE, tol=0.05)


def test_cells_narrower_than_floats_are_refused():
    with pytest.raises(LimitError, match="too narrow"):
        grid_network("x", {"x": (1, 1 + 1e-14)}, cells=1000)
