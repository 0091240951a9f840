"""An imported clip, maximum or minimum reaches the bounds as an operator, in a graph that is the same function."""

import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from formats.sample_graphs import Builder

import provenet as pn
from provenet.graph.builder import graph_of
from provenet.graph.operations import Operation
from provenet.network import evaluate_exactly

METHODS = ("intervals", "crown", "optimised")


def random_model(seed):
    rng = np.random.default_rng(seed)
    g, values = Builder([1, 2, 3], dtype=[np.float32, np.float64][seed % 2]), ["x"]
    for count in range(9):
        x, y = values[-1], str(rng.choice(values))
        c, (low, high) = rng.normal(size=[(3,), (2, 1), ()][rng.integers(3)]), np.sort(rng.normal(size=2))
        steps = [
            ("Max", [x, y], {}),
            ("Min", [y, x, c], {}),
            ("Max", [c, x], {}),
            ("Clip", [x, low, high], {}),
            ("Clip", [x, 0.0, abs(high)], {}),
            ("Max", [x, [-np.inf, 0.5, 0.0]], {}),
            ("HardSigmoid", [x], {}),
            ("Add", [x, y], {}),
            ("Sub", [x, y], {}),
            ("Add", [x, c], {}),
            ("Div", [x, 0.7], {}),
            ("Relu", [x], {}),
            ("Gather", [x, rng.integers(3, size=3)], {"axis": 2}),
            ("MaxPool", [x], {"kernel_shape": [2], "pads": [0, 1]}),
            ("Conv", [x, rng.normal(size=(2, 2, 3))], {"pads": [1, 1]}),
            *[("MatMul", [x, rng.normal(size=(3, 3))], {})] * 3,
        ]
        operator, operands, attributes = steps[rng.integers(5 if count == 4 else len(steps))]
        values.append(getattr(g, operator)(*operands, **attributes))
    return g.model()


def controller(dtype=np.float32, divisor=1.0):
    rng, g = np.random.default_rng(0), Builder([1, 3], dtype=dtype)
    hidden = g.Relu(g.Gemm("x", rng.normal(size=(3, 8)), rng.normal(size=8)))
    g.Clip(g.Div(g.Gemm(hidden, 3 * rng.normal(size=(8, 2)), rng.normal(size=2)), divisor), -0.3, 0.5)
    return pn.load(g.model())


@pytest.mark.parametrize("seed", range(40))
def test_the_graph_is_exactly_the_function_of_the_layers(seed):
    network = pn.load(random_model(seed))
    graph = graph_of(network)
    assert graph.caveats == network.caveats
    for x in 2 * np.random.default_rng(seed).normal(size=(4, 6)):
        found, expected = graph.evaluate_exactly([*map(Fraction, x)]), evaluate_exactly(network, x)
        # A division that is folded in float64 may take in other steps in the layers than in the graph.
        assert np.abs(np.subtract(found, expected)).max() <= (1e-13 if network.caveats else 0)


@pytest.mark.parametrize("seed", range(6))
def test_bounds_hold_and_are_tighter_than_for_the_layers(seed):
    network = pn.load(random_model(seed))
    values = np.array([evaluate_exactly(network, x) for x in np.random.default_rng(seed).choice([-1, 0.25, 1], (8, 6))])
    for method in METHODS:
        own, spelled = (pn.bounds(each, on=(-1, 1), method=method) for each in (network, network.exact()))
        assert (own.lower <= values).all() and (values <= own.upper).all()
        assert (own.upper - own.lower <= spelled.upper - spelled.lower + 1e-4).all()


@pytest.mark.parametrize("divisor", [1.0, 0.7])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_final_clip_bounds_the_outputs_by_its_limits(dtype, divisor):
    for method in METHODS:
        found = pn.bounds(controller(dtype, divisor), on=(-5, 5), method=method)
        assert np.allclose([found.lower, found.upper], [[dtype(-0.3)], [0.5]], rtol=0, atol=1e-12)


def test_limits_may_differ_from_entry_to_entry():
    g = Builder([1, 3])
    g.Gather(g.Min(g.Max("x", [-1.0, -2.0, -3.0]), [4.0, 5.0, 6.0]), np.array([2, 0]), axis=1)
    found = pn.bounds(pn.load(g.model()), on=(-9, 9), method="intervals")
    assert np.allclose([found.lower, found.upper], [[-3, -1], [6, 4]], rtol=0, atol=1e-12)


def test_the_graph_stays_with_its_own_layers_alone():
    network = controller()
    for kept in (pickle.loads(pickle.dumps(network)), replace(network, input_names=list("abc"), caveats=["said"])):
        assert any(isinstance(node, Operation) for node in graph_of(kept).nodes)
        assert graph_of(kept).caveats == kept.caveats
    last = network.layers[-1]
    for other in (replace(network, layers=(*network.layers[:-1], replace(last, bias=last.bias + 1))), 2 * network):
        assert other.origin is None
    assert network == replace(network, origin=None)


def test_an_audit_counts_neurons_by_the_layers():
    network = controller()
    own, spelled = (pn.audit(each, on=(-5, 5)).results.ranges for each in (network, replace(network, origin=None)))
    assert own.layers == spelled.layers
    assert all(each.lower > -0.3001 and each.upper < 0.5001 for each in own.outputs)


def reaching(network, level):
    names = [f"X_{i}" for i in range(network.inputs)]
    declared = "".join(f"(declare-const {name} Real)" for name in (*names, *(f"Y_{k}" for k in range(network.outputs))))
    box = "".join(f"(assert (>= {name} -5))(assert (<= {name} 5))" for name in names)
    return f"{declared}{box}(assert {level})"


def test_a_search_decides_at_the_very_limit():
    network = controller()
    assert pn.verify(network, reaching(network, "(>= Y_0 0.5)")).result == "sat"
    assert pn.verify(network, reaching(network, "(> Y_0 0.5)")).result == "unsat"
