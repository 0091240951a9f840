"""Networks on which one rounding decides, held against rationals without any tolerance."""

from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from analyze.reference import KINKED

import provenet as pn
from provenet.analyze.bounds import loops
from provenet.analyze.bounds.array_loops import loops_for
from provenet.analyze.bounds.domains import balls, boxes
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import bound_rows, propagate
from provenet.analyze.search.input_split import clipped_by
from provenet.analyze.search.witness import enclose_outputs
from provenet.core.property import Case, Constraint, Property
from provenet.graph.builder import graph_of
from provenet.network import Layer, Network, evaluate_exactly
from provenet.numerics.rounding import gamma

SCALES = [1, 1, 1, 0.1, 1e8, 1e-8, 1e50, 1e-160, 1e-310]
exact = np.vectorize(Fraction, otypes=[object])


@pytest.fixture(autouse=True, params=["compiled", "in NumPy"])
def either_form(request, uncompiled):
    if request.param == "in NumPy":
        uncompiled(loops.UNCOMPILED)
    return request.param


def degenerate(seed):
    """Repeated, opposite and dead neurons at all scales, and a box that may be flat or far from the origin."""
    rng, layers = np.random.default_rng(seed), []
    widths, sigma = rng.integers(1, 4, rng.integers(2, 6)), [*KINKED, "heaviside"][seed % 5]
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        scale, name = rng.choice(SCALES), "identity" if index == len(widths) - 2 else sigma
        weight = scale * rng.integers(-2, 3, (outputs, inputs)) / rng.choice([1, 3])
        bias = scale * rng.integers(-2, 3, outputs) * rng.choice([0, 1, 1e8])
        layers.append(Layer(weight, bias, name, identity=rng.random(outputs) < 0.15))
    lower = rng.integers(-2, 1, widths[0]) * rng.choice([1, 0.1]) + rng.choice([0, 0, 1e9])
    return Network(layers), lower, lower + rng.integers(0, 4, widths[0]) * rng.choice([1, 0.1, 1e-13])


def test_corners_of_degenerate_networks_lie_within_every_bound_and_are_found(either_form):
    for seed in range(80 if either_form == "compiled" else 20):
        network, lower, upper = degenerate(seed)
        box = np.stack([lower, upper], axis=1)
        corners = [evaluate_exactly(network, x) for x in product(*box)]
        found = pn.bounds(network, box, method="optimised")
        for low, high in ((found.lower, found.upper), enclose_outputs(graph_of(network), lower, upper)):
            assert all(a <= y <= b for ys in corners for a, y, b in zip(low.tolist(), ys, high.tolist(), strict=True))
        reached = Constraint((), ((0, Fraction(-1)),), max(corners)[0])
        case = Case(tuple(exact(lower)), tuple(exact(upper)), ((reached,),))
        assert pn.verify(network, Property(network.inputs, network.outputs, (case,)), threads=1).result == "sat"


@pytest.mark.parametrize("negative_slope", [0.0, 0.1, -1.0, 3.0])
def test_lines_clear_a_kink_at_its_ends(negative_slope):
    lower, upper = np.abs(np.random.default_rng(0).normal(size=(2, 1, 200))) * [[[-1]], [[1]]]
    lines = np.empty((1, 2, 3, 2, 200))
    loops_for(lower).kink_lines(lower, upper, np.full(200, negative_slope), gamma(22), lines)
    (below, above), ends = exact(lines[0]), exact(np.vstack([lower, upper]))
    for z, value in zip(ends, (Fraction(negative_slope) * ends[0], ends[1]), strict=True):
        assert (below[:, 0] * z + below[:, 1] <= value).all() and (value <= above[:, 0] * z + above[:, 1]).all()


@pytest.mark.parametrize("steps", [0, 1])
def test_a_layer_pays_for_weights_and_biases_that_both_cancel(steps):
    rng = np.random.default_rng(0)
    weight, x = rng.normal(size=(6, 2)), rng.normal(size=2)
    network = Network.from_arrays([(weight, -weight @ x)])
    rows = rng.normal(size=(200, 4)) @ np.linalg.svd(weight.T)[2][2:]
    graph, point = graph_of(network), boxes(x, x)
    least, _ = bound_rows(graph, propagate(graph, point), point, rows, np.zeros(200, int), np.zeros(200), steps)
    assert (exact(least) <= exact(rows) @ np.array(evaluate_exactly(network, x))).all() and least.min() > -1e-12


def test_minima_on_boxes_and_balls_allow_for_their_sums():
    rng = np.random.default_rng(0)
    rows, x, domain_of = rng.normal(size=(200, 5)), rng.normal(size=(200, 5)), np.arange(200)
    at_centre = (exact(rows) * exact(x)).sum(axis=1)
    assert (exact(boxes(x, x).minimum(rows, domain_of, gamma(42))) <= at_centre).all()
    least = exact(balls(x, np.full(200, 0.3), 1).minimum(rows, domain_of, gamma(42)))
    assert (least <= at_centre - Fraction(0.3) * exact(np.abs(rows).max(axis=1))).all()


def test_clipping_keeps_the_last_point_at_which_a_bound_is_zero():
    rng = np.random.default_rng(0)
    lower, bounds, slopes = rng.normal(size=(200, 1)), -rng.random((200, 1)), 1 + rng.random((200, 1, 1))
    reach = -exact(bounds) / exact(slopes[:, 0])
    assert (exact(clipped_by(boxes(lower, lower + 2), bounds, slopes, gamma(22))[1]) >= exact(lower) + reach).all()
    assert (exact(clipped_by(boxes(lower - 2, lower), bounds, -slopes, gamma(22))[0]) <= exact(lower) - reach).all()


def test_interval_gradients_hold_the_exact_product_of_the_weights():
    first, second = np.random.default_rng(0).normal(size=(2, 8, 8))
    graph = graph_of(Network.from_arrays([(first, None), (second, None)], "identity"))
    layers = propagate(graph, boxes([0] * 8, [1] * 8))
    centre, radius = enclose_gradients(graph, layers, np.eye(8), np.zeros(8, int))
    assert (abs(exact(second) @ exact(first) - exact(centre)) <= exact(radius)).all() and radius.max() < 1e-12


def test_a_lipschitz_constant_that_underflows_does_not_prove_every_radius():
    network = Network.from_arrays([([[1e-160]], [0]), ([[1e-160]], [0]), ([[1e-30]], [1e-100])], "identity")
    radius = pn.robustness(network, [[0.0]], method="global", threshold=0).lower[0]
    assert radius > 1e100 and evaluate_exactly(network, [-radius])[0] > 0


def test_a_variable_may_occur_twice_in_a_constraint():
    one = Fraction(1)
    # 1 - 2 y + y <= 0, which fails everywhere if the last weight is taken alone.
    case = Case((0 * one,), (one,), ((Constraint((), ((0, -2 * one), (0, one)), one),),))
    assert pn.verify(Network.from_arrays([([[1]], [0])]), Property(1, 1, (case,))).witness == (1.0,)


@pytest.mark.filterwarnings("error")
def test_overflow_is_silent():
    huge = Network.from_arrays([([[1e200]], [0]), ([[1e200]], [0])])
    text = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 0.5 X_0 1)) (assert (>= Y_0 1))"
    assert pn.verify(huge, text, timeout=10**400).result == "sat"
    assert pn.bounds(huge, around=[1e308], radius=1e308).upper[0] == np.inf
