from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.proof import Proof
from provenet.network import Network, compose, evaluate_exactly, identity, linear_combination, parallel
from provenet.network.weights.matrices import Dense, Sparse

each_seed = pytest.mark.parametrize("seed", range(25))


@pytest.fixture
def draw(random_network):
    def make(rng, inputs, outputs):
        hidden = rng.integers(1, 6, rng.integers(0, 4)).tolist()
        return random_network(rng, [inputs, *hidden, outputs], store=[np.array, sparse.csr_array][rng.integers(2)])

    return make


def rational_point(rng, length):
    return [Fraction(int(k), 7) for k in rng.integers(-20, 21, length)]


def assert_bounds_of_lemma_5_3(result, nets):
    depth = max(net.depth for net in nets)
    assert result.depth == depth
    assert result.width <= sum(max(net.width, 2 * net.outputs) for net in nets)
    assert result.size <= 2 * sum(net.size + (depth - net.depth) * net.outputs for net in nets)


@pytest.mark.parametrize(("inputs", "depth"), [(1, 1), (3, 2), (2, 5)])
def test_identity(inputs, depth):
    net, x = identity(inputs, depth), rational_point(np.random.default_rng(0), inputs)
    assert (net.depth, net.width, net.size) == (depth, 2 * inputs, 2 * inputs * (depth + 1))
    assert evaluate_exactly(net, x) == tuple(x)


@each_seed
def test_both_compositions(seed, draw):
    rng = np.random.default_rng(seed)
    inputs, interface, outputs = rng.integers(1, 5, 3)
    inner, outer, x = draw(rng, inputs, interface), draw(rng, interface, outputs), rational_point(rng, inputs)
    fused, bridged = outer @ inner, compose(outer, inner, fuse=False)
    assert evaluate_exactly(fused, x) == evaluate_exactly(outer, evaluate_exactly(inner, x))
    assert evaluate_exactly(bridged, x) == evaluate_exactly(fused, x)
    assert (fused.depth, bridged.depth) == (inner.depth + outer.depth, inner.depth + outer.depth + 1)
    assert fused.width == max(inner.width, outer.width)
    assert bridged.width == max(inner.width, outer.width, 2 * interface)
    assert fused.size <= inner.size + outer.size + (inner.layers[-1].inputs + 1) * outer.layers[0].outputs
    assert bridged.size <= 2 * (inner.size + outer.size)


def test_counterexamples_to_the_printed_bounds():
    def full(*widths):
        return Network.from_arrays([(np.ones((m, n)), np.ones(m)) for m, n in zip(widths[1:], widths, strict=False)])

    assert (full(1, 10, 1) @ full(1, 10, 1)).size == 141
    assert compose(full(5, 1, 1), full(1, 1, 5), fuse=False).width == 10
    assert parallel([full(1, 1, 5), full(1, 1, 1, 5)]).width == 11


@each_seed
@pytest.mark.parametrize("shared_inputs", [True, False])
def test_parallel_and_linear_combination(seed, shared_inputs, draw):
    rng = np.random.default_rng(seed)
    count, outputs = rng.integers(1, 5, 2)
    nets = [draw(rng, 2 if shared_inputs else rng.integers(1, 4), outputs) for _ in range(count)]
    parts = [rational_point(rng, 2)] * count if shared_inputs else [rational_point(rng, net.inputs) for net in nets]
    x = parts[0] if shared_inputs else np.concatenate(parts)
    values = np.array([evaluate_exactly(net, part) for net, part in zip(nets, parts, strict=True)])
    alpha = rng.integers(-3, 4, count)

    beside = parallel(nets, shared_inputs=shared_inputs)
    total = linear_combination(nets, alpha, shared_inputs=shared_inputs)
    assert evaluate_exactly(beside, x) == tuple(values.flat)
    assert evaluate_exactly(total, x) == tuple(alpha.astype(object) @ values)
    assert_bounds_of_lemma_5_3(beside, nets)
    assert_bounds_of_lemma_5_3(total, nets)


@pytest.mark.parametrize(
    "expression",
    [
        lambda f, g: f + g,
        lambda f, g: f - g,
        lambda f, g: -f,
        lambda f, g: 3 - f / 4 + 2 * g * 3 - 1,
        lambda f, g: np.int64(3) * f + np.int8(2),
        lambda f, g: Fraction(1, 2) * f,
        lambda f, g: sum([f, g, f]),
        lambda f, g: 0 * f,
        lambda f, g: np.array([[1, 2], [0, -1], [3, 0]]) @ f,
    ],
)
def test_operators_act_on_the_values(expression, random_network):
    rng = np.random.default_rng(1)
    f, g, x = random_network(rng, [3, 4, 2], density=1), random_network(rng, [3, 4, 4, 2]), rational_point(rng, 3)
    expected = expression(np.array(evaluate_exactly(f, x)), np.array(evaluate_exactly(g, x)))
    assert evaluate_exactly(expression(f, g), x) == tuple(expected)


