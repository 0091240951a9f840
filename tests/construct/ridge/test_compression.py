import itertools
from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.construct import compress_network
from provenet.network import Layer, MaxPool, Network, evaluate_exactly


def wide(sizes, activation="relu", seed=0):
    random = np.random.default_rng(seed)
    pairs = itertools.pairwise(sizes)
    return Network.from_arrays(
        [(random.normal(size=(b, a)) / a**0.5, random.normal(size=b)) for a, b in pairs], activation
    )


def mean_square(f, g, x):
    return np.square(f(x) - g(x)).sum(axis=1).mean()


@pytest.mark.parametrize("neurons", [4, 16, 64])
def test_sampling_reaches_the_bound_of_exercise_8_11(neurons):
    random = np.random.default_rng(neurons)
    a, c, x = random.normal(size=(600, 10)), random.normal(size=(1, 600)), random.normal(size=(500, 12))
    a, x = a / np.linalg.norm(a, axis=1, keepdims=True), (x / np.linalg.norm(x, axis=1, keepdims=True))[:, :10]
    network = Network.from_arrays([(a, random.uniform(-1, 1, 600)), (c, None)])
    sampled, fitted = (compress_network(network, neurons, data=x, refit=refit) for refit in (False, True))
    assert sampled.network.width <= fitted.network.width == neurons
    assert fitted.error.upper < sampled.error.upper <= sampled.expected <= 4 * np.abs(c).sum() ** 2 / neurons


def test_the_expected_error_is_that_of_the_lemma():
    """Two orthogonal neurons of norm 1/2: one draw doubles one of them, and misses by their difference."""
    network = Network.from_arrays([(np.eye(2), None), ([[1, 1]], [3])])
    found = compress_network(network, 1, data=[[0, 0], [0, 1], [1, 0], [1, 1]], refit=False)
    assert found.expected == pytest.approx(0.5) and found.error.lower <= 0.5 <= found.error.upper < 0.50001


@pytest.mark.parametrize("seed", range(4))
def test_the_error_on_rows_is_enclosed_tightly(seed):
    random = np.random.default_rng(seed)
    network = wide((3, 6, 30, 2), pn.network.activation("leaky_relu", 0.1) if seed % 2 else "relu", seed)
    x = random.normal(size=(25, 3)) * 10.0 ** (3 * seed - 3)
    found = compress_network(network, 5, data=x)
    pairs = (zip(evaluate_exactly(network, row), evaluate_exactly(found.network, row), strict=True) for row in x)
    exact = sum((a - b) ** 2 for pair in pairs for a, b in pair) / 25
    assert Fraction(found.error.lower) <= exact <= Fraction(found.error.upper) <= 1.001 * exact + 1e-20
    assert found.error.basis == "proved" and found.network.layers[0] == network.layers[0]


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_bound_on_a_box_holds_a_fine_quadrature(activation):
    network, t = wide((2, 60, 1), activation), (np.arange(200) + 0.5) / 100 - 1
    found = compress_network(network, 3, on=(-1, 1), refit=False, samples=30_000)
    truth = mean_square(network, found.network, np.stack(np.meshgrid(t, t), axis=-1).reshape(-1, 2))
    assert truth / 1.5 < found.error.lower <= truth <= found.error.upper < 1.5 * truth
    assert found.error.basis == "probabilistic" and found.network.certificate is None


def test_rows_that_were_only_memorised_do_not_pass_for_new_ones():
    network, random = wide((8, 200, 1)), np.random.default_rng(1)
    rows, new = random.uniform(-1, 1, (40, 8)), random.uniform(-1, 1, (5000, 8))
    on_rows, beyond = (compress_network(network, 50, data=rows, on=on) for on in (None, (-1, 1)))
    assert "40 given rows" in on_rows.error.quantity and on_rows.error.upper < 1e-4
    assert 1e-3 < mean_square(network, beyond.network, new) <= beyond.error.upper


def test_a_narrow_enough_network_keeps_its_function_even_off_the_data():
    network, x = wide((2, 12, 1)), np.random.default_rng(0).normal(size=(50, 2)) * 5
    assert mean_square(network, compress_network(network, 12, data=[[0, 0]]).network, x) < 1e-25


def test_earlier_pooling_and_identity_neurons_are_followed():
    random = np.random.default_rng(0)
    hidden = Layer(random.normal(size=(20, 2)), None, "sigmoid", identity=np.arange(20) < 5)
    network = Network([MaxPool([[0, 1], [2, 3]], inputs=4), hidden, Layer(np.ones((1, 20)), None, "identity")])
    x = random.normal(size=(100, 4))
    found = compress_network(network, 4, data=x)
    assert found.error.lower <= mean_square(network, found.network, x) <= found.error.upper < 1.001 * found.measured
    assert "sigmoid" in found.error.assumptions[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give the box"),
        ({"data": [[0, np.nan]]}, "finite"),
        ({"data": [[0, 1, 2]]}, "shape"),
        ({"data": [[5, 0]] * 9, "on": (-1, 1)}, "within the box"),
        ({"on": (-1, 1), "samples": 10**9}, "limits"),
        ({"data": [[1e200, 0], [0, 0]]}, "rescale"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        compress_network(wide((2, 9, 1)), 3, **options)
