"""Thresholds, pixel units, classes and columns are known, given, or asked for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import provenet as pn
from provenet.network import Layer

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (200, 2))
SIDE, THIRD = (X[:, 0] > 0) * 1, np.digitize(X[:, 0], [-1 / 3, 1 / 3])
LOGIT = pn.Network.from_arrays([([[1, 0]], [0])])
SIGMOID = pn.Network.from_arrays([([[1, 0]], [0]), ([[1]], [0])], "sigmoid")
CLAMPED = pn.Network.from_arrays([([[1], [1]], [-1e-6, 1e-6 - 1]), ([[1, -1]], [1e-6])]) @ SIGMOID
THIRDS = pn.Network.from_arrays([([[-3, 0], [0, 0], [3, 0]], [-1, 0, -1])])

BRIGHT = RANDOM.random(400) < 0.5
IMAGES = (RANDOM.integers(0, 156, (400, 8, 8)) + 100 * BRIGHT[:, None, None]).astype(np.uint8)


def audited(model, x, y, **options):
    return pn.audit(model, data=(x, y), budget=0.1, **options).to_json()


def accuracy(*arguments, **options):
    return audited(*arguments, **options)["generalization"]["measured"]["accuracy"]


@pytest.mark.parametrize(("network", "threshold"), [(LOGIT, 0), (CLAMPED, 0.5), (2 * SIGMOID - 1, 0)])
def test_an_open_threshold_is_asked_for(network, threshold):
    with pytest.raises(pn.ProvenetError, match="`threshold="):
        pn.robustness(network, [[0.1, 0]])
    for labels in (SIDE, 2 * SIDE - 1, SIDE + 1, np.array(["no", "yes"])[SIDE]):
        with pytest.raises(pn.ProvenetError, match="`threshold="):
            audited(network, X, labels)
        assert accuracy(network, X, labels, threshold=threshold) == 1
    found = pn.robustness(network, [[0.1, 0]], threshold=threshold)
    assert 0.098 < found.lower[0] <= 0.1 <= found.upper[0] and f"threshold {threshold}," in found.certificate().quantity


def test_a_settled_threshold_is_used_and_a_given_one_wins():
    found = audited(SIGMOID, X, SIDE)
    assert found["data"]["threshold"] == found["robustness"]["threshold"] == 0.5
    assert found["generalization"]["measured"]["accuracy"] == 1
    assert accuracy(SIGMOID, X, (X[:, 0] > np.log(1.5)) * 1, threshold=0.6) == 1
    assert audited(SIGMOID, X, SIDE, labels=False)["data"]["task"] == "regression"


def test_the_hessian_of_a_probability_is_that_of_its_logit():
    logit, squashed = (
        pn.audit(net, data=(X, SIDE), threshold=threshold).to_json()["spectra"]["hessian"]
        for net, threshold in ((LOGIT, 0), (SIGMOID, None))
    )
    assert logit == squashed is not None


@pytest.mark.parametrize("start", [LOGIT, SIGMOID])
def test_a_lone_output_from_train_knows_its_threshold_and_classes(start):
    sides = np.array(["east", "west"])[1 - SIDE]
    fitted = pn.train(X[:100], sides[:100], start=start, epochs=50, step=0.1)
    east = SIDE[100:] == 1
    assert (fitted.classify(X) == sides).mean() > 0.9 and accuracy(fitted, X[100:][east], sides[100:][east]) > 0.85
    assert pn.robustness(fitted, [[0.9, 0]], ["east"]).correct[0]


@pytest.mark.parametrize(
    "labels", [THIRD, THIRD + 1, THIRD - 1, 10.0 * THIRD + 5, np.array(["low", "middle", "top"])[THIRD]]
)
def test_any_rising_numbering_is_matched(labels):
    assert accuracy(THIRDS, X, labels) == 1


@pytest.mark.parametrize(
    ("rows", "classes", "cause"),
    [
        (THIRD < 2, [1, 2, 3], "counted from 1"),
        (THIRD < 3, [3, 1, 2], "another order"),
        (THIRD < 3, ["low", "middle", "high"], "another order"),
        (THIRD < 2, [5, 6, 7], "tells 3 apart"),
    ],
)
def test_an_open_order_of_classes_is_refused_until_it_is_named(rows, classes, cause):
    x, labels = X[rows], np.array(classes)[THIRD[rows]]
    with pytest.raises(pn.ProvenetError, match=f"{cause}.*`classes="):
        audited(THIRDS, x, labels)
    assert accuracy(THIRDS, x, labels, classes=classes) == 1
    assert accuracy(replace(THIRDS, output_names=[str(each) for each in classes]), x, labels) == 1


def test_labels_from_one_with_a_class_missing():
    rows = THIRD > 0
    assert accuracy(THIRDS, X[rows], THIRD[rows] + 1) == 1
    named = replace(THIRDS, output_names=["1.0", "2.0", "3.0"])
    assert audited(named, X[THIRD < 2], THIRD[THIRD < 2] + 1)["robustness"]["certified_accuracy"][0] > 0.9
    assert pn.robustness(named, X, THIRD + 1, method="global").correct.all()
    assert pn.robustness(named, [[-0.9, 0]], ["1"]).correct.all()
    with pytest.raises(pn.ProvenetError, match="classes as texts"):
        pn.robustness(named, [[-0.9, 0]], [1])
    with pytest.raises(pn.ProvenetError, match="counted from 1"):
        pn.robustness(THIRDS, X, THIRD + 1)


@pytest.mark.parametrize(
    "trained_on", [IMAGES, IMAGES.reshape(400, -1) * 1.0, np.float32(IMAGES) / 255, IMAGES / 127.5 - 1]
)
def test_a_network_from_train_is_audited_in_its_own_units(trained_on):
    fitted = pn.train(trained_on[:200], BRIGHT[:200], hidden=(), epochs=20)
    for x, on in ((IMAGES, None), (IMAGES, (0, 1)), (IMAGES / 255, None)):
        found = audited(fitted, x[200:], BRIGHT[200:], on=on)
        assert found["generalization"]["measured"]["accuracy"] == 1
        assert found["data"]["pixels"] == [trained_on.min(), trained_on.max()]
        assert found["robustness"]["radii"][-1] == pytest.approx(np.ptp(found["data"]["pixels"]) / 10, rel=0.03)
    assert audited(fitted, IMAGES[:200], BRIGHT[:200])["generalization"]["new_rows"] == 0


@pytest.mark.parametrize("trained_on", [IMAGES, np.round(IMAGES / 255, 4), IMAGES / 127.5 - 1])
def test_rounded_and_dark_images_are_scaled_too(trained_on):
    fitted = pn.train(trained_on[:200].reshape(200, 64), BRIGHT[:200], hidden=(), epochs=20)
    rows = IMAGES[200:].reshape(200, 64) * 1.0
    for x in (np.round(rows / 255, 4), np.round(rows / 255, 2), np.minimum(rows, 250), rows * 0.999):
        assert accuracy(fitted, x, BRIGHT[200:]) == 1
    assert accuracy(fitted, np.minimum(rows, 120)[~BRIGHT[200:]], BRIGHT[200:][~BRIGHT[200:]]) == 1
    with pytest.raises(pn.ProvenetError, match="`pixels="):
        audited(replace(fitted.network, training=None), np.minimum(rows, 250), BRIGHT[200:])


@pytest.mark.filterwarnings("ignore::provenet.ProvenetWarning")
@pytest.mark.parametrize("other", [X * [1, 1000], X + np.array([0, 2]), X / 100])
def test_data_in_other_units_than_in_training_are_pointed_out(other):
    fitted = pn.train(X[:100], SIDE[:100] == 1, hidden=(), epochs=5)
    assert not any("check the units" in note for note in audited(fitted, X[100:], SIDE[100:] == 1)["notes"])
    assert any("check the units" in note for note in audited(fitted, other, SIDE == 1)["notes"])
    with pytest.warns(pn.ProvenetWarning, match="check the units"):
        pn.train(X[:100], SIDE[:100] == 1, hidden=(), epochs=1, test=(other, SIDE == 1))
    with pytest.warns(pn.ProvenetWarning, match="check the units"):
        pn.train(other, SIDE == 1, start=fitted, epochs=1)


def test_train_tests_and_goes_on_in_the_units_of_its_training():
    with pytest.warns(pn.ProvenetWarning, match="scaled to run from 0 to 1"):
        fitted = pn.train(IMAGES[:200] / 255, BRIGHT[:200], hidden=(), epochs=20, test=(IMAGES[200:], BRIGHT[200:]))
    with pytest.warns(pn.ProvenetWarning, match="scaled to run from 0 to 1"):
        further = pn.train(IMAGES[200:], BRIGHT[200:], start=fitted, epochs=1)
    assert fitted.test["accuracy"].lower == 1 and (further.classify(IMAGES / 255) == BRIGHT.astype(str)).all()


@pytest.mark.parametrize("pixels", [(0, 1), (0, 255), "-0.4242:2.8215"])
@pytest.mark.parametrize("x", [IMAGES, IMAGES.reshape(400, -1).astype(float)])
def test_another_network_needs_its_pixel_units(x, pixels):
    low, high = map(float, pixels.split(":") if isinstance(pixels, str) else pixels)
    network = pn.Network.from_arrays([(np.full((1, 64), 1 / 64), [-(low + high) / 2])])
    with pytest.raises(pn.ProvenetError, match="`pixels="):
        audited(network, x, BRIGHT, on=pixels, threshold=0)
    found = audited(network, x, BRIGHT, pixels=pixels, threshold=0)
    assert (found["generalization"]["measured"]["accuracy"], found["data"]["outside_box"]) == (1, 0)
    with pytest.raises(pn.ProvenetError, match="images of bytes"):
        audited(network, x + 0.3, BRIGHT, pixels=pixels, threshold=0)


@pytest.mark.parametrize("names", [["a", "b"], [400, 500]])
def test_columns_go_by_name_everywhere(names):
    network = replace(THIRDS, input_names=list(map(str, names)))
    frame = pd.DataFrame({"more": X[:, 1] ** 2, names[1]: X[:, 1], names[0]: X[:, 0]})
    assert accuracy(network, frame, THIRD) == 1
    assert pn.robustness(network, frame, THIRD, method="global").correct.all()
    fitted = pn.train(frame, THIRD, labels=True, start=network, epochs=1, holdout=0)
    assert (fitted.classify(frame) == THIRD.astype(str)).mean() > 0.95


def test_targets_go_to_the_outputs_of_their_names():
    network = pn.Network([Layer(np.eye(2), None, "identity")], output_names=["u", "v"])
    targets = pd.DataFrame({"V": X[:, 1], "u": X[:, 0]})
    assert audited(network, X, targets)["generalization"]["measured"]["rmse"] == 0
    with pytest.warns(pn.ProvenetWarning, match="no epoch did better"):
        assert pn.train(X, targets + 1e-9, start=network, epochs=1).training["rmse"].upper < 1e-8
