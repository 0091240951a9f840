import json
import math

import numpy as np
import pandas as pd
import pytest

import provenet as pn
from provenet.network import Layer, MaxPool
from provenet.workflows.audit import schedule, spectra


def random_network(*widths, activation="relu", seed=0):
    random = np.random.default_rng(seed)
    shapes = zip(widths[1:], widths, strict=False)
    return pn.Network.from_arrays([(random.normal(size=s), random.normal(size=s[0])) for s in shapes], activation)


def sign_of_first(**names):
    """Class 1 where the first of two inputs is positive, so a point's robust radius is |x1|."""
    return pn.Network([Layer([[-1, 0], [1, 0]], None, "identity")], **names)


def points(count=200, inputs=2, seed=1):
    return np.random.default_rng(seed).uniform(-1, 1, (count, inputs))


@pytest.mark.parametrize(
    ("widths", "activation"), [((2, 8, 8, 2), "relu"), ((2, 6, 1), "tanh"), ((14, 10, 10, 3), "relu")]
)
def test_range_and_slope_hold_at_samples(widths, activation):
    net, x = random_network(*widths, activation=activation), points(5000, widths[0])
    found, y = pn.audit(net, on=(-1, 1)), net(x)
    assert all(each.lower <= y[:, k].min() and y[:, k].max() <= each.upper for k, each in enumerate(found.range))
    slopes = np.linalg.norm(np.diff(y, axis=0), axis=1) / np.linalg.norm(np.diff(x, axis=0), axis=1)
    assert slopes.max() <= found.lipschitz.upper < math.inf
    if widths[0] == 2:
        assert found.range[0].upper - found.range[0].lower < 1.1 * np.ptp(y[:, 0])
    assert not any("failed" in reason for reason in found.skipped.values())


def test_few_inputs_give_the_exact_figures():
    net = random_network(2, 8, 8, 1)
    found, regions = pn.audit(net, on=(-1, 1)), pn.regions(net, on=(-1, 1))
    assert found.lipschitz == regions.lipschitz()
    assert (found.range[0].lower, found.range[0].upper) == (
        regions.range()[0].minimum.lower,
        regions.range()[0].maximum.upper,
    )
    assert found.to_json()["regions"]["count"] == len(regions)


def test_a_final_sigmoid_stays_in_range_and_slope():
    net = pn.Network.from_arrays([([[1], [-1]], None), ([[8, -8]], None), ([[1]], None)], ["relu", "sigmoid"])
    found = pn.audit(net, on=(-1, 1))
    assert found.range[0].upper <= 1.001
    assert found.lipschitz.lower <= 2 <= found.lipschitz.upper < 5


def test_neurons_are_counted_in_their_own_layers_past_a_pooling():
    first = Layer([[1], [1], [1], [-1]], [-2, 2, 0, 0], "relu")
    second = Layer([[1, 0], [0, 1], [-1, -1]], [0, -5, -1], "relu")
    net = pn.Network([first, MaxPool([[0, 1], [2, 3]], 4), second, Layer([[1, 1, 1]], None, "identity")])
    counts = pn.audit(net, on=(-1, 1)).to_json()["neurons"]
    assert [(each["layer"], each["kinks"], each["dead"], each["active"]) for each in counts] == [
        (0, 4, 1, 1),
        (2, 3, 2, 1),
    ]


def test_certified_accuracy_is_the_true_one_for_a_plane():
    x, radii = points(), [0.1, 0.5]
    found = pn.audit(sign_of_first(), on=(-1, 1), data=(x, (x[:, 0] > 0) * 1), radius=radii).to_json()
    robust = found["robustness"]
    for k, radius in enumerate(radii):
        truth = (np.abs(x[:, 0]) > radius).mean()
        assert truth - 0.02 <= robust["certified_accuracy"][k] <= truth <= robust["attacked_accuracy"][k]
        assert robust["on_new_data"][k]["lower"] < 1 - radius < robust["on_new_data"][k]["upper"]
    assert found["generalization"]["accuracy"]["lower"] == pytest.approx(0.025 ** (1 / 200))
    assert (robust["points"], robust["radii_from_data"]) == (200, False)


def test_sorted_data_are_sampled_at_random_by_the_seed():
    x = points(3000)
    labels = np.where(np.arange(3000) < 1500, x[:, 0] > 0, x[:, 0] < 0) * 1
    first, again, other = (pn.audit(sign_of_first(), data=(x, labels), seed=s).robustness for s in (0, 0, 1))
    assert 0.4 < first.correct.mean() < 0.6
    assert np.array_equal(first.correct, again.correct)
    assert not np.array_equal(first.correct, other.correct)


