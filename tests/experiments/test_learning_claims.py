"""A claim fails when the library's result is spoiled."""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import provenet as pn
from provenet.experiments.experiment import Setting
from provenet.experiments.learning.adversarial_examples import _OVERSHOOT, _attack
from provenet.experiments.learning.landscapes import joining_level


def failing(name):
    found = import_module(f"provenet.experiments.learning.{name}").run(Setting(quick=True))
    return [number for number, claim in enumerate(found.claims) if not claim.holds]


def wrong_limit(ntk):
    return lambda *points, **options: 1.2 * ntk(*points, **options)


def not_least(minimum_norm):
    return lambda x, y: minimum_norm(x, y, start=np.ones(x.shape[1]))


def short_steps(guarantee):
    def spoiled(*arguments):
        promise = guarantee(*arguments)
        return replace(promise, rule=replace(promise.rule, step=1e-4))

    return spoiled


def wrong_prior(wide_forecast):
    return lambda x, y, **options: wide_forecast(x, y, **options | {"weight_variance": 0.03, "bias_variance": 0.02})


@pytest.mark.parametrize(
    ("name", "function", "spoil", "claims"),
    [
        ("tangent_kernel", "ntk", wrong_limit, {0, 1}),
        ("double_descent", "minimum_norm", not_least, {0, 1, 2, 3, 4, 5}),
        ("convergence_bounds", "guarantee", short_steps, {0, 1, 2}),
        ("gaussian_process", "wide_forecast", wrong_prior, {0, 1, 2}),
    ],
)
def test_a_spoiled_result_fails_its_claims(monkeypatch, name, function, spoil, claims):
    monkeypatch.setattr(pn.learn, function, spoil(getattr(pn.learn, function)))
    assert set(failing(name)) == claims


def test_a_valley_that_bends_joins_the_minima():
    losses = np.array([[0, 1, 2, 1, 0], [1, 9, 9, 9, 9], [3, 9, 9, 9, 9], [9, 1, 1, 1, 0]], float)
    plane = SimpleNamespace(alphas=np.arange(4), betas=np.arange(5), losses=losses, marks=[(0, 0), (0, 4), (3, 4)])
    assert joining_level(plane) == 3


def test_a_point_lacks_an_example_only_where_the_geometry_says_so():
    w, points = np.array([0.8, 0.6]), np.random.default_rng(0).normal(size=(60, 2))
    side = np.sign(points @ w)
    moved = points - np.outer(points @ w + side * _OVERSHOOT, w)
    expected = (np.sign(points[:, 0]) == side) & (np.sign(moved[:, 0]) == side)
    examples, distances = _attack(w, points, [], "tilted")
    assert 0 < expected.sum() < len(points)
    assert (np.isfinite(distances) == expected).all()
    assert np.allclose(examples[expected], moved[expected])


def test_a_valley_needs_a_ridge_between_its_bottoms(monkeypatch):
    monkeypatch.setattr("provenet.experiments.learning.spurious_valley._Y", (1, 0, 4))
    assert 0 in failing("spurious_valley")


def test_the_share_of_negative_curvature_rises_only_at_a_critical_point(monkeypatch):
    monkeypatch.setattr("provenet.experiments.learning.negative_curvature._critical_errors", lambda _, x, __: x[:, 0])
    assert failing("negative_curvature") == [0]


def test_the_four_cases_depend_on_the_reach_of_the_perturbation(monkeypatch):
    monkeypatch.setattr("provenet.experiments.learning.bayes_cases._DELTA", 2.2)
    assert failing("bayes_cases") == [3]
