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

from provenet import ProvenetError
from provenet.construct import Smooth, taylor_network


@pytest.mark.parametrize(
    ("case", "tol", "order"),
    [(WAVE, 1e-9, None), (FAR, 1e-9, 3), (CUSP, 0.05, None), (BUMP, 1e-5, 3), (RATIO, 1e-3, 1), (CUBE, 1e-2, 2)],
)
def test_formulas_are_within_their_bounds(case, tol, order):
    network = taylor_network(case.formula, case.on, tol, order=order)
    assert_sound_and_tight(network, case.value, tol, slack=8)
    assert rounding_of(network, 3) <= network.certificate.rounding


@pytest.mark.parametrize("order", range(6))
def test_the_bound_is_nearly_attained_by_the_next_power(order):
    network = taylor_network(f"x^{order + 1}", LINE, cells=5, order=order)
    # For even orders, the errors of two neighbouring polynomials have opposite signs and partly cancel.
    if order:
        assert_sound_and_tight(network, lambda x: x ** (order + 1), slack=3)
    else:
        assert error_of(network, lambda x: x) <= network.certificate.rounding


@pytest.mark.parametrize(("d", "k", "meshes"), [(1, 1, [9, 27, 81]), (1, 2, [9, 27, 81]), (2, 1, [5, 11, 23])])
def test_rate_is_the_smoothness_over_the_dimension(d, k, meshes):
    on = dict.fromkeys("xy"[:d], (-1, 1))
    networks = [taylor_network(" + ".join(f"abs({x})^{k}.5" for x in on), on, cells=m, order=k) for m in meshes]
    errors = [error_of(network, lambda *xs: 0, [[0.0] * d]) for network in networks]
    bounds, nodes = [network.certificate.upper for network in networks], [m**d for m in meshes]
    assert all(error <= bound for error, bound in zip(errors, bounds, strict=True))
    assert slope(nodes, bounds) == pytest.approx(-(k + 0.5) / d, abs=0.02)
    assert slope(nodes, errors) == pytest.approx(-(k + 0.5) / d, abs=0.05)


@pytest.mark.parametrize("cells", [4, 16, 64])
def test_size_is_linear_and_depth_logarithmic(cells):
    network, nodes = taylor_network(BUMP.formula, BUMP.on, cells=cells, order=2), (cells + 1) ** 2
    assert network.size <= 17 * nodes + 150 * math.log2(nodes)
    assert network.depth <= 12 + 2 * math.log2(nodes)


@pytest.mark.parametrize(
    ("stated", "on", "value"),
    [
        (Smooth(lambda x: abs(x) ** 1.5, constant=2.2, order=1, exponent=0.5), LINE, lambda x: abs(x) ** 1.5),
        (Smooth(np.exp, constant=3, radius=1), LINE, mp.exp),
        (Smooth(lambda x, y: np.sin(x + y), constant=1.5, order=2), SQUARE, lambda x, y: mp.sin(x + y)),
    ],
)
def test_a_callable_needs_no_derivatives(stated, on, value):
    network = taylor_network(stated, on, 1e-3)
    assert network.certificate.basis == "assumed"
    assert error_of(network, value) <= network.certificate.upper <= 1e-3


def test_a_callable_polynomial_of_the_order_is_reproduced():
    stated = Smooth(lambda x, y: x**3 - 2 * x * y**2 + y, constant=0, order=3)
    network = taylor_network(stated, SQUARE, cells=(3, 5))
    assert error_of(network, lambda x, y: x**3 - 2 * x * y**2 + y) <= network.certificate.upper < 1e-9


def test_a_fast_function_falls_back_on_a_lower_order():
    network = taylor_network("sin(50*x)", LINE, 1e-6)
    assert "degree 5" not in network.certificate.method
    assert_sound_and_tight(network, lambda x: mp.sin(50 * x), 1e-6)


def test_an_order_that_the_target_lacks_is_refused():
    with pytest.raises(ProvenetError, match="derivative of order 2"):
        taylor_network("abs(x)^1.5", LINE, 1e-3, order=2)
