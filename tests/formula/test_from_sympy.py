import pytest

from provenet import FormulaError, build
from provenet.formula.from_sympy import sympy_text
from provenet.formula.parser import parse

sympy = pytest.importorskip("sympy")
x, y = sympy.symbols("x y")


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (x - 2 * y / 3, "x - 2*y/3"),
        (-((x + 1) ** 2) / (x - y), "-(x + 1)^2/(x - y)"),
        (0.1 * x + 1e-20, "0.1*x + 1e-20"),
        (sympy.Float("0.12345678901234567890123", 23) * x, "0.12345678901234567890123*x"),
        ((x**y) ** sympy.Rational(-1, 3), "(x^y)^(-1/3)"),
        (sympy.Rational(2, 3) ** x, "(2/3)^x"),
        (sympy.sqrt(sympy.Abs(x)) * sympy.pi + sympy.E, "sqrt(abs(x))*pi + e"),
        (sympy.Max(x, y, 0) - sympy.erf(sympy.exp(-x)), "max(x, y, 0) - erf(exp(-x))"),
    ],
    ids=str,
)
def test_an_expression_means_what_it_would_if_typed(expression, text):
    assert parse(sympy_text(expression), "xy").outputs == parse(text, "xy").outputs


@pytest.mark.parametrize(
    "expression",
    [sympy.zeta(x), sympy.I * x, sympy.oo, sympy.Function("sin")(x), sympy.Symbol("x + y"), sympy.Dummy("x")],
    ids=str,
)
def test_what_has_no_such_meaning_is_refused(expression):
    with pytest.raises(FormulaError, match="SymPy"):
        sympy_text(expression)


def test_an_undefined_function_alone_is_refused():
    with pytest.raises(FormulaError, match=r"g\(x\) is not supported"):
        build(sympy.Function("g")(sympy.Symbol("x")), on={"x": (0, 1)})
