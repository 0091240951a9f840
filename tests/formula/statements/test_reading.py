"""What statements mean, and which are refused."""

import numpy as np
import pytest
from flint import fmpq

from provenet import FormulaError, LimitError, ProvenetError
from provenet.formula.statements.calls import Signature
from provenet.formula.statements.cases import with_plain_atoms
from provenet.formula.statements.statement import parse_statement
from provenet.formula.statements.variables import read_variables

MODELS = {
    "f": Signature(inputs=2, outputs=1, order=2, rounds=False, function="f"),
    "g": Signature(inputs=2, outputs=2, order=1, rounds=True, function="g"),
    "h": Signature(inputs=2, outputs=2, order=1, rounds=True, function="g"),
    "wide": Signature(inputs=1000, outputs=1, order=1, rounds=False, function="wide"),
    "step": Signature(inputs=1, outputs=1, order=0, rounds=False, function="step"),
}
RANGES = ["x=0:1", "y=0:1", "v[0:2]=0:1"]


def read(text, on=RANGES, where=()):
    return parse_statement(text, on, MODELS, where)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("f(v) > 0", "f(v[0], v[1]) > 0"),
        ("f(g(v)) > 0", "f(g(v)[0], g(v)[1]) > 0"),
        ("f(v[1:], x) > 0", "f(v[1], x) > 0"),
        ("f(2*v + 1) > 0", "f(2*v[0] + 1, 2*v[1] + 1) > 0"),
        ("0 < g(v) - v <= x", "0 < g(v)[0] - v[0] <= x and 0 < g(v)[1] - v[1] <= x"),
        ("not v > 0", "v[0] <= 0 or v[1] <= 0"),
        ("where(v > 0, v, x) > y", "where(v[0] > 0, v[0], x) > y and where(v[1] > 0, v[1], x) > y"),
        ("sum(v^2) + norm(v, x) > max(v)", "v[0]^2 + v[1]^2 + sqrt(v[0]^2 + v[1]^2 + x^2) > max(v[0], v[1])"),
        ("max(v, x) > 0", "max(v[0], x) > 0 and max(v[1], x) > 0"),
        ("V(a, b) = a^2 + b; z = x + y; V(z, x) > V(y, 1)", "(x + y)^2 + x > y^2 + 1"),
        ("V(y) = sum(y)\nV(v) > V(x)", "v[0] + v[1] > x"),
        ("f(x, y) - f(x, y) + x > 0", "x > 0"),
        ("diff(x^3*y + sin(x), x, x) > 0", "6*x*y - sin(x) > 0"),
        ("diff(x*f(y, y), x) > 0", "f(y, y) > 0"),
        ("diff(f(v), v) > 0", "diff(f(v), v[0]) > 0 and diff(f(v), v[1]) > 0"),
        ("diff(g(v)[0] - h(v)[0], v[1]) > 0", "0 > 0"),
    ],
)
def test_two_spellings_are_one_statement(text, meaning):
    assert read(text).claim == read(meaning).claim


def test_two_runs_of_one_model_may_round_apart():
    assert read("g(v)[0] - h(v)[0] > 0").claim != read("0 > 0").claim


def test_a_whole_argument_is_a_vector_wherever_it_is_first_read():
    assert read("x[1] > 0 or f(x) > t", ["t=0:1", "x=0:1"]).variables.names == ("t", "x[0]", "x[1]")
    assert read("f(x + d) > f(x)", ["x=0:1", "d[0]=0:1"]).variables.names == ("x[0]", "x[1]", "d[0]")


