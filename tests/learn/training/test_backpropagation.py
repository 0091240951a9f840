import numpy as np
import pytest
from scipy import sparse

from provenet import Network, ProvenetError
from provenet.learn import Parameters, Risk, initialise
from provenet.learn.training.backpropagation import backward, forward, point_gradients
from provenet.network import Conv, Layer, MaxPool, activation
from provenet.network.activations import ACTIVATION_NAMES

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape)


def convolutional(per_channel=True):
    conv = Conv(normal(4, 1, 2, 3), (2, 5, 6), strides=(1, 2), padding=(1, 0, 0, 2), dilations=(2, 1), groups=2)
    rows = conv.shape[0]
    bias = np.repeat(normal(4), rows // 4) if per_channel else normal(rows)
    pool = MaxPool(np.arange(rows)[np.arange(0, rows - 2, 2)[:, None] + np.arange(3)], rows)
    return Network([Layer(conv, bias, "tanh"), pool, Layer(normal(3, pool.outputs), normal(3), "identity")])


def with_skips():
    first = Layer(normal(5, 4), normal(5), "relu", identity=[True, False, False, True, False])
    return Network([first, Layer(normal(3, 5), normal(3), "identity")])


def with_sharing():
    first, second, bias = normal(3, 2), normal(3, 3), normal(3)
    first[1, 1] = second[2, 0] = bias[1] = first[0, 0]
    shared = [[(0, 0, 0), (0, 1, 1), (1, 2, 0), (0, 1)]]
    return Network.from_arrays([(first, bias), (second, normal(3))], "tanh", shared=shared)


def with_sparsity():
    mask = RANDOM.random((6, 4)) < 0.5
    pairs = [(normal(4, 2), normal(4)), (sparse.csr_array(normal(6, 4) * mask), normal(6)), (normal(3, 6), normal(3))]
    return Network.from_arrays(pairs, "silu")


def dense(sigma):
    return Network.from_arrays([(normal(5, 4), normal(5)), (normal(6, 5), normal(6)), (normal(3, 6), normal(3))], sigma)


NETWORKS = {
    **{name: dense(name) for name in ACTIVATION_NAMES},
    "steep leak": dense(activation("leaky_relu", -2)),
    "cube": dense(activation("relu_power", 3)),
    "convolution": convolutional(),
    "convolution with a full bias": convolutional(per_channel=False),
    "skips": with_skips(),
    "sparse": with_sparsity(),
}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("loss", ["square", "cross_entropy"])
def test_gradient_is_that_of_autograd(name, loss):
    torch = pytest.importorskip("torch")
    net = NETWORKS[name]
    x, y = normal(7, net.inputs), normal(7, 3) if loss == "square" else RANDOM.integers(3, size=7)
    risk = Risk(net, x, y, loss)
    value, gradient = risk.value_and_gradient(risk.parameters.vector)

    module = net.to_torch()
    outputs, targets = module(torch.tensor(x)), torch.tensor(y)
    if loss == "square":
        expected = ((outputs - targets) ** 2).sum(1).mean()
    else:
        expected = torch.nn.functional.cross_entropy(outputs, targets)
    expected.backward()
    parts = []
    for p in module.parameters():
        grad = torch.zeros_like(p) if p.grad is None else p.grad
        parts.append(grad[p != 0].numpy())
    assert value == pytest.approx(expected.item(), rel=1e-13)
    np.testing.assert_allclose(gradient, np.concatenate(parts), rtol=1e-10, atol=1e-13 * np.abs(gradient).max())


@pytest.mark.parametrize("net", [with_sharing(), with_sparsity(), convolutional(), with_skips()])
@pytest.mark.parametrize("options", [{}, {"frozen": [0]}, {"biases": False}, {"parameterisation": "ntk"}])
def test_gradient_is_the_slope_of_the_frozen_networks(net, options):
    parameters = Parameters(net, **options)
    x, y = normal(6, net.inputs), normal(6, 3)
    w, v = parameters.vector, normal(parameters.size)

    def f(w):
        return ((parameters.network(w)(x) - y) ** 2).sum(axis=1).mean()

    slope = (f(w + 1e-6 * v) - f(w - 1e-6 * v)) / 2e-6
    assert Risk(parameters, x, y).gradient(w) @ v == pytest.approx(slope, rel=1e-6)
    np.testing.assert_allclose(parameters.network(w)(x), net(x), atol=1e-13)

    rows = point_gradients(forward(parameters, w, x), y)
    np.testing.assert_allclose(rows[2], backward(forward(parameters, w, x[2:3]), y[2:3]), atol=1e-12)


@pytest.mark.parametrize("net", [with_sharing(), with_sparsity(), convolutional()])
def test_free_parameters_are_those_that_size_counts(net):
    parameters = Parameters(net)
    assert parameters.size == net.size
    assert parameters.network(parameters.vector) == net
    moved = parameters.network(normal(parameters.size))
    assert (moved.size, moved.shared) == (net.size, net.shared)


def test_what_is_shared_with_a_frozen_layer_or_a_fixed_zero_is_fixed():
    assert Parameters(with_sharing(), frozen=[0]).size == 9 + 3 - 1
    pairs = [(sparse.csr_array([[1.0, 0.0]]), [0.0]), ([[2.0]], [3.0])]
    assert Parameters(Network.from_arrays(pairs, shared=[[(0, 0, 1), (0, 0)]])).vector.tolist() == [1, 2, 3]


def test_sharing_reaches_into_a_kernel():
    layers = [Layer(Conv([[[1.0, 2.0]]], (1, 3)), None, "relu"), Layer([[2.0, 5.0]], None, "identity")]
    parameters = Parameters(Network(layers, shared=[[(0, 1, 2), (1, 0, 0)]]))
    assert parameters.vector.tolist() == [1, 2, 0, 5, 0]
    assert parameters.network([1, 7, 0, 5, 0]).layers[1].weight.to_dense().tolist() == [[7, 5]]


def test_a_large_sample_is_summed_in_chunks():
    net = initialise([2, 3000, 1])
    risk = Risk(net, normal(800, 2), normal(800))
    w = risk.parameters.vector
    halves = [risk.gradient(w, rows) for rows in np.split(np.arange(800), 4)]
    np.testing.assert_allclose(risk.gradient(w), np.mean(halves, axis=0), atol=1e-13)


def test_the_gradient_factor_printed_by_faure_and_draye_is_half_the_true_one():
    # Their equations 26 and 27 differentiate (1 / 2N) sum e^2 and keep the 2.
    x, y, a = normal(9), normal(9), 0.7
    risk = Risk(Parameters(Network.from_arrays([([[a]], None)]), biases=False), x, y)
    slope = (risk([a + 0.5]) - risk([a - 0.5])) / 2
    assert slope == pytest.approx(risk.gradient([a])[0] / 2) == pytest.approx(2 * ((a * x - y) @ x) / (2 * 9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: Parameters(net, frozen=[2]), "numbered 0 to 1"),
        (lambda net: Parameters(net).network([1.0]), "free parameters"),
        (lambda net: Parameters(net, parameterisation="mup"), "'standard' or 'ntk'"),
        (lambda net: Risk(net, normal(2, 4), normal(3, 3)), "shape"),
        (lambda net: Risk(net, np.full((2, 4), np.nan), normal(2, 3)), "NaN"),
        (lambda net: Risk(net, normal(2, 4), [0, 3], "cross_entropy"), "from 0 to 2"),
        (lambda net: Risk(net, normal(2, 4), [0, 1], "hinge"), "unknown loss"),
        (lambda net: Risk(net, normal(2, 4), [0, 1], "zero_one").gradient(Parameters(net).vector), "cross_entropy"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ProvenetError, match=message):
        call(with_skips())
