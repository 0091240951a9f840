from itertools import product

import numpy as np
import pytest
from analyze.reference import EVERY, precise, random_network
from graph.random_graphs import exact, random_graph

from provenet.analyze.bounds import forward
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.graph.builder import graph_of


@pytest.fixture
def forwards(monkeypatch):
    """The outputs' bounds by the forward pass alone."""
    monkeypatch.setattr(forward, "pays", lambda *_: True)

    def bounds(graph, lower, upper):
        with np.errstate(all="ignore"):
            last = propagate(graph, boxes(lower, upper), hasty=True)[-1]
        return last.lower, last.upper

    return bounds


def corners(lower, upper):
    return {*product(*zip(lower, upper, strict=True)), tuple(lower / 2 + upper / 2)}


@pytest.mark.parametrize("seed", range(12))
def test_each_box_may_fix_other_inputs(forwards, seed):
    (graph, truth), rng = random_graph(seed, scales=(1, 1e-3, 1e3)), np.random.default_rng(seed)
    lower = rng.normal(size=(6, 3))
    upper = lower + (rng.random((6, 3)) < 0.6) * 10.0 ** rng.integers(-15, 1, (6, 1))
    for low, high, least, most in zip(lower, upper, *forwards(graph, lower, upper), strict=True):
        for point in corners(low, high):
            assert (exact(least) <= truth(point)).all() and (truth(point) <= exact(most)).all()


@pytest.mark.parametrize("sigma", EVERY)
def test_it_is_sound_for_each_activation_and_nearly_exact_on_a_small_box(forwards, sigma):
    network, centre = random_network(1, [2, 12, 12, 12, 1], sigma, skips=True), np.array([0.3, -0.2])
    for radius in (1, 0.1, 1e-4):
        ((least,),), ((most,),) = forwards(graph_of(network), centre - radius, centre + radius)
        values = [precise(network, point)[0] for point in corners(centre - radius, centre + radius)]
        assert least <= min(values) and max(values) <= most
    assert most - least <= 1.05 * (max(values) - min(values)) + 1e-9


def test_an_overflow_gives_no_finite_bound(forwards):
    assert np.isinf(forwards(graph_of(random_network(0, [1, 4, 4, 1])), [-1e300], [1e300])).all()


def test_the_direction_is_chosen_by_cost():
    graph, zeros = graph_of(random_network(0, [200, 100, 100, 100, 1])), np.zeros(200)
    few = np.arange(200) < 2
    assert forward.pays(graph, boxes(zeros, few), None) and not forward.pays(graph, boxes(zeros, zeros + 1), None)
    stable = [(np.ones((1, node.width)), np.full((1, node.width), 2.0)) for node in graph.nodes]
    assert not forward.pays(graph, boxes(zeros, few), stable)
