import mpmath as mp
import numpy as np
import pytest
from construct.smooth.truth import LINE, SQUARE, error_of, points_of, slope

from provenet import ProvenetError, ToleranceError
from provenet.construct import approximate_identity, approximate_monomial
from provenet.construct.smooth.curved import derivative_bound, taylor_coefficients
from provenet.network import activation
from provenet.network.evaluate.by_layers import evaluate_by_layers

SMOOTH = {
    "tanh": mp.tanh,
    "sigmoid": lambda z: 1 / (1 + mp.exp(-z)),
    "softplus": lambda z: mp.log(1 + mp.exp(z)),
    "arctan": mp.atan,
    "silu": lambda z: z / (1 + mp.exp(-z)),
    "gelu": lambda z: z * (1 + mp.erf(z / mp.sqrt(2))) / 2,
    "mish": lambda z: z * mp.tanh(mp.log(1 + mp.exp(z))),
}


def least_tolerance(make):
    with pytest.raises(ToleranceError) as refusal:
        make(1e-18)
    return refusal.value.attainable


@pytest.mark.parametrize("name", SMOOTH)
def test_series_and_derivative_bounds_agree_with_mpmath(name):
    sigma = activation(name)
    with mp.workprec(150):
        expected = [float(each) for each in mp.taylor(SMOOTH[name], 0.75, 5)]
    assert [float(each) for each in taylor_coefficients(sigma, 0.75, 6)] == pytest.approx(expected, rel=1e-13)
    for z in np.linspace(-4, 4, 65):
        for k, coefficient in enumerate(taylor_coefficients(sigma, float(z), 15)):
            assert abs(coefficient.mid()) * int(mp.factorial(k)) <= derivative_bound(sigma, k, abs(z)) * (1 + 2.0**-50)


@pytest.mark.parametrize("name", [*SMOOTH, "relu", "leaky_relu", "relu_power"])
@pytest.mark.parametrize(("on", "depth"), [(LINE, 1), (SQUARE, 5)])
def test_identity_is_within_its_bound(name, on, depth):
    def make(tol):
        return approximate_identity(on, tol, activation=name, depth=depth)

    for tol in (1e-3, least_tolerance(make)):
        network = make(tol)
        points = points_of(network, 200)
        assert np.abs(evaluate_by_layers(network, points) - points).max() <= network.certificate.upper <= tol
        assert (network.depth, network.width) == (depth, len(on))
    assert tol < (1e-5 if name == "relu_power" else 1e-7)


@pytest.mark.parametrize(("name", "order", "slack"), [("tanh", 2, 5), ("relu_power", 1, 1.1)])
def test_identity_converges_at_its_order(name, order, slack):
    steps = [2.0**-4, 2.0**-6, 2.0**-8]
    networks = [approximate_identity(LINE, step=step, activation=name) for step in steps]
    errors = [error_of(network, lambda x: x, count=50) for network in networks]
    assert slope(steps, errors) == pytest.approx(order, abs=0.01)
    assert all(e <= network.certificate.upper <= slack * e for e, network in zip(errors, networks, strict=True))


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize(("k", "on"), [(1, LINE), (2, {"t": (0, 3)}), (5, LINE)])
def test_monomials_are_within_their_bounds(name, k, on):
    def make(tol):
        return approximate_monomial(k, on, tol, activation=name)

    tol = least_tolerance(make)
    network = make(tol)
    assert error_of(network, lambda x: x**k, count=50) <= network.certificate.upper <= tol < 0.3
    assert (network.depth, network.width) == (1, k + 1)


def test_monomials_converge_at_second_order():
    steps = [2.0**-3, 2.0**-5, 2.0**-7]
    networks = [approximate_monomial(3, LINE, step=step) for step in steps]
    errors = [error_of(network, lambda x: x**3, count=50) for network in networks]
    assert slope(steps, errors) == pytest.approx(2, abs=0.02)
    assert all(e <= network.certificate.upper <= 10 * e for e, network in zip(errors, networks, strict=True))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: approximate_identity(LINE, 0.1, activation="heaviside"), "cannot carry"),
        (lambda: approximate_identity(LINE, step=4), "too long"),
        (lambda: approximate_identity(LINE, step=-1), "step must"),
        (lambda: approximate_monomial(2, LINE, 0.1, activation="relu"), "not smooth"),
        (lambda: approximate_monomial(2, SQUARE, 0.1), "one variable"),
        (lambda: approximate_monomial(2.5, LINE, 0.1), "whole number"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ProvenetError, match=message):
        make()
