from fractions import Fraction

import mpmath
import numpy as np
import pytest
from construct.tables.evaluations import float_evaluations, misses

import provenet as pn
from provenet.construct import interpolate_shallow
from provenet.network import activation
from provenet.numerics.spans import ULPS

EXACT = {
    "leaky_relu": lambda z: z if z > 0 else z * mpmath.mpf(0.01),
    "sigmoid": lambda z: 1 / (1 + mpmath.exp(-z)),
    "tanh": mpmath.tanh,
    "arctan": mpmath.atan,
    "softplus": lambda z: mpmath.log1p(mpmath.exp(z)),
    "silu": lambda z: z / (1 + mpmath.exp(-z)),
    "gelu": lambda z: z * mpmath.ncdf(z),
    "mish": lambda z: z * mpmath.tanh(mpmath.log1p(mpmath.exp(z))),
}


@pytest.mark.parametrize(("inputs", "offset"), [(1, 0), (1, 1.7e9), (2, 0), (5, 100)])
def test_n_relu_neurons_meet_n_plus_one_rows(inputs, offset):
    rng = np.random.default_rng(inputs)
    x, y = rng.random((30, inputs)) + offset, rng.normal(size=(30, 2))
    network = interpolate_shallow(x, y)
    assert (network.depth, network.width, network.certificate.assumptions) == (1, 29, ())
    worst = max(misses(network, x, y))
    assert worst <= pn.check(network).upper <= 10_000 * worst


@pytest.mark.parametrize("inputs", [1, 3])
@pytest.mark.parametrize("name", EXACT)
def test_other_activations_meet_the_rows_in_floats_and_in_high_precision(name, inputs):
    rng = np.random.default_rng(inputs)
    x, y = rng.random((15, inputs)), rng.normal(size=15)
    network = interpolate_shallow(x, y, activation=name)
    error, (hidden, last) = pn.check(network), network.layers
    assert network.width == 14
    assert error.upper < 1e-8
    assert bool(error.assumptions) == (name != "leaky_relu")
    with mpmath.workprec(200):
        for point, target in zip(x, y, strict=True):
            sums = [mpmath.fdot(w, point) + b for w, b in zip(hidden.weight.to_dense(), hidden.bias, strict=True)]
            value = mpmath.fdot(last.weight.to_dense()[0], map(EXACT[name], sums)) + last.bias[0]
            assert abs(value - target) <= error.approximation
            assert all(abs(v - Fraction(target)) <= error.upper for (v,) in float_evaluations(network, point))


@pytest.mark.parametrize("name", EXACT)
def test_the_activations_stay_within_their_allowance(name):
    z = np.append(np.linspace(-40, 40, 161), np.outer([-1, 1], np.geomspace(1e-9, 1e9, 40)))
    with mpmath.workprec(200):
        for point, value in zip(z.tolist(), activation(name).value(z).tolist(), strict=True):
            exact = EXACT[name](mpmath.mpf(point))
            assert abs(value - exact) <= ULPS * 2.0**-52 * max(1, abs(exact))


def test_a_grid_is_projected_so_that_no_two_rows_meet():
    x = np.array([(a, b) for a in range(6) for b in range(6)], float)
    assert interpolate_shallow(x, x[:, 0] * x[:, 1]).certificate.upper < 1e-8


def test_one_row_gives_a_constant():
    assert interpolate_shallow([[1, 2]], [5], activation="sigmoid")([7.0, 8.0]) == [5]


def test_rows_too_close_for_float64_are_refused():
    with pytest.raises(pn.ProvenetError, match="too close"):
        interpolate_shallow([0, 1e-200, 1], [0, 1, 0.3])
