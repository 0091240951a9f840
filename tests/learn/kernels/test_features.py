import math
from itertools import product

import numpy as np
import pytest

import provenet as pn
from provenet.learn import indicator_features, polynomial_features, rbf_features

X, Z = np.random.default_rng(0).normal(size=(2, 7, 3)) / 2


def test_indicator_features_separate_every_labelling():
    features = indicator_features(X, X)
    for labels in product((-1, 1), repeat=len(X)):
        assert (np.sign(features @ labels) == labels).all()
    assert not indicator_features(Z, X).any()


def test_exercise_11_33_needs_distinct_points():
    with pytest.raises(pn.ProvenetError, match="distinct"):
        indicator_features([0.0], points=[0.0, 1.0, -0.0])


@pytest.mark.parametrize(("degree", "c"), [(1, 1), (2, 0), (5, 1), (4, 0.3)])
def test_polynomial_features_give_their_kernel(degree, c):
    left, right = (polynomial_features(each, degree, c=c) for each in (X, Z))
    assert left.shape == (7, math.comb(3 + degree, 3))
    assert np.allclose(left @ right.T, (X @ Z.T + c) ** degree, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("c", [0.5, 1, 2])
def test_rbf_features_give_their_kernel_to_within_their_tails(c):
    kernel = np.exp(-c * np.square(X[:, None] - Z).sum(axis=2))
    for degree in (0, 2, 6, 36):
        left, right = (rbf_features(each, degree, c=c) for each in (X, Z))
        tails = [np.sqrt(np.abs(1 - np.square(each).sum(axis=1)) + 1e-14) for each in (left, right)]
        assert (np.abs(left @ right.T - kernel) <= np.outer(*tails)).all()
    assert np.abs(left @ right.T - kernel).max() < 1e-12


def test_too_many_or_too_large_features_are_refused():
    with pytest.raises(pn.LimitError):
        polynomial_features(np.ones((2, 100)), 10)
    with pytest.raises(pn.ProvenetError, match="overflow"):
        polynomial_features([1e200], 2)
