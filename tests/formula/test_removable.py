"""A rewritten formula equals the written one where that has a value, and its limit elsewhere. mpmath is the judge."""

import os
import random
from fractions import Fraction

import pytest
from formula.random_formulas import random_formula
from formula.reference import mp, real, reference

from provenet import Box, DomainError, ProvenetError
from provenet.formula.domain import require_defined
from provenet.formula.enclosure import enclose
from provenet.formula.parser import parse
from provenet.formula.removable import limits_taken, without_removable_singularities
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import down, up

BOTH, UNIT, ABOVE = (-1.0, 1.0), (0.0, 1.0), (0.5, 2.0)


def extension(text, *sides):
    """The ends of the extended formula's enclosure at a point. Raises `DomainError` if something is left to refuse."""
    box = Box(*zip(*sides, strict=True), tuple("xy"[: len(sides)]))
    formula = without_removable_singularities(parse(text, box.names), box)
    require_defined(formula.conditions, box, box)

    def at(point):
        value = enclose(formula.outputs[0], dict(enumerate(map(Interval.of, point))))
        return down(value.low), up(value.high)

    return at


def assert_extends(text, sides, singular, rng):
    at, truth = extension(text, *sides), reference(text, "xy"[: len(sides)])
    for closeness in (0, 0, 0, 8, 30):
        point = [s + (rng.uniform(*side) - s) / 2**closeness for s, side in zip(singular, sides, strict=True)]
        low, high = at(point)
        # The reference cancels up to 150 of its 400 bits, and the enclosure may be an exact float.
        assert low - mp.ldexp(1, -200) <= truth(*point) <= high + mp.ldexp(1, -200)
        assert high - low <= 1e-12 * (1 + abs(low))
    low, high = at(singular)
    for _ in range(4):
        near = [real(s) + mp.ldexp(rng.uniform(*side) - s, -70) for s, side in zip(singular, sides, strict=True)]
        assert abs(truth(*near) - low) <= 1e-8 * (1 + abs(low)) and high - low <= 1e-12 * (1 + abs(low))


@pytest.mark.parametrize(
    ("text", "sides", "singular"),
    [
        *(
            (text, [(-0.5, 0.5)], [0.0])
            for text in [
                "sin(x)/x", "x/(exp(x) - 1)", "(1 - cos(x))/x^2", "(x - sin(x))/x^3", "1/tanh(x) - 1/x", "x/tan(x)",
                "log1p(x)/x", "(sqrt(1 + x) - 1)/x", "erf(x)/x", "asin(x)/atan(x)", "(1 + x)^(1/x)", "sin(3*x)/sinh(x)",
                "x^3/expm1(x)", "(cbrt(1 + x) - 1)/x", "1/x - 1/expm1(x)", "x*log(abs(x))", "atanh(x)/asinh(x)",
                "(sin(x)/x - 1)/x^2", "x/x",
            ]
        ),
        ("x*log(x)", [UNIT], [0.0]),
        ("x^x", [UNIT], [0.0]),
        ("sqrt(x)*log(x)", [UNIT], [0.0]),
        ("x*log(x)^2", [UNIT], [0.0]),
        ("x*log(x) + (1 - x)*log(1 - x)", [UNIT], [1.0]),
        ("sin(sqrt(x))/sqrt(x)", [UNIT], [0.0]),
        ("(x^3 - 1)/(x - 1)", [ABOVE], [1.0]),
        ("log(x)/(x - 1)", [ABOVE], [1.0]),
        ("(x - y)/log(x/y)", [ABOVE, ABOVE], [1.25, 1.25]),
        ("(x - y)/(log(x) - log(y))", [ABOVE, ABOVE], [0.5, 0.5]),
        ("(exp(x) - exp(y))/(x - y)", [BOTH, BOTH], [0.25, 0.25]),
        ("(1 - exp(-x*y))/y", [BOTH, BOTH], [0.5, 0.0]),
        ("sin(x*y)^2/(x*y)^2", [BOTH, BOTH], [0.0, 0.0]),
        ("(x^y - 1)/y", [ABOVE, BOTH], [1.5, 0.0]),
        ("x*log(x/y)", [UNIT, ABOVE], [0.0, 1.0]),
        ("sin(sqrt(x^2 + y^2))/sqrt(x^2 + y^2)", [BOTH, BOTH], [0.0, 0.0]),
    ],
)  # fmt: skip
def test_the_limit_is_taken(text, sides, singular):
    assert_extends(text, sides, singular, random.Random(0))


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        *(
            (text, [BOTH])
            for text in [
                "1/x", "sin(x)/x^2", "cos(x)/x", "abs(x)/x", "x/abs(x)", "sqrt(x^2)/x", "abs(sin(x))/x", "atan(1/x)",
                "(sin(x) + 1e-300)/x", "sin(x)/(x - 1e-300)", "x*log(x)", "exp(-1/x)", "max(x, 0)/x", "log(abs(x))",
                "sqrt(1 - cos(x))/x", "(x - x)/(x - x + 0*x^2 + sin(x) - sin(x))", "where(x > 0, x, 2*x)/x",
                "(abs(x) + x)/(abs(x) + x)", "sin(1/x)", "x/(1 - cos(x))", "cbrt(x)/x",
                "atan2(x, x)", "atan2(x, x) + x*log(abs(x))", "x*log(abs(x)) + y0(abs(x))",
            ]
        ),
        ("log(x)", [UNIT]),
        ("(1 + x)*log(x)", [UNIT]),
        ("sqrt(x)/x", [UNIT]),
        ("sin(x)/(x*(x - 1))", [UNIT]),
        ("x/sin(x)", [(-1.0, 4.0)]),
        ("x^y", [UNIT, UNIT]),
        ("y*log(x)", [UNIT, UNIT]),
        ("x/y", [UNIT, UNIT]),
        ("x/(x + y)", [UNIT, UNIT]),
        ("x*y/(x^2 + y^2)", [BOTH, BOTH]),
        ("(x^2 - y^2)/(x^2 + y^2)", [BOTH, BOTH]),
        ("x^2*y/(x^4 + y^2)", [BOTH, BOTH]),
        ("x/sqrt(x^2 + y^2)", [BOTH, BOTH]),
        ("sin(x)/sin(y)", [BOTH, BOTH]),
        ("(x - y)/(x^2 - y^2)", [UNIT, UNIT]),
    ],
)  # fmt: skip
def test_a_pole_or_a_limit_that_depends_on_the_direction_stays(text, sides):
    with pytest.raises(ProvenetError, match=r"pole|zero|positive"):
        extension(text, *sides)


