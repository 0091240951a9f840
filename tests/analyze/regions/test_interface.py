import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from analyze.regions.slow_regions import random_network

import provenet as pn
from provenet.analyze.regions import partition
from provenet.network import Layer, Network

PLANE, SPACE = random_network(0, (2, 8, 6, 3)), random_network(1, (5, 6, 4, 2))
POINTS = np.random.default_rng(0).normal(size=(3, 5))
DOMAINS = {
    "box": (PLANE, {"on": [(-1, 2), (0, 1)]}, 3),
    "polygon": (PLANE, {"polygon": [(0, 0), (0, 1), (1, 2), (2, 1), (2, 0), (1, 0), (0, 0)]}, 3),
    "segment": (PLANE, {"segment": [(-1, -2), (2, 2)]}, 5),
    "fixed inputs": (SPACE, {"on": ["0:1", "0.1:0.1", "-1:1", "pi:pi", "0:3"]}, 6),
    "five dimensions": (SPACE, {"on": (0, 1)}, 1),
    "slice": (SPACE, {"slice": [[0, 0, 0, 0, 1], [3, 4, 0, 0, 1], [3, 4, 0, 2, 1]]}, 5),
    "margin": (SPACE, {"slice": [[0, 0, 0, 0, 1], [3, 4, 0, 0, 1], [3, 4, 0, 2, 1]], "margin": 0.2}, 7 * 4),
}


@pytest.mark.parametrize("name", DOMAINS)
def test_each_region_agrees_with_the_network(name):
    net, domain, volume = DOMAINS[name]
    found = pn.regions(net, **domain)
    assert sum(region.volume for region in found) == pytest.approx(volume)
    centres = np.array([region.vertices.mean(axis=0) for region in found])
    for index, region in enumerate(found):
        normals, offsets = region.halfspaces
        assert np.flatnonzero((centres @ normals.T < offsets).all(axis=1)).tolist() == [index]
        assert (np.abs(region.vertices @ normals.T - offsets) < 1e-12).sum(axis=0).min() >= len(found.coordinates)
        assert region.vertices @ region.weight.T + region.bias == pytest.approx(net(found.to_inputs(region.vertices)))
        x = found.to_inputs(centres[index])
        for layer, active in zip(net.layers[:-1], region.pattern, strict=True):
            x = layer.apply(x)
            assert np.array_equal(x > 0, active)
        assert found[index].vertices == pytest.approx(region.vertices)


@pytest.mark.parametrize("name", DOMAINS)
def test_witnesses_attain_their_values(name):
    net, domain, _ = DOMAINS[name]
    found = pn.regions(net, **domain)
    for k, ends in enumerate(found.range()):
        assert [net(end.witness)[k] for end in ends] == pytest.approx([end.lower for end in ends])
    d, constant = len(found.coordinates), found.lipschitz()
    steps = 1e-7 * np.linalg.qr((found.to_inputs(np.eye(d)) - found.to_inputs(np.zeros(d))).T)[0].T
    jacobian = (net(constant.witness + steps) - net(constant.witness)) / 1e-7
    assert np.linalg.norm(jacobian, 2) == pytest.approx(constant.lower, rel=1e-6)


