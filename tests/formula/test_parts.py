"""Named terms and outputs, and equations."""

import pytest

import provenet as pn
from provenet.formula.inputs import formula_text
from provenet.formula.parser import parse, parse_equation
from provenet.formula.ranges import read_ranges


def outputs(text):
    return parse(text, "xy").outputs


@pytest.mark.parametrize(
    ("text", "plain", "names"),
    [
        ("x; y", "x; y", None),
        ("s = x + y; s^2", "(x + y)^2", None),
        ("s = x + y; area = s*(s - x)", "(x + y)*y", ("area",)),
        ("area = s*s; s = x + y", "(x + y)^2", ("area",)),
        ("s = x + y; d = s - x; s; x*y", "y; x + y; x*y", ("d", "s", "y2")),
        ("[u = x, v = y]", "x; y", ("u", "v")),
        ("gamma = 1.4; y0 = x^gamma; y1 = y", "x^1.4; y", ("y0", "y1")),
        ("s = x + y\r\n\r\nu = s^2\n  v = sin(s)\n", "(x + y)^2; sin(x + y)", ("u", "v")),
        ("s = x + y;\ns^2\n2*s", "(x + y)^2; 2*(x + y)", None),
        ("u = x\n - y *\n 2 + max(x,\n y) + sin\n(x)", "x - 2*y + max(x, y) + sin(x)", ("u",)),
    ],
)
def test_names_are_written_into_the_outputs(text, plain, names):
    assert (outputs(text), parse(text, "xy").names) == (outputs(plain), names)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = y^2", "'x' is an input"),
        ("sin = x; sin + 1", "'sin' is a function"),
        ("e = x; 2*e", "'e' is a constant"),
        ("a = x; a = y", "'a' is defined twice"),
        ("a = a + x", "a is defined by itself .*`solve="),
        ("a = b; b = c; c = a + x; c", "defined by itself, through"),
        ("s = x; s; s", "s names two outputs"),
        ("y1 = x; y", "y1 names two outputs"),
        ("x^2 + z = y", "no plain name .*`solve="),
        ("a = y = x", "at most one ="),
        ("a = ; x", "unexpected ';'"),
        ("a = x\n(1 + y)", "missing operator"),
        ("2\nx", "or ; between parts"),
        ("gamma = 2; gamma(x)", r"gamma\*\(...\) for a product, or tgamma"),
        ("L = x; l + 1", "did you mean L"),
    ],
)
def test_a_slip_is_named(text, message):
    with pytest.raises(pn.FormulaError, match=message):
        parse(text, "xy")


def test_a_term_keeps_its_pole():
    with pytest.raises(pn.DomainError, match=r"log\(x\)"):
        pn.build("L = log(x); T = L - L + x", "-1:1")


def test_a_long_chain_of_terms_takes_no_recursion():
    text = "; ".join(f"t{k} = t{k + 1}*t{k + 1}/2 + sqrt(x)" for k in range(1100)) + "; t1100 = x"
    assert len(parse(text, "x").conditions) == 2200


def test_a_dictionary_names_its_formulas():
    assert formula_text({"s": "x + y", "k": 2, "area": "k*s"}) == "s = x + y; k = 2; area = k*s"
    assert parse(formula_text([{"s": "x + y", "q": "s^2"}, "s"]), "xy").names == ("q", "s")
    for bad in ({"a b": "x"}, {"a": "x; y"}, {"a": "b = x"}, {"a": " "}, {}):
        with pytest.raises(pn.FormulaError):
            parse(formula_text(bad), "xy")


def test_a_lone_variable_is_found_among_terms_and_unknowns():
    assert read_ranges("1:2", formula="L = log(adc); T = where(L > 0 and not L > 9, 1/L, 0)")[0].names == ("adc",)
    assert read_ranges("1:2", formula={"T": "gamma^2"})[0].names == ("gamma",)
    assert read_ranges("1:2", formula="w*exp(w) = a", unknowns=["w"])[0].names == ("a",)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("y*exp(y) = x", "y*exp(y) - x"),
        ("y = cos(x*y)", "y - cos(x*y)"),
        ("r = sqrt(y); 1/r == log(x*r)", "1/sqrt(y) - log(x*sqrt(y))"),
        ("x + y = 1\n(x - y)^3 = 2", "x + y - 1; (x - y)^3 - 2"),
    ],
)
def test_an_equation_is_left_minus_right(text, plain):
    assert parse_equation(text, "xy").outputs == outputs(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [("y^3 - x", "LEFT = RIGHT"), ("f = x*y", "nothing reads the term f"), ("x*y = 1 = 2", "one =")],
)
def test_what_is_no_equation_is_refused(text, message):
    with pytest.raises(pn.FormulaError, match=message):
        parse_equation(text, "xy")


def test_an_equation_has_the_conditions_of_both_sides():
    assert [each.source for each in parse_equation("1/x = log(y)", "xy").conditions] == ["1/x", "log(y)"]
