import mpmath
import numpy as np
import pytest
import torch
from analyze.reference import in_box, precise, random_network

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.lipschitz import slopes
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.builder import graph_of
from provenet.network import Layer, MaxPool


@pytest.fixture(autouse=True)
def few_boxes(monkeypatch):
    monkeypatch.setattr(slopes, "_MOST_BOXES", 600)


def slopes_of(network, low=-1, high=1, deadline=NEVER):
    box = boxes([low] * network.inputs, [high] * network.inputs)
    points = in_box(0, box.lower[0], box.upper[0], 200)
    with np.errstate(all="ignore"):
        return slopes.enclose_slopes(graph_of(network), np.eye(network.outputs), box, box, points, deadline)


def trends(found):
    return [found.trend(0, axis) for axis in range(found.lower.shape[1])]


@pytest.mark.parametrize("sigma", ["relu", "tanh", "silu"])
@pytest.mark.parametrize("seconds", [0, np.inf])
def test_difference_quotients_keep_to_the_bounds_whenever_the_search_stops(sigma, seconds):
    network, rng = random_network(1, [2, 6, 5, 2], sigma), np.random.default_rng(0)
    found = slopes_of(network, deadline=Deadline(seconds))
    with mpmath.workprec(200):
        for x in in_box(1, [-0.9] * 2, [0.9] * 2, 60):
            axis, y = rng.integers(2), x.copy()
            y[axis] += 10 ** rng.uniform(-9, -1)
            for row, (a, b) in enumerate(zip(precise(network, x), precise(network, y), strict=True)):
                assert found.lower[row, axis] <= (b - a) / (mpmath.mpf(y[axis]) - x[axis]) <= found.upper[row, axis]
    assert not seconds or (found.upper - found.lower <= 1.5 * (found.greatest - found.least)).all()


@pytest.mark.parametrize("sigma", ["relu", "tanh", "sigmoid"])
def test_signs_of_weights_prove_trends_where_slopes_vanish(sigma):
    rng = np.random.default_rng(0)
    first = 50 * rng.random((6, 4)) * [1, -1, 0, 1]
    first[::2, 3] *= -1
    network = pn.Network.from_arrays([(first, None), (rng.random((3, 6)), None), (-rng.random((1, 3)), None)], sigma)
    assert trends(slopes_of(network)) == ["falls", "rises", "constant", "neither"]


def test_a_trend_that_the_signs_do_not_show_is_proved_by_splitting():
    network = pn.Network.from_arrays([([[1], [1]], [0, -0.1]), ([[1, -0.7]], None)], "tanh")
    assert trends(slopes_of(network, deadline=Deadline(0))) == ["undecided"]
    assert trends(slopes_of(network)) == ["rises"]


def test_a_narrow_dip_that_no_sample_meets_is_never_called_monotone():
    network = pn.Network.from_arrays([([[1], [1], [1]], [2, -0.3, -0.3 - 1e-12]), ([[1, -2, 2]], None)])
    assert trends(slopes_of(network)) == ["undecided"]


def test_a_maximum_and_its_negative_terms_keep_their_signs():
    layers = [Layer([[1], [-1]], None, "identity"), MaxPool([[0, 1]], 2), Layer([[1]], None, "identity")]
    assert trends(slopes_of(pn.Network(layers))) == ["neither"]
    assert trends(slopes_of(pn.Network(layers), -2, -1)) == ["falls"]


def test_a_pole_has_no_trend():
    class Reciprocal(torch.nn.Module):
        def forward(self, x):
            return 1 / x

    model = pn.load(Reciprocal(), input_shape=(1,))
    assert trends(slopes_of(model, -1, 2)) == ["undecided"] and trends(slopes_of(model, 1, 2)) == ["falls"]
