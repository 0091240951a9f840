import math
import tracemalloc

import mpmath
import numpy as np
import pytest
from scipy import integrate, special

from provenet import LimitError, Network, ProvenetError
from provenet.learn import Parameters, empirical_ntk, initialise, nngp, ntk
from provenet.network import activation
from provenet.network.activations import ACTIVATION_NAMES

X = np.array([[1.0, 2.0, -1.0], [0.5, 1.0, 2.0], [-1.0, 0.3, 0.2]])


def exact_relu_kernels(x, z, depth, slope, weight, bias):
    """The textbook recursion with the arc cosine, in 60 digits."""

    def arc(c):
        theta = mpmath.acos(max(-1, min(1, c)))
        return (mpmath.sin(theta) + (mpmath.pi - theta) * c) / (2 * mpmath.pi), (1 - theta / mpmath.pi) / 2

    with mpmath.workdps(60):
        slope = mpmath.mpf(slope)
        xx, xz, zz = (mpmath.fdot(u.tolist(), v.tolist()) / len(x) for u, v in ((x, x), (x, z), (z, z)))
        tangent, both = weight * xz + 1, 1 + slope**2
        for _ in range(depth):
            xx, xz, zz = (weight * s + bias for s in (xx, xz, zz))
            root = mpmath.sqrt(xx * zz)
            (value, step), (opposite_value, opposite_step) = arc(xz / root), arc(-xz / root)
            xx, xz, zz = both * xx / 2, root * (both * value - 2 * slope * opposite_value), both * zz / 2
            tangent = weight * xz + 1 + weight * (both * step + 2 * slope * opposite_step) * tangent
        return float(tangent), float(weight * xz + bias)


@pytest.mark.parametrize("slope", [0, 0.2, -1])
@pytest.mark.parametrize(("depth", "weight", "bias"), [(1, 1, 0), (3, 2, 0), (4, 1.5, 0.3), (30, 1, 0.1)])
def test_all_digits_survive_at_equal_near_and_opposite_points(slope, depth, weight, bias):
    u, v = np.random.default_rng(0).standard_normal((2, 7))
    x = np.array([u, u, 3 * u, -u, -u + 1e-9 * v, v, *(u + 10.0**-k * v for k in (1, 3, 6, 9, 13))])
    sigma = activation("leaky_relu", slope)
    options = {"depth": depth, "activation": sigma, "weight_variance": weight, "bias_variance": bias}
    expected = np.array([exact_relu_kernels(u, z, depth, slope, weight, bias) for z in x]).T
    for kernel, row in zip((ntk, nngp), expected, strict=True):
        np.testing.assert_allclose(kernel(x, **options)[0], row, rtol=2e-14, atol=1e-15)
        np.testing.assert_allclose(kernel([u], x, **options)[0], row, rtol=2e-14, atol=1e-15)


def gaussian_product(f, a, b, theta):
    """Nested adaptive quadrature, split where an argument of f vanishes."""

    def mean(g, kink):
        marks = [t for t in kink + np.array([-0.1, 0, 0.1]) if abs(t) < 10]
        density = 1 / math.sqrt(2 * math.pi)
        return integrate.quad(lambda t: g(t) * math.exp(-t * t / 2) * density, -10, 10, points=marks, epsabs=1e-11)[0]

    c, s = math.cos(theta), math.sin(theta)
    return mean(lambda g: f(a * g) * mean(lambda h: f(b * (c * g + s * h)), -c * g / s), 0)


SCALARS = [
    ("tanh", math.tanh, lambda t: 1 - math.tanh(t) ** 2, 1.3),
    ("tanh", math.tanh, lambda t: 1 - math.tanh(t) ** 2, 30),
    ("arctan", math.atan, lambda t: 1 / (1 + t * t), 3),
    ("softplus", lambda t: max(t, 0) + math.log1p(math.exp(-abs(t))), lambda t: (1 + math.tanh(t / 2)) / 2, 2),
    ("erf", math.erf, lambda t: 2 / math.sqrt(math.pi) * math.exp(-t * t), 1.3),
    ("heaviside", lambda t: t >= 0, lambda t: 0, 1.3),
    (activation("relu_power", 2), lambda t: max(t, 0) ** 2, lambda t: 2 * max(t, 0), 1.3),
    (activation("relu_power", 4), lambda t: max(t, 0) ** 4, lambda t: 4 * max(t, 0) ** 3, 0.5),
]


