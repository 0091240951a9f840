"""Bounds on graphs that are no chains, held against rationals without any tolerance."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from analyze.reference import in_box, random_network
from graph.random_graphs import exact, random_graph

import provenet as pn
from provenet.analyze.bounds import receptive
from provenet.analyze.bounds.domains import balls, boxes
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import bound_outputs, propagate
from provenet.analyze.bounds.pruning import prune
from provenet.analyze.bounds.relaxation import relax
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.analyze.lipschitz.enclosures import by_norms
from provenet.graph.builder import Builder, graph_of
from provenet.graph.composition import difference
from provenet.graph.graph import INPUT
from provenet.network import Conv, Layer, MaxPool
from provenet.network.calculus.lowering import without_pooling
from provenet.numerics.devices.device import CPU
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.maximum import Maximum
from provenet.operators.multivariate.minimum import Minimum
from provenet.operators.multivariate.product import Product

EFFORTS = [None, 0, 5]


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def enclosure(graph, domain, steps, device=CPU):
    rows = np.vstack([np.eye(graph.outputs), -np.eye(graph.outputs)])
    least = device.run(bound_outputs, graph, domain, rows, np.zeros(len(rows), int), np.zeros(len(rows)), steps=steps)
    return least[: graph.outputs], -least[graph.outputs :]


def extremes(graph, points):
    values = graph(points)
    return points[[*values.argmin(axis=0), *values.argmax(axis=0)]]


def assert_within(truth, points, lower, upper):
    for x in points:
        assert all(a <= y <= b for a, y, b in zip(lower.tolist(), truth(x), upper.tolist(), strict=True))


def applied(operator, *layers):
    build = Builder(layers[0].inputs)
    return build.finish(build.apply(operator, *(build.layer(layer, INPUT) for layer in layers)))


@pytest.mark.parametrize("reach", [0, 1e-13, 1e-3, 1])
def test_bounds_hold_on_random_graphs_and_are_tight_on_small_boxes(reach):
    for seed in range(20):
        (graph, truth), centre = random_graph(seed), np.random.default_rng(seed).normal(size=3)
        points = extremes(graph, in_box(seed, centre - reach, centre + reach))
        lower, upper = enclosure(graph, boxes(centre - reach, centre + reach), 3)
        assert_within(truth, points, lower, upper)
        assert reach == 1 or (upper - lower <= 1.5 * np.ptp(graph(points), axis=0) + 1e-10 * (10 + abs(upper))).all()


def test_bounds_hold_on_balls():
    for seed in range(10):
        (graph, truth), steps = random_graph(seed), np.random.default_rng(seed).normal(size=(2000, 3))
        points = extremes(graph, steps * 0.499999 / np.linalg.norm(steps, axis=1, keepdims=True))
        assert_within(truth, points, *enclosure(graph, balls(np.zeros((1, 3)), np.array([0.5]), 2), 3))


def test_cancellation_underflow_and_overflow_give_no_false_bound():
    finite = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        graph, truth = random_graph(seed, inputs=2, nodes=4, scales=[1, 1, 1e8, 1e-8, 1e70, 1e-160, 1e-310])
        lower = rng.normal(size=2) * rng.choice([1, 1e9, 1e-160, 1e100])
        upper = lower + abs(lower) * rng.choice([0, 1e-15, 3])
        found = enclosure(graph, boxes(lower, upper), 2)
        assert_within(truth, product(*zip(lower, upper, strict=True)), *found)
        finite += np.isfinite(found).all()
    assert 35 < finite < 60


def test_any_parameters_give_a_true_bound():
    """Also those that would mix the lines of a product's two operands differently."""
    for seed in range(10):
        (graph, truth), rng, box = (
            random_graph(seed, nodes=3, kinds=["product", "relu"]),
            np.random.default_rng(seed),
            boxes([-1] * 3, [2] * 3),
        )
        parameters = [
            (rng.random((300, 3, node.width)).round() * [[1], [1], [0]]).astype(np.float32) for node in graph.nodes
        ]
        objective = Objective(np.tile([1.0, 0.0], (300, 1, 1)), np.zeros((300, 1)))
        tuned = tune(graph, propagate(graph, box), box, objective, np.zeros(300, int), steps=0, parameters=parameters)
        assert Fraction(tuned.bound.max()) <= min(truth(x)[0] for x in extremes(graph, in_box(0, [-1] * 3, [2] * 3)))


