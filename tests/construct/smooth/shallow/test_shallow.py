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
    RUNGE,
    SQUARE,
    WAVE,
    Case,
    assert_sound_and_tight,
    error_of,
    rounding_of,
    slope,
)

from provenet import ProvenetError
from provenet.construct import Smooth, shallow_network
from provenet.network import activation
from provenet.network.activations import ACTIVATION_NAMES

ACTIVATIONS = [
    *(activation(name) for name in ACTIVATION_NAMES if name not in ("identity", "sqrt", "square")),
    activation("leaky_relu", -1),
    activation("leaky_relu", 3),
    activation("relu_power", 4),
]


@pytest.mark.parametrize("sigma", ACTIVATIONS, ids=str)
@pytest.mark.parametrize("case", [RUNGE, Case("sin(x/20)", FAR.on, lambda x: mp.sin(x / 20))], ids=["runge", "far"])
def test_every_activation_is_universal(sigma, case):
    network = shallow_network(case.formula, case.on, 1e-3, activation=sigma)
    assert network.depth == 1 and network.layers[0].activation == sigma
    assert_sound_and_tight(network, case.value, 1e-3, slack=30)


@pytest.mark.parametrize("sigma", ACTIVATIONS, ids=str)
def test_any_depth_is_universal(sigma):
    network = shallow_network(WAVE.formula, LINE, 1e-2, activation=sigma, depth=4)
    assert [layer.activation for layer in network.layers[:-1]] == [sigma] * 4
    assert_sound_and_tight(network, WAVE.value, 1e-2, slack=30)


@pytest.mark.parametrize(
    ("case", "sigma", "tol", "depth"),
    [
        (BUMP, "relu", 1e-4, 1),
        (RATIO, "leaky_relu", 1e-3, 2),
        (RATIO, "heaviside", 3e-2, 1),
        (BUMP, "relu_power", 1e-2, 1),
        (BUMP, "sigmoid", 1e-5, 3),
        (RATIO, "gelu", 1e-3, 1),
    ],
)
def test_two_variables(case, sigma, tol, depth):
    network = shallow_network(case.formula, case.on, tol, activation=sigma, depth=depth)
    assert_sound_and_tight(network, case.value, tol, slack=12)


def test_three_variables():
    assert_sound_and_tight(shallow_network(CUBE.formula, CUBE.on, 3e-2, activation="tanh"), CUBE.value, 3e-2)


@pytest.mark.parametrize("sigma", [activation("relu"), activation("leaky_relu", 3), activation("relu_power")], ids=str)
def test_the_rounding_bound_holds_against_exact_arithmetic(sigma):
    network = shallow_network(FAR.formula, FAR.on, 1e-5, activation=sigma, depth=2)
    assert rounding_of(network) <= network.certificate.rounding


def test_rough_targets_and_callables():
    assert_sound_and_tight(shallow_network(CUSP.formula, LINE, 0.03), CUSP.value, 0.03)
    network = shallow_network(Smooth(np.abs, constant=1), LINE, 0.03, activation="tanh")
    assert network.certificate.basis == "assumed"
    assert_sound_and_tight(network, abs, 0.03)
    network = shallow_network(Smooth(lambda x, y: np.sin(x + y), constant=1.5, order=3), SQUARE, 1e-2)
    assert_sound_and_tight(network, lambda x, y: mp.sin(x + y), 1e-2)


@pytest.mark.parametrize(("sigma", "rate"), [("relu", 2), ("heaviside", 1)])
def test_rates_in_one_variable(sigma, rate):
    networks = [shallow_network("x^2", LINE, tol, activation=sigma) for tol in (1e-2, 2e-3, 4e-4)]
    errors = [error_of(network, lambda x: x**2, count=50) for network in networks]
    assert slope([network.width for network in networks], errors) == pytest.approx(-rate, abs=0.05)


def test_a_spike_that_the_fit_misses_is_not_proved_away():
    with pytest.raises(ProvenetError, match=r"samples|too narrow"):
        shallow_network("exp(-10^16*(x - 0.123)^2)", LINE, 0.1, activation="tanh")


def test_the_allowance_is_named():
    certificate = shallow_network("x^2", LINE, 1e-3, activation="tanh").certificate
    assert "tanh is computed to within 64 ulps of max(1, |value|)" in certificate.assumptions


@pytest.mark.parametrize("sigma", ["identity", activation("leaky_relu", 1)])
def test_a_polynomial_is_not_universal(sigma):
    with pytest.raises(ProvenetError, match="is a polynomial"):
        shallow_network("x^2", LINE, 0.1, activation=sigma)
