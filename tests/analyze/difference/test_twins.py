"""Two close networks: their pairs are found, the bounds on their difference hold, and they are far tighter."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from analyze.reference import CURVED, KINKED, in_box, precise, random_network
from analyze.runtime.runtimes import case, perceptron, run
from graph.composed import in_parallel
from graph.random_graphs import random_graph
from onnx import ModelProto, numpy_helper

import provenet as pn
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import bound_rows, propagate
from provenet.analyze.difference.paired import relax_pairs
from provenet.analyze.difference.pairs import twins_of
from provenet.formats.model_files import as_model
from provenet.graph.builder import graph_of
from provenet.graph.composition import difference
from provenet.network import Layer, MaxPool, Network

SQUARE = boxes([-1, -1], [1, 1])
TWO = """(declare-network f (declare-input X real [2]) (declare-output Y real [1]))
(declare-network g (declare-input U real [2]) (declare-output V real [1]))
(assert (<= -1 X[0] 1)) (assert (<= -1 X[1] 1)) (assert (== U[0] X[0])) (assert (== U[1] X[1])) (assert %s)"""


def nudged(network, size, seed=0):
    rng = np.random.default_rng(seed)

    def near(array):
        return array + size * rng.normal(size=array.shape)

    layers = network.layers
    return Network([Layer(near(a.weight.to_dense()), near(a.bias), a.activation, identity=a.identity) for a in layers])


def both_bounds(graph, domains, rows):
    """By twins and by the usual lines, with a row for each domain."""
    domain_of, tiled = np.arange(len(domains)).repeat(len(rows)), np.tile(rows, (len(domains), 1))
    with np.errstate(all="ignore"):
        layers, zero = propagate(graph, domains), np.zeros(len(tiled))
        paired = relax_pairs(twins_of(graph, domains), domains, layers).bound_rows(tiled, domain_of, zero)[0]
        usual = bound_rows(graph, layers, domains, tiled, domain_of, zero)[0]
    return paired.reshape(len(domains), -1), usual.reshape(len(domains), -1)


def shrinking_boxes(seed):
    centres, radii = np.random.default_rng(seed).uniform(-1, 1, (6, 2)), np.array([[1, 0.3, 0.1, 1e-2, 1e-4, 0]]).T
    return boxes(centres - radii, centres + radii)


@pytest.mark.parametrize("size", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("sigma", [*KINKED, *CURVED], ids=str)
def test_bounds_hold_for_any_weights_on_the_two(sigma, size):
    f = random_network(1, [2, 7, 7, 6, 1], sigma, skips=True)
    g, domains = nudged(f, size), shrinking_boxes(2)
    graph = in_parallel(graph_of(f), graph_of(g))
    rows = np.array([[1, -1], [-1, 1], [0.3, -1.1], [-1.1, 0.3], [1, 1]])
    for box, bounds in enumerate(both_bounds(graph, domains, rows)[0]):
        points = in_box(box, domains.lower[box], domains.upper[box])
        for row, bound, point in zip(rows, bounds, points[(graph(points) @ rows.T).argmin(axis=0)], strict=True):
            with mpmath.workprec(400):
                assert -np.inf < bound <= mpmath.fdot(row.tolist(), precise(f, point) + precise(g, point))


@pytest.mark.parametrize("sigma", ["relu", "tanh", "gelu"])
def test_bounds_shrink_with_the_difference(sigma):
    f = random_network(0, [2, 16, 16, 16, 1], sigma)
    for size in (1e-4, 1e-7):
        paired, usual = both_bounds(difference(graph_of(f), graph_of(nudged(f, size))), SQUARE, np.array([[1.0], [-1]]))
        assert usual.max() < -0.1 and paired.min() > -400 * size


@pytest.mark.parametrize("seed", range(8))
def test_bounds_hold_on_graphs_with_operators(seed):
    (f, truth), (g, other) = (random_graph(seed, inputs=2, scales=(scale,)) for scale in (1, 1.001))
    graph, domains, rows = difference(f, g), shrinking_boxes(seed), np.vstack([np.eye(2), -np.eye(2)])
    for box, bounds in enumerate(both_bounds(graph, domains, rows)[0]):
        points = in_box(box, domains.lower[box], domains.upper[box])
        for row, bound, point in zip(rows, bounds, points[(graph(points) @ rows.T).argmin(axis=0)], strict=True):
            assert Fraction(bound) <= row.astype(int) @ (truth(point) - other(point))


@pytest.mark.parametrize("activation", ["Relu", "Tanh"])
@pytest.mark.parametrize("stored_as", [np.float16, np.float32])
def test_bounds_hold_for_the_models_as_they_run(activation, stored_as):
    """The copy sums in another order. With the same weights, the whole difference is the runtime's rounding."""
    builder, last = perceptron(np.random.default_rng(0), [2, 24, 24, 1], activation)
    model, copy = builder.model(last), ModelProto()
    copy.CopyFrom(model)
    for tensor in copy.graph.initializer:
        array = numpy_helper.to_array(tensor).astype(stored_as).astype(np.float32)
        array = np.flip(array, [axis for axis, length in enumerate(array.shape) if length == 24])
        tensor.CopyFrom(numpy_helper.from_array(array.copy(), tensor.name))
    graph = difference(*(graph_of(as_model(each), arithmetic="model") for each in (model, copy)))
    points = in_box(0, [-1, -1], [1, 1]).astype(np.float32).astype(float)
    seen = run(model, points) - run(copy, points)
    ((lower, negated),), _ = both_bounds(graph, SQUARE, np.array([[1.0], [-1]]))
    assert -(0.02 if stored_as is np.float16 else 2e-4) < lower <= seen.min() < 0 < seen.max() <= -negated


