"""Searches on graphs that are no chains."""

from fractions import Fraction

import numpy as np
import pytest
from analyze.reference import in_box
from graph.random_graphs import KINDS, LINEAR_KINDS, random_graph

from provenet.analyze.bounds.domains import boxes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.search import prove, refine
from provenet.analyze.search.decide import decide
from provenet.analyze.search.question import Question
from provenet.core.deadline import NEVER, Deadline
from provenet.core.property import Case, Constraint, Property
from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT
from provenet.network import Layer
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.product import Product


def reaches(graph, level, strict=False):
    """Whether the first output reaches the level on [-1, 1]^d."""
    ends, reached = (Fraction(1),) * graph.inputs, Constraint((), ((0, Fraction(-1)),), Fraction(level), strict)
    case = Case(tuple(-end for end in ends), ends, ((reached,),))
    return decide(graph, Property(graph.inputs, graph.outputs, (case,)), Deadline(60), 1)


@pytest.mark.parametrize(
    ("kinds", "means"),
    [(LINEAR_KINDS, "exact arithmetic"), (LINEAR_KINDS, "inputs"), (LINEAR_KINDS, "neurons"), (KINDS, "inputs")],
)
def test_verdicts_on_either_side_of_the_maximum(kinds, means, monkeypatch):
    # Without an attack, only a search that keeps every part can come upon the witness.
    monkeypatch.setattr("provenet.analyze.search.decide.attack", lambda *_: None)
    monkeypatch.setattr(prove, "attack", lambda *_: None)
    monkeypatch.setattr(prove, "_FEW_INPUTS", 0 if means == "neurons" else 10)
    if means != "exact arithmetic":
        monkeypatch.setattr("provenet.analyze.search.exact._MOST_WORK", 0)
    points, branches = in_box(0, [-1, -1], [1, 1], 40_000), 0
    for seed in range(6):
        graph, truth = random_graph(seed, inputs=2, nodes=5, kinds=kinds)
        top = truth(points[graph(points)[:, 0].argmax()])[0]
        below, above = reaches(graph, top - Fraction(1, 10**4)), reaches(graph, top + Fraction(1, 50))
        assert (below.result, above.result) == ("sat", "unsat")
        assert truth(below.exact_witness)[0] >= top - Fraction(1, 10**4)
        branches += above.branches
    assert branches or means == "exact arithmetic"


def test_splitting_a_products_operands_closes_in_on_its_maximum(monkeypatch):
    monkeypatch.setattr("provenet.analyze.search.decide.attack", lambda *_: None)
    monkeypatch.setattr(prove, "attack", lambda *_: None)
    build, mean = Builder(12), np.full((1, 12), 1 / 16)
    s, rest = (build.layer(Layer(sign * mean, [bias], "identity"), INPUT) for sign, bias in ((1, 0), (-1, 0.5)))
    graph = build.finish(build.apply(Product(), s, rest))
    above = reaches(graph, 1 / 16 + 0.01)
    assert (above.result, above.method) == ("unsat", "branch and bound on the operands and neurons")
    assert reaches(graph, 1 / 16 - 0.01).result == "sat"


def test_a_clip_is_decided_at_its_very_limit():
    build = Builder(2)
    graph = build.finish(build.apply(Clip(-1, 0.3), build.layer(Layer([[30, -16]], None, "identity"), INPUT)))
    assert (reaches(graph, 0.3).result, reaches(graph, 0.3, strict=True).result) == ("sat", "unsat")
    assert reaches(graph, 0.3 + 1e-9).method == "linear bounds"


def test_refined_bounds_hold_across_skips():
    box, points, gained = boxes([-1] * 3, [1] * 3), in_box(0, [-1] * 3, [1] * 3, 5000), 0
    for seed in range(3):
        graph, _ = random_graph(seed, nodes=5, kinds=["relu", "relu", "maximum", "product"])
        with np.errstate(all="ignore"):
            first = root = propagate(graph, box)
            for index in (index for index in range(len(root)) if refine.refinable(root, index)):
                root = refine.refine(Question(graph, box, None, lambda x: None, NEVER), root, index, 100, 1)
                gained += refine.looseness(root[index]) < 0.9 * refine.looseness(first[index])
        for layer, z in zip(root, graph.evaluate(points)[1], strict=True):
            assert (layer.lower <= z).all() and (z <= layer.upper).all()
    assert gained > 2
