import csv
import re
from fractions import Fraction

import numpy as np
import pytest
from analyze.reference import EVERY, extreme_points, in_box, precise, random_network
from scipy.optimize import linprog

import provenet as pn
from provenet.formats.vnnlib.read import read_vnnlib
from provenet.network import Layer, MaxPool, evaluate_exactly

METHODS = ["intervals", "crown", "optimised"]


def assert_within(network, points, lower, upper):
    for point in points:
        assert all(a <= y <= b for a, y, b in zip(lower.tolist(), precise(network, point), upper.tolist(), strict=True))


@pytest.mark.parametrize("sigma", EVERY, ids=str)
@pytest.mark.parametrize("reach", [0, 1e-13, 0.03, 1.5])
def test_bounds_hold_and_each_method_is_tighter_than_the_last(sigma, reach):
    network, centre = random_network(3, [3, 8, 7, 6, 2], sigma, skips=True), np.array([0.3, -0.2, 0.1])
    found = [pn.bounds(network, np.stack([centre - reach, centre + reach], axis=1), method=name) for name in METHODS]
    points = extreme_points(network, in_box(0, centre - reach, centre + reach))
    assert_within(network, points, found[-1].lower, found[-1].upper)
    assert (np.diff([each.lower for each in found], axis=0) >= 0).all()
    assert (np.diff([each.upper for each in found], axis=0) <= 0).all()
    if reach < 1:
        assert (found[1].upper - found[1].lower <= 2 * np.ptp(network(points), axis=0) + 1e-9).all()


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold_on_balls(norm, method):
    network, rng = random_network(4, [4, 10, 10, 2]), np.random.default_rng(0)
    centres, radii = rng.normal(size=(3, 4)), np.array([0.01, 0.3, 2])
    found = pn.bounds(network, around=centres, radius=radii, norm=norm, method=method)
    steps = rng.normal(size=(4000, 4)) ** 3
    steps *= (1 - 1e-12) / np.linalg.norm(steps, norm, axis=1, keepdims=True)
    for centre, radius, lower, upper in zip(centres, radii, found.lower, found.upper, strict=True):
        assert_within(network, extreme_points(network, centre + radius * steps), lower, upper)


@pytest.mark.parametrize(("norm", "reach"), [(1, 4), (2, 5), ("inf", 7)])
def test_a_plane_attains_its_bound_on_a_ball(norm, reach):
    found = pn.bounds(pn.Network.from_arrays([([[3, -4]], [1])]), around=[0, 0], radius=1, norm=norm)
    assert 1 + reach <= found.upper[0] < 1 + reach + 1e-12
    assert found.certificate().basis == "proved"


def test_optimised_slopes_reach_the_linear_program():
    network = random_network(5, [4, 12, 1])
    (w, b), (v, c) = ((layer.weight.to_dense(), layer.bias) for layer in network.layers)
    low, high = b - np.abs(w).sum(axis=1), b + np.abs(w).sum(axis=1)
    chord = (np.maximum(high, 0) - np.maximum(low, 0)) / (high - low)
    rows = np.block([[w, -np.eye(12)], [-chord[:, None] * w, np.eye(12)]])
    limits = np.concatenate([-b, chord * (b - low) + np.maximum(low, 0)])
    best = linprog(np.append(np.zeros(4), v), rows, limits, bounds=[(-1, 1)] * 4 + [(0, None)] * 12).fun + c[0]
    assert best - 0.01 < pn.bounds(network, (-1, 1), method="optimised").lower[0] < best + 1e-9
    assert pn.bounds(network, (-1, 1), method="crown").lower[0] < best - 0.05


def test_the_dip_of_silu_is_not_missed():
    """Algorithm 2 as printed gives the lower bound 0.108 here."""
    found = pn.bounds(pn.Network.from_arrays([([[1]], [0]), ([[1]], [0.25])], "silu"), (-3, 3), method="intervals")
    assert -0.02847 < found.lower[0] < -0.02846
    assert "64 ulps" in found.assumptions[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [1e-310, 1e-160, 1e8, 1e16, 1e150, 1e300])
def test_cancellation_underflow_and_overflow_give_no_false_bound(method, scale):
    layers = [([[scale / 3], [scale / 3], [0.1]], [scale, scale * (1 + 2e-16), 0]), ([[scale, -scale, 0.7]], [0.0])]
    network = pn.Network.from_arrays(layers)
    found = pn.bounds(network, (0.1, 0.7), method=method)
    for x in (0.1, 0.7):
        assert float(found.lower[0]) <= evaluate_exactly(network, [Fraction(x)])[0] <= float(found.upper[0])


def test_pooling_is_bounded():
    network = pn.Network([MaxPool([[0, 1, 2], [1, 2, 3]], inputs=4), Layer([[1, -0.5]], None, "identity")])
    found = pn.bounds(network, [(0, 1), (2, 3), (0, 2.5), (0, 1)], method="optimised")
    assert 0.4 < found.lower[0] <= 1 and 1.5 <= found.upper[0] < 2.1


def test_a_batch_gives_what_its_members_give():
    network, ends = random_network(6, [2, 9, 9, 3]), np.sort(np.random.default_rng(0).normal(size=(700, 2, 2)))
    batch = pn.bounds(network, ends, combine=[[1, -1, 0]])
    for index in (0, 699):
        np.testing.assert_allclose(batch.lower[index], pn.bounds(network, ends[index], combine=[1, -1, 0]).lower)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"on": (0, 1), "method": "lp"},
        {"around": [0, 0]},
        {"around": [0, 0], "radius": -1},
        {"around": [0, 0], "radius": 1, "norm": 3},
        {"around": [0, np.nan], "radius": 1},
        {"around": [0, 2], "radius": 1, "on": (0, 1)},
        {"on": (0, 1), "combine": [[1, 2, 3]]},
        {"on": np.array([[[1, 0], [0, 1]]])},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(pn.ProvenetError):
        pn.bounds(random_network(0, [2, 3, 1]), **options)


def test_margins_are_as_tight_as_auto_lirpa(data):
    folder, methods = data / "vnncomp" / "mnistfc", {"IBP": "intervals", "CROWN": "crown", "alpha-CROWN": "optimised"}
    with (folder / "auto_lirpa_bounds.csv").open() as file:
        published = [row for row in csv.DictReader(file) if "prop_3_0.03" in row["vnnlib"] and "x6" not in row["onnx"]]
    assert len(published) == 6
    for row in published:
        (case,) = read_vnnlib(folder / row["vnnlib"]).cases
        margins = [[dict(clause[0].outputs).get(k, 0) for k in range(10)] for clause in case.clauses]
        box = list(zip(case.lower, case.upper, strict=True))
        found = pn.bounds(folder / row["onnx"], box, method=methods[row["method"]], combine=margins, arithmetic="exact")
        assert found.lower.min() >= float(row["least_margin"]) - 1e-4 * max(1, abs(float(row["least_margin"])))


def test_a_certificate_for_an_output_that_is_not_there_is_refused():
    with pytest.raises(pn.ProvenetError, match="no output 3"):
        pn.bounds(random_network(0, [2, 3, 1]), (0, 1)).certificate(3)


def test_printed_bounds_keep_all_their_digits():
    found = pn.bounds(pn.Network.from_arrays([([[1]], [0])]), on=(1700000006, 1700000044))
    shown = [float(number) for number in re.findall(r"array\(\[([^\]]+)\]", repr(found))]
    assert shown == [found.lower[0], found.upper[0]]
