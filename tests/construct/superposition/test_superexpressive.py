import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import superexpressive_neuron
from provenet.construct.superposition.enumeration import SuperexpressiveNeuron, _series
from provenet.construct.targets.target import Smooth

CASES = [
    ("sin(2*pi*x)", lambda x: mpmath.sin(2 * mpmath.pi * x), (0, 1), 1e-9),
    ("log(x)", mpmath.log, (1, 3), 1e-5),
    ("abs(x + 0.25)", lambda x: abs(x + 0.25), (-2, 1), 2e-2),
    (Smooth(np.exp, constant=3, order=2), mpmath.exp, (-1, 1), 1e-5),
]


@pytest.mark.parametrize(("target", "exact", "ends", "tol"), CASES)
def test_the_error_is_under_the_certificate_and_near_it(target, exact, ends, tol):
    neuron = superexpressive_neuron(target, {"x": ends}, tol)
    bound = neuron.certificate
    x = [*ends, -0.25 if ends[0] < -1 else ends[0], *bound.witness, *np.random.default_rng(1).uniform(*ends, 100)]
    with mpmath.workprec(200):
        errors = [abs(y - exact(mpmath.mpf(t))) for t, y in zip(x, neuron(x)[:, 0].tolist(), strict=True)]
    assert bound.lower <= errors[3] and bound.upper / 4 <= max(errors) <= bound.upper <= tol
    assert bound.basis == ("proved" if isinstance(target, str) else "assumed")


def test_the_neuron_is_the_activation_of_an_affine_map():
    neuron = superexpressive_neuron("exp(x)", {"x": (1, 3)}, 1e-3)
    assert neuron.weight == Fraction(1, 2)
    assert float(SuperexpressiveNeuron.activation(neuron.weight * 2 + neuron.bias)) == neuron(2.0)[0]


def test_the_activation_is_continuous_everywhere():
    sigma, step = SuperexpressiveNeuron.activation, Fraction(1, 10**30)
    places = [*range(-3, 600), 2**60 + 12345, 2**60 + 12346]
    assert all(abs(sigma(z + side) - sigma(z)) < 1e-20 for z in places for side in (step, -step))
    assert len({sigma(z) for z in places}) > 5


def test_the_bias_outgrows_a_float():
    neurons = [superexpressive_neuron("sin(2*pi*x)", {"x": (0, 1)}, tol) for tol in (1e-2, 1e-4, 1e-8)]
    bits = [int(neuron.bias).bit_length() for neuron in neurons]
    assert 52 < bits[0] < bits[1] < bits[2] < 500
    assert float(neurons[0].bias) + 0.75 == float(neurons[0].bias)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: superexpressive_neuron("x*y", {"x": (0, 1), "y": (0, 1)}, 0.1), "one variable"),
        (lambda: superexpressive_neuron("abs(x)", {"x": (-1, 1)}, 1e-6), "highest degree"),
        (lambda: superexpressive_neuron("sin(x)", {"x": (0, 1)}, 1e-16), "can only be proved"),
        (lambda: superexpressive_neuron("x", {"x": (0, 1)}, 0.1)([math.nan]), "finite"),
        (lambda: SuperexpressiveNeuron.activation("1"), "finite number"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(pn.ProvenetError, match=words):
        call()


def test_a_derivative_that_underflows_still_counts():
    # The tenth derivative of T_10 is 2^9 10!, and (2 / length)^10 is below all floats.
    series = _series(np.append(np.zeros(10), 1e140), 0.0, 1e35)
    assert series.derivative(0, 10) >= Fraction(1e140) * 2**9 * math.factorial(10) * (2 / Fraction(1e35)) ** 10


@pytest.mark.filterwarnings("error")
def test_a_range_too_short_for_the_derivatives_is_refused():
    with pytest.raises(pn.LimitError):
        superexpressive_neuron("sin(1e305*x)", {"x": (0, 1e-305)}, 1e-3)


@pytest.mark.filterwarnings("error")
def test_a_range_too_short_for_higher_derivatives_is_proved_from_the_first():
    neuron, t = superexpressive_neuron("sin(1e200*x)", {"x": (0, 1e-200)}, 1e-3), np.linspace(0, 1, 101)
    assert np.abs(neuron(t * 1e-200)[:, 0] - np.sin(t)).max() <= neuron.certificate.upper <= 1e-3