@pytest.mark.parametrize(("sigma", "value", "slope", "a"), SCALARS)
def test_theorem_11_30_by_nested_quadrature(sigma, value, slope, a):
    b, theta = 0.8, 1.1
    x = math.sqrt(2) * np.array([[a, 0], [b * math.cos(theta), b * math.sin(theta)]])
    covariance, slopes = gaussian_product(value, a, b, theta), gaussian_product(slope, a, b, theta)
    assert nngp(x, activation=sigma)[0, 1] == pytest.approx(covariance, rel=1e-9)
    assert ntk(x, activation=sigma)[0, 1] == pytest.approx((1 + x[0] @ x[1] / 2) * slopes + covariance + 1, rel=1e-9)


@pytest.mark.parametrize("a", [1e-3, 1, 4, 50, 1e5])
def test_tanh_at_equal_points_by_mpmath(a):
    def mean(f):
        breaks = sorted({0, *(min(k / a, 10) for k in (1, 4, 16, 64)), 1, 3, 10})
        return float(2 * mpmath.quad(lambda g: f(a * g) ** 2 * mpmath.npdf(g), breaks))

    covariance, slopes = mean(mpmath.tanh), mean(lambda t: mpmath.sech(t) ** 2)
    np.testing.assert_allclose(nngp([a, a, -a], activation="tanh")[0], covariance * np.array([1, 1, -1]), rtol=1e-12)
    assert ntk([a], activation="tanh").item() == pytest.approx((1 + a * a) * slopes + covariance + 1, rel=1e-11)


