import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from provenet import LimitError, ProvenetError
from provenet.learn import KernelRegression, MinimumNormRegression, minimum_norm, ntk, wide_forecast
from provenet.learn.kernels.regression import kernel_matrix

pytest.importorskip("sklearn")
X, Z = np.random.default_rng(0).standard_normal((2, 12, 3))
Y = np.sin(X).sum(axis=1)


@pytest.mark.parametrize(("share", "converges"), [(0.49, True), (0.99, True), (1.01, False)])
def test_descent_reaches_the_nearest_minimiser_in_twice_the_range_of_theorem_11_3(share, converges):
    A, y, w = np.array([[1.0, 2, 0], [2, 4, 0], [0, 1, 3]]), np.array([1.0, 0, 2]), np.ones(3)
    limit, step = minimum_norm(A, y, start=w), share / np.linalg.norm(A, 2) ** 2
    for _ in range(2000):
        w = w - step * 2 * A.T @ (A @ w - y)
    assert np.allclose(w, limit, rtol=0, atol=1e-12) == converges
    # The sketch of the proof has the loss tend to zero.
    assert ((A @ limit - y) ** 2).sum() == pytest.approx(0.8)


def test_minimum_norm_is_the_pseudoinverse():
    A, y = X.T, Z.T[:, :2]
    np.testing.assert_allclose(minimum_norm(A, y), np.linalg.pinv(A) @ y, atol=1e-13)
    np.testing.assert_allclose(MinimumNormRegression(fit_intercept=False).fit(A, y).coef_.T, minimum_norm(A, y))


@pytest.mark.filterwarnings("ignore:Skipping check")
@pytest.mark.parametrize(
    "estimator",
    [MinimumNormRegression(), KernelRegression(), KernelRegression("laplace"), KernelRegression("polynomial")],
)
def test_scikit_learn_accepts_the_estimator(estimator):
    from sklearn.utils.estimator_checks import check_estimator

    assert {result["status"] for result in check_estimator(estimator)} - {"skipped"} == {"passed"}


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("rbf", lambda x, z: np.exp(-0.7 * cdist(x, z, "sqeuclidean"))),
        ("laplace", lambda x, z: np.exp(-0.7 * cdist(x, z))),
        ("polynomial", lambda x, z: (x @ z.T + 0.7) ** 3),
    ],
)
@pytest.mark.parametrize("ridge", [0, 0.1])
def test_predictions_are_those_of_kernel_ridge(name, kernel, ridge):
    from sklearn.kernel_ridge import KernelRidge

    expected = KernelRidge(alpha=ridge, kernel="precomputed").fit(kernel(X, X), Y).predict(kernel(Z, X))
    found = KernelRegression(name, c=0.7, degree=3, ridge=ridge).fit(X, Y).predict(Z)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_singular_polynomial_kernel_gives_the_minimum_norm_fit_of_its_features():
    x, z = np.array([-1.0, 0.0, 0.0, 1.0, 2.0, 3.0]), np.linspace(-2, 2, 5)
    features = [np.column_stack([t * t, np.sqrt(2) * t, np.ones_like(t)]) for t in (x, z)]
    found = KernelRegression("polynomial").fit(x[:, None], Y[:6]).predict(z[:, None])
    np.testing.assert_allclose(found, features[1] @ minimum_norm(features[0], Y[:6]), atol=1e-11)


def test_near_points_far_from_the_origin_keep_their_distance():
    x = np.vstack([X, X, X + 1e-7]) + 1e6
    G = kernel_matrix("laplace", x, None, c=1, degree=1, memory=20_000)
    np.testing.assert_allclose(G, np.exp(-cdist(x, x)), rtol=1e-14)
    assert (np.diag(G) == 1).all() and (np.diag(G, 12)[:12] == 1).all()


def test_regression_with_the_tangent_kernel_is_the_mean_of_the_trained_network():
    found = KernelRegression(partial(ntk, depth=2)).fit(X, Y).predict(Z)
    np.testing.assert_allclose(found, wide_forecast(X, Y, depth=2).mean(Z), atol=1e-11)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KernelRegression("cosine").fit(X, Y), "choose from"),
        (lambda: KernelRegression(c=0).fit(X, Y), "c must be positive"),
        (lambda: KernelRegression(ridge=-1).fit(X, Y), "negative"),
        (lambda: KernelRegression(lambda x, z: 1.0).fit(X, Y), "one for each pair"),
        (lambda: KernelRegression(cdist).fit(X, Y), "no kernel"),
        (lambda: KernelRegression("polynomial", degree=5000).fit(X, Y), "overflows"),
        (lambda: KernelRegression().fit(X, Y[:3]), "inconsistent"),
        (lambda: minimum_norm(X, Y, start=[1]), r"shape \(3,\)"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ProvenetError, match=message):
        call()


def test_too_many_points_are_refused():
    with pytest.raises(LimitError):
        KernelRegression().fit(np.zeros((50_000, 1)), np.zeros(50_000))


def test_the_packages_need_no_extras():
    code = """if True:
        import sys
        sys.modules.update(sklearn=None, torch=None, matplotlib=None)
        from provenet.learn import *
        print(ntk([0.0]))
        KernelRegression()
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "[[1.]]\n" and "ProvenetError: KernelRegression needs scikit-learn" in done.stderr
