import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from provenet.core.errors import ProvenetError
from provenet.network import Conv, Dense, Layer, MaxPool, Network, Sparse, compose, evaluate_exactly, parallel
from provenet.network.calculus.lowering import without_pooling


def skipping(kind=Dense, activation="relu", widths=(3, 5, 4, 2), seed=0):
    rng = np.random.default_rng(seed)
    layers = [
        Layer(kind(rng.integers(-2, 3, (m, n))), rng.integers(-2, 3, m), activation, identity=rng.random(m) < 0.5)
        for n, m in pairwise(widths)
    ]
    return Network([*layers[:-1], replace(layers[-1], activation="identity")])


def pooled(seed):
    rng = np.random.default_rng(seed)
    after = [
        Layer(rng.normal(size=(4, 4)), rng.normal(size=4), "relu", identity=[True, False, False, True]),
        Layer(Conv(rng.normal(size=(1, 1, 3)), (1, 4), padding=1), None, "relu"),
        MaxPool(rng.integers(0, 4, (4, 2)), 4),
    ][seed % 3]
    first = MaxPool(rng.integers(0, 6, (4, 1 + seed % 7)), 6)
    return Network([first, after, Layer(Sparse(rng.normal(size=(2, 4))), None, "identity")], input_shape=(2, 3))


def points(net):
    return np.random.default_rng(1).integers(-8, 9, (40, net.inputs)) / 4


@pytest.mark.parametrize("kind", [Dense, Sparse])
@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "tanh"])
@pytest.mark.parametrize("widths", [(3, 5, 4, 2), (2, 600, 3, 1)])
def test_identity_neurons_skip_the_activation(kind, activation, widths):
    net = skipping(kind, activation, widths)
    x = points(net)
    for layer in net.layers:
        z = x @ layer.weight.to_dense().T + layer.bias
        x = np.where(layer.identity, z, layer.activation.value(z))
    np.testing.assert_allclose(net(points(net)), x, atol=1e-11)


def test_exact_evaluation_honours_identity_neurons():
    net = skipping()
    assert [list(evaluate_exactly(net, x)) for x in points(net)] == net(points(net)).tolist()


def test_marks_are_part_of_a_layer():
    marked = Layer([[1], [2]], None, "relu", identity=[True, False])
    assert marked != Layer([[1], [2]], None, "relu")
    assert marked == pickle.loads(pickle.dumps(marked))
    assert not marked.identity.flags.writeable
    assert not replace(marked, activation="identity").identity.any()
    with pytest.raises(ProvenetError, match="True or False"):
        Layer([[1], [2]], None, "relu", identity=[0, 1])


@pytest.mark.parametrize("fuse", [True, False])
def test_the_calculus_keeps_skips_pooling_and_caveats(fuse):
    inner = replace(skipping(widths=(4, 5, 6)), caveats=["rounded"], input_shape=(2, 2))
    for outer in (skipping(widths=(6, 4, 2), seed=1), pooled(3)):
        both = compose(replace(outer, caveats=["logits"]), inner, fuse=fuse)
        beside = 2 * parallel([both, skipping(activation="identity", widths=(4, 3, 1))])
        x = points(inner)
        np.testing.assert_allclose(both(x), outer(inner(x)), atol=1e-12)
        expected = np.hstack([both(x), skipping(activation="identity", widths=(4, 3, 1))(x)])
        np.testing.assert_allclose(beside(x), 2 * expected, atol=1e-12)
        assert (beside.caveats, beside.input_shape) == (("rounded", "logits"), (2, 2))


@pytest.mark.parametrize("seed", range(21))
def test_lowered_pooling_is_exactly_the_same_function(seed):
    net = pooled(seed)
    plain = without_pooling(net)
    assert all(type(layer) is Layer for layer in plain.layers)
    assert without_pooling(plain) is plain
    assert plain.input_shape == (2, 3)
    assert pickle.loads(pickle.dumps(net)) == net != plain
    exact = [evaluate_exactly(net, x) for x in points(net)]
    assert exact == [evaluate_exactly(plain, x) for x in points(net)]
    np.testing.assert_allclose(net(points(net)), np.array(exact, float), atol=1e-12)


def test_pooling_cannot_be_mistaken_for_an_affine_layer():
    pool = MaxPool([[0, 1]], 2)
    with pytest.raises(AttributeError, match="without_pooling"):
        _ = pool.weight
    with pytest.raises(ProvenetError, match="must be affine"):
        Network([pool])
    with pytest.raises(ProvenetError, match="outside 0 to 1"):
        MaxPool([[0, 2]], 2)
