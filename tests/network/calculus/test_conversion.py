from fractions import Fraction

import numpy as np
import pytest

import provenet as pn
from provenet.network import Activation, Layer, MaxPool, Network, convert_activation, evaluate_exactly, sawtooth


def leaky(slope):
    return Activation("leaky_relu", slope)


def whole_network(random, sigma):
    sizes = [(4, 2), (3, 4), (2, 3)]
    return Network.from_arrays([(random.integers(-5, 6, s), random.integers(-5, 6, s[0])) for s in sizes], sigma)


@pytest.mark.parametrize("slope", [0.01, 0.3, -0.5, 3])
def test_relu_to_leaky_relu_and_back_keeps_the_function(slope):
    random = np.random.default_rng(0)
    network, x = whole_network(random, "relu"), random.normal(size=(200, 2)) * 3
    there = convert_activation(network, leaky(slope))
    back = convert_activation(there, "relu")
    assert {layer.activation for layer in there.layers[:-1]} == {leaky(slope)}
    assert {layer.activation.name for layer in back.layers[:-1]} == {"relu"}
    assert (there.depth, there.width) == (2, 8) and there.size <= 4 * network.size
    for each in (there, back):
        assert np.abs(each(x) - network(x)).max() < 1e-11 < np.ptp(network(x))


def test_it_is_exact_where_no_product_rounds():
    random = np.random.default_rng(1)
    for old, new in [(leaky(0.25), "relu"), ("relu", leaky(3)), (leaky(-1), "relu")]:
        network = whole_network(random, old)
        converted = convert_activation(network, new)
        for point in random.integers(-50, 50, (20, 2)).tolist():
            x = [Fraction(each, 7) for each in point]
            assert evaluate_exactly(converted, x) == evaluate_exactly(network, x)


def test_pooling_identity_neurons_and_mixed_slopes_are_kept():
    random = np.random.default_rng(2)
    first = Layer(random.normal(size=(4, 3)), random.normal(size=4), "relu", identity=[True, False, False, True])
    rest = [Layer(random.normal(size=(2, 2)), [1, -1], sigma) for sigma in (leaky(0.2), leaky(0.1), "identity")]
    network = Network([first, MaxPool([[0, 1], [2, 3]], inputs=4), *rest], input_names=["a", "b", "c"])
    converted, x = convert_activation(network, leaky(0.1)), random.normal(size=(100, 3))
    assert np.allclose(converted(x), network(x), rtol=0, atol=1e-12)
    assert converted.layers[-2].outputs == 2 and converted.input_names == ("a", "b", "c")


def test_a_built_network_keeps_its_box_and_loses_its_certificate():
    converted = convert_activation(pn.build("x^2", on={"x": (0, 1)}, tol=0.01).network, "leaky_relu")
    assert converted.certificate is None and converted.domain.upper == (1,)


def test_exercise_2_6_fails_for_the_slope_one():
    affine = whole_network(np.random.default_rng(3), leaky(1))
    assert (affine([1, 2]) + affine([-1, -2]) == 2 * affine([0, 0])).all()  # which ReLU breaks
    with pytest.raises(pn.ProvenetError, match="slope other than 1"):
        convert_activation(sawtooth(1), leaky(1))


def test_other_activations_are_refused():
    with pytest.raises(pn.ProvenetError, match="must be ReLU"):
        convert_activation(sawtooth(1), "tanh")
    with pytest.raises(pn.ProvenetError, match="one has tanh"):
        convert_activation(whole_network(np.random.default_rng(0), "tanh"), "relu")
