import math
from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest

import provenet as pn
from provenet.construct import nonconvexity_witness, parameter_lipschitz, step_network
from provenet.network import Network, evaluate_exactly


def realised(sizes, parameters, activation="relu"):
    ends = np.cumsum([(a + 1) * b for a, b in pairwise(sizes)])
    blocks = [part.reshape(b, -1) for part, b in zip(np.split(parameters, ends[:-1]), sizes[1:], strict=True)]
    return Network.from_arrays([(block[:, 1:], block[:, 0]) for block in blocks], activation)


def parameter_count(sizes):
    return sum((a + 1) * b for a, b in pairwise(sizes))


@pytest.mark.parametrize("activation", ["relu", "sigmoid", "softplus", "gelu"])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (2, 3, 2, 2)])
def test_moving_the_parameters_moves_the_function_no_faster(sizes, activation):
    generator, n = np.random.default_rng(0), parameter_count(sizes)
    constant = parameter_lipschitz(sizes, bound=2, activation=activation).upper
    x = np.vstack([np.ones(sizes[0]), generator.uniform(-1, 1, (20, sizes[0]))])
    pairs = [(np.full(n, 2.0), np.full(n, 1.99)), *generator.uniform(-2, 2, (20, 2, n))]
    for p, q in pairs:
        moved = np.abs(realised(sizes, p, activation)(x) - realised(sizes, q, activation)(x)).max()
        assert moved <= constant * np.abs(p - q).max()
    growth = 1.314  # covers the four activations
    assert constant <= (2 * growth * 2 * max(sizes)) ** (len(sizes) - 2) * n


def test_the_constant_is_attained_by_relu():
    sizes, step = (2, 3, 4, 1), 2.0**-30
    top, below = (realised(sizes, np.full(parameter_count(sizes), value)) for value in (1.5, 1.5 - step))
    quotient = (evaluate_exactly(top, [3, 1])[0] - evaluate_exactly(below, [3, 1])[0]) / Fraction(step)
    constant = parameter_lipschitz(top, {"x": (0, 3), "y": (-1, 1)})
    assert constant.lower * (1 - 1e-8) <= quotient <= constant.upper == constant.lower


def test_the_constant_in_the_input_is_below_that_of_the_lemma():
    network = realised((2, 3, 3, 1), np.random.default_rng(1).uniform(-2, 2, 25))
    assert pn.lipschitz(network, on=(-1, 1), norm=math.inf).upper <= (2 * 3) ** 3


def test_a_multiple_of_a_network_has_its_architecture():
    network = realised((2, 3, 1), np.arange(13.0))
    scaled = -0.5 * network
    assert [layer.weight.shape for layer in scaled.layers] == [layer.weight.shape for layer in network.layers]
    assert evaluate_exactly(scaled, [1, 2])[0] == -evaluate_exactly(network, [1, 2])[0] / 2


@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 3, 1), (2, 3, 2, 1), (1, 1, 2, 3, 1)])
@pytest.mark.parametrize("radius", [0.5, 1000])
def test_the_mean_zigzags_more_often_than_the_architecture_can(sizes, radius):
    found = nonconvexity_witness(sizes, radius)
    k, half = len(found.networks), found.distance.lower
    assert radius <= half < 2 * radius
    assert all((each.inputs, *(layer.outputs for layer in each.layers)) == sizes for each in found.networks)
    flanks = k * math.prod(sizes[1:-1])
    assert flanks > math.prod(width + 1 for width in sizes[1:-1])
    values = []
    for j in range(flanks + 1):
        x = [Fraction(2 * j, flanks) - 1, *[Fraction(1, 3)] * (sizes[0] - 1)]
        values.append(evaluate_exactly(found.mean, x)[0])
        assert values[-1] == sum(evaluate_exactly(each, x)[0] for each in found.networks) / k
    assert all(abs(a - b) == 2 * half for a, b in pairwise(values))


@pytest.mark.parametrize(
    ("activation", "term", "left"),
    [
        ("relu", lambda z: max(z + 1, 0) - max(z, 0), 0),
        ("softplus", lambda z: mpmath.log((1 + mpmath.exp(z + 1)) / (1 + mpmath.exp(z))), 0),
        ("gelu", lambda z: (z + 1) * mpmath.ncdf(z + 1) - z * mpmath.ncdf(z), 0),
        ("tanh", mpmath.tanh, -1),
    ],
)
def test_the_distance_to_the_step_is_enclosed(activation, term, left):
    network = step_network(40, activation, norm=4)
    with mpmath.workdps(20):
        below = mpmath.quad(lambda z: (term(z) - left) ** 4, [-40, -5, -1, 0])
        distance = ((below + mpmath.quad(lambda z: (term(z) - 1) ** 4, [0, 5, 40])) / 40) ** 0.25
        assert network.certificate.lower <= distance <= network.certificate.upper <= 1.01 * distance
    assert network(0.0125)[0] == pytest.approx(float(term(0.5))) and network.width <= 2


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "sigmoid", "silu"])
def test_the_weights_explode_as_the_error_falls(activation):
    terms = [step_network(n, activation) for n in (10**2, 10**4, 10**6)]
    weights = [term.layers[0].weight.to_dense().max() for term in terms]
    errors = [term.certificate.upper for term in terms]
    assert np.polyfit(np.log(errors), np.log(weights), 1)[0] == pytest.approx(-2, abs=0.01)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: parameter_lipschitz("wide"), "an architecture is"),
        (lambda: parameter_lipschitz((1, 2, 1), activation="heaviside"), "Lipschitz"),
        (lambda: parameter_lipschitz((2, 2, 1), {"x": (0, 1)}), "2 inputs"),
        (lambda: nonconvexity_witness((1, 1)), "hidden layer"),
        (lambda: nonconvexity_witness((1, *[1] * 40, 1)), r"2\^40.0 networks"),
        (lambda: step_network(3, "identity"), "not affine"),
        (lambda: step_network(3, norm=math.inf), "finite"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(pn.ProvenetError, match=words):
        call()


def test_the_claims_name_the_activation_and_the_norm():
    assert parameter_lipschitz((2, 8, 8, 1), activation="tanh").quantity.endswith("activations tanh")
    assert step_network(3, norm=1.0000001).certificate.quantity.startswith("L^1.0000001 norm")


def test_too_many_inputs_are_refused_before_their_box_is_made():
    with pytest.raises(pn.LimitError, match="inputs"):
        parameter_lipschitz((10**12, 1, 1))
