import math
import warnings

import mpmath as mp
import numpy as np
import pytest
from flint import arb, arb_series

from provenet.core.errors import ProvenetError
from provenet.network import activation
from provenet.network.activations import ACTIVATION_NAMES

REFERENCES = {
    activation("identity"): lambda x: x,
    activation("relu"): lambda x: max(x, 0),
    activation("leaky_relu", 0.2): lambda x: x if x > 0 else 0.2 * x,
    activation("leaky_relu", -3): lambda x: x if x > 0 else -3 * x,
    activation("sigmoid"): lambda x: 1 / (1 + mp.exp(-x)),
    activation("silu"): lambda x: x / (1 + mp.exp(-x)),
    activation("softplus"): lambda x: mp.log1p(mp.exp(x)),
    activation("gelu"): lambda x: x * mp.ncdf(x),
    activation("mish"): lambda x: x * mp.tanh(mp.log1p(mp.exp(x))),
    activation("elu"): lambda x: x if x > 0 else mp.expm1(x),
    activation("elu", 0.5): lambda x: x if x > 0 else mp.expm1(x) / 2,
    activation("tanh"): mp.tanh,
    activation("isru"): lambda x: x / mp.sqrt(1 + x * x),
    activation("sqrt"): lambda x: mp.sqrt(max(x, 0)),
    activation("square"): lambda x: x * x,
    activation("arctan"): mp.atan,
    activation("relu_power", 1): lambda x: max(x, 0),
    activation("relu_power", 3): lambda x: max(x, 0) ** 3,
    activation("heaviside"): lambda x: mp.mpf(x >= 0),
}
POINTS = [sign * size for sign in (-1, 1) for size in (1e-9, 0.01, 0.3, 1, 2.5, 7, 20, 35)]
each_activation = pytest.mark.parametrize("sigma", REFERENCES, ids=str)


def test_every_activation_has_a_reference():
    assert {sigma.name for sigma in REFERENCES} == set(ACTIVATION_NAMES)


@each_activation
def test_value_and_derivative_keep_relative_accuracy_in_the_tails(sigma):
    with mp.workdps(80):
        values = [float(REFERENCES[sigma](mp.mpf(x))) for x in POINTS]
        slopes = [float(mp.diff(REFERENCES[sigma], mp.mpf(x))) for x in POINTS]
    # At x = -35 the Gaussian tail turns one rounding of x into a thousand.
    ulps = 2000 if sigma.name == "gelu" else 16
    np.testing.assert_allclose(sigma.value(POINTS), values, rtol=ulps * 2.0**-53)
    np.testing.assert_allclose(
        sigma.derivative(POINTS), slopes, rtol=ulps * 2.0**-53 * (1 + 4 * (sigma.name == "mish"))
    )


@each_activation
def test_huge_arguments_give_the_limit_and_only_nan_gives_nan(sigma):
    huge = np.array([-np.inf, -1e308, -1e4, 1e4, 1e308, np.inf])
    with warnings.catch_warnings(action="error"):
        values, slopes = sigma.value(huge), sigma.derivative(huge)
        assert np.isnan(sigma.value(np.nan)) and np.isnan(sigma.derivative(np.nan))
    assert not np.isnan(values).any() and not np.isnan(slopes).any()
    np.testing.assert_allclose(values[2:4], [float(REFERENCES[sigma](mp.mpf(x))) for x in huge[2:4]], rtol=1e-15)


@each_activation
def test_lipschitz_constant_is_the_largest_slope(sigma):
    steepest = np.abs(sigma.derivative(np.linspace(-40, 40, 160_001))).max()
    if sigma in (activation("relu_power", 3), *map(activation, ("heaviside", "sqrt", "square"))):
        assert sigma.lipschitz == math.inf
    else:
        assert steepest <= sigma.lipschitz <= steepest + 1e-6


@pytest.mark.parametrize(
    ("name", "gate"),
    [
        ("silu", lambda x: 1 / (1 + (-x).exp())),
        ("gelu", lambda x: (1 + (x / arb(2).sqrt()).erf()) / 2),
        ("mish", lambda x: 1 - 2 / ((1 + x.exp()) ** 2 + 1)),
    ],
)
def test_ball_arithmetic_proves_the_rounded_lipschitz_constants(name, gate):
    def taylor(ball):
        x = arb_series([ball, 1], prec=3)
        return x * gate(x)

    # Beyond 32 the slopes are within 1e-10 of 0 and 1.
    cells = [(0.0, 32.0)]
    while cells:
        centre, radius = cells.pop()
        slope = taylor(arb(centre))[1] + 2 * taylor(arb(centre, min(radius, 0.25)))[2] * arb(0, radius)
        if radius > 0.25 or not abs(slope) <= activation(name).lipschitz:
            assert radius > 1e-6
            cells += [(centre - radius / 2, radius / 2), (centre + radius / 2, radius / 2)]


def test_conventions_at_zero_and_defaults():
    assert activation("heaviside").value(0) == 1
    assert activation("relu").derivative(0) == 0
    assert activation("leaky_relu") == activation("leaky_relu", 0.01)
    assert activation("relu_power").parameter == 2


@pytest.mark.parametrize(
    ("name", "parameter", "message"),
    [
        ("swish", None, "choose from identity, relu"),
        ("tanh", 1, "takes no parameter"),
        ("leaky_relu", math.nan, "finite"),
        ("leaky_relu", 10**400, "finite"),
        ("leaky_relu", "0.1", "finite"),
        ("relu_power", 1.5, "whole number"),
        ("relu_power", 0, "at least 1"),
        ("relu_power", 1e9, "limit"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_refusals(name, parameter, message):
    with pytest.raises(ProvenetError, match=message):
        activation(name, parameter)
