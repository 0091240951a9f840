"""Predicates, and every walk over an expression with cases. The reference is Python's own reading of the text."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import provenet as pn
from provenet.core.box import Box
from provenet.core.progress import silent
from provenet.formula.batched import BatchedFormula
from provenet.formula.cases import may_jump, without_decided_cases
from provenet.formula.derivative import NotDifferentiable, derivative
from provenet.formula.enclosure import enclose, enclose_all, enclose_gradient
from provenet.formula.expression import expression_from_json, expression_to_json, nodes
from provenet.formula.modulus import prove_modulus
from provenet.formula.parser import parse, parse_predicate
from provenet.formula.predicate import BatchedPredicate
from provenet.formula.sampling import sample
from provenet.formula.taylor import tabulate
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval, Unbounded

GRID = np.array(list(product(np.arange(-4, 5) / 2, repeat=2)))
PREDICATES = {
    "x < y": lambda x, y: x < y,
    "0 <= x <= 1": lambda x, y: 0 <= x <= 1,
    "0 < x <= y < 2": lambda x, y: 0 < x <= y < 2,
    "x > 0 && y > 0 || !(x + y \u2265 -1)": lambda x, y: (x > 0 and y > 0) or not x + y >= -1,
    "not (x > 0 or (y) > 1) and ((x + 1)*y < 1)": lambda x, y: not (x > 0 or y > 1) and (x + 1) * y < 1,
    "(x == y) | (x != 1) & (y > 1)": lambda x, y: x == y or (x != 1 and y > 1),
    "x > 0 and 1/x < y": lambda x, y: x > 0 and 1 / x < y,
    "(where(x > 0, x, 2) + 1) > y + 2": lambda x, y: (x if x > 0 else 2) + 1 > y + 2,
}


@pytest.fixture(autouse=True)
def _arithmetic():
    with working_precision(), np.errstate(all="ignore"):
        yield


def expression(text):
    return parse(text, "xy").outputs[0]


def sides(lower, upper):
    return {axis: Interval.of(*map(float, ends)) for axis, ends in enumerate(zip(lower, upper, strict=True))}


def box(x, y=(0, 1)):
    return Box((float(x[0]), float(y[0])), (float(x[1]), float(y[1])), ("x", "y"))


@pytest.mark.parametrize("text", PREDICATES)
def test_a_predicate_holds_where_python_says_so(text):
    predicate, truth = parse_predicate(text, "xy"), [bool(PREDICATES[text](*point)) for point in GRID]
    assert predicate.holds_at(GRID).tolist() == truth
    assert (~predicate).holds_at(GRID).tolist() == [not each for each in truth]
    assert [predicate.holds_on(sides(point, point)) for point in GRID] == truth
    assert sample([expression(f"where({text}, 1, 0)")], GRID)[:, 0].tolist() == truth


@pytest.mark.parametrize("text", PREDICATES)
def test_a_box_is_decided_only_if_all_its_points_agree(text):
    predicate, lower = parse_predicate(text, "xy"), np.concatenate([GRID, GRID + 0.2])
    upper = lower + 0.125
    everywhere, nowhere = BatchedPredicate(predicate).decide(lower, upper)
    for low, high, yes, no in zip(lower, upper, everywhere, nowhere, strict=True):
        seen = {PREDICATES[text](*map(Fraction, corner)) for corner in product(*zip(low, high, strict=True))}
        assert not (yes and False in seen) and not (no and True in seen)
        assert (found := predicate.holds_on(sides(low, high))) is None or seen == {found}
    assert everywhere.any() and np.mean(everywhere | nowhere) > 0.7


def test_a_predicate_may_have_parts_and_read_the_terms_of_a_formula():
    both = parse_predicate("x + y > 1 and 2*x >= 0", "xy")
    assert parse_predicate("d = 2*x; s > 1; d >= 0", "xy", "s = x + y; s^2") == both


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + y", "comparison is missing"),
        ("x = y", "=="),
        ("x > 0 and y", "comparison is missing"),
        ("(x > 0) * y > 1", "unexpected '\\*'"),
        ("(x > 0", "unclosed"),
        (" ", "empty"),
    ],
)
def test_what_is_no_predicate_is_refused(text, message):
    with pytest.raises(pn.FormulaError, match=message):
        parse_predicate(text, "xy")


@pytest.mark.parametrize("text", ["where(x, 1, 0)", "where(x > 0, 1)", "where(x > 0)", "where(x > 0, 1, y > 0, 2)"])
def test_cases_need_a_test_and_a_last_value(text):
    with pytest.raises(pn.FormulaError, match="lacks an argument"):
        parse(text, "xy")


def test_tests_nest_no_deeper_than_the_limit():
    for text in ("(" * 500 + "x > 0" + ")" * 500, "where(" * 500 + "x" + " > 0, x, y)" * 500 + " > 0"):
        with pytest.raises(pn.LimitError):
            parse_predicate(text, "xy")


def test_a_condition_is_guarded_by_the_way_to_its_branch():
    formula = parse("L = log(x); where(x > 1, L, x < 0 and sqrt(-x) < 1, 1/x, asinh(y)) + 1/y", "xy")
    guards = {each.source: each.guard for each in formula.conditions}
    assert guards.pop("1/y") is None
    expected = {"log(x)": "x > 1", "sqrt(-x)": "x <= 1 and x < 0", "1/x": "x <= 1 and x < 0 and sqrt(-x) < 1"}
    assert guards == {source: parse_predicate(text, "xy") for source, text in expected.items()}


def test_enclosures_pass_over_the_branch_that_is_not_read():
    f = expression("where(x > 1, y*log(x), 3*x)")
    lower, upper = np.array([[-1.0, 1.0], [2.0, 1.0], [0.5, 1.0]]), np.array([[0.5, 2.0], [2.0, 1.0], [1.5, 2.0]])
    values, slopes = BatchedFormula(f).values(lower, upper), BatchedFormula(f).gradients(lower, upper)
    ranges = [(-3, 1.5), (math.log(2),) * 2, (2 * math.log(0.5), 4.5)]
    np.testing.assert_allclose(np.transpose([values.low, values.high]), ranges)
    np.testing.assert_allclose([enclose(f, sides(*ends)).floats() for ends in zip(lower, upper, strict=True)], ranges)
    for ends in (slopes.low, slopes.high):
        np.testing.assert_allclose(ends[:2], [[3, 0], [0.5, math.log(2)]], atol=1e-200)
    # It jumps along x, but not along y.
    assert np.isnan(slopes.high[2, 0]) and slopes.low[2, 1] <= math.log(0.5) and math.log(1.5) <= slopes.high[2, 1] < 1
    gradient = enclose_gradient(nodes(f), enclose_all(nodes(f), sides(lower[0], upper[0])))
    assert {axis: each.floats() for axis, each in gradient.items()} == {0: (3, 3), 1: (0, 0)}
    with pytest.raises(Unbounded):
        enclose_gradient(nodes(f), enclose_all(nodes(f), sides(lower[2], upper[2])))
    with pytest.raises(Unbounded):
        enclose(f, sides((-1, 1), (2, 1)))
    assert expression_from_json(expression_to_json(f)) == f


@pytest.mark.parametrize("text", ["where(x > 0, 1, 0)", "x*sign(y - 0.5)", "floor(x)", "floor(99*x)"])
def test_a_jump_has_no_modulus_and_no_derivative(text):
    assert prove_modulus(expression(text), box((0, 1))) is None
    with pytest.raises(NotDifferentiable):
        derivative(expression(text), 0, box((-1, 1)))


@pytest.mark.parametrize("method", ["spline", "grid", "taylor", "analytic", "cached", "shallow"])
def test_no_theorem_builds_across_a_jump(method):
    with pytest.raises(pn.ProvenetError):
        pn.build("where(x > 0.3, 1, 0)", "0:1", 0.1, method=method)


@pytest.mark.parametrize(
    ("text", "x", "y", "smooth"),
    [
        ("where(x >= 0, x^2, log(x))", (0, 1), (0, 1), "x^2"),
        ("floor(x) + round(y)", (2, 2.5), (-1.4, -0.5), "1"),
        ("atan2(y, x)", (1, 2), (-9, 9), "atan(y/x)"),
        ("atan2(3*y, x + 1)", (-9, 9), (-2, -1), "-pi/2 - atan((x + 1)/(3*y))"),
        ("atan2(y, x)", (-2, -1), (0, 9), "atan(y/x) + pi"),
    ],
)
def test_cases_that_the_box_decides_are_left_out(text, x, y, smooth):
    assert without_decided_cases(expression(text), box(x, y)) == expression(smooth)


@pytest.mark.parametrize("text", ["atan2(y, x)", "floor(3*x) + mod(y, 1.5)", "where(x > 2, 1/floor(y/9), y)"])
def test_the_other_cases_stay(text):
    kept, points = without_decided_cases(expression(text), box((-2, 3), (-2, 2))), GRID[GRID.any(axis=1)]
    assert may_jump(kept)
    np.testing.assert_allclose(sample([kept], points), sample([expression(text)], points), atol=1e-15)


def test_a_taylor_table_follows_both_branches_and_owns_up_to_a_jump():
    table = tabulate(expression("where(x > 1, log(x), x - 1)"), -3.0, 3.0, 1e-9, silent)
    assert table.slack.max() <= 2e-9 and len(table.edges) < 200
    assert tabulate(expression("where(x > 0.3, 1, 0)"), 0.0, 1.0, 1e-9, silent).slack.max() >= 0.5
