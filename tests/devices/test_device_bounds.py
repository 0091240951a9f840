"""Bounds in PyTorch: the same as in NumPy, and sound against rationals without any tolerance."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from analyze.bounds.test_curves import taylor
from analyze.bounds.test_graphs import assert_within, enclosure, extremes
from analyze.bounds.test_rounding import degenerate, exact
from analyze.reference import CURVED, EVERY, extreme_points, in_box, precise, random_network
from devices.chosen import DEVICE
from graph.random_graphs import random_graph
from scipy import sparse

import provenet as pn
from provenet.analyze.bounds import curves, loops
from provenet.analyze.bounds.array_loops import loops_for
from provenet.analyze.bounds.domains import balls, boxes
from provenet.analyze.bounds.propagation import METHOD_STEPS, bound_rows, propagate
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.graph.builder import graph_of
from provenet.network import Conv, Layer, MaxPool, Network, activation, evaluate_exactly
from provenet.network.activations import derivative_at, value_at
from provenet.numerics.devices.device import Device, host
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import gamma
from provenet.numerics.spans import ALLOWANCE

TORCH = Device(DEVICE)
pytestmark = pytest.mark.usefixtures("strict")


def convolutional():
    """Wide enough that neither the convolutions nor the sparse layer are turned into dense matrices."""
    rng = np.random.default_rng(0)
    first = Conv(rng.normal(size=(2, 1, 3, 3)) / 3, (1, 14, 14), padding=1)
    second = Conv(rng.normal(size=(4, 1, 2, 2)) / 2, (2, 14, 14), strides=2, groups=2)
    thin = sparse.random_array((100, 196), density=0.02, rng=rng)
    layers = [Layer(weight, rng.normal(size=weight.shape[0]) / 4, "relu") for weight in (first, second, thin)]
    pool = MaxPool(np.arange(100).reshape(-1, 2), inputs=100)
    return Network([*layers, pool, Layer(rng.normal(size=(2, 50)), None, "identity")])


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setitem(METHOD_STEPS, "optimised", 3)


def assert_same(network, tolerance=1e-10, **options):
    ours, theirs = (pn.bounds(network, **options, device=device) for device in (TORCH, None))
    assert type(ours.lower) is np.ndarray and np.isfinite(theirs.lower).all()
    np.testing.assert_allclose([ours.lower, ours.upper], [theirs.lower, theirs.upper], rtol=tolerance, atol=tolerance)
    return ours


@pytest.mark.parametrize("sigma", EVERY, ids=str)
def test_every_activation_is_bounded_as_in_numpy(sigma):
    network = random_network(1, [2, 7, 7, 2], sigma, skips=True)
    ends = np.sort(np.random.default_rng(0).normal(size=(5, 2, 2)) * np.logspace(0, -2, 5)[:, None, None])
    # Under a parabola two lines are equally good, so the last digit chooses.
    found = assert_same(network, 1e-3 if sigma == "relu_power" else 1e-10, on=ends)
    for point in extreme_points(network, in_box(0, *ends[0].T)):
        sides = zip(found.lower[0].tolist(), precise(network, point), found.upper[0].tolist(), strict=True)
        assert all(low <= y <= high for low, y, high in sides)
    assert ("PyTorch" in "".join(found.assumptions)) == (sigma in CURVED)


@pytest.mark.parametrize(("sigma", "norm"), [("relu", 1), (EVERY[3], 2), ("tanh", "inf")], ids=str)
def test_tuning_on_balls_gains_what_it_does_in_numpy(sigma, norm):
    network, ball = random_network(2, [3, 7, 7, 1], sigma), {"around": [0.1, 0.2, 0], "radius": 0.8, "norm": norm}
    plain, tuned = assert_same(network, **ball), assert_same(network, 2e-3, method="optimised", **ball)
    assert tuned.upper - tuned.lower < plain.upper - plain.lower - 0.02


def test_convolutions_sparse_layers_and_pooling():
    network = convolutional()
    assert [type(node.weight).__name__ for node in graph_of(network).nodes[:3]] == ["Conv", "Conv", "Sparse"]
    assert_same(network, around=np.random.default_rng(1).random((2, 196)), radius=0.02)


def test_a_batch_is_bounded_with_as_few_waits_as_one_box(strict):
    network, ends = random_network(3, [3, 20, 20, 20, 2]), np.sort(np.random.default_rng(0).normal(size=(2000, 3, 2)))
    pn.bounds(network, ends, device=TORCH)
    assert strict.waits < 30 and strict.multiplications > 2000 * 20 * network.size
    assert strict.largest_download <= 2000 * 4


def test_corners_of_degenerate_networks_lie_within_the_bounds():
    """Cancellation, subnormals and overflow, as `degenerate` mixes them."""
    finite = 0
    for seed in range(45):
        network, lower, upper = degenerate(seed)
        box = np.stack([lower, upper], axis=1)
        found = pn.bounds(network, box, method="crown" if seed % 9 else "optimised", device=TORCH)
        for outputs in (evaluate_exactly(network, x) for x in product(*box)):
            assert all(a <= y <= b for a, y, b in zip(found.lower.tolist(), outputs, found.upper.tolist(), strict=True))
        finite += np.isfinite(found.lower).all()
    assert finite > 38


@pytest.mark.parametrize("sigma", ["relu", "tanh"])
@pytest.mark.parametrize("last", [1e-300, 0.0])
def test_overflow_ends_in_infinity_also_behind_a_zero(sigma, last):
    network = Network.from_arrays([([[1e200], [-1e200]], None), ([[1e200, 1e200]], None), ([[last]], [1])], sigma)
    ours, theirs = (pn.bounds(network, (-1e150, 1e150), device=device) for device in (TORCH, None))
    assert ours.lower[0] <= 1 <= ours.upper[0] and np.isinf(ours.upper[0]) == np.isinf(theirs.upper[0])
    assert np.isinf(ours.upper[0]) or sigma == "tanh"


def test_a_subnormal_input_is_not_lost_before_a_huge_weight():
    network = Network.from_arrays([([[1e300]], None), ([[1]], None)])
    found = pn.bounds(network, (5e-324, 1.5e-323), device=TORCH)
    assert found.lower.item() <= evaluate_exactly(network, [5e-324])[0]
    assert evaluate_exactly(network, [1.5e-323])[0] <= found.upper.item() < 1


@pytest.mark.parametrize("steps", [0, 1])
def test_a_layer_pays_for_weights_and_biases_that_both_cancel(steps):
    rng = np.random.default_rng(0)
    weight, x = rng.normal(size=(6, 2)), rng.normal(size=2)
    network = Network.from_arrays([(weight, -weight @ x)])
    rows = rng.normal(size=(200, 4)) @ np.linalg.svd(weight.T)[2][2:]
    graph, point = graph_of(network), boxes(x, x)
    layers = TORCH.run(propagate, graph, point)
    least, _ = TORCH.run(bound_rows, graph, layers, point, rows, np.zeros(200, int), np.zeros(200), steps)
    assert (exact(least) <= exact(rows) @ np.array(evaluate_exactly(network, x))).all() and least.min() > -1e-12


@pytest.mark.parametrize("sigma", [*EVERY[:4], "silu"], ids=str)
def test_the_array_loops_have_the_error_terms_of_the_compiled_ones(sigma):
    """With a gamma so large that an allowance which differs cannot hide among the last digits."""
    rng, graph = np.random.default_rng(0), graph_of(random_network(4, [3, 9, 9, 2], sigma, skips=True))
    graph = replace(graph, gamma=1e-2)
    domains, domain_of = boxes(-rng.random((4, 3)), rng.random((4, 3))), rng.integers(4, size=30)
    objective = Objective(rng.normal(size=(30, 2, 2)), rng.normal(size=(30, 2)), rng.normal(size=(30, 2, 3)))
    parameters = [rng.random((30, 3, node.width)) - [[0], [0], [0.5]] for node in graph.nodes]
    parameters = [each.astype(np.float32) for each in parameters]
    splits = [rng.random((4, node.width)) < 0.5 for node in graph.nodes]
    results = []
    for device in (TORCH, Device("cpu")):
        with np.errstate(all="ignore"):
            layers = device.run(propagate, graph, domains)
        tuned = device.run(
            tune, graph, layers, domains, objective, domain_of, steps=2, parameters=parameters, splits=splits
        )
        results.append([tuned.bound, *tuned.parameters, *(layer.lines for layer in layers)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def test_lines_and_minima_allow_for_their_rounding():
    rng, negative_slope = np.random.default_rng(0), np.resize([0.0, 0.1, -1.0, 3.0], 200)
    lower, upper = np.abs(rng.normal(size=(2, 1, 200))) * [[[-1]], [[1]]] * rng.choice([1, 1e-310, 1e100], 200)
    lines, compiled = TORCH.xp.empty((1, 2, 3, 2, 200)), np.empty((1, 2, 3, 2, 200))
    TORCH.run(loops_for(lines).kink_lines, lower, upper, negative_slope, gamma(22), lines)
    loops.kink_lines(lower, upper, negative_slope, gamma(22), compiled)
    assert np.array_equal(host(lines), compiled)
    (below, above), ends = exact(host(lines)[0]), exact(np.vstack([lower, upper]))
    for z, value in zip(ends, (exact(negative_slope) * ends[0], ends[1]), strict=True):
        assert (below[:, 0] * z + below[:, 1] <= value).all() and (value <= above[:, 0] * z + above[:, 1]).all()

    rows, x = rng.normal(size=(2, 200, 5))
    at_centre, steepest = (exact(rows) * exact(x)).sum(axis=1), exact(np.abs(rows).max(axis=1))
    for domains, radius in ((boxes(x, x), 0), (balls(x, np.full(200, 0.3), 1), 0.3)):
        least = TORCH.run(TORCH.put(domains).minimum, rows, np.arange(200), gamma(42))
        assert (exact(least) <= at_centre - Fraction(radius) * steepest).all()
    assert_same(random_network(0, [1, 2, 1]), on=(0, 1))


@pytest.mark.parametrize("name", CURVED)
def test_the_allowance_holds_for_pytorch_against_arb(name):
    rng, sigma = np.random.default_rng(0), activation(name)
    z = np.concatenate([rng.normal(size=200) * 4, rng.normal(size=200) * 10.0 ** rng.uniform(-12, 3, 200)])
    with working_precision():
        for point, *found in zip(z, TORCH.run(value_at, sigma, z), TORCH.run(derivative_at, sigma, z), strict=True):
            for computed, true in zip(found, taylor(name, point).coeffs() or [0, 0], strict=False):
                assert abs(float(computed) - true) < ALLOWANCE / 8 * max(1, abs(computed))
    assert f"within {curves.ULPS} ulps" in assert_same(random_network(0, [1, 2, 1], name), on=(0, 1)).assumptions[0]


def test_graphs_that_are_no_chains_are_bounded_as_in_numpy():
    for seed in range(4):
        (graph, truth), box = random_graph(seed), boxes([-0.5] * 3, [0.7] * 3)
        ours = enclosure(graph, box, 1, TORCH)
        np.testing.assert_allclose(ours, enclosure(graph, box, 1), rtol=1e-4, atol=1e-4)
        assert_within(truth, extremes(graph, in_box(0, [-0.5] * 3, [0.7] * 3)), *ours)
