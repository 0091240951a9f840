from fractions import Fraction

import numpy as np
import pytest
from analyze.reference import KINKED, in_box, random_network

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.search import prove, refine
from provenet.analyze.search.question import Question
from provenet.core.deadline import NEVER
from provenet.graph.builder import graph_of
from provenet.network import Layer, evaluate_exactly
from provenet.numerics.devices.device import read_device


def sums_of(network, index):
    layer = network.layers[index]
    return pn.Network([*network.layers[:index], Layer(layer.weight, layer.bias, "identity")])


def refined(network, effort, device=None, threads=1):
    graph, box = graph_of(network, read_device(device)), boxes([-1] * network.inputs, [1] * network.inputs)
    question = Question(graph, box, None, lambda x: None, NEVER)
    with np.errstate(all="ignore"):
        first = root = propagate(graph, box, steps=25)
        for index in range(len(root)):
            if refine.refinable(root, index):
                root = refine.refine(question, root, index, effort, threads)
    return first, root


def assert_encloses(network, root, points):
    for index, layer in enumerate(root):
        head = sums_of(network, index)
        values = head(points)
        for neuron, ends in enumerate(zip(values.argmin(axis=0), values.argmax(axis=0), strict=True)):
            for point in points[list(ends)]:
                value = evaluate_exactly(head, point.tolist())[neuron]
                assert Fraction(layer.lower[0, neuron]) <= value <= Fraction(layer.upper[0, neuron])


@pytest.mark.parametrize(("seed", "sigma"), list(enumerate(KINKED)))
def test_refined_bounds_are_sound_and_nearly_attained(seed, sigma, monkeypatch):
    monkeypatch.setattr(refine, "_CLOSE", 0.0)
    network = random_network(seed, [2, 7, 6, 6, 1], sigma, skips=seed % 2 == 1)
    # A piecewise-linear function takes its extremes at the vertices of its regions.
    vertices = np.vstack([region.vertices for region in pn.regions(network, on=[(-1, 1)] * 2)]).clip(-1, 1)
    first, root = refined(network, 6000, threads=2)
    assert_encloses(network, root, vertices)

    def excess(layers):
        values = sums_of(network, 2)(vertices)
        beyond = layers[2].upper[0] - values.max(axis=0) + values.min(axis=0) - layers[2].lower[0]
        return beyond[root[2].node.unstable(root[2].lower, root[2].upper)[0]].sum()

    assert excess(root) < excess(first) / 3


def test_a_search_that_is_cut_short_keeps_its_open_parts():
    network = random_network(5, [4, 12, 8, 8, 1])
    first, root = refined(network, 1)
    assert_encloses(network, root, in_box(0, -np.ones(4), np.ones(4), 20_000))
    assert refine.looseness(root[2]) < refine.looseness(first[2])


def test_refinement_decides_a_deep_network(data, monkeypatch):
    monkeypatch.setattr(prove, "_SHORTEST_SEARCH", 0.0)
    folder, activities = data / "vnncomp" / "mnistfc", []
    network, prop = folder / "onnx" / "mnist-net_256x4.onnx", folder / "vnnlib" / "prop_4_0.05.vnnlib"
    assert pn.verify(network, prop, timeout=3000, progress=activities.append).result == "unsat"
    assert any(activity.startswith("Refining") for activity in activities)
