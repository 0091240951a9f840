import math
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from checker.networks.oracle import BITS, outputs_at, real
from flint import arb, fmpq

from provenet.checker import CannotJudge
from provenet.checker.formula.enclosures import enclose, lower_bound, ranges_of, slope_of
from provenet.checker.formula.expression import nodes
from provenet.checker.formula.intervals import Interval, exact
from provenet.checker.formula.parser import Text, expression
from provenet.checker.formula.series import taylor
from provenet.checker.formula.vocabulary import DEFINED, PRIMITIVE

pytestmark = pytest.mark.usefixtures("precise")

CALLS = [f"{name}(x)" for name in sorted(PRIMITIVE)] + ["x^3", "x^-2", "x^1.5", "x^0.3", "x^-pi", "2^x", "x^x"]
CALLS += ["max(x, 1 - x, 0.7)", "where(x > 0.3, x^2, -x)", "sin(x)*exp(-x)/(3 + x)", "abs(x^2 - 1)*sqrt(1 + cos(x))"]
SPELLED = {"exprel(x)": "(exp(x) - 1)/x", "logrel(x)": "log(1 + x)/x"}
SLACK = mpmath.mpf(2) ** -500  # The oracle's own rounding, far below the checker's.


def cells(seed, count):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        start, width = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 0.9), 10 ** rng.uniform(-3, 0.7)
        yield (
            float(start),
            float(start + width),
            [float(start + width * share) for share in (0, *sorted(rng.random(3)), 1)],
        )


def holds(interval, value):
    with mpmath.workprec(BITS):
        return real(interval.low) - SLACK * abs(value) <= value <= real(interval.high) + SLACK * abs(value)


@pytest.mark.parametrize("formula", CALLS)
def test_ranges_slopes_lower_bounds_and_taylor_models_hold_the_true_values(formula):
    order, tried = nodes(expression(formula, ["x"])), 0
    for low, high, points in cells(CALLS.index(formula), 25):
        cell = Interval.of(low, high)
        ranges = ranges_of(order, [cell])
        found = [(x, y[0]) for x in points if (y := outputs_at(SPELLED.get(formula, formula), ["x"], [x]))]
        if order[-1] not in ranges or not found:
            continue
        tried += 1
        least, model = lower_bound(order, {0: cell}, fmpq(10) ** 99), taylor(order, cell)
        for x, y in found:
            assert holds(Interval(least, ranges[order[-1]].high), y)
            assert holds(Interval.around(model(arb((2 * exact(x) - cell.low - cell.high) / cell.width))), y)
        if slope := slope_of(order, ranges, 0):
            with mpmath.workprec(BITS):
                for (x0, y0), (x1, y1) in pairwise(found):
                    assert holds(slope.widened(fmpq(1, 2**400)), (y1 - y0) / (mpmath.mpf(x1) - x0))
    assert tried >= 3


@pytest.mark.parametrize("formula", CALLS)
def test_a_taylor_model_is_tight_on_a_small_cell(formula):
    start = 1.25 if formula == "acosh(x)" else 0.375
    model = taylor(nodes(expression(formula, ["x"])), Interval.of(start, start + 2**-8))
    assert model(arb(0.5)).rad() < 1e-15


@pytest.mark.parametrize("name", ["sinc", "exprel", "logrel"])
def test_a_limit_is_enclosed_across_zero(name):
    order, cell = nodes(expression(f"{name}(x)", ["x"])), Interval.of(-(2.0**-6), 2.0**-5)
    model = taylor(order, cell)
    assert 1 in Interval.around(model(arb(fmpq(-1, 3)))) and model(arb(0)).rad() < 1e-12
    assert holds(Interval.around(model(arb(1))), outputs_at(SPELLED.get(f"{name}(x)", "sinc(x)"), ["x"], [2.0**-5])[0])
    assert enclose(order[-1], [Interval.of(0)]) == Interval.of(1)


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("1/x", -1, 1),
        ("log(x)", 0, 1),
        ("sin(1/x)", 0, 1),
        ("tan(x)", 1, 2),
        ("gamma(x)", -1.5, -0.5),
        ("atanh(x)", 0, 1),
    ],
)
def test_a_pole_leaves_no_enclosure(formula, low, high):
    assert enclose(expression(formula, ["x"]), [Interval.of(low, high)]) is None


def test_bounds_that_are_attained_are_not_lost():
    for formula, low, high in [("x/3", 0, 1), ("sqrt(x - 2)", 0, 1), ("(x - 1)^2", 0, 4), ("cos(2*x)", -1, 1)]:
        assert enclose(expression(formula, ["x"]), [Interval.of(0, 3)]) == Interval.of(low, high)


