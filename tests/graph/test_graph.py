from fractions import Fraction

import numpy as np
import pytest
from analyze.reference import random_network
from graph.composed import in_parallel, in_series
from graph.random_graphs import exact, random_graph

import provenet as pn
from provenet.graph.builder import Builder, graph_of
from provenet.graph.composition import difference
from provenet.graph.graph import INPUT
from provenet.network import Layer, MaxPool, evaluate_exactly
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.maximum import Maximum


@pytest.mark.parametrize("seed", range(10))
def test_values_and_derivatives_are_those_of_the_rationals(seed):
    (graph, truth), (x, direction) = random_graph(seed), np.random.default_rng(seed).normal(size=(2, 1, 3))
    assert list(graph.evaluate_exactly(exact(x[0]))) == list(truth(x[0]))
    outputs, sums = graph.evaluate(x)
    assert outputs[0] == pytest.approx(truth(x[0]).astype(float))
    step = Fraction(1, 2**80)
    change = ((truth(exact(x[0]) + step * exact(direction[0])) - truth(x[0])) / step).astype(float)
    slopes = [node.slope(z) for node, z in zip(graph.nodes, sums, strict=True)]
    assert graph.derivative(slopes, direction)[0] == pytest.approx(change)
    assert graph.gradient(sums, np.array([[2.0, -1.0]]))[0] @ direction[0] == pytest.approx(change @ [2, -1])


@pytest.mark.parametrize("size", [1, 2, 3, 5, 9])
def test_a_pooled_network_lowers_exactly(size):
    rng = np.random.default_rng(size)
    pools = MaxPool(rng.integers(7, size=(4, size)), 7), MaxPool(rng.integers(4, size=(3, size)), 4)
    network, x = pn.Network([*pools, Layer(rng.normal(size=(2, 3)), None, "identity")]), rng.normal(size=7)
    assert tuple(graph_of(network).evaluate_exactly(exact(x))) == evaluate_exactly(network, x)


def test_graphs_compose_exactly():
    (f, f_truth), (g, g_truth), (h, h_truth) = random_graph(0), random_graph(1), random_graph(2, inputs=4)
    x = exact([0.3, -0.7, 0.2])
    assert list(difference(f, g).evaluate_exactly(x)) == list(f_truth(x) - g_truth(x))
    assert list(in_series(in_parallel(f, g), h).evaluate_exactly(x)) == list(h_truth([*f_truth(x), *g_truth(x)]))


def test_a_composition_keeps_the_caveats_of_its_parts():
    plain = graph_of(random_network(0, [2, 3, 2]))
    rounded = Builder(2).finish(INPUT, caveats=("a division was rounded",))
    assert in_series(plain, rounded).caveats == difference(rounded, rounded).caveats == ("a division was rounded",)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda build: build.layer(Layer([[1, 2, 3]], None, "relu"), INPUT), "3 inputs cannot read 2"),
        (lambda build: build.apply(Maximum(), INPUT), "takes 2 operands"),
        (lambda build: build.sum([INPUT, build.layer(Layer([[1, 2]], None, "relu"), INPUT)]), "one length"),
        (lambda build: build.apply(Clip(1, 0), INPUT), "no number lies between"),
        (lambda build: build.apply(Clip(np.nan, 0), INPUT), "no number lies between"),
    ],
)
def test_nodes_that_do_not_fit_are_refused(mistake, message):
    with pytest.raises(pn.ProvenetError, match=message):
        mistake(Builder(2))
