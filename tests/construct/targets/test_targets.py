import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import sympy

from provenet import DomainError, ProvenetError
from provenet.construct import Smooth
from provenet.construct.targets.target import read_target
from provenet.formula.sampling import sample

X, Y = sympy.symbols("x y", real=True)
UNIT = {"x": (-1, 1)}


def in_mpmath(formula, *symbols):
    names = {"x": X, "y": Y, "sigmoid": lambda z: 1 / (1 + sympy.exp(-z)), "max": sympy.Max}
    return sympy.lambdify(symbols, sympy.sympify(formula, names, rational=True), "mpmath")


@pytest.mark.parametrize(
    "formula",
    [
        "tan(x*y) + erf(x - y) + sigmoid(3*x)*tanh(y)",
        "asin(x/2)*acos(y/3) + atan(x^2*y)",
        "log(2 + x*y)/sqrt(3 + x) + sinh(x)*cosh(y)",
        "(2 + x)^(-pi) + (2 + y)^x + abs(x + y - 5)*max(x^2, y + 4)",
        "abs(x - y)^3.5 + max(x, 0)^4 + abs(y)^5 + max(x + y, 0)^4.5",
    ],
)
def test_derivatives_agree_with_mpmath(formula):
    f, value = read_target(formula, {"x": (-1, 1), "y": (-1, 1)}), in_mpmath(formula, X, Y)
    for index, point in itertools.product([(1, 0), (0, 1), (1, 2)], [(0.3, -0.7), (-0.6, 0.4)]):
        with mp.workprec(200):
            expected = float(mp.diff(value, point, index))
        assert sample([f.derivative(index)], np.array([point]))[0, 0] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    ("formula", "order"),
    [
        ("abs(x)", 1),
        ("sqrt(x^2)", 1),
        ("max(x, x^2)", 1),
        ("acos(cos(4*x))", 1),
        ("sqrt(1 - x^2)", 1),
        ("abs(x)^1.5", 2),
        ("max(x, 0)^2", 2),
        ("abs(x)^3", 3),
        ("x + abs(x - 0.123)/10^30", 1),
    ],
)
def test_a_kink_is_never_differentiated(formula, order):
    f = read_target(formula, UNIT)
    assert math.isfinite(f.remainder(order - 1, [0.1]))
    assert f.remainder(order, [0.1]) == f.remainder(order + 1, [0.1]) == math.inf


@pytest.mark.parametrize(
    ("formula", "exponent", "rough"),
    [
        ("sin(5*x)", 1, 0),
        ("exp(-10^6*(x - 0.3)^2)", 1, 0.3007),
        ("abs(x)^0.25*exp(x)", 0.25, 0),
        ("sqrt(sqrt(x + 1))", 0.25, -1),
        ("1/(1 + sqrt(abs(x)))", 0.5, 0),
        ("(1 + sqrt(abs(x)))^2.5", 0.5, 0),
        ("exp(asin(x))", 0.5, 1),
    ],
)
def test_the_modulus_holds_and_is_near_the_truth(formula, exponent, rough):
    modulus, value = read_target(formula, UNIT).modulus(), in_mpmath(formula, X)
    assert modulus.exponent == exponent
    ratios = []
    with mp.workprec(200):
        for x, step in itertools.product([rough, *np.linspace(-1, 1, 41)], [2.0**-30, 2.0**-10, 0.25]):
            other = mp.mpf(x) + (step if x <= 0.5 else -step)
            ratios.append(abs(value(mp.mpf(x)) - value(other)) / modulus([step]))
    assert 0.25 < max(ratios) <= 1


def test_the_remainder_is_sharp_for_a_power():
    assert 0.5**2.5 <= read_target("x^2.5", {"x": (0, 1)}).remainder(2, [0.5]) < 1.001 * 0.5**2.5
    assert 27 <= read_target("(x + y)^3", {"x": (0, 9), "y": (0, 9)}).remainder(2, [1, 2]) < 27.001


def test_an_exponent_that_is_not_known_closely_gives_no_modulus():
    assert read_target("abs(x)^(0.5 + sin(10^100*pi + 1)/10)", UNIT).modulus() is None


def test_sympy_is_a_formula_and_a_callable_is_assumed():
    assert read_target(sympy.sin(X), {X: (0, sympy.pi)}).basis == "proved"
    stated = read_target(Smooth(np.sin, constant=2, order=3, exponent=0.5), UNIT)
    assert stated.basis == "assumed" and "2.0 |x - y|^0.5" in stated.assumptions[0]
    assert stated.modulus() is None and stated.modulus((3,)).exponent == 0.5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: read_target(np.sin, UNIT), "state its smoothness"),
        (lambda: read_target("x; x^2", UNIT), "one formula at a time"),
        (lambda: read_target("x", {"x": (1, 1)}), "single point"),
        (lambda: Smooth("x", constant=1), "takes a Python function"),
        (lambda: Smooth(np.sin, constant=math.nan), "constant must"),
        (lambda: Smooth(np.sin, constant=1, exponent=1.5), "exponent must"),
        (lambda: Smooth(np.sin, constant=1, order=-1), "order must"),
        (lambda: Smooth(np.sin, constant=1, order=1, radius=1), "without order"),
        (lambda: read_target(Smooth(math.sin, constant=1), UNIT).sample(np.zeros((3, 1))), "vectorize"),
        (lambda: read_target(Smooth(lambda x: 1j * x, constant=1), UNIT).sample(np.zeros((3, 1))), "real value"),
    ],
)
def test_bad_targets_are_refused(make, message):
    with pytest.raises(ProvenetError, match=message):
        make()


def test_a_value_that_is_not_finite_is_refused():
    with pytest.raises(DomainError, match=r"no finite value"):
        read_target(Smooth(lambda x: x + np.nan, constant=1), UNIT).values(np.zeros((1, 1)))