MEANINGS = {
    name: getattr(math, name)
    for name in ["exp2", "log2", "log10", "expm1", "log1p", "erfc", "ceil", "trunc", "fmod", "copysign"]
}
MEANINGS |= {name: getattr(math, name) for name in ["atan2", "hypot", "radians", "degrees", "pow"]}
MEANINGS |= {
    name: getattr(mpmath, name) for name in ["sec", "csc", "cot", "sech", "csch", "coth", "sigmoid", "sign", "frac"]
}
MEANINGS |= {f"{name}d": lambda x, name=name: getattr(math, name)(math.radians(x)) for name in ("sin", "cos", "tan")}
MEANINGS |= {
    "relu": lambda x: max(x, 0),
    "clip": np.clip,
    "fdim": lambda x, y: x - y if x > y else 0,
    "fma": lambda x, y, z: x * y + z,
    "square": np.square,
    "rsqrt": lambda x: 1 / math.sqrt(x),
    "exp10": lambda x: 10**x,
    "logit": lambda x: math.log(x / (1 - x)),
    "silu": lambda x: x / (1 + math.exp(-x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "mish": lambda x: x * math.tanh(np.logaddexp(0, x)),
    "gelu": lambda x: x * mpmath.ncdf(x),
    "elu": lambda x: x if x > 0 else math.expm1(x),
    "round": lambda x: math.copysign(math.floor(abs(x) + 0.5), x),
    "mod": lambda x, y: x % y,
    "heaviside": lambda x, y=0.5: np.heaviside(x, y),
}


@pytest.mark.parametrize(("name", "count"), DEFINED)
def test_a_defined_function_has_its_usual_meaning(name, count):
    call, tried = expression(f"{name}({', '.join('abc'[:count])})", "abc"), 0
    for point in np.random.default_rng(0).choice([-2.5, -0.75, 0.0, 0.25, 0.5, 1.5], (40, count)).tolist():
        try:
            expected = float(MEANINGS[name](*point))
        except (ValueError, ZeroDivisionError):
            continue
        if (found := enclose(call, [Interval.of(x) for x in point])) and (name != "atan2" or any(point)):
            tried += 1
            assert float(found.low) == pytest.approx(expected, abs=1e-12), point
    assert tried >= 5


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("-x^2", "-(x*x)"),
        ("2^3^2 + x**-1", "512 + 1/x"),
        ("x/2*y", "(x*y)/2"),
        ("(2 - 2*x)*y", "-2*y*[x - 1]"),
        ("e^x*x^y", "EXP(x)*exp(y*ln(x))"),
        ("x^.5e0 + 0.1*PI", "sqrt(x) + π/10"),
        ("max(x, max(1, y), 2, x)", "fmax(2, y, x)"),
        ("cos(acos(sin(x)))", "sin(x)"),
        ("where(not x < 1 && y <= 2, 3, 4)", "where(2*x >= 2, where(y > 2, 4, 3), 4)"),
        ("where(0 < x < 1 or (y) == 2, 3, 4)", "where(x > 0, where(x < 1, 3, y != 2, 4, 3), y != 2, 4, 3)"),
        ("u = v\n + 1\nv = 2*x;", "[2*x + 1]"),
    ],
)
def test_texts_that_are_the_same(first, second):
    assert expression(first, "xy") is expression(second, "xy")


@pytest.mark.parametrize(
    ("first", "second"),
    [("sqrt(x^2)", "x"), ("sqrt(x)^2", "x"), ("cos(acos(x))", "x"), ("where(x > 0, 1, 2)", "where(x >= 0, 1, 2)")],
)
def test_texts_that_differ(first, second):
    assert expression(first, "xy") is not expression(second, "xy")


def test_outputs_conditions_and_equations():
    text = Text("r = x + 1; u = r*y; r; x", "xy")
    assert [name for name, _ in text.outputs()] == ["u", "r", None]
    (condition,) = Text("r < y", "xy", text).conditions()
    assert [enclose(condition, [Interval.of(1), Interval.of(y)]).low for y in (2, 3)] == [0, 1]
    assert Text("s = x^2; y = s + 1", "xy").equation() is expression("y - x^2 - 1", "xy")


BAD = [
    "",
    "x +",
    "2x",
    "x²",
    "(x]",
    "z",
    "sin(x, y)",
    "x < 1",
    "where(x, 1, 2)",
    "x = 1",
    "a = b; b = a",
    "1/0",
    "x;;y",
]
BAD += ["x^1001", "9^999^999", "1e999999", "(" * 200 + "x" + ")" * 200, "x+" * 100_001, "(x < 1) + 1", "e = 2; e*x"]


@pytest.mark.parametrize("text", BAD, ids=lambda text: text[:20])
def test_a_text_that_is_no_formula_is_not_judged(text):
    with pytest.raises(CannotJudge):
        expression(text, "xy")
