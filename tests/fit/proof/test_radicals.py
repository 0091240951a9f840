"""Roots that are compared by their squares."""

import numpy as np
import pytest

from provenet.core.box import Box
from provenet.core.tolerance import OutputError
from provenet.fit.proof.comparison import Comparison, Goal
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.prove import replay
from provenet.formula.parser import parse, parse_predicate
from provenet.network import Layer, Network
from provenet.numerics.environment import working_precision

BOX = Box((-1.0, -1.0), (1.0, 1.0), ("x", "y"))
DISC = parse_predicate("x^2 + y^2 <= 1", "xy")


def dome(height, tilt=0.0):
    """sqrt(height - x^2 - (y + tilt)^2)"""
    squares = Layer(np.eye(2), [0, tilt], "square")
    return Network([squares, Layer([[-0.25, -0.25]], [height / 4], "sqrt"), Layer([[2]], [0], "identity")])


@pytest.mark.parametrize("change", [2.0**-20, -(2.0**-20)])
def test_an_error_on_the_boundary_is_decided_sharply_on_few_cells(change):
    problem = Problem(parse("sqrt(1 - x^2 - y^2)", "xy"), BOX, where=DISC)
    attempt = replay(problem, dome(1 + change), [OutputError("f", 1.05 * 2.0**-10, 1.05 * 2.0**-10, 0.0)])
    assert attempt.proved and attempt.cells < 100
    with working_precision(), np.errstate(all="ignore"):
        corners = np.array([[0.5, 0.5]]), np.array([[0.9, 0.9]])
        goal = Goal(np.array([0.999 * 2.0**-10]), np.zeros(1))
        assert not Comparison(problem, dome(1 + change)).on_cells(*corners, goal).met.any()


@pytest.mark.parametrize("seed", range(8))
def test_a_cell_that_is_met_has_no_point_that_is_not(seed):
    rng = np.random.default_rng(seed)
    level, slope = [(1, 0), (1, 0.05), (-1, 0), (0, 1)][seed % 4]
    problem = Problem(parse(f"({level} + {slope}*x)*sqrt(1 - x^2 - y^2)", "xy"), BOX, where=DISC)
    network, goal = dome(1 + rng.normal(0, 0.003), rng.normal(0, 0.002)), Goal(*np.array([[0.05], [0.03 * (seed > 3)]]))
    angles, widths = rng.uniform(0, 7, 200), 10 ** rng.uniform(-3.5, -0.5, (200, 2))
    lower = (1 - 10 ** rng.uniform(-4, 0, (200, 1))) * np.column_stack([np.cos(angles), np.sin(angles)]) - widths / 2
    with working_precision(), np.errstate(all="ignore"):
        cells = Comparison(problem, network).on_cells(lower, lower + widths, goal)
        points = lower + widths * rng.random((300, 200, 2))
        f = (level + slope * points[..., 0]) * np.sqrt(1 - (points**2).sum(axis=2))
    errors = abs(network(points.reshape(-1, 2)).reshape(f.shape) - f)
    missed = (errors > goal.absolute + goal.relative * abs(f)).any(axis=0)
    assert not (missed & cells.met[0]).any() and not (errors > cells.upper[0]).any()
    assert cells.met[0, ~missed].mean() > 0.5 or seed % 4 > 1