def test_planes_clear_a_product_at_its_corners():
    lower, upper = np.sort(np.random.default_rng(0).normal(size=(2, 100, 2)), axis=0)
    graph = applied(Product(), Layer([[1]], None, "identity"), Layer([[1]], None, "identity"))
    lines = exact(relax(graph.nodes[2], lower, upper, 0 * lower, graph.gamma).lines)
    for a, b in product(*(exact([lower[:, k], upper[:, k]]) for k in range(2))):
        planes = (lines[:, :, :, 0] * np.stack([a, b], axis=1)[:, None, None] + lines[:, :, :, 1]).sum(axis=3)
        below, above = planes[:, 0].max(axis=1), planes[:, 1].min(axis=1)
        assert (below <= a * b).all() and (a * b <= above).all() and (above - below < 1e-11).all()


def test_tuning_reaches_mccormicks_envelope():
    build = Builder(2)
    x, y = (build.layer(Layer([row], None, "identity"), INPUT) for row in np.eye(2))
    graph = build.finish(build.sum([build.apply(Product(), x, y), x], [1, -1]))
    # x y - x <= 0 on the unit square, by the plane x y <= x.
    intervals, usual, tuned = (enclosure(graph, boxes([0, 0], [1, 1]), steps)[1][0] for steps in EFFORTS)
    assert intervals >= 1 and usual >= 0.5 and 0 <= tuned < 1e-9


@pytest.mark.parametrize("steps", EFFORTS)
@pytest.mark.parametrize(("least", "most"), [(-1, 1), (0.25, 0.25), (-np.inf, 0.3), (0.3, np.inf)])
def test_a_clip_keeps_to_its_limits(least, most, steps):
    graph, box = applied(Clip(least, most), Layer([[30, -16], [2, 9]], None, "identity")), boxes([-1, -1], [1, 1])
    lower, upper = enclosure(graph, box, steps)
    assert lower == pytest.approx(np.maximum([-46, -11], least)) and upper == pytest.approx(np.minimum([46, 11], most))
    inner, clip, _ = propagate(graph, box, steps=steps)
    low, high = clip.value_range((inner.lower, inner.upper))
    assert (least <= low).all() and (high <= most).all()


@pytest.mark.parametrize("steps", EFFORTS)
@pytest.mark.parametrize(("operator", "function"), [(Maximum(), np.maximum), (Minimum(), np.minimum)])
def test_an_extreme_is_no_looser_than_intervals(operator, function, steps):
    weights = np.random.default_rng(0).normal(size=(2, 8, 5))
    graph, reach = applied(operator, *(Layer(w, None, "identity") for w in weights)), np.abs(weights).sum(axis=2)
    lower, upper = enclosure(graph, boxes([-1] * 5, [1] * 5), steps)
    assert (lower >= function(*-reach) - 1e-11).all() and (upper <= function(*reach) + 1e-11).all()


@pytest.mark.parametrize("method", ["intervals", "crown", "optimised"])
def test_pooling_is_no_looser_than_intervals_nor_than_its_relus(method):
    pool = pn.Network([MaxPool([[0, 1, 2], [1, 2, 3]], inputs=4), Layer(np.eye(2), None, "identity")])
    found = pn.bounds(pool, [(-3, 1), (0, 2), (-9, 2.5), (1, 4)], method=method)
    assert found.lower == pytest.approx([0, 1], abs=1e-11) and found.upper == pytest.approx([2.5, 4])
    for seed in range(6):
        first, *_ = random_network(seed, [3, 12, 1]).layers
        network = pn.Network(
            [
                first,
                MaxPool(np.arange(12).reshape(-1, 3 + seed % 2), 12),
                *random_network(seed, [4 - seed % 2, 5, 2]).layers,
            ]
        )
        own, lowered = (pn.bounds(each, (-0.5, 0.5), method=method) for each in (network, without_pooling(network)))
        assert (own.lower >= lowered.lower - 1e-11).all() and (own.upper <= lowered.upper + 1e-11).all()


