import copy
import pickle
from dataclasses import FrozenInstanceError, replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from provenet.core.certificate import Certificate
from provenet.core.errors import ProvenetError
from provenet.core.proof import Proof
from provenet.network import Layer, Network, activation, evaluate_exactly

ARRAYS = [([[1, 2], [2, 0], [0, 0]], [2, 0, 0]), ([[1, -1, 2]], [0.5])]
PROOF = Proof(Certificate(quantity="error", lower=0, upper=1, basis="proved"), "float64", {"steps": []})


def test_depth_width_and_size_follow_the_definitions():
    net = Network.from_arrays(ARRAYS)
    assert (net.inputs, net.outputs, net.depth, net.width, net.size) == (2, 1, 1, 3, 8)
    affine = Network.from_arrays([(np.zeros((4, 5)), None)])
    assert (affine.inputs, affine.outputs, affine.depth, affine.width, affine.size) == (5, 4, 0, 0, 0)


@pytest.mark.parametrize(
    ("shared", "size"),
    [
        ([[(0, 0, 1), (0, 1, 0)]], 7),
        ([[(0, 0, 1), (0, 0), (1, 0, 2)], [(0, 0, 0), (1, 0, 0)]], 5),
        ([[(0, 0, 1), (0, 1, 0)], [(0, 0), (1, 0, 2)], [(0, 1, 0), (0, 0)], [(0, 0), (0, 0, 1)]], 5),
        ([[(0, 2, 0), (0, 2)], [(0, 0), (0, 0)], []], 8),
    ],
    ids=["in a layer", "across layers and biases", "overlapping groups", "zeros and repeats"],
)
def test_shared_parameters_count_once(shared, size):
    assert Network.from_arrays(ARRAYS, shared=shared).size == size


@pytest.mark.parametrize(
    ("shared", "message"),
    [
        ([[(0, 0, 0), (0, 0, 1)]], "must be equal"),
        ([[(0, 0, 0), (0, 0, 2)]], "no parameter at"),
        ([[(0, 0, 0), (-1, 0, 0)]], "no parameter at"),
        ([(0, 0, 1), (0, 1, 0)], "list of groups"),
    ],
)
def test_bad_sharing_is_refused(shared, message):
    with pytest.raises(ProvenetError, match=message):
        Network.from_arrays(ARRAYS, shared=shared)


def test_equality_is_by_value_whatever_the_storage():
    net = Network.from_arrays(ARRAYS)
    same = Network.from_arrays([(sparse.csc_array(weight), bias) for weight, bias in ARRAYS])
    assert net == same and hash(net) == hash(same)
    for other in (
        Network.from_arrays(ARRAYS, "tanh"),
        Network.from_arrays([ARRAYS[0], ([[1, -1, 2]], [0.25])]),
        Network.from_arrays([ARRAYS[0], ([[1, -1, 3]], [0.5])]),
        replace(net, input_names=["x", "y"]),
        replace(net, proof=PROOF),
        "net",
    ):
        assert net != other


@pytest.mark.parametrize("duplicate", [lambda net: net, copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_network_and_its_copies_are_immutable(duplicate):
    bias = np.ones(1)
    original = replace(Network.from_arrays([([[2]], bias)]), proof=replace(PROOF), output_names=["f"])
    bias[0] = 7
    net = duplicate(original)
    assert net == original and net.certificate == PROOF.certificate and net(1.0).tolist() == [3]
    with pytest.raises(FrozenInstanceError):
        net.proof = None
    for array in (net.layers[0].bias, net.layers[0].weight.to_dense()):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_one_activation_for_each_hidden_layer():
    net = Network.from_arrays([([[1]], [-1])] * 3, ["relu", activation("leaky_relu", 0.5)])
    assert net(-4.0).tolist() == [-1.5]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Network.from_arrays([]), "at least one layer"),
        (lambda: Network.from_arrays([np.eye(3)]), "pairs"),
        (lambda: Network.from_arrays(ARRAYS[::-1]), "layer 0 has 1 outputs, but layer 1 takes 2"),
        (lambda: Network.from_arrays([ARRAYS[0], ([[1, 1, 1]], [np.inf])]), "layer 1: the bias holds NaN or inf"),
        (lambda: Network.from_arrays([([[1, 2]], [0, 0])]), r"needs a bias of shape \(1,\)"),
        (lambda: Network.from_arrays(ARRAYS, ["relu", "relu"]), "each of the 1 hidden layers"),
        (lambda: Network.from_arrays(ARRAYS, np.tanh), "unknown activation"),
        (lambda: Network(ARRAYS), "from_arrays"),
        (lambda: Network([Layer([[1]], [0], "relu")]), "identity activation"),
        (lambda: replace(Network.from_arrays(ARRAYS), input_names="xy"), "one string for each input"),
        (lambda: replace(Network.from_arrays(ARRAYS), proof=PROOF.certificate), "must be a Proof"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ProvenetError, match=message):
        make()


@pytest.mark.parametrize(
    ("sigma", "values"),
    [
        ("identity", [Fraction(-1, 3), 0, Fraction(1, 3)]),
        ("relu", [0, 0, Fraction(1, 3)]),
        (activation("leaky_relu", 0.1), [-Fraction(0.1) / 3, 0, Fraction(1, 3)]),
        (activation("relu_power", 3), [0, 0, Fraction(1, 27)]),
        ("heaviside", [0, 1, 1]),
    ],
)
def test_exact_activations(sigma, values):
    net = Network.from_arrays([(np.eye(3), None)] * 2, sigma)
    assert evaluate_exactly(net, [Fraction(-1, 3), 0, Fraction(1, 3)]) == tuple(values)


def test_exact_evaluation_rounds_neither_weights_nor_points():
    net = Network.from_arrays([([[0.1, 1]], [5e-324])])
    assert evaluate_exactly(net, [10**30 + 1, np.float32(0.5)]) == (
        Fraction(0.1) * (10**30 + 1) + Fraction(1, 2) + Fraction(5e-324),
    )


@pytest.mark.parametrize(
    ("sigma", "point", "message"),
    [("tanh", [0, 0], "no exact rational"), ("relu", [0], "2 inputs"), ("relu", [0, np.inf], "finite")],
)
def test_exact_refusals(sigma, point, message):
    with pytest.raises(ProvenetError, match=message):
        evaluate_exactly(Network.from_arrays(ARRAYS, sigma), point)