def test_numpy_and_scipy_operands_on_either_side():
    f = identity(2)
    assert np.float32(0.5) * f == f * np.array(0.5) == f / np.float64(2)
    assert np.float64(1) - f == -(f - 1)
    assert sparse.eye_array(2) @ f == f @ np.eye(2) == f
    assert (5 * f / 3).layers[-1].weight.to_dense()[0, 0] == 5 / 3


def test_any_activation_works_at_equal_depth(random_network):
    rng = np.random.default_rng(2)
    f, g = (random_network(rng, [2, 5, 3, 2], ["tanh", "gelu"], np.array) for _ in range(2))
    x = rng.normal(size=(20, 2))
    np.testing.assert_allclose(((f - 2 * g) @ f)(x), f(f(x)) - 2 * g(f(x)), rtol=0, atol=1e-13)


@pytest.mark.parametrize(("store", "kind"), [(np.array, Dense), (sparse.csr_array, Sparse)])
def test_storage_is_kept(store, kind, random_network):
    f = random_network(np.random.default_rng(3), [2, 4, 4, 2], store=store)
    for result in (f + f, 2 * f - 1, f @ f, compose(f, f, fuse=False), parallel([f, f], shared_inputs=False)):
        assert {type(layer.weight) for layer in result.layers} == {kind}


def test_wide_sparse_networks_are_never_made_dense():
    f = identity(200_000)
    assert ((f - f / 2) @ f).size == 14 * 200_000


def test_results_keep_names_and_lose_the_proof():
    proof = Proof(Certificate(quantity="error", lower=0, upper=0, basis="proved"), "float64", {})
    f = replace(identity(1), input_names=["x"], output_names=["f"], proof=proof)
    for result in (f + f, 1 * f, f + 0, -f, f @ f, parallel([f]), linear_combination([f], [1])):
        assert result.proof is None and result.input_names == ("x",)
    assert (2 * f).output_names is None
    g = replace(f, input_names=["y"], output_names=["g"])
    both = parallel([f, g], shared_inputs=False)
    assert (both.input_names, both.output_names) == (("x", "y"), ("f", "g"))
    with pytest.raises(ProvenetError, match="name them alike"):
        f + g


def test_sharing_follows_the_parameters_that_are_copied():
    shared = [[(0, 0, 0), (0, 1, 0), (0, 1), (1, 0, 0), (1, 0, 1)]]
    f = Network.from_arrays([([[3], [3]], [0, 3]), ([[3, 3]], [0])], shared=shared)
    assert (f.size, (f + 1).size, (2 * f).size) == (1, 2, 2)
    assert parallel([f, f]).size == parallel([f, f], shared_inputs=False).size == 2
    assert (f @ f).size == 1 + 5 + 1
    assert compose(f, f, fuse=False).size == 1 + 2 + 2 + 1


TANH = Network.from_arrays([([[1]], [0])] * 3, "tanh")


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: TANH + TANH @ TANH, ProvenetError, "depths 2 and 4: only relu"),
        (lambda: TANH + identity(1, 2), ProvenetError, "same activation"),
        (lambda: identity(2) @ identity(3), ProvenetError, "3 outputs, but the outer one takes 2"),
        (lambda: parallel([identity(1), identity(2)]), ProvenetError, "shared_inputs=False"),
        (lambda: parallel([]), ProvenetError, "one or more"),
        (lambda: TANH + parallel([TANH, TANH]), ProvenetError, "same number of outputs"),
        (lambda: linear_combination([TANH], [1, 2]), ProvenetError, "one coefficient for each"),
        (lambda: TANH * TANH, ProvenetError, "product"),
        (lambda: TANH / 0, ProvenetError, "zero"),
        (lambda: TANH * np.nan, ProvenetError, "finite"),
        (lambda: 1e300 * TANH * 1e300, ProvenetError, "finite"),
        (lambda: TANH + "1", TypeError, "unsupported"),
        (lambda: identity(1.5), ProvenetError, "whole number"),
        (lambda: identity(10**12), LimitError, "larger than the limit"),
        (lambda: identity(1, 10**6), LimitError, "deeper than the limit"),
        (lambda: np.ones((10**5, 1)) @ Network.from_arrays([(np.ones((1, 10**5)), None)]), LimitError, "larger"),
        (lambda: np.ones((10**5, 1)) @ (np.ones((1, 10**5)) @ identity(10**5)), LimitError, "larger"),
    ],
)
def test_refusals(make, error, message):
    with pytest.raises(error, match=message):
        make()