def test_twins_are_found_in_a_shuffled_and_pruned_copy():
    f = random_network(0, [2, 20, 1])
    (first, last), kept = nudged(f, 1e-4).layers, np.random.default_rng(0).permutation(20)[:17]
    g = Network.from_arrays(
        [(first.weight.to_dense()[kept], first.bias[kept]), (last.weight.to_dense()[:, kept], None)]
    )
    (pairs,) = (level.pairs for level in twins_of(difference(graph_of(f), graph_of(g)), SQUARE).levels if level.pairs)
    assert len(pairs.first) == 17 and (kept[pairs.second - 20] == pairs.first).all()


def test_twins_are_found_through_a_pooling_of_neurons_that_seldom_fire():
    f = random_network(0, [12, 64, 1])
    f = Network([Layer(f.layers[0].weight, f.layers[0].bias - 1, "relu"), f.layers[1]])
    pool, last = MaxPool(np.arange(64).reshape(16, 4), 64), Layer(np.ones((1, 16)), None, "identity")
    graph = difference(*(graph_of(Network([each.layers[0], pool, last])) for each in (f, nudged(f, 1e-6))))
    paired, usual = both_bounds(graph, boxes([-1] * 12, [1] * 12), np.array([[1.0], [-1]]))
    assert usual.max() < -1 and paired.min() > -1e-3


@pytest.mark.parametrize("inputs", [1, 2, 30])
def test_strangers_are_no_twins(inputs):
    f, g = (graph_of(random_network(seed, [inputs, 40, 40, 40, 1])) for seed in (0, 1))
    box = boxes([-1] * inputs, [1] * inputs)
    assert twins_of(f, box) is None and twins_of(difference(f, g), box) is None


@pytest.mark.parametrize(("share", "result"), [(1.1, "unsat"), (0.9, "sat")])
def test_verify_decides_a_limit_near_the_largest_difference(share, result):
    f = random_network(3, [2, 16, 16, 1])
    g, points = nudged(f, 1e-5), in_box(0, [-1, -1], [1, 1], 100_000)
    limit = share * np.abs(f(points) - g(points)).max()
    verdict = pn.verify({"f": f, "g": g}, TWO % f"(or (> (- Y[0] V[0]) {limit}) (> (- V[0] Y[0]) {limit}))", threads=1)
    assert verdict.result == result and verdict.branches < 2000


def test_two_inequalities_make_a_difference():
    f = random_network(3, [2, 16, 16, 1])
    level = f([[0.0, 0.0]]).item()
    prop = TWO % f"(and (>= Y[0] {level + 1e-4}) (<= V[0] {level}))"
    verdict = pn.verify({"f": f, "g": nudged(f, 1e-7)}, prop, threads=1)
    assert (verdict.result, verdict.branches) == ("unsat", 0)


def test_many_inputs_need_no_splitting():
    f = random_network(0, [40, 20, 20, 1])
    verdict = pn.verify(f - nudged(f, 1e-6), case([(-1, 1)] * 40, 1, "(> Y_0 1e-3)"), threads=1)
    assert (verdict.result, verdict.branches) == ("unsat", 0)


@pytest.mark.parametrize("sigma", ["relu", "tanh"])
def test_a_network_equals_itself(sigma):
    f = random_network(0, [2, 30, 30, 30, 1], sigma)
    verdict = pn.verify({"f": f, "g": nudged(f, 0)}, TWO % "(!= Y[0] V[0])")
    assert (verdict.result, verdict.method, verdict.vacuous) == ("unsat", "equal outputs that cancel", False)
    assert pn.verify(f - f, case([(-1, 1)] * 2, 1, "(> Y_0 0)")).result == "unsat"


def test_only_what_is_equal_cancels():
    f = random_network(0, [2, 5, 5, 1])
    *hidden, last = f.layers
    g = Network([*hidden, Layer(last.weight, np.nextafter(last.bias, np.inf), "identity")])
    assert pn.verify({"f": f, "g": g}, TWO % "(!= Y[0] V[0])").result == "sat"
    assert pn.verify({"f": f, "g": f}, TWO % "(>= Y[0] V[0])").result == "sat"


def test_two_runs_of_a_model_may_differ():
    builder, last = perceptron(np.random.default_rng(0), [2, 4, 1])
    models, prop = dict.fromkeys("fg", builder.model(last)), TWO.replace("[2]", "[1, 2]") % "(!= Y[0] V[0])"
    for name in ("X", "U"):
        prop = prop.replace(f"{name}[", f"{name}[0, ")
    assert [pn.verify(models, prop, arithmetic=each).result for each in ("model", "exact")] == ["unknown", "unsat"]


def test_the_range_of_a_difference():
    f = random_network(3, [2, 16, 16, 1])
    found = pn.bounds(f - nudged(f, 1e-5), (-1, 1), method="branch", threads=1)
    assert found.stopped is None and found.branches < 3000 and found.upper - found.lower < 1e-3