def test_only_a_rewritten_formula_is_said_to_take_a_limit():
    written = parse("sin(x)/x + 1/(x + 5)", "x")
    assert without_removable_singularities(written, Box((1.0,), (2.0,), ("x",))) is written
    (sentence,) = limits_taken(written, without_removable_singularities(written, Box((0.0,), (2.0,), ("x",))))
    assert "sin(x)/x" in sentence


def _smooth(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "y", "x*y", "(x + 2*y)", "(x/3 - 1/2)"])
    u, v = _smooth(rng, depth - 1), _smooth(rng, rng.randrange(depth))
    outer = rng.choice(["exp", "sin", "cos", "sinh", "cosh", "tanh", "atan", "expm1", "softplus", "sigmoid", "asinh"])
    positive = rng.choice(["log({})", "sqrt({})", "cbrt({})", "({})^-1", "({})^1.5", "({})^y"])
    return rng.choice([f"{outer}({u}/4)", positive.format(f"1 + ({u})^2"), f"({u})*({v})", f"({u} - {v})"])


_SEEDS = range(int(os.environ.get("PROVENET_FUZZ", 2)))


@pytest.mark.parametrize("seed", _SEEDS)
def test_random_difference_quotients_become_derivatives(seed):
    rng, taken = random.Random(seed), 0
    for _ in range(10):
        f, start = _smooth(rng, rng.randint(1, 2)), rng.choice(["0", "y", "1/4"])
        text = f"({f} - ({f.replace('exp', 'EXP').replace('x', f'({start})').replace('EXP', 'exp')}))/(x - {start})"
        try:
            assert_extends(text, [BOTH, BOTH], [0.5 if start == "y" else float(Fraction(start)), 0.5], rng)
            taken += 1
        except DomainError:
            continue
    assert taken >= 7


@pytest.mark.parametrize("seed", _SEEDS)
def test_whatever_random_quotient_is_accepted_has_that_limit(seed, monkeypatch):
    monkeypatch.setattr("provenet.formula.domain._obstacle_to.__defaults__", (4000,))
    rng, taken, refused = random.Random(seed), 0, 0
    vanishing = ["x", "sin(x)", "abs(x)", "x*y", "expm1(x)", "(x - y)", "(1 - cos(x))", "x^2", "tanh(x - y)", "y"]
    for _ in range(25):
        above, below = rng.choice(vanishing), rng.choice(vanishing)
        if rng.random() < 0.5:
            above = f"{rng.choice(['sin', 'atan', 'abs', 'sinh'])}({below})"
        text = f"{above}*({random_formula(rng, 'xy', 1)})/({below})"
        try:
            assert_extends(text, [(-0.5, 0.5)] * 2, [0.0, 0.0], rng)
            taken += 1
        except DomainError:
            refused += 1
    assert taken >= 3 and refused >= 3
