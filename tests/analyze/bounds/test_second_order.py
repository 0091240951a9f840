"""Products bounded as one quadratic form, held against rationals and mpmath without any tolerance."""

import numpy as np
import pytest
from analyze.reference import in_box
from graph.nonlinear_graphs import precise, random_model
from graph.random_graphs import exact, random_graph

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.second_order import second_order
from provenet.analyze.bounds.tuning import Objective
from provenet.graph.builder import Builder, graph_of
from provenet.graph.graph import INPUT
from provenet.network import Layer
from provenet.operators.multivariate.product import Product


def bounds_and_slopes(graph, domains, rows):
    """For each domain and each row of weights on the outputs."""
    objective = Objective(np.tile(rows, (len(domains), 1, 1)), np.zeros((len(domains), len(rows))))
    with np.errstate(all="ignore"):
        found = second_order(graph, domains, propagate(graph, domains))
        return found.bound_each(objective, np.arange(len(domains)))


@pytest.mark.parametrize("seed", range(12))
def test_the_planes_lie_below_the_outputs(seed):
    """A bound is its plane's value at the least corner, so the plane itself can be held against each point."""
    if seed % 2:
        (graph, truth), number = random_graph(seed, nodes=4, kinds=["product"] * 4 + ["relu"]), exact
    else:
        (model, truth), number = random_model(seed, ["product", "sin", "matmul"]), precise
        graph = graph_of(model)
    centre, rows = np.random.default_rng(seed).normal(size=3), np.vstack([np.eye(2), -np.eye(2)])
    reach = np.array([[1e-9] * 3, [1e-3] * 3, [0.1, 0, 0.1], [1] * 3])
    domains = boxes(centre - reach, centre + reach)
    bounds, slopes = bounds_and_slopes(graph, domains, rows)
    for lower, upper, least, tilts in zip(domains.lower, domains.upper, bounds, slopes, strict=True):
        points = in_box(seed, lower, upper)
        nearest = points[(graph(points) @ rows.T - points @ tilts.T).argmin(axis=0)]
        for row, bound, tilt, x in zip(rows, least, tilts, nearest, strict=True):
            corner = np.where(tilt >= 0, lower, upper)
            assert number(row) @ truth(x) >= number(bound) + number(tilt) @ (number(x) - number(corner))
    assert np.isfinite(bounds).all()


def test_a_convex_form_is_bounded_at_its_minimum():
    """x . P x in a narrow valley. Planes for each product would be off by several units."""
    build, matrix = Builder(3), np.ones((3, 3)) + np.eye(3) / 8
    terms = build.apply(Product(), INPUT, build.layer(Layer(matrix, None, "identity"), INPUT))
    graph = build.finish(build.layer(Layer(np.ones((1, 3)), None, "identity"), terms))
    bounds, _ = bounds_and_slopes(graph, boxes([[-1, -1, -1], [1, 1, 1]], [[1, 1, 1], [2, 3, 4]]), np.eye(1))
    assert (bounds[:, 0] <= [0, 9.375]).all() and np.allclose(bounds[:, 0], [0, 9.375], atol=1e-9)