def test_both_quadratures_give_the_closed_form_of_erf():
    from provenet.learn.kernels.points import Angles
    from provenet.learn.kernels.quadrature import gaussian_products

    a = np.array([0, 1e-6, 0.7, 3, 40, 1e4])
    for theta in (0, 1e-4, 0.9, 3, math.pi):
        angles = Angles(np.full((6, 6), math.sin(theta / 2) ** 2), np.full((6, 6), math.cos(theta / 2) ** 2))
        ab, spread = np.outer(a, a), 1 + 2 * np.add.outer(a * a, a * a)
        expected = np.arctan2(2 * ab * math.cos(theta), np.sqrt(spread + (2 * ab * math.sin(theta)) ** 2)) * 2 / math.pi
        np.testing.assert_allclose(gaussian_products(special.erf, a, a, angles), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("sigma", ["relu", "tanh", "gelu"])
def test_defaults_are_the_limit_of_the_networks_that_initialise_draws(sigma):
    x = np.vstack([X, np.zeros(3)])
    nets = [initialise([3, 300, 300, 300, 1], "ntk", activation=sigma, seed=seed) for seed in range(30)]
    scaled = np.mean([empirical_ntk(Parameters(net, parameterisation="ntk"), x) for net in nets], axis=0)
    np.testing.assert_allclose(scaled, ntk(x, depth=3, activation=sigma), rtol=0.04)
    limit = ntk(x, depth=3, activation=sigma, parameterisation="lecun")
    plain = np.mean([empirical_ntk(net, x) for net in nets], axis=0) / 300
    np.testing.assert_allclose(plain, limit, atol=0.08 * limit.max())


def test_variances_are_those_of_sampled_networks():
    random, n = np.random.default_rng(0), 400
    options = {"depth": 2, "activation": "silu", "weight_variance": 2.5, "bias_variance": 0.4}
    kernels, outputs = [], []
    for _ in range(25):
        shapes = [(n, 3), (n, n), (200, n)]
        pairs = [(random.normal(0, (2.5 / s[1]) ** 0.5, s), random.normal(0, 0.4**0.5, s[0])) for s in shapes]
        net = Network.from_arrays(pairs, "silu")
        outputs.append(net(X))
        kernels.append(empirical_ntk(net, X, output=0) / n)
    prior, tangent = nngp(X, **options), ntk(X, parameterisation="lecun", **options)
    np.testing.assert_allclose(np.cov(np.hstack(outputs)), prior, atol=0.06 * prior.max())
    np.testing.assert_allclose(np.mean(kernels, axis=0), tangent, atol=0.06 * tangent.max())


def test_example_11_17_needs_variance_one_over_d_and_not_one_as_printed():
    u = np.random.default_rng(0).standard_normal((400_000, 3))
    printed = np.maximum(u @ X[:2].T, 0).prod(axis=1).mean()
    formula = ntk(X, parameterisation="lecun")[0, 1]
    assert formula == pytest.approx(0.3406, abs=1e-4)
    assert printed / 3 == pytest.approx(formula, rel=0.02)
    assert ntk(X)[0, 1] == pytest.approx(1.6488, abs=1e-4)


# The square of the root's slope has no Gaussian mean.
@pytest.mark.parametrize("name", [*(name for name in ACTIVATION_NAMES if name != "sqrt"), "erf"])
@pytest.mark.parametrize("bias", [0, 0.5])
def test_zero_tiny_and_repeated_rows_give_a_semidefinite_matrix(name, bias):
    x = np.vstack([X, X[0], np.zeros((2, 3)), 1e-200 * X[1], -X[0]])
    for kernel in (ntk, nngp):
        K = kernel(x, depth=3, activation=name, bias_variance=bias)
        assert np.array_equal(K, K.T) and np.diag(K).min() >= 0
        assert np.linalg.eigvalsh(K)[0] >= -1e-13 * K.max()
        np.testing.assert_allclose(K[0], K[3], rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("sigma", [activation("leaky_relu", 0.3), "heaviside", "sigmoid", "relu_power"])
def test_a_zero_input_sits_on_the_kink_as_in_a_finite_network(sigma):
    x, net = np.vstack([X[2], np.zeros(3)]), initialise([3, 200_000, 1], "ntk", activation=sigma)
    finite = empirical_ntk(Parameters(net, parameterisation="ntk"), x)
    np.testing.assert_allclose(ntk(x, activation=sigma), finite, rtol=0.02)


def test_extreme_depths():
    assert ntk([1.0], depth=2500).item() == pytest.approx(2, rel=1e-14)
    np.testing.assert_allclose(ntk(X, depth=0), X @ X.T / 3 + 1, rtol=1e-14)


@pytest.mark.parametrize(("sigma", "count", "cap"), [("relu", 600, 4e6), ("tanh", 150, 5e7)])
def test_tiles_keep_under_the_cap(sigma, count, cap):
    x, reports = np.random.default_rng(0).standard_normal((count, 10)), []
    whole = ntk(x, depth=2, activation=sigma)
    tracemalloc.start()
    tiled = ntk(x, depth=2, activation=sigma, memory=cap, progress=reports.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= cap and len(reports) > 3
    np.testing.assert_allclose(tiled, whole, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": []}, "at least one point"),
        ({"x": [[1, np.inf]]}, "infinity"),
        ({"x": [["a"]]}, "real numbers"),
        ({"x": [1e200]}, "overflows"),
        ({"x": [1e200], "activation": "softplus"}, "overflows"),
        ({"z": [[1, 2]]}, r"shape \(n, 3\)"),
        ({"depth": 1.5}, "whole number"),
        ({"depth": 0, "parameterisation": "lecun"}, "at least 1"),
        ({"depth": 2000, "weight_variance": 100}, "overflows"),
        ({"activation": "swish"}, "erf"),
        ({"parameterisation": "mup"}, "'ntk' or 'lecun'"),
        ({"weight_variance": 0}, "positive"),
        ({"memory": -1}, "positive"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ProvenetError, match=message):
        ntk(**{"x": X, **options})


@pytest.mark.parametrize("options", [{"x": np.zeros(10**6)}, {"x": X, "depth": 10**9}, {"x": X, "memory": 400}])
def test_absurd_sizes_are_refused(options):
    with pytest.raises(LimitError):
        ntk(**options)


@pytest.mark.parametrize("kernel", [ntk, nngp])
@pytest.mark.parametrize("bias", [0, 0.3])
@pytest.mark.parametrize("sigma", ["relu", "identity", activation("leaky_relu", 0.2), activation("leaky_relu", 3)])
def test_compiled_layers_give_the_values_of_array_code(kernel, bias, sigma, monkeypatch):
    x = np.random.default_rng(0).normal(size=(300, 5))
    x[1], x[2], x[3], x[-1] = x[0], -x[0], x[0] * (1 + 1e-9) + 1e-9, 0
    options = {"depth": 4, "activation": sigma, "weight_variance": 1.7, "bias_variance": bias}
    expected = kernel(x, **options)
    monkeypatch.setattr("provenet.learn.kernels.wide._FUSED_FROM", 0)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert (abs(kernel(x, **options) - expected) <= 1e-14 * scale).all()
