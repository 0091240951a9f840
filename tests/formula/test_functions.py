"""Each named function means what it does in C, or in SciPy where C lacks it."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import special

import provenet as pn
from provenet.formula.definitions import DEFINITIONS, SPELLINGS
from provenet.formula.inputs import formula_text
from provenet.formula.parser import parse, parse_equation, parse_predicate
from provenet.formula.sampling import sample
from provenet.formula.vocabulary import ARITY

POSITIVE, SIGNED = (0.3, 0.9), (-2.5, -2.0, -0.75, 0.0, 0.5, 1.0, 2.25)
NONZERO = tuple(x for x in SIGNED if x)


def _each(names, points, source=math):
    return {f"{name}(x)": (getattr(source, name), points) for name in names.split()}


MEANINGS = {
    **_each("exp2 ceil trunc floor radians degrees cbrt erfc expm1 asinh", SIGNED),
    **_each("log1p atanh", POSITIVE),
    **_each("gamma lgamma", (-2.5, -0.75, 0.5, 2.25)),
    **_each("exp10 j0 j1 i0 i1", SIGNED, special),
    **_each("logit y0 y1 k0 k1 digamma", POSITIVE, special),
    **_each("square sign", SIGNED, np),
    "acosh(x)": (math.acosh, (1.5, 9.0)),
    "rsqrt(x)": (lambda x: x**-0.5, POSITIVE),
    "sec(x)": (lambda x: 1 / math.cos(x), SIGNED),
    "csc(x)": (lambda x: 1 / math.sin(x), NONZERO),
    "cot(x)": (lambda x: 1 / math.tan(x), NONZERO),
    "sech(x)": (lambda x: 1 / math.cosh(x), SIGNED),
    "csch(x)": (lambda x: 1 / math.sinh(x), NONZERO),
    "coth(x)": (lambda x: 1 / math.tanh(x), NONZERO),
    "sind(x)": (special.sindg, SIGNED),
    "cosd(x)": (special.cosdg, SIGNED),
    "tand(x)": (special.tandg, SIGNED),
    "round(x)": (lambda x: math.copysign(math.floor(abs(x) + 0.5), x), SIGNED),
    "frac(x)": (lambda x: x % 1, SIGNED),
    "heaviside(x)": (lambda x: np.heaviside(x, 0.5), SIGNED),
    "heaviside(x, y)": (np.heaviside, SIGNED),
    "pow(x, y)": (math.pow, POSITIVE),
    "hypot(x, y)": (math.hypot, SIGNED),
    "hypot(x, y, 2)": (lambda x, y: math.hypot(x, y, 2), SIGNED),
    "fdim(x, y)": (lambda x, y: max(x - y, 0), SIGNED),
    "fma(x, y, 2)": (lambda x, y: x * y + 2, SIGNED),
    "copysign(x, y)": (math.copysign, SIGNED),
    "fmod(x, y)": (math.fmod, (-2.0, -0.5, 1.0, 4.0)),
    "mod(x, y)": (lambda x, y: x % y, (-2.0, -0.5, 1.0, 4.0)),
    "atan2(x, y)": (math.atan2, NONZERO),
    "atan2(x, 2*x^2 - 1)": (lambda x: math.atan2(x, 2 * x**2 - 1), SIGNED),
    **{f"atan2(x, {c})": (lambda x, c=c: math.atan2(x, c), NONZERO) for c in (-1, 0, 2)},
    **{f"atan2({c}, x)": (lambda x, c=c: math.atan2(c, x), NONZERO) for c in (-1, 0, 2)},
    "lambertw(x)": (lambda x: special.lambertw(x).real, (-0.365, 0.0, 2.0)),
    "lambertw(x, -1)": (lambda x: special.lambertw(x, -1).real, (-0.365, -0.1)),
    "polygamma(2, x)": (lambda x: special.polygamma(2, x), POSITIVE),
    **{
        f"bessel{kind}({order}, x)": (partial(getattr(special, f"{kind}v"), order), POSITIVE)
        for kind in "jyik"
        for order in (-3, -2, -1.25, 0.5)
    },
}


@pytest.mark.parametrize("text", MEANINGS)
def test_a_function_has_its_usual_values(text):
    true, values = MEANINGS[text]
    points = [(x, y) for x in values for y in values] if ", y" in text else [(x,) for x in values]
    found = sample(parse(text, "xy").outputs, np.array(points))[:, 0]
    np.testing.assert_allclose(found, [true(*point) for point in points], rtol=1e-13, atol=1e-15)


def test_every_definition_is_tested_and_every_spelling_is_a_function():
    assert {(text.partition("(")[0], text.count(",") + 1) for text in MEANINGS} >= DEFINITIONS.keys()
    assert SPELLINGS.keys() <= ARITY.keys()


@pytest.mark.parametrize(
    ("text", "on"),
    [
        *((f"{name}(x)", "-0.5:0.5") for name in ("erfc", "expm1", "log1p", "cbrt", "asinh", "atanh", "j1", "i0")),
        *((f"{name}(x)", "0.25:0.875") for name in ("lgamma", "digamma", "y0", "k1", "floor", "csc")),
        ("gamma(x)", "-1.875:-1.125"),
        ("acosh(x)", "1:3"),
        ("lambertw(x)", "-1/e:2"),
        ("lambertw(x, -1)", "-1/e:-0.1"),
        ("bessely(-1.25, x)", "0.5:2"),
        ("besselj(0.5, x)", "0:2"),
    ],
)
def test_a_function_builds(text, on):
    built = pn.build(text, on, 1e-2, method="compile")
    x = np.linspace(built.error.domain.lower[0], built.error.domain.upper[0], 101)[1:]
    assert (
        np.abs(built.network(x[:, None])[:, 0] - [MEANINGS[text][0](t) for t in x]).max() <= built.error.upper + 1e-15
    )


@pytest.mark.parametrize(
    ("text", "on", "message"),
    [
        ("gamma(x)", "-2.5:-1.5", "pole .*x = -2"),
        ("log1p(x)", "-1:0", "logarithm of zero or less at x = -1"),
        ("atanh(x)", "0:1", "outside"),
        ("acosh(x)", "0:2", "below 1"),
        ("lambertw(x)", "-1:0", "below -1/e"),
        ("lambertw(x, -1)", "-0.1:0", "not negative"),
        ("y0(x)", "0:1", "zero or less"),
        ("besselj(0.5, x)", "-1:1", "not whole"),
        ("sec(x)", "0:2", r"sec\(x\) has a pole"),
        ("atan2(x, x)", "-1:1", "both arguments are zero"),
        ("besselj(x, 1)", "0:1", "order first"),
        ("besselj(99, x)", "0:1", "limit of 50"),
        ("lambertw(x, 1)", "0:1", "branches 0 and -1"),
        ("polygamma(0.5, x)", "1:2", "order of 0, 1, 2"),
        ("hypot(x)", "0:1", "two or three arguments"),
        ("mod(x, 0)", "0:1", "division by zero"),
    ],
)
def test_what_has_no_value_is_refused(text, on, message):
    with pytest.raises(pn.ProvenetError, match=message):
        pn.build(text, on, 1e-2)


@pytest.mark.parametrize("name", ["gamma", "Gamma", "j0", "I0", "y1", "power", "sign", "kv"])
def test_a_variable_may_bear_the_name_of_a_special_function(name):
    assert parse(f"{name}^2/({name} - 1)", [name]).outputs == parse("x^2/(x - 1)", "x").outputs
    with pytest.raises(pn.FormulaError, match="ambiguous name"):
        parse(f"{name}(1 - {name})", [name])
    with pytest.raises(pn.FormulaError, match="give it a range"):
        parse(f"2*{name}", "x")


def test_sympy_means_the_same():
    s = pytest.importorskip("sympy")
    x, y = s.symbols("x y")
    unary = "gamma loggamma digamma erfc asinh atanh LambertW floor ceiling frac sign Heaviside sec coth"
    expressions = [
        *(getattr(s, name)(x) for name in unary.split()),
        *(bessel(-s.Rational(1, 3), x) for bessel in (s.besselj, s.bessely, s.besseli, s.besselk)),
        s.atan2(x, y),
        s.Mod(y, x) * s.Heaviside(y, 1) + s.polygamma(1, x) + s.LambertW(-x / 3, -1),
        s.Piecewise((x, (x > y) & ~(y < 0)), (2, s.Eq(x, 0.25) | s.Ne(y, 2)), (y**2, True)),
    ]
    for expression in expressions:
        parsed = parse(formula_text(expression, "xy"), "xy")
        for point in ((0.25, -1.5), (0.75, 0.0), (0.5, 2.0)):
            true = float(expression.subs({x: s.Rational(point[0]), y: s.Rational(point[1])}))
            assert sample(parsed.outputs, np.array([point])).item() == pytest.approx(true, rel=1e-13)
    assert parse_equation(formula_text(s.Eq(y * s.exp(y), x), "xy"), "xy").outputs == parse("y*e^y - x", "xy").outputs
    assert parse_predicate(formula_text(x**2 < y, "xy"), "xy") == parse_predicate("y > x^2", "xy")
    gamma = s.Symbol("gamma")
    assert parse(formula_text(s.gamma(gamma), ["gamma"]), ["gamma"]).outputs == parse("gamma(x)", "x").outputs
    assert parse(formula_text([s.Eq(gamma, x + 1), gamma**2], "x"), "x").outputs == parse("(x + 1)^2", "x").outputs
    with pytest.raises(pn.FormulaError, match="last case"):
        formula_text(s.Piecewise((x, x > 0)), "x")
    with pytest.raises(pn.DomainError):
        pn.build(s.loggamma(x), "-0.75:-0.25")