@pytest.mark.parametrize("name", DOMAINS)
def test_the_two_classes_of_a_face_tie_on_it(name):
    net, domain, _ = DOMAINS[name]
    found = pn.regions(net, **domain)
    middle = net(found.to_inputs(found[len(found) // 2].vertices.mean(axis=0)))
    found = pn.regions(tied := Network([*net.layers, Layer(np.eye(net.outputs), -middle, "identity")]), **domain)
    assert found.boundary()
    for vertices, classes in found.boundary():
        scores = tied(found.to_inputs(vertices))
        assert len(vertices) >= len(found.coordinates)
        assert np.abs(scores[:, classes] - scores.max(axis=1, keepdims=True)).max() < 1e-12


def test_polygons_run_anticlockwise():
    for region in pn.regions(PLANE, polygon=[(0, 1), (1, -1), (-1, -1)]):
        x, y = (np.roll(region.vertices, -1, axis=0) - region.vertices).T
        assert (x * np.roll(y, -1) > y * np.roll(x, -1)).all()


def test_typed_equal_ends_fix_an_input_at_the_nearest_float():
    found = pn.regions(PLANE, on={"x2": "0.1:0.1", "x1": "0:1"})
    assert found.coordinates == ("x1",) and found.to_inputs([0.5]).tolist() == [0.5, 0.1]
    assert found.lipschitz().domain == pn.Box((0, 0.1), (1, 0.1), ("x1", "x2"))


def test_it_is_a_sequence_that_can_be_pickled():
    found = pn.regions(SPACE, slice=POINTS)
    assert np.array_equal(found[-1].vertices, found[len(found) - 1].vertices)
    with pytest.raises(IndexError):
        found[len(found)]
    assert found.lipschitz() == pickle.loads(pickle.dumps(found)).lipschitz()


def test_certificates_name_their_domain_and_quote_caveats():
    constant = pn.regions(replace(SPACE, caveats=("a softmax was set aside",)), segment=POINTS[:2]).lipschitz("inf")
    assert constant.domain is None and "max norm, on the segment between" in constant.quantity
    assert "exact arithmetic" in constant.assumptions[0] and "a softmax was set aside" in constant.assumptions


def test_a_sigmoid_on_the_outputs_is_set_aside_openly():
    *hidden, last = PLANE.layers
    squashed = Network([*hidden, Layer(last.weight, last.bias, "sigmoid"), Layer(np.eye(3), None, "identity")])
    with pytest.warns(pn.ProvenetWarning, match="final sigmoid is set aside"):
        constant = pn.regions(squashed, on=(-1, 1)).lipschitz()
    assert constant.upper == pn.regions(PLANE, on=(-1, 1)).lipschitz().upper
    assert "before the final sigmoid" in constant.quantity


def test_the_bounds_on_pieces():
    hat = Network.from_arrays([([[1], [1]], [0, -0.5]), ([[2, -4], [2, -4]], [0, -0.5]), ([[2, -4]], [0])])
    bounds = {key: bound.upper for key, bound in pn.regions(hat, on=(0, 1)).piece_bounds().items()}
    # The second layer's derivatives lie in [-4, 2].
    wanted = {"expected": 3 + 4 * (1 + math.log(4)) * 2, "expected_by_neuron": 3 + 4 + 4}
    assert bounds == pytest.approx({"worst_case": 16, "worst_case_by_layer": 9, **wanted})
    assert all(bounds[key] >= value for key, value in wanted.items())
    leaky = Network.from_arrays([([[1]], [0]), ([[1]], [0])], "leaky_relu")
    assert list(pn.regions(leaky, on=(0, 1)).piece_bounds()) == ["worst_case", "worst_case_by_layer"]


def test_random_biases_stay_below_their_expected_pieces():
    rng, net = np.random.default_rng(0), random_network(0, (1, 8, 8, 8, 1))
    draws = [[(layer.weight, rng.uniform(-0.5, 0.5, layer.outputs)) for layer in net.layers] for _ in range(40)]
    mean = np.mean([pn.regions(Network.from_arrays(draw), on=(-1, 1)).pieces for draw in draws])
    bounds = pn.regions(net, on=(-1, 1)).piece_bounds()
    assert mean < bounds["expected_by_neuron"].upper < bounds["expected"].upper


def test_the_budget_is_met_exactly():
    count = len(pn.regions(PLANE, on=(-1, 1)))
    assert len(pn.regions(PLANE, on=(-1, 1), max_regions=count)) == count
    with pytest.raises(pn.LimitError, match=f"more than {count - 1} regions.*max_regions"):
        pn.regions(PLANE, on=(-1, 1), max_regions=count - 1)


def test_a_hopeless_run_can_be_interrupted_or_ends_at_the_memory_limit(monkeypatch):
    hopeless = random_network(0, (4, 100, 100, 1))

    def interrupt(activity):
        if activity.startswith("Found"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pn.regions(hopeless, on=(-1, 1), progress=interrupt)
    monkeypatch.setattr(partition, "MOST_BYTES", 10**5)
    with pytest.raises(pn.LimitError, match="GiB allowed"):
        pn.regions(hopeless, on=(-1, 1))


def with_activation(name):
    return Network.from_arrays([([[1, 1], [1, 0]], None), ([[1, 2]], None)], name)


STAR = [(math.cos(k * 0.8 * math.pi), math.sin(k * 0.8 * math.pi)) for k in range(5)]
REFUSALS = [
    (with_activation("tanh"), {"on": (0, 1)}, "tanh is not piecewise linear.*pn.lipschitz"),
    (with_activation("heaviside"), {"on": (0, 1)}, "jumps"),
    (Network.from_arrays([([[1e200]], None), ([[1e200]], None)]), {"on": (-1, 1)}, "overflow float64"),
    (random_network(0, (11, 2, 1)), {"on": (0, 1)}, "at most 10 dimensions"),
    (PLANE, {}, "need ranges"),
    (PLANE, {"on": (1, 1)}, "single point"),
    (PLANE, {"on": (0, 1), "segment": [(0, 0), (1, 1)]}, "one domain, not a box and a segment"),
    (PLANE, {"on": (0, 1), "margin": 1}, "there is none"),
    (PLANE, {"on": (0, 1), "max_regions": 0}, "at least 1"),
    (PLANE, {"on": (0, 1), "progress": True}, "such as print"),
    (PLANE, {"segment": [(1, 2), (1, 2)]}, "same point"),
    (PLANE, {"segment": [(1, 2)]}, "needs 2 points, not 1"),
    (PLANE, {"segment": [(1, 2), (3,)]}, "rectangular"),
    (PLANE, {"segment": [(1, 2), (3, math.nan)]}, "NaN"),
    (PLANE, {"polygon": [(0, 0), (1, 1), (2, 2)]}, "one line"),
    (PLANE, {"polygon": [(0, 0), (2, 0), (1, 0.5), (1, 2)]}, "not convex"),
    (PLANE, {"polygon": [(0, 0), (1, 1), (1, 0), (0, 1)]}, "out of order"),
    (PLANE, {"polygon": STAR}, "out of order"),
    (PLANE, {"slice": [(0, 0), (1, 1), (3, 3)]}, "one line"),
    (SPACE, {"polygon": [(0, 0), (1, 1), (1, 0)]}, "2 inputs"),
    (SPACE, {"slice": POINTS[:, :4]}, r"shape \(n, 5\)"),
    (SPACE, {"slice": POINTS, "margin": -1}, "negative"),
    (SPACE, {"slice": POINTS, "margin": 1e308}, "overflows"),
]


@pytest.mark.parametrize(("net", "options", "message"), REFUSALS, ids=[refusal[2] for refusal in REFUSALS])
def test_refusals(net, options, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.regions(net, **options)


def test_refusals_of_the_result():
    found = pn.regions(PLANE, on=(0, 1))
    for norm in (3, "two", True, None, [1]):
        with pytest.raises(pn.ProvenetError, match="the norm must be"):
            found.lipschitz(norm)
    with pytest.raises(pn.ProvenetError, match="speak of segments"):
        found.piece_bounds()
    with pytest.raises(pn.ProvenetError, match="coordinates x1, x2"):
        found.to_inputs([1, 2, 3])


def test_a_printed_domain_is_no_larger_than_the_true_one():
    ramp = pn.Network.from_arrays([([[1.0, 1.0]], [-1700000004.0]), ([[1.0]], [0.0])])
    shown = repr(pn.regions(ramp, on=[(1700000004, 1700000096), (1234567890.5, 1234567890.5)]))
    assert "[1700000004, 1700000096]" in shown and "= 1234567890.5" in shown
    assert "(1700000004, 0), (1700000096, 1)" in repr(pn.regions(ramp, segment=[[1700000004, 0], [1700000096, 1]]))
