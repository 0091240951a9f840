"""The bound on a network's rounding, against onnxruntime and other orders of summation."""

from dataclasses import replace
from functools import reduce
from itertools import permutations

import numpy as np
import pytest
from analyze.reference import in_box, precise, random_network

from provenet.analyze.bounds.network_models import network_models
from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.fit.proof.rounding import RoundingErrors, rounding_bound
from provenet.network import Layer, Network
from provenet.network.rounding import FLOAT64, Allowance, Rounding
from provenet.numerics.environment import working_precision

BOX = Box((0.0, -1.0), (2.0, 1.0), ("x", "y"))


def single(network):
    return Network([replace_weights(layer, lambda w: w.astype(np.float32)) for layer in network.layers])


def replace_weights(layer, change):
    return Layer(change(layer.weight.to_dense()), change(layer.bias), layer.activation, identity=layer.identity)


def by_onnxruntime(network, precision, points):
    runtime, onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("onnx")
    from provenet.formats.onnx.writer import _Builder, _write_graph

    model = onnx.ModelProto(ir_version=7, opset_import=[onnx.helper.make_opsetid("", 13)])
    builder = _Builder(model.graph, np.float32 if precision == "float32" else np.float64)
    _write_graph(builder, network, [False] * len(network.layers), precision)
    kind = np.float64 if precision == "float64" else np.float32
    return runtime.InferenceSession(model.SerializeToString()).run(None, {"input": points.astype(kind)})[0]


@pytest.mark.parametrize("precision", ["float32", "float32-io", "float64"])
@pytest.mark.parametrize("name", ["isru", "sqrt", "square", "relu", "tanh"])
def test_onnxruntime_stays_within_the_bound_of_each_cell(name, precision):
    network = single(random_network(3, [2, 6, 5, 2], name, skips=True))
    points = in_box(0, BOX.lower, BOX.upper, 40 if precision == "float64" else 1500).astype(np.float32).astype(float)
    computed = by_onnxruntime(network, precision, points).astype(float)
    with working_precision():
        errors = RoundingErrors(network, precision)
        bounds = errors.on_cells(network_models(network, points - 1e-3, points + 1e-3, order=2)).T
    if precision == "float64":
        pairs = zip(points, computed.tolist(), strict=True)
        found = np.array([[abs(a - b) for a, b in zip(precise(network, x), y, strict=True)] for x, y in pairs])
    else:  # float64 is exact to a billionth of these errors
        found = np.abs(computed - network(points))
    assert (found <= bounds).all() and found.max() <= rounding_bound(network, BOX, precision).max()
    assert np.median(bounds) < (400 if precision == "float64" or name == "tanh" else 80) * found.mean()
    assert bool(errors.assumptions) == (name == "tanh")


def test_the_worst_order_of_a_sum_comes_close_to_the_bound():
    """Each small term is just too small to change the running sum."""
    weights = np.array([[1.0] + [2.0**-24] * 15])
    network, box = Network.from_arrays([(weights, [0])]), Box((1.0,) * 16, (1.0,) * 16, tuple("abcdefghijklmnop"))
    lost = weights.sum() - float(np.cumsum(weights.astype(np.float32))[-1])
    assert lost == 15 * 2.0**-24 and lost <= rounding_bound(network, box, "float32").item() <= 1.1 * lost


def test_cancelling_paths_are_not_charged_twice():
    first, twins = ([[1.1], [0.7]], [0.3, 0.1]), ([[32, 32], [32, 32]], [0, 2.0**-10])
    layers = [Layer(*first, "isru"), Layer(*twins, "identity"), Layer([[1, -1]], [0], "identity")]
    steps = [Rounding(FLOAT64, values=Allowance(absolute=1e-3)), Rounding(FLOAT64), Rounding(FLOAT64, offset=1e-6)]
    assert 1e-6 <= rounding_bound(Network(layers), Box((0.0,), (1.0,), ("x",)), steps).item() < 1.01e-6


def test_absolute_errors_for_each_neuron_cover_fixed_point():
    network, step = random_network(5, [2, 6, 5, 1], "isru"), 2.0**-12
    points = np.rint(in_box(1, BOX.lower, BOX.upper, 20_000) / step) * step
    values = points
    for layer in network.layers:
        values = np.rint(layer.activate(np.rint((layer.weight.apply(values) + layer.bias) / step) * step) / step) * step
    fixed = Rounding(FLOAT64, offset=0.501 * step, values=Allowance(absolute=0.501 * step))
    bound = rounding_bound(network, BOX, [fixed, fixed, replace(fixed, values=Allowance())]).item()
    assert bound / 4 < np.abs(values - network(points)).max() <= bound


def test_a_root_near_zero_and_flushed_numbers_are_covered():
    root = single(Network.from_arrays([([[3.1, -3.1]], [0]), ([[1]], [0])], "sqrt"))
    x = np.random.default_rng(0).random(5000).astype(np.float32)
    points = np.column_stack([np.nextafter(x, np.float32(2)), x]).astype(float)
    bound = rounding_bound(root, Box((0.0, 0.0), (1.0, 1.0), ("x", "y")), "float32").item()
    assert bound / 20 < np.abs(by_onnxruntime(root, "float32", points) - root(points)).max() <= bound
    gain = Network.from_arrays([([[2.0**100]], [0])])
    for precision in ("float32", "float32-io"):
        assert rounding_bound(gain, Box((0.0,), (2.0**-127,), ("x",)), precision).item() >= 2.0**-27


@pytest.mark.parametrize("name", ["isru", "square"])
def test_a_square_that_may_overflow_has_no_bound(name):
    network = Network.from_arrays([([[1]], [0]), ([[1]], [0])], name)
    assert np.isfinite(rounding_bound(network, Box((1e18,), (9e18,), ("x",)), "float32").item())
    assert rounding_bound(network, Box((1e18,), (2e19,), ("x",)), "float32").item() == np.inf


def test_weights_that_float32_cannot_hold_are_refused():
    with pytest.raises(ProvenetError, match="must be float32 numbers"):
        RoundingErrors(Network.from_arrays([([[0.1]], [0])]), "float32")


@pytest.mark.parametrize("terms", [1, 2, 3, 4])
def test_every_order_of_a_short_sum_stays_within_the_bound(terms):
    rng = np.random.default_rng(terms)
    weights = np.where(
        rng.random((12, terms)) < 0.4, rng.choice([-1, 0.5, 4], (12, terms)), rng.normal(size=(12, terms))
    )
    weights, points = weights.astype("f4"), rng.uniform(1, 1.2, (300, terms)).astype("f4")
    bias = (-1.1 * weights.sum(axis=1) * (rng.random(12) < 0.7)).astype("f4")
    network, exact = Network.from_arrays([(weights, bias)]), points.astype(float)
    with working_precision():
        bounds = RoundingErrors(network, "float32").on_cells(network_models(network, exact, exact, order=1)).T
    parts = [*(np.outer(points[:, k], weights[:, k]) for k in range(terms)), np.tile(bias, (300, 1))]
    lost = np.max([abs(reduce(np.add, order) - network(exact)) for order in permutations(parts)], axis=0)
    assert (lost <= bounds).all() and (lost / bounds).max() > 0.5


def test_taking_off_a_nearby_constant_costs_next_to_nothing():
    network = Network.from_arrays([([[1]], [-(2.0**20)])])
    assert rounding_bound(network, Box((2.0**20,), (2.0**20 + 1,), ("x",)), "float32").item() < 1e-7
