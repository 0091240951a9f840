from fractions import Fraction

import numpy as np
import pytest
from analyze.reference import random_network
from analyze.search.test_verify import net

import provenet as pn
from provenet.analyze.search.screening import screened
from provenet.core.deadline import NEVER
from provenet.core.property import Case, Constraint, Property
from provenet.graph.builder import graph_of


def at_least(level):
    return (Constraint((), ((0, Fraction(-1)),), Fraction(level)),)


def at_most(level):
    return (Constraint((), ((0, Fraction(1)),), -Fraction(level)),)


def segments(network, count, margins):
    """Each case lets one input vary, and asks for an output beyond the least or the greatest of fine samples."""
    rng, cases = np.random.default_rng(0), []
    for index in range(count):
        lower = rng.uniform(-1, 0, network.inputs)
        upper = lower + (np.arange(network.inputs) == index % network.inputs)
        values = network(np.linspace(lower, upper, 2000))
        clauses = at_most(values.min() - 0.01), at_least(values.max() + margins.get(index, 0.01))
        cases.append(Case(tuple(map(Fraction, lower)), tuple(map(Fraction, upper)), clauses))
    return cases


@pytest.mark.parametrize("sigma", ["relu", "tanh"])
def test_splits_leave_just_the_clauses_that_can_be_met(sigma):
    network = random_network(0, [6, 60, 60, 60, 1], sigma)
    cases = segments(network, 40, {3: -1e-9, 30: -0.01})
    groups = list(screened(graph_of(network), cases, NEVER, threads=2))
    left = [case for group in groups for case in group.left]
    assert left == [Case(cases[k].lower, cases[k].upper, cases[k].clauses[1:]) for k in (3, 30)]
    assert left[1] in groups[-1].suspects and sum(group.branches for group in groups) > 40


def test_a_spike_that_no_gradient_leads_to_is_found_among_many_boxes():
    spike = net([([[1], [1], [1]], [-70.301, -70.302, -70.303]), ([[1000, -2000, 1000]], [0])])
    cases = tuple(Case((Fraction(k),), (Fraction(k + 1),), (at_least(0.9),)) for k in range(200))
    assert 70.301 < pn.verify(spike, Property(1, 1, cases)).witness[0] < 70.303
