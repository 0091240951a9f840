from functools import partial

import numpy as np
import pytest
from analyze.reference import random_network
from devices.chosen import DEVICE
from devices.test_device_bounds import convolutional

import provenet as pn
from provenet.core.errors import LimitError
from provenet.learn import empirical_ntk, gram_matrices, nngp, ntk
from provenet.network import activation

pytestmark = pytest.mark.usefixtures("strict")
RNG = np.random.default_rng(0)
X, Y, Z = RNG.normal(size=(60, 4)), RNG.normal(size=(60, 2)), RNG.normal(size=(7, 4))


def assert_close(ours, theirs, tolerance=1e-12):
    assert type(ours) is np.ndarray and ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


@pytest.mark.parametrize(
    "sigma", ["relu", activation("leaky_relu", -0.5), "erf", "relu_power", "heaviside", "tanh"], ids=str
)
def test_wide_kernels_are_those_of_numpy(sigma):
    # Equal, opposite, long and zero points each take a way of their own.
    x = np.vstack([Z, Z[0], -Z[1], 9 * Z[2], 0 * Z[0]])
    for kernel, options in ((ntk, {"depth": 2}), (nngp, {"bias_variance": 0.3})):
        ours = kernel(x, activation=sigma, **options, device=DEVICE)
        assert_close(ours, kernel(x, activation=sigma, **options))
        assert np.array_equal(ours, ours.T)


def test_small_tiles_between_two_sets():
    reports = []
    assert_close(ntk(X, Z, depth=3, memory=20_000, device=DEVICE, progress=reports.append), ntk(X, Z, depth=3))
    assert len(reports) > 4


@pytest.mark.parametrize("memory", [1.4e5, 2.2e5, 1e9])
def test_empirical_kernels_whether_or_not_all_gradients_fit(memory):
    network = random_network(0, [4, 5, 2], "tanh")
    for z in (None, X[::-1]):
        assert_close(empirical_ntk(network, X, z, memory=memory, device=DEVICE), empirical_ntk(network, X, z))


def test_the_empirical_kernel_of_convolutions():
    network, x = convolutional(), np.random.default_rng(0).random((5, 196))
    assert_close(empirical_ntk(network, x, device=DEVICE), empirical_ntk(network, x))


def test_gram_matrices():
    x = Z / np.linalg.norm(Z, axis=1, keepdims=True)
    ours, theirs = gram_matrices(x, device=DEVICE), gram_matrices(x)
    assert_close(ours.inner, theirs.inner)
    assert ours.rate(10) == pytest.approx(theirs.rate(10), rel=1e-10)


def regression(*arguments, **options):
    pytest.importorskip("sklearn")
    return pn.learn.KernelRegression(*arguments, **options)


def own_kernel(x, z):
    assert type(x) is type(z) is np.ndarray
    return np.exp(x @ z.T / 2)


@pytest.mark.parametrize(
    "kernel", ["rbf", "laplace", "polynomial", nngp, partial(ntk, depth=2, bias_scale=0.5), own_kernel]
)
@pytest.mark.parametrize(("rows", "ridge"), [(slice(None), 0.1), ([*range(30), 0, 0], 0)])
def test_regression_predicts_what_it_does_in_numpy(kernel, rows, ridge):
    """Repeated rows without a ridge make the factorisation fail midway, or leave it useless."""
    x, y = X[rows], Y[: len(X[rows]), 0]
    ours, theirs = (regression(kernel, ridge=ridge, device=device).fit(x, y).predict(Z) for device in (DEVICE, None))
    assert_close(ours, theirs, 1e-7)


def test_regression_holds_one_matrix_which_stays_on_the_device(strict):
    x, y = np.random.default_rng(1).normal(size=(2, 300, 6))
    kernel, memory = partial(ntk, depth=2), 1.3 * 8 * 300**2
    model = regression(kernel, memory=memory, device=DEVICE).fit(x, y)
    assert strict.largest_download <= y.size and strict.multiplications > 300**3 / 7
    assert len([size for size in strict.storages.values() if size > 0.3 * 8 * 300**2]) == 1
    assert_close(model.dual_coef_, np.linalg.solve(kernel(x), y), 1e-9)
    with pytest.raises(LimitError, match="add a ridge"):
        model.fit(x[[*range(299), 0]], y)