def test_columns_and_classes_go_by_name():
    x = points()
    frame = pd.DataFrame({"id": range(200), "b": x[:, 1], "a": x[:, 0], "side": np.where(x[:, 0] > 0, "east", "west")})
    net = sign_of_first(input_names=["a", "b"], output_names=["west", "east"])
    assert pn.audit(net, data=frame, target="side").to_json()["generalization"]["measured"]["accuracy"] == 1
    with pytest.raises(pn.ProvenetError, match="has the class 'north'"):
        pn.audit(net, data=frame.replace("east", "north"), target="side")


def test_numbered_classes_need_not_all_occur():
    net, x = pn.Network.from_arrays([([[0, 0], [-1, 0], [1, 0]], [-9, 0, 0])]), points()
    found = pn.audit(net, data=(x, 1 + (x[:, 0] > 0))).to_json()
    assert (found["data"]["task"], found["generalization"]["measured"]["accuracy"]) == ("classification", 1)


def test_whole_numbers_are_amounts_for_an_output_named_after_them():
    net = pn.Network([Layer([[1]], None, "identity")], input_names=["a"], output_names=["y"])
    found = pn.audit(net, data=pd.DataFrame({"a": [0.1, 0.9] * 10, "y": [0, 1] * 10})).to_json()
    assert found["generalization"]["measured"]["rmse"] == pytest.approx(0.1)


def test_a_regression_is_bounded_near_the_data_and_on_new_data():
    net, x = pn.Network.from_arrays([([[2, -1]], [0])]), points(400)
    y = net(x)[:, 0] + np.random.default_rng(2).uniform(-1, 1, 400)
    found = pn.audit(net, on=(-1, 1), data=(x, y), radius=0.1, training_size=10**6).to_json()
    [moved], risk = found["robustness"]["certified_change"], found["generalization"]
    assert 3 * 0.1 <= moved < 0.300001
    assert all(1 - tail["error"] <= tail["share_above"]["upper"] < 0.1 for tail in risk["errors"])
    assert risk["mean_error"]["lower"] < 0.5 < risk["mean_error"]["upper"] < 1
    assert "1,000,000 training samples" in risk["a_priori"][0]["sentence"]


def test_the_box_says_where_it_is_from():
    x = points()
    data = x, (x[:, 0] > 0) * 1
    taken = pn.audit(sign_of_first(), data=data)
    assert "taken from the test data" in str(taken)
    assert taken.to_json()["box"]["upper"] == x.max(axis=0).tolist()
    assert taken.to_json()["robustness"]["radii_from_data"]
    cut = pn.audit(sign_of_first(), on=(0, 1), data=data, training_size=1000)
    assert f"{(x < 0).any(axis=1).sum()} of 200 test rows lie outside the box" in str(cut)
    assert len(cut.robustness) == 200
    bounds = {each["name"]: each["certificate"] for each in cut.to_json()["generalization"]["a_priori"]}
    assert bounds["Lipschitz class"] is None
    built = pn.audit(pn.build("x^2", on={"x": (0, 2)}, tol=1e-2)).to_json()
    assert (built["box"]["source"], built["box"]["upper"]) == ("certificate", [2])


def test_without_time_the_essentials_remain():
    net, x = random_network(20, 30, 30, 3), points(300, 20)
    found = pn.audit(net, on=(-1, 1), data=(x, net(x).argmax(axis=1)), budget=1e-9)
    assert set(found.skipped) == {"regions", "Hessian", "tangent kernel"}
    assert all("`budget=" in reason for reason in found.skipped.values())
    assert len(found.range) == 3
    assert 0 < found.lipschitz.lower <= found.lipschitz.upper < math.inf
    assert len(found.robustness) == 100
    assert found.robustness.lower.max() > 0


def test_a_search_that_cannot_fit_the_budget_is_not_started(monkeypatch):
    monkeypatch.setattr(schedule, "WORK_PER_SECOND", 1)
    monkeypatch.setattr(schedule, "lipschitz", None)
    found = pn.audit(pn.Network.from_arrays([([[3, 4]], None), ([[2]], None)], "tanh"), on=(-1, 1))
    assert 10 <= found.lipschitz.upper < 10.01 and "no time to look" in " ".join(str(found).split())


