"""What an owner asks of an audit: columns in their own units, classes, trends, statements and a second model."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import provenet as pn
from provenet.analyze.robustness.radii import Radii
from provenet.core.deadline import Deadline, TimeUp
from provenet.network import Layer
from provenet.workflows.audit import perturbation, schedule

ON = {"smoker": (0, 1), "blood pressure": (35, 200)}


def risk(*rows, bias=None):
    return pn.Network([Layer(rows, bias, "identity")], input_names=list(ON))


def patients(count=100):
    rng = np.random.default_rng(0)
    return np.stack([rng.uniform(0.2, 0.8, count), rng.uniform(60, 180, count)], axis=1)


def text(found):
    return " ".join(str(found).split())


def test_radii_are_shares_of_each_columns_range():
    net, x = risk([0, 0], [20, 1], bias=[0, -130]), patients()
    found = pn.audit(net, on=ON, data=(x, net(x).argmax(axis=1)))
    x = found.results.subject.examples.x  # in the order of the radii
    radii, truth = found.robustness, np.abs(net(x)[:, 1]) / (20 * 1 + 1 * 165)
    near = truth < 0.1
    assert (radii.lower <= truth).all() and (truth[near] <= radii.upper[near]).all()
    assert (radii.upper[near] < 1.05 * radii.lower[near] + 1e-5).all() and (radii.lower[~near] >= 0.1).all()
    assert (np.abs(radii.examples - x)[near] <= radii.upper[near, None] * [1, 165]).all()
    assert "up to 1% of each input's range" in text(found) and "share of each" in radii.certificate().quantity
    assert found.to_json()["robustness"]["scales"] == pytest.approx([1, 165])


def test_a_regression_moves_by_shares_too_unless_radii_are_given():
    net, x = risk([20, -1]), patients()
    for radius, change in ((None, 0.01 * (20 + 165)), (0.01, 0.01 * (20 + 1))):
        found = pn.audit(net, on=ON, data=(x, net(x)), radius=radius).to_json()["robustness"]
        lead = found["radii"].index(0.01)
        assert change * 0.9999 < found["attacked_change"][lead] <= found["certified_change"][lead] < change * 1.0001


@pytest.mark.parametrize(("seconds_each", "count"), [(0.001, 500), (0.1, 50), (2.5, 10)])
def test_the_sample_follows_the_measured_cost_and_the_timed_rows_stay_out_of_the_interval(
    monkeypatch, seconds_each, count
):
    ticks = iter(np.arange(1000) * seconds_each)
    monkeypatch.setattr(perturbation, "_WORK_PER_SECOND", 0)
    monkeypatch.setattr(Deadline, "elapsed", property(lambda self: next(ticks)))
    x = np.random.default_rng(0).uniform(0.5, 1, (600, 1))
    net = pn.Network.from_arrays([([[-1], [1]], None)])
    found = pn.audit(net, on=(-1, 1), data=(x, [1] * 600), classes=[0, 1], radius=0.1)
    robust = found.to_json()["robustness"]
    assert (robust["points"], robust["method"]) == (count, "crown")
    assert robust["on_new_data"][0]["lower"] == pytest.approx(beta.ppf(0.025, count - 3, 1))
    assert f"at least 100.0% of {count} points" in text(found)


def test_points_that_time_leaves_unproved_count_against_the_model(monkeypatch):
    def out_of_time(*arguments):
        raise TimeUp

    monkeypatch.setattr(Radii, "_settle", out_of_time)
    monkeypatch.setattr(Radii, "by_global_constant", lambda *arguments: None)
    net, x = risk([0, 0], [20, 1], bias=[0, -130]), patients()
    found = pn.audit(net, on=ON, data=(x, net(x).argmax(axis=1)))
    robust = found.to_json()["robustness"]
    assert (robust["points"], robust["on_new_data"][2]["lower"]) == (100, 0)
    assert "Too loose to act on: certified accuracy" in text(found) and "Certified accuracy" not in text(found)


def test_accuracy_by_class_names_the_weakest_and_what_it_is_taken_for():
    net = pn.Network([Layer(np.eye(3), None, "identity")], output_names=["ant", "bee", "cat"])
    seen, labels = [0] * 10 + [1] * 6 + [2] * 3 + [0] + [2] * 10, ["ant"] * 10 + ["bee"] * 10 + ["cat"] * 10
    found = pn.audit(net, data=pd.DataFrame(np.eye(3)[seen], columns=list("abc")).assign(y=labels), target="y")
    by_class = found.to_json()["generalization"]["by_class"]
    assert [(each["right"], each["taken_for"]) for each in by_class] == [(10, None), (6, "cat"), (10, None)]
    assert by_class[1]["accuracy"]["lower"] == pytest.approx(beta.ppf(0.025, 6, 5))
    assert "Weakest class, bee: 60.0% right (measured) Of its 10 rows, 4 went wrong, 3 as class cat." in text(found)


def test_two_classes_get_the_slopes_of_their_margin():
    net, x = risk([30, 0], [20, 1], bias=[0, -115]), patients()
    found = pn.audit(net, on=ON, data=(x, net(x).argmax(axis=1)))
    assert [(each["trend"], round(each["lower"])) for each in found.to_json()["slopes"]] == [
        ("falls", -10),
        ("rises", 1),
    ]
    assert "never falls with blood pressure; never rises with smoker" in text(found)


def test_branching_brings_the_range_close_where_lines_alone_do_not(monkeypatch):
    rng = np.random.default_rng(0)
    net = pn.Network.from_arrays([(rng.normal(size=shape), None) for shape in ((6, 8), (6, 6), (1, 6))])
    monkeypatch.setattr(schedule, "_enclose_slopes", lambda *arguments: None)
    monkeypatch.setattr(schedule, "find_trends", lambda *arguments: None)
    [found] = pn.audit(net, on=(-1, 1), budget=600).to_json()["range"]
    y = net(rng.choice([-1.0, 1.0], (3000, 8)))
    assert found["lower"] <= y.min() and y.max() <= found["upper"] and found["method"] == "branch and bound"
    assert found["upper"] - found["lower"] < 1.03 * np.ptp(found["reached"])


def test_statements_take_the_inputs_by_name_or_as_a_vector():
    statements = ["diff(f(x), blood_pressure) < 0", "f(x) + x[1] <= 20.1", "f(1, blood_pressure) < -50", "f(x) < -16"]
    answers = pn.audit(risk([20, -1]), on=dict(reversed(ON.items())), prove=statements).answers
    assert [each.result for each in answers] == ["holds", "holds", "fails", "fails"]
    assert 20 * answers[3].witness["smoker"] - answers[3].witness["blood_pressure"] >= -16


def test_a_statement_keeps_to_the_ranges_as_they_were_written():
    net = pn.Network.from_arrays([([[1]], None)])
    assert pn.audit(net, on="0.1:0.3", prove="f(x) >= 0.1").answers[0].result != "fails"


def test_a_second_model_is_compared_on_the_box_and_the_data():
    net, x = risk([20, -1]), patients()
    found = pn.audit(net, on=ON, data=(x, net(x)), second=risk([21, -1]), prove="g(x) - f(x) <= 1.01")
    assert 0.98 < found.difference.lower <= 1 <= found.difference.upper < 1.02 and found.answers[0].holds
    assert found.to_json()["second"]["measured"]["max_difference"] == pytest.approx(x[:, 0].max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prove": "g(x) > 0"}, "which is the second model"),
        ({"prove": 3}, "as text"),
        ({"prove": "f(x) > weight"}, "weight"),
        ({"second": risk([1, 1], [1, 1])}, "the second has 2 inputs and 2 outputs"),
        ({"second": pn.Network([Layer([[1, 1]], None, "identity")], input_names=list(ON)[::-1])}, "the second another"),
    ],
)
def test_bad_questions_are_refused(options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.audit(risk([20, -1]), on=ON, **options)


def exact_slopes(layers, point):
    value, slopes = np.array([Fraction(x) for x in point]), np.eye(len(point), dtype=object)
    for place, layer in enumerate(layers, 1):
        weight, bias = (np.vectorize(Fraction, [object])(each) for each in layer)
        value = weight @ value + bias
        active = np.array([int(place == len(layers) or z > 0) for z in value], object)
        value, slopes = active * value, active[:, None] * (weight @ slopes)
    return slopes


@pytest.mark.parametrize("seed", range(4))
def test_listed_regions_give_each_inputs_least_and_greatest_slope_to_the_last_bit(seed):
    rng, on = np.random.default_rng(seed), ["-1:0.7", "0.1:0.1" if seed % 2 else "0.5:0.5", "-0.3:2"]
    layers = [(rng.normal(size=shape), rng.normal(size=shape[0])) for shape in ((7, 3), (6, 7), (2, 6))]
    net = pn.Network.from_arrays(layers)
    found = pn.regions(net, on=on)
    slopes = np.array([exact_slopes(layers, found.to_inputs(each.vertices.mean(axis=0))) for each in found])
    rows = pn.audit(net, on=on, budget=6000).to_json()["slopes"]
    for row, (output, axis) in zip(rows, [(0, 0), (0, 2), (1, 0), (1, 2)], strict=True):
        least, most = min(slopes[:, output, axis]), max(slopes[:, output, axis])
        assert Fraction(row["lower"]) <= least < Fraction(np.nextafter(row["lower"], np.inf))
        assert Fraction(row["upper"]) >= most > Fraction(np.nextafter(row["upper"], -np.inf))
        assert (row["trend"] == "neither") == (least < 0 < most) and row["trend"] != "undecided"


def test_a_network_whose_kinks_cancel_is_proved_monotone():
    """Bounds on boxes never decide this, for each box on the diagonal may have either neuron on alone."""
    net = pn.Network.from_arrays([([[1, -1], [1, -1], [1, 1]], [0, 0, 9]), ([[1, -1, 0.01]], [0])])
    assert [each["trend"] for each in pn.audit(net, on=(-1, 1), budget=6000).to_json()["slopes"]] == ["rises"] * 2
