"""Affine forms of attention, held against mpmath without any tolerance, and the verdicts that rest on them."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from analyze.bounds.test_graphs import enclosure, extremes
from analyze.reference import in_box
from analyze.runtime.runtimes import case
from graph.nonlinear_graphs import KINDS, attention, random_model

import provenet as pn
from provenet.analyze.bounds.affine_forms import NoForms
from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.ellipsoids import largest_inner_products
from provenet.analyze.bounds.zonotopes import Zonotopes
from provenet.core.deadline import NEVER
from provenet.graph.builder import graph_of
from provenet.network.rounding import FLOAT32


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"), mp.workdps(60):
        yield


@pytest.mark.parametrize("scale", [1e-25, 1, 1e20])
def test_ellipsoids_hold_the_largest_inner_product_at_any_corner(scale):
    generators = np.random.default_rng(0).integers(-9, 10, size=(12, 10)) * 2.0 ** round(np.log2(scale))
    generators[5] = 0
    left, right = np.array([[0, 1, 2, 3, 4, 5]] * 2), np.array([[6, 7, 8, 9, 10, 11], [0, 1, 2, 3, 4, 5]])
    # These sums of small whole numbers are exact.
    values = np.array(list(product([-1, 1], repeat=10))) @ generators.T
    largest = np.abs((values[:, left] * values[:, right]).sum(axis=2)).max(axis=0)
    bounds = largest_inner_products(generators, left, right)
    assert (largest <= bounds).all() and (bounds <= 3 * largest).all()
    radii = np.abs(generators).sum(axis=1)
    assert (bounds < 0.7 * (radii[left] * radii[right]).sum(axis=1)).all()


def assert_forms_hold(graph, truth, centre, reach, seed):
    """At each point the inputs' symbols are known, so the others must cover what those leave."""
    zonotopes = Zonotopes(graph, boxes(centre - reach, centre + reach), NEVER)
    forward, n = zonotopes.run(), graph.inputs
    traced = zonotopes.tape.forms(graph, np.eye(graph.outputs), forward.centre, np.zeros(graph.outputs))
    for x in extremes(graph, in_box(seed, centre - reach, centre + reach)):
        symbols = [
            (mp.mpf(a) - c) / r for a, c, r in zip(x, zonotopes.inputs.centre, zonotopes.inputs.radius, strict=True)
        ]
        for forms, (i, y) in product((forward, traced), enumerate(truth(x))):
            rest = mp.fsum([*np.abs(forms.generators[i, n:]), *np.abs(forms.fresh[[i]].data), forms.remainder[i]])
            assert abs(y - forms.centre[i] - mp.fdot(forms.generators[i, :n].tolist(), symbols)) <= rest
    return traced


@pytest.mark.parametrize("seed", range(10))
def test_forms_hold_on_random_models(seed):
    kinds = np.array_split(np.random.default_rng(0).permutation(list(KINDS)), 10)[seed]
    model, truth = random_model(seed, [*kinds, "matmul"])
    for reach in (1e-9, 0.2):
        assert_forms_hold(graph_of(model), truth, np.full(3, 0.1), reach, seed)


@pytest.mark.parametrize("reach", [1e-9, 0.02, 0.3])
def test_forms_hold_through_attention_and_beat_lines(reach):
    model, truth = attention(0)
    graph, centre = graph_of(model), np.random.default_rng(1).normal(size=model.inputs)
    traced = assert_forms_hold(graph, truth, centre, reach, 0)
    lower, upper = enclosure(graph, boxes(centre - reach, centre + reach), 0)
    assert reach != 0.02 or (2 * traced.reach < upper - lower).all()


def test_forms_give_up_outside_a_domain():
    with pytest.raises(NoForms):
        Zonotopes(graph_of(random_model(0, ["log", "matmul"])[0]), boxes([-999] * 3, [999] * 3), NEVER).run()


@pytest.mark.parametrize("arithmetic", ["model", "exact"])
def test_verdicts_through_attention_on_either_side_of_the_maximum(arithmetic):
    model, truth = attention(0, FLOAT32)
    graph, centre = graph_of(model), np.random.default_rng(1).normal(size=model.inputs).round(2)
    box, x = np.column_stack([centre - 0.03, centre + 0.03]).round(2), centre[None]
    for rate in np.geomspace(0.03, 1e-3, 30):
        x = np.clip(x + rate * np.sign(graph.gradient(graph.evaluate(x)[1], np.eye(1, 2))), *box.T)
    top, middle = float(truth(x[0])[0]), float(truth(centre)[0])
    forms = assert_forms_hold(graph, truth, centre, 0.03, 0)
    # The forms alone do not reach this far.
    between = top + 0.85 * (forms.ends()[1][0, 0] - top)
    above, below = (
        pn.verify(model, case(box, 2, f"(>= Y_0 {level:.9f})"), arithmetic=arithmetic, timeout=600, threads=1)
        for level in (between, top - 0.02 * (top - middle))
    )
    assert (above.result, below.result) == ("unsat", "sat") and "zonotopes" in above.method
