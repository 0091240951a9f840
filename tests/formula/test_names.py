"""A name that the user gave never comes to mean something else."""

import pytest
from formula.reference import mp

import provenet as pn
from provenet.construct import compositional_network
from provenet.formula.parser import parse

sympy = pytest.importorskip("sympy")


def refusal(text):
    with pytest.raises(pn.FormulaError) as caught:
        parse(text, "xy")
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize("name", ["erfi", "expi", "sqr", "log100", "prelu"])
def test_no_other_function_is_offered(name):
    assert "did you mean" not in refusal(f"{name}(x)")
    assert "not available" in refusal(f"{name}(x)")


@pytest.mark.parametrize("method", ["auto", "spline"])
@pytest.mark.parametrize("name", ["e", "E", "pi", "Pi", "\u03c0", "sin", "ln"])
def test_a_symbol_without_a_range_is_no_constant(name, method):
    with pytest.raises(pn.FormulaError, match=f"symbol {name} is a variable|unknown name '{name}'"):
        pn.build(sympy.Symbol(name) * sympy.Symbol("x"), {"x": (0, 1)}, 1e-3, method=method)


@pytest.mark.parametrize("name", ["e", "E", "Pi", "sin"])
def test_a_symbol_with_a_range_is_a_variable_beside_the_constants(name):
    symbol = sympy.Symbol(name)
    built = pn.build(2 * symbol + sympy.E + sympy.pi, {symbol: (0, 1)}, 1e-9)
    assert abs(built.network([0.25])[0] - (0.5 + mp.e + mp.pi)) <= built.error.upper


def test_a_symbol_is_no_end_of_a_range():
    with pytest.raises(pn.FormulaError, match="symbol e"):
        pn.build("x", {"x": (0, sympy.Symbol("e"))})


def test_two_symbols_of_one_name_are_not_merged():
    x, other = sympy.Symbol("x"), sympy.Symbol("x", positive=True)
    for formula in (x - other, [x, other]):
        with pytest.raises(pn.FormulaError, match="two different SymPy symbols"):
            pn.build(formula, {"x": (0, 1)})


def test_a_variable_in_text_is_no_constant():
    assert pn.build("2*e", {"e": (0, 1)}).network([0.25])[0] == 0.5
    assert pn.build("E*e", {"E": (0, 1)}).network([1.0])[0] == pytest.approx(float(mp.e))
    with pytest.raises(pn.ProvenetError, match="cannot name a variable"):
        pn.build("2*pi", {"pi": (0, 1)})
    with pytest.raises(pn.FormulaError, match="not your E"):
        pn.build("e*x", {"E": (0, 1), "x": (0, 1)})
    with pytest.raises(pn.FormulaError, match="not your e"):
        compositional_network({"d": "e*x", "e": "x + 1", "f": "d + e"}, {"x": (0, 1)}, 1e-2)
