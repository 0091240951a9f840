import numpy as np
import pytest

from provenet import Box, DomainError
from provenet.formula.domain import require_defined, require_real_at
from provenet.formula.parser import parse


def caveats(text, low, high):
    box = Box((low, low), (high, high), ("x", "y"))
    return require_defined(parse(text, box.names).conditions, box, box)


@pytest.mark.parametrize(
    ("text", "low", "high", "words"),
    [
        ("1/x", -1.0, 2.0, "division by zero) at x = 0;"),
        ("1/(x - 0.3)", 0.0, 1.0, "at x = 0.3;"),
        ("(x - 0.3)^-2", 0.0, 1.0, "at x = 0.3;"),
        ("1/(x^2 - 0.6*x + 0.09)", 0.0, 1.0, "near x = 0.3"),
        ("1/(x^2 + y^2)", -1.0, 1.0, "at x = 0, y = 0;"),
        ("sin(x)/x", 0.0, 1.0, "0/0"),
        ("tan(x)", 0.0, 2.0, "pole at x = 1.57079633"),
        ("log(x)", 0.0, 1.0, "logarithm of zero or less at x = 0;"),
        ("x^y", 0.0, 1.0, "positive base"),
        ("x^(1/3)", -1.0, 1.0, "fractional power"),
        ("asin(2*x)", 0.0, 1.0, "outside [-1, 1]"),
        ("sqrt(0.5 - exp(-1e12*(x - 0.3)^2))", 0.0, 1.0, "root of a negative number"),
        ("x/sin(pi)", 0.0, 1.0, "too close to tell"),
    ],
)
def test_a_formula_without_a_value_is_refused_with_the_place(text, low, high, words):
    with pytest.raises(DomainError) as caught:
        caveats(text, low, high)
    assert words in str(caught.value)


@pytest.mark.parametrize("text", ["x/x", "0*log(x)", "sqrt(x) - sqrt(x)", "(1/x)^0", "1/(1/x)", "cos(acos(2*x))"])
def test_simplification_does_not_hide_a_fault(text):
    with pytest.raises(DomainError):
        caveats(text, -1.0, 1.0)


@pytest.mark.parametrize(
    "text", ["sqrt(1 - x^2)", "sqrt(x^2 + y^2)", "abs(x)^1.5", "asin(x*y)", "1/(x^2 - x + 0.2501)", "1/exp(-2000*x^2)"]
)
def test_a_formula_may_touch_or_near_the_edge_of_its_domain(text):
    assert caveats(text, -1.0, 1.0) == ()


def test_a_root_that_cannot_be_decided_leaves_a_caveat():
    assert caveats("sqrt(x^2 - 2*x*y + y^2)", 0.0, 1.0) == ("the bound holds wherever sqrt(x^2 - 2*x*y + y^2) is real",)


def test_samples_may_graze_the_edge_of_a_domain_but_not_cross_it():
    points = np.array([[0.0, 0.0], [0.707107, 0.707107], [-0.5, 0.0]])
    require_real_at(parse("sqrt(1 - x^2 - y^2)", "xy").conditions, points, "xy")
    for text in ("sqrt(x)", "x^log2(4)", "asin(x - 1)"):
        with pytest.raises(DomainError, match=r"at x = -0\.5"):
            require_real_at(parse(text, "xy").conditions, points, "xy")
