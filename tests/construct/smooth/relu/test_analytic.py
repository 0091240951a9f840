import math

import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import (
    BUMP,
    CUBE,
    FAR,
    LINE,
    RATIO,
    RUNGE,
    WAVE,
    assert_sound_and_tight,
    error_of,
    rounding_of,
)

from provenet import ProvenetError
from provenet.construct import Smooth, analytic_network
from provenet.construct.smooth.relu.ellipse import ellipse_bound
from provenet.construct.targets.target import read_target


@pytest.mark.parametrize(
    ("case", "tol"), [(WAVE, 1e-11), (RUNGE, 1e-6), (FAR, 1e-9), (BUMP, 1e-7), (RATIO, 1e-4), (CUBE, 1e-3)]
)
def test_formulas_are_within_their_bounds(case, tol):
    network = analytic_network(case.formula, case.on, tol)
    assert_sound_and_tight(network, case.value, tol, slack=6)
    assert rounding_of(network, 3) <= network.certificate.rounding


@pytest.mark.parametrize(("case", "degrees"), [(RUNGE, [16, 32, 64]), (RATIO, [3, 6, 9])])
def test_rate_is_exponential(case, degrees):
    d = len(case.on)
    networks = [analytic_network(case.formula, case.on, degree=n) for n in degrees]
    digits = [-math.log(network.certificate.upper) for network in networks]
    assert all(net.size <= 70 * n ** (d + 1) for net, n in zip(networks, degrees, strict=True))
    assert all(net.depth <= 4 * n * (1 + math.log2(n)) for net, n in zip(networks, degrees, strict=True))
    # The digits grow at least like size^(1 / (d + 1)).
    assert np.polyfit(np.log([network.size for network in networks]), np.log(digits), 1)[0] >= 1 / (d + 1)


def test_runges_function_converges_as_its_poles_allow():
    errors = [error_of(analytic_network(RUNGE.formula, LINE, degree=n), RUNGE.value) for n in (20, 40)]
    assert float(mp.log(errors[0] / errors[1])) / 20 == pytest.approx(math.log((1 + math.sqrt(26)) / 5), rel=0.1)


@pytest.mark.parametrize(
    ("formula", "value", "singularity"),
    [
        ("1/(1 + 25*x^2)", lambda z: 1 / (1 + 25 * z**2), 0.2j),
        ("log(2 + x)", lambda z: mp.log(2 + z), -2),
        ("sqrt(1 + x^2)", lambda z: mp.sqrt(1 + z**2), 1j),
        ("(1.5 - x)^2.5", lambda z: (1.5 - z) ** 2.5, 1.5),
        ("atan(2*x)", lambda z: mp.atan(2 * z), 0.5j),
        ("asin(x/2) + 2*acos(x/2)", lambda z: mp.asin(z / 2) + 2 * mp.acos(z / 2), 2),
        ("tan(x)", mp.tan, math.pi / 2),
        ("sigmoid(4*x)", lambda z: 1 / (1 + mp.exp(-4 * z)), math.pi / 4 * 1j),
        ("abs(x - 2) + max(x, -3)", lambda z: 2, 2),
    ],
)
def test_the_ellipse_stops_short_of_the_nearest_singularity(formula, value, singularity):
    f, root = read_target(formula, LINE), np.sqrt(complex(singularity**2 - 1))
    limit = max(abs(singularity + root), abs(singularity - root))
    assert ellipse_bound(f, 0, 1.01 * limit) == math.inf
    rho = 1 + (limit - 1) / 2
    rim = [(w + 1 / w) / 2 for w in rho * np.exp(1j * np.linspace(0, 2 * np.pi, 61))]
    assert max(abs(value(mp.mpc(z))) for z in rim) <= ellipse_bound(f, 0, rho) < 1e4


def test_a_callable_with_a_small_radius():
    # The k-th derivative of 1 / (1 + 25 x^2) is at most k! 5^k.
    network = analytic_network(Smooth(lambda x: 1 / (1 + 25 * x**2), constant=1, radius=0.2), LINE, 1e-4)
    assert network.certificate.basis == "assumed"
    assert_sound_and_tight(network, RUNGE.value, 1e-4)


@pytest.mark.parametrize("target", ["abs(x)^3", "sqrt(x + 1)", "x + abs(x - 0.1)/10^40", Smooth(np.sin, constant=1)])
def test_what_is_not_known_to_be_analytic_is_refused(target):
    with pytest.raises(ProvenetError, match="complex neighbourhood"):
        analytic_network(target, LINE, 1e-3)


def test_a_factor_that_hardly_varies_costs_no_accuracy():
    network = analytic_network("x*(1 + y/10^9)", {"x": (-1, 1), "y": (-1, 1)}, 1e-11)
    assert error_of(network, lambda x, y: x * (1 + y / 10**9)) <= network.certificate.upper <= 1e-11
