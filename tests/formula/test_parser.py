import random

import pytest
from flint import fmpq
from formula.random_formulas import random_formula
from formula.reference import real, reference

from provenet import FormulaError, LimitError
from provenet.core import limits
from provenet.formula.enclosure import enclose
from provenet.formula.expression import number
from provenet.formula.parser import parse
from provenet.numerics.interval import Interval


def read(text):
    return parse(text, "xyz").outputs


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", fmpq(1, 10)),
        (".5e-2", fmpq(1, 200)),
        ("1.E3", 1000),
        ("0.1 + 0.2 - 0.3", 0),
        ("1e-400*1e400", 1),
        ("1 + 2*3", 7),
        ("1 - 2 - 3", -4),
        ("8/4/2", 1),
        ("1/2*4", 2),
        ("-2^2", -4),
        ("(-2)^2", 4),
        ("2^3^2", 512),
        ("2^-1*4", 2),
        ("2*-3", -6),
        ("2 - -3", 5),
        ("(-1)^1000001", -1),
        ("clip(5, 0, 1) + min(2, 3, -1) + relu(-4) + abs(-7)", 7),
    ],
)
def test_arithmetic_is_exact_and_has_the_usual_precedence(text, value):
    assert read(text) == (number(value),)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("x**2", "x^2"),
        ("x\u00b2 + y\u207b\u00b9", "x^2 + 1/y"),
        ("x.^2 .* y ./ z", "x^2*y/z"),
        ("2\u00d7\u03c0 \u2212 x", "2*pi - x"),
        ("[x + y]*{z}", "(x + y)*z"),
        ("LN(x) + arctan(y)", "log(x) + atan(y)"),
        ("e^x", "exp(x)"),
        ("x^0.5", "sqrt(x)"),
        ("x, y", "x; y"),
        ("[x, max(y, z)]", "x; max(y, z)"),
    ],
)
def test_other_spellings(text, plain):
    assert read(text) == read(plain)


def test_a_variable_may_be_called_e():
    assert parse("e^2", ["e"]).outputs == read("x*x")


def test_simplification_keeps_the_value_of_random_formulas():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text, point = random_formula(rng, "xyz", rng.randint(1, 6)), [rng.uniform(-1, 1) for _ in "xyz"]
        try:
            truth = reference(text, "xyz")(*point)
        except ArithmeticError:
            continue
        low, high = enclose(*read(text), dict(enumerate(map(Interval.of, point)))).floats()
        assert real(low) <= truth <= real(high), text
        assert high - low <= 1e-15 * max(1, abs(truth)), text
        compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("2x", 2, "write 2*x"),
        ("x (y)", 3, "missing operator"),
        ("sin x", 1, "write sin(x)"),
        ("1 + sin^2(x)", 5, "write sin(x)^2"),
        ("x + ", 4, "ends too early"),
        ("x * * y", 5, "unexpected '*'"),
        ("1 + sin(x", 8, "unclosed '('"),
        ("x)", 2, "unexpected ')'"),
        ("(x]", 3, "unexpected ']'"),
        ("|x|", 1, "abs(x)"),
        ("x < y", 3, "where(x > 0, a, b)"),
        ("0,5*x", 2, "ambiguous comma"),
        ("x/(y - y)", 2, "division by zero"),
        ("0^-1", 2, "division by zero"),
        ("x + t", 5, "give it a range, such as t=0:1"),
        ("xy", 1, "write x*y"),
        ("X", 1, "did you mean x?"),
        ("sinn(x)", 1, "did you mean sin?"),
        ("zeta(x)", 1, "the functions are"),
        ("np.sin(x)", 1, "no prefix"),
        ("f(x) = x", 6, "as in f = ..."),
        ("log(x, 2)", 1, "takes one argument"),
        ("max(x)", 1, "two or more"),
        ("__import__('os')", 1, "unknown function"),
    ],
)
def test_an_error_names_its_place_and_its_cure(text, position, words):
    with pytest.raises(FormulaError) as caught:
        read(text)
    message, shown, caret = str(caught.value).splitlines()
    assert f"at position {position}" in message and words in message
    assert shown == f"  {text}" and caret == " " * (position + 1) + "^"


def test_an_error_in_a_long_formula_shows_its_surroundings_without_control_characters():
    with pytest.raises(FormulaError) as caught:
        read("x + " * 1000 + "\x1b[2J" + " + x" * 1000)
    assert "position 4001" in str(caught.value) and len(str(caught.value)) < 200 and "\x1b" not in str(caught.value)


def test_an_empty_formula():
    with pytest.raises(FormulaError, match="empty"):
        read("  ")


@pytest.mark.parametrize(
    "text",
    [
        "9^9^9^9",
        "1e999999999",
        "1" * 10_000,
        "x^1001",
        "(x^1000)^1000",
        "((1e4000*x)^1000)^1000",
        "+".join(f"1/{n}^900" for n in range(2, 400)),
        "(" * 5000 + "x" + ")" * 5000,
        "sin(" * 5000 + "x" + ")" * 5000,
        "x" + "^x" * 5000,
        "x;" * (limits.VARIABLES + 1),
        "x+" * limits.FORMULA_CHARACTERS,
    ],
    ids=lambda text: text[:16],
)
def test_a_formula_past_a_limit_is_refused(text):
    with pytest.raises(LimitError, match="limit"):
        read(text)


def test_long_and_deep_formulas_within_the_limits_are_read():
    assert read("+".join(["x"] * 10_000)) == read("10000*x")
    assert read("-" * 10_000 + "x") == read("(" * limits.FORMULA_NESTING + "x" + ")" * limits.FORMULA_NESTING)