def test_a_failing_analysis_leaves_the_others(monkeypatch, tmp_path):
    def fail(*arguments):
        raise MemoryError("no room in '/home/a b/.cache/x.nbi'")

    monkeypatch.setattr(spectra, "kernel_spectrum", fail)
    monkeypatch.setattr(schedule, "find_ranges", fail)
    found = pn.audit(random_network(1, 4, 1), on=(-1, 1))
    assert found.skipped == dict.fromkeys(["range", "tangent kernel"], "it failed with MemoryError: no room in 'x.nbi'")
    assert found.to_json()["lipschitz"]["basis"] == "proved"
    found.save(tmp_path / "report.html")
    assert "MemoryError: no room" in (tmp_path / "report.html").read_text()


def test_overflow_gives_valid_json():
    net = pn.Network.from_arrays([([[1e200]], None), ([[1e200]], None)])
    found = pn.audit(net, on=(-1, 1), budget=4).to_json()
    assert found["lipschitz"]["upper"] is None
    assert json.loads(json.dumps(found, allow_nan=False))["range"][0]["upper"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "need ranges"),
        ({"on": (0, 1), "budget": 0}, "positive number of seconds"),
        ({"on": (0, 1), "target": "y"}, "`target=` applies to test data"),
        ({"data": (points(9, 3), np.arange(9) % 2)}, "has 2 input"),
        ({"data": (points(9), np.arange(9))}, "has 9 class"),
        ({"data": (points(9), points(9, 3))}, "has 2 output"),
        ({"data": (points(9), np.arange(9) % 2), "radius": -1}, "all positive"),
        ({"data": (points(9), np.arange(9) % 2), "training_size": 0}, "training size"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.audit(sign_of_first(), **options)


def test_an_input_fixed_between_floats_has_one_value_in_the_whole_report():
    net = pn.Network.from_arrays([([[2.0**70, 1]], [-0.1 * 2.0**70])])
    found = pn.audit(net, on=["0.1:0.1", "-1:1"]).to_json()
    corners = net([found["box"]["lower"], found["box"]["upper"]])
    assert found["range"][0]["lower"] <= corners.min() <= corners.max() <= found["range"][0]["upper"]
    assert "the float beside it" in found["notes"][0]


@pytest.mark.parametrize(("y", "labels"), [([1, 1, 1], True), ([[0.1, 0.2]] * 3, None)])
def test_a_finding_says_if_it_leaves_out_changes_beyond_the_box(y, labels):
    data = np.array([[0.25, 0], [0.5, 1], [1, 0.5]]), y
    for on in ((0, 1), None):
        found = pn.audit(sign_of_first(), on=on, data=data, labels=labels, radius=2).to_json()
        [finding] = [each for each in found["findings"] if "at radius" in each["label"]]
        assert ("stays in the box" in finding["meaning"]) == found["robustness"]["within_box"] == (on is not None)


def test_no_larger_box_or_radius_is_shown_than_was_proved():
    data = np.array([[-2 / 3, 1 / 3], [2 / 3, 1 / 3]]), [0, 1]
    shown = str(pn.audit(sign_of_first(), data=data, labels=True, radius=2 / 255))
    assert f"x1 in [-0.666666666, 0.666666666], x2 in [{1 / 3}, {1 / 3}]" in shown
    assert "at radius 0.00784313:" in shown


def test_a_squashed_network_is_not_called_affine():
    net = pn.Network.from_arrays([([[1], [-1]], None), ([[8, -8]], None), ([[1]], None)], ["relu", "sigmoid"])
    [finding] = [each for each in pn.audit(net, on=(-1, 1)).to_json()["findings"] if each["basis"] == "exact"]
    assert "before its final activation" in finding["meaning"]


def test_the_regions_that_were_listed_are_the_ones_that_are_drawn(monkeypatch):
    listed = []
    monkeypatch.setattr(
        "provenet.workflows.audit.geometry.regions", lambda *a, **k: listed.append(pn.regions(*a, **k)) or listed[-1]
    )
    network = pn.Network.from_arrays([([[1, 2], [-1, 1], [2, -1]], [0, 0.5, 0.2]), ([[1, -2, 1]], [0])])
    results = pn.audit(network, on=(-1, 1), budget=1e4).results
    assert len(listed) == 1 and results.view.regions is listed[0]
