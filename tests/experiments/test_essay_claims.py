import math
from dataclasses import replace

import numpy as np
import pytest

import provenet as pn
from provenet.experiments.catalogue import EXPERIMENTS
from provenet.experiments.essay import composed_triangles, digit_audit, steep_sigmoid, two_layers
from provenet.experiments.essay.digit_training import train_on_digits
from provenet.experiments.experiment import Digits, Setting
from provenet.learn import optimisers


@pytest.fixture(scope="module")
def stripes():
    """Small images whose class is their bright row, and a course of training on them."""
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 150).astype(np.uint8)
    images = random.integers(0, 150, (150, 3, 3), np.uint8)
    images[np.arange(150), labels] += 100
    setting = Setting(mnist=Digits(images[:110], labels[:110], images[110:], labels[110:]))
    return setting, train_on_digits(setting, optimisers.HeavyBall(0.05), batch=25, epochs=12, seed=0, hidden=(8,))


def test_the_course_is_that_of_an_ordinary_run(stripes):
    setting, course = stripes
    x, y, test, truth = setting.mnist
    options = {"optimiser": optimisers.HeavyBall(0.05), "initialisation": "lecun", "holdout": 0, "scale": False}
    plain = pn.train(x / 255, y, labels=True, hidden=(8,), batch=25, epochs=12, test=(test / 255, truth), **options)
    assert plain.history.best == 12 and np.array_equal(plain(test), course.network(test))
    assert course.accuracies[0] < course.accuracies[-1] == pytest.approx(plain.test["accuracy"].lower)


def test_certified_accuracy_is_that_of_the_robust_radii(stripes):
    setting, course = stripes
    radii, (_, _, test, truth) = (0.01, 0.05, 0.1, 0.15, 0.5), setting.mnist
    found = digit_audit.certify(course.network, setting, 40, radii)
    expected = pn.robustness(course.network, test / 255, truth, on=(0, 1)).certified_accuracy(radii)
    assert [row["certified_accuracy"] for row in found.rows()] == pytest.approx(expected, abs=0.03)
    assert expected[0] > 0.9 and expected[-1] == 0 and found.claim().holds


def test_the_audit_sees_the_pixels_as_the_network_was_trained_on_them(stripes, monkeypatch):
    setting, course = stripes
    audit, audited = pn.audit, []

    def watched(model, **options):
        audited.extend(options["data"])
        return audit(model, **options)

    monkeypatch.setattr(pn, "audit", watched)
    files = digit_audit.model_and_audit(course.network, setting, (0.01,), budget=2)
    assert [f"mnist-dense{ending}" for ending in files] == EXPERIMENTS["mnist-dense"].files[2:]
    assert audited[0].max() <= 1 and b"<html" in files["-audit.html"]


@pytest.mark.parametrize("shift", [-1e9, 1e9])
def test_useless_or_unsound_bounds_fail_the_claim(stripes, monkeypatch, shift):
    setting, course = stripes
    true = pn.bounds

    def spoiled(*arguments, **options):
        found = true(*arguments, **options)
        return replace(found, lower=found.lower + shift)

    monkeypatch.setattr(pn, "bounds", spoiled, raising=False)
    assert not digit_audit.certify(course.network, setting, 10, (0.01, 0.5)).claim().holds


def test_a_lower_triangle_fails_the_claim(monkeypatch):
    triangle = pn.network.sawtooth(1)
    monkeypatch.setattr(pn.network, "sawtooth", lambda folds: 0.75 * triangle)
    assert not composed_triangles.run(Setting(quick=True)).claims[0].holds


@pytest.mark.parametrize("tau", [3, 9, 100, 1e6])
def test_the_distance_from_a_step_has_its_closed_form(tau):
    # At the best eps, the tail s = sigma(-tau eps) has tau s (1 - s) = 2.
    tail = (1 - math.sqrt(max(1 - 8 / tau, 0))) / 2
    assert steep_sigmoid.distance_from_step(tau) == pytest.approx(2 * math.log(1 / tail - 1) / tau + tail)


def test_descent_takes_the_essays_step():
    # With a frozen feature 1 and the label 0, the risk is a^2 / 2, and a step h multiplies a by 1 - h.
    start = pn.Network.from_arrays([([[1.0]], None), ([[1.0]], None)])
    run = two_layers.descend(start, np.ones((3, 1)), np.zeros(3), 0.1, 80, frozen=[0])
    assert run.losses == pytest.approx(0.81**run.steps / 2)
    assert (run.rate, run.persistence, run.rises) == (pytest.approx(-math.log(0.81)), pytest.approx(1), False)
    power = run._replace(losses=np.maximum(run.steps, 1) ** -3.0)
    assert power.persistence == pytest.approx(two_layers.POWER_LAW)