def test_a_long_simulation_does_not_nest():
    steps = "; ".join(f"s{k + 1} = s{k} + 0.1*f(s{k}, y)" for k in range(200))
    assert len(read(f"s0 = x; {steps}; s200 < 1").calls.places) == 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("f(x, y)", "a comparison is missing"),
        ("f(x, y) = 0", "'f' is a model.*=="),
        ("x = 1", "'x' is a variable.*=="),
        ("z = 1; x > 0", "nothing reads z"),
        ("V(a) = V(a); V(x) > 0", "V is defined by itself"),
        ("V(a) = a; V(x, y) > 0", "V takes 1 argument, but has 2"),
        ("f(x, y, 1) > 0", "f takes 2 inputs, but is given 3"),
        ("f > 0", "f lacks its parentheses"),
        ("k(x) > 0", "unknown function 'k'.*k=model.onnx"),
        ("f(x, z) > 0", "unknown name 'z'"),
        ("f(v + x) > 0", "not clear whether x is a vector or one number"),
        ("g(v)[2] > 0", "numbered from 0 to 1"),
        ("v[-1] > 0", "an index is needed"),
        ("x[1] > 0", "it is one number"),
        ("w > v", "v has 2 entries, beside a vector of 3"),
        ("diff(f(x, y)) > 0", "diff lacks a variable"),
        ("diff(f(x, y), 2*x) > 0", "diff lacks a variable"),
        ("D(a, b) = diff(f(a, b), a); D(x, x) > 0", "diff lacks a variable"),
        ("D(a) = diff(f(a), a[0]); D(v) > 0", "diff lacks a variable"),
        ("norm(v, 2) >= 1.5", "norm takes no order"),
        ("p = 1; norm(x - y, p) >= 1", "norm takes no order"),
        ("sum(v, 1) >= 1", "sum takes no order and no axis"),
        ("x > 0 -> f(x, y) > 0", "if a then b"),
        ("if x > 0 then f(x, y) > 0", "if a then b"),
        ("f(x, y) =< 1", "write <="),
        ("f'(x, y) > 0", "a derivative is written"),
        ("argmax(g(v)) == 0", "compare the outputs"),
        ("grad(a) = 2*a; grad(z) > 0", "unknown name 'z'"),
        ("diff(g(v), v) > 0", "diff has two vectors"),
        ("diff(step(x), x) >= 0", "step may jump"),
        ("diff(where(x > 0.5, 0, 1), x) >= 0", "may jump"),
        ("diff(g(x, y)[0], x, x) >= 0", "smooth activations"),
        ("diff(abs(x - 0.5), x, x) >= 0", "no second derivative"),
        ("diff(f(x, y), x, x, x) >= 0", "more than twice"),
    ],
)
def test_refusals_name_their_cause(text, message):
    with pytest.raises(FormulaError, match=message):
        read(text, [*RANGES, "w[0:3]=0:1"])


def test_two_variables_in_one_range_make_no_vector():
    with pytest.raises(ProvenetError, match="names another variable"):
        read("x < 2", ["x=0:1,y=2:3"])


@pytest.mark.parametrize(
    "text",
    [
        "f(" * 200 + "x" + ", y)" * 200 + " > 0",
        "A0(a) = sin(a); " + "".join(f"A{k + 1}(a) = A{k}(sin(a)) + A{k}(cos(a)); " for k in range(25)) + "A25(x) > 0",
        " + ".join(f"f(x, {k})" for k in range(101)) + " > 0",
        "diff(wide(z), z) > 0",
    ],
    ids=["nested", "doubling", "calls", "gradient"],
)
def test_a_statement_past_a_limit_is_refused(text, monkeypatch):
    monkeypatch.setattr("provenet.core.limits.FORMULA_CHARACTERS", 2000)
    monkeypatch.setattr("provenet.core.limits.STATEMENT_CALLS", 100)
    with pytest.raises(LimitError):
        read(text, [*RANGES, "z=0:1"])


def test_ranges_keep_their_exact_ends():
    variables = read_variables({"x": "0.1:pi", "v": np.array([[0.1, 1], [2, 3]]), "w": ["0:1", (2, 3)]}, {})
    x, v = variables.sides[:2]
    assert variables.names == ("x", "v[0]", "v[1]", "w[0]", "w[1]")
    assert x.low == x.inner_low == fmpq(1, 10) < v.low and x.inner_high < x.high


@pytest.mark.parametrize(
    ("on", "message"),
    [
        ("0:1", "name the variable"),
        (["x=0:1", "x=1:2"], "x has two ranges"),
        (["x[0:2]=0:1", "x[1]=1:2"], r"x\[1\] has two ranges"),
        (["x[1]=0:1"], r"x\[0\] has no range"),
        (["x[0:3]=0:1,0:2"], "3 entries, but 2 ranges"),
        (["x[2:2]=0:1"], "no entries"),
        (["x[0:999999999]=0:1"], "past the limit"),
        (["x=1:0"], "reversed"),
        (["pi=0:1"], "cannot name a variable"),
        (["f=0:1"], "cannot name a model"),
    ],
)
def test_bad_ranges(on, message):
    with pytest.raises(ProvenetError, match=message):
        read("1 > 0", on)


@pytest.mark.parametrize(
    "text", ["abs(x - y) <= 0.25", "max(x, y) > min(v) + 0.25", "abs(x) == abs(y - 1)", "sum(abs(v - 0.5)) != x"]
)
def test_plain_atoms_say_the_same(text):
    claim, points = read(text).claim, np.indices((5,) * 4).reshape(4, -1).T / 4
    plain = with_plain_atoms(claim)
    assert all(arg.kind == "variable" for atom, _ in plain.atoms() for arg in atom.args)
    assert (plain.holds_at(points) == claim.holds_at(points)).all() and 0 < claim.holds_at(points).mean() < 1
