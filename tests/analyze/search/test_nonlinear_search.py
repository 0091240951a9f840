"""Verdicts that need splits of operands, or a witness behind jumps."""

import numpy as np
import pytest
from analyze.runtime.runtimes import case
from graph.nonlinear_graphs import UNARY, model_of

import provenet as pn
from provenet.network import Layer
from provenet.network.origin import Step
from provenet.operators.multivariate.composites import Quotient
from provenet.operators.multivariate.staircases import Floor, Sign

# Too many inputs to split those. Their mean runs over [-1, 1].
INPUTS = 16
BOX, MEAN, FIRST = [(-1, 1)] * INPUTS, np.full(INPUTS, 1 / INPUTS), np.zeros((1, 1), int)


def verdicts(model, levels, box=BOX):
    return [pn.verify(model, case(box, 1, f"(>= Y_0 {level:.6f})"), timeout=600, threads=1) for level in levels]


def tilted(name, scale, shift, tilt, sign=1):
    """sign f(z) + tilt z, for z = scale mean + shift."""
    z, total = Layer([scale * MEAN], [shift], "identity"), Layer([[tilt, sign]], None, "identity")
    return model_of(INPUTS, Step(z, (-1,)), Step(UNARY[name][0], (0,), FIRST), Step(total, (0, 1)))


@pytest.mark.parametrize(
    "model, top",
    [
        (tilted("sin", 6, 0, -0.5), 3**0.5 / 2 + 5 * np.pi / 6),
        (tilted("cos", 5, 0, 0.0, -1), 1),
        (tilted("power 3", 1.5, 0, -3), 2),
        (tilted("hardswish", 5, 0, 0.5, -1), 0),
        (tilted("round", 2.25, 0, -1), 0.5),
    ],
)
def test_verdicts_on_either_side_of_a_known_maximum(model, top):
    assert [each.result for each in verdicts(model, [top + 0.002, top - 0.05])] == ["unsat", "sat"]


@pytest.mark.parametrize("name", ["floor", "ceil", "round", "sign"])
def test_a_staircase_is_split_at_its_jumps(name):
    """The square of a whole number is never below that number."""
    z, square = Layer([2 * MEAN], None, "identity"), UNARY["power 2"][0]
    steps = Step(z, (-1,)), Step(UNARY[name][0], (0,), FIRST), Step(square, (1,), FIRST)
    model = model_of(INPUTS, *steps, Step(Layer([[1, -1]], None, "identity"), (1, 2)))
    (verdict,) = verdicts(model, [0.1])
    assert verdict.result == "unsat" and "operands" in verdict.method
    alone = model_of(1, Step(Layer([[2]], None, "identity"), (-1,)), *model.origin.steps[1:])
    assert verdicts(alone, [0.1], [(-1, 1)])[0].result == "unsat"


def test_the_value_at_a_jump_itself_is_not_lost():
    """-sign(z)^2 is zero at z = 0 alone."""
    steps = (
        Step(Layer([MEAN], [0.3], "identity"), (-1,)),
        Step(Sign(), (0,), FIRST),
        Step(UNARY["power 2"][0], (1,), FIRST),
    )
    model = model_of(INPUTS, *steps, Step(Layer([[-1]], None, "identity"), (2,)))
    assert verdicts(model, [-0.5])[0].result in ("sat", "unknown")


def test_a_share_of_a_large_total_is_proved_by_splitting_the_total():
    """a / (a + b) for cubes of a million and more, whose slopes are far from 1."""
    halves = np.kron(np.eye(2), np.full(INPUTS // 2, 80 / INPUTS))
    steps = Step(Layer(halves, [200, 200], "identity"), (-1,)), Step(UNARY["power 3"][0], (0,), np.array([[0, 1]]))
    total, share = Step(Layer([[1, 1]], None, "identity"), (1,)), Step(Quotient(), (1, 2), np.array([[0], [2]]))
    top = 240**3 / (240**3 + 160**3)
    above, below = verdicts(model_of(INPUTS, *steps, total, share), [top + 0.002, top - 0.002])
    assert (above.result, below.result) == ("unsat", "sat") and "operands" in above.method


def test_a_denominator_that_only_its_bounds_take_to_zero_is_no_obstacle():
    """1 / (cos(x)^2 + sin(x)^2)."""
    waves = Step(UNARY["cos"][0], (-1,), FIRST), Step(UNARY["sin"][0], (-1,), FIRST)
    squares, total = (
        Step(UNARY["power 2"][0], (0, 1), np.array([[0, 1]])),
        Step(Layer([[1, 1]], None, "identity"), (2,)),
    )
    model = model_of(1, *waves, squares, total, Step(UNARY["reciprocal"][0], (3,), FIRST))
    assert verdicts(model, [1.1], [(-4, 4)])[0].result == "unsat"


@pytest.mark.parametrize("rule", [Sign(), Floor()], ids=["sign", "floor"])
def test_a_witness_is_found_through_jumps_far_beyond_all_samples(rule):
    rng = np.random.default_rng(0)
    weight, signs = rng.normal(size=(200, 60)) / 8, rng.choice([-1.0, 1.0], (1, 200))
    steps = Step(Layer(weight, None, "identity"), (-1,)), Step(rule, (0,), np.arange(200)[None])
    model = model_of(60, *steps, Step(Layer(signs, None, "identity"), (1,)))
    level = model(np.sign(signs @ weight))[0, 0] * 0.9
    assert model(rng.choice([-1.0, 1.0], (5000, 60))).max() < 0.8 * level
    (verdict,) = verdicts(model, [level], [(-1, 1)] * 60)
    assert verdict.result == "sat" and "jumps" in verdict.method and model(verdict.witness)[0] >= level - 1e-6