def test_a_difference_cancels_what_its_sides_share():
    graph, box = graph_of(random_network(0, [3, 8, 8, 2])), boxes([0.1] * 3, [0.101] * 3)
    assert (
        np.abs(enclosure(difference(graph, graph), box, 0)).max()
        < 1e-11
        < 1e-4
        < np.ptp(enclosure(graph, box, 0), axis=0).min()
    )


@pytest.mark.parametrize("reach", [1e-6, 1])
def test_interval_gradients_and_norms_hold_the_difference_quotients(reach):
    tight = 0
    for seed in range(12):
        (graph, truth), rng = random_graph(seed), np.random.default_rng(seed)
        x = rng.normal(size=3)
        box = boxes(x - reach, x + reach)
        layers = propagate(graph, box)
        centre, radius = enclose_gradients(graph, layers, np.eye(2), np.zeros(2, int))
        tight += radius.max() < 1e-3 * (1 + abs(centre).max())
        constants = [by_norms(graph, norm, (box, layers)) for norm in (1, 2, np.inf)]
        assert np.isfinite(constants).all() and by_norms(graph, 2) >= constants[1] * (1 - 1e-9)
        for step in np.vstack([np.eye(3), rng.uniform(-1, 1, (3, 3))]):
            y = box.project(x + reach * step)[0]
            rise, run = truth(y) - truth(x), exact(y) - exact(x)
            assert (abs(rise - exact(centre) @ run) <= exact(radius) @ abs(run)).all()
            one, two, most = exact(constants)
            assert abs(rise).sum() <= one * abs(run).sum() and rise @ rise <= two**2 * (run @ run)
            assert abs(rise).max() <= most * abs(run).max()
    # Where the operands of a maximum tie, both slopes count however small the box.
    assert reach == 1 or tight >= 6


@pytest.mark.parametrize(("norm", "constant"), [(1, 2), (2, 2**0.5), ("inf", 1)])
def test_pooling_gains_only_where_its_windows_overlap(norm, constant):
    for windows, expected in (([[0, 1], [2, 2]], 1), ([[0, 1], [1, 2]], constant)):
        network = pn.Network([MaxPool(windows, inputs=3), Layer(np.eye(2), None, "identity")])
        assert expected <= pn.lipschitz(network, norm=norm, method="norms", timeout=0.1).upper < expected + 1e-9


def test_a_pruned_graph_is_equal_on_its_domain():
    pruned = 0
    for seed in range(20):
        (graph, truth), x = random_graph(seed, kinds=["relu", "relu", "pool", "clip", "product"]), np.full(3, 0.3)
        smaller, _ = prune(graph, propagate(graph, boxes(x - 0.1, x + 0.1)))
        assert list(smaller.evaluate_exactly(exact(x))) == list(truth(x))
        pruned += smaller.neurons < graph.neurons
    assert pruned > 3


def test_patches_give_the_bounds_of_whole_rows_across_a_skip(monkeypatch):
    rng, build = np.random.default_rng(0), Builder(196)
    monkeypatch.setattr("provenet.graph.node._SMALL_ENTRIES", 0)
    first, second, third = (
        Layer(Conv(rng.normal(size=(1, 1, 3, 3)), (1, 14, 14), padding=1), None, "relu") for _ in range(3)
    )
    hidden = build.layer(first, INPUT)
    joined = build.apply(Minimum(), build.sum([build.layer(second, hidden), hidden]), INPUT)
    graph, x = build.finish(build.layer(third, build.apply(Product(), joined, hidden))), rng.normal(size=196)
    whole = propagate(graph, boxes(x - 0.1, x + 0.1))
    monkeypatch.setattr(receptive, "_LEAST_WIDTH", 0)
    assert receptive.sees_patches(graph, 5, np.ones((1, 196), bool))
    for ours, theirs in zip(propagate(graph, boxes(x - 0.1, x + 0.1)), whole, strict=True):
        live = theirs.upper > 0
        np.testing.assert_allclose([ours.lower * live, ours.upper], [theirs.lower * live, theirs.upper], atol=1e-8)
