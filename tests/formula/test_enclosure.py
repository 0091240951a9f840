"""Interval enclosures of values and gradients, and the search for minima that rests on them."""

import random

import numpy as np
import pytest
from formula.random_formulas import random_formula, random_range
from formula.reference import SIDES, mp, real, reference

from provenet.formula.descent import FULL_EFFORT, Descent
from provenet.formula.enclosure import enclose, enclose_all, enclose_gradient
from provenet.formula.expression import nodes
from provenet.formula.parser import parse
from provenet.formula.sampling import sample
from provenet.numerics.interval import Interval, Unbounded
from provenet.operators.table import FUNCTIONS

OF_ONE_ARGUMENT = [*(f"{name}(x)" for name in FUNCTIONS), "x^3", "x^4", "x^-2", "x^-3", "x^0.3", "x^-pi", "relu(x)"]


def read(text):
    return parse(text, "xy").outputs[0]


def intervals_in_the_domain(text):
    rng, function = random.Random(text), reference(text)
    for _ in range(40):
        scale = rng.choice([1, 1, 8])
        low, high = sorted(rng.uniform(*SIDES.get(text, (-scale, scale))) for _ in range(2))
        try:
            function(low), function(high)
            yield low, high, enclose_all(nodes(read(text)), {0: Interval.of(low, high)})
        except ArithmeticError:
            continue


@pytest.mark.parametrize("text", OF_ONE_ARGUMENT)
def test_the_range_of_each_function_is_exact(text):
    cases = list(intervals_in_the_domain(text))
    near = {"silu(x)": -1, "gelu(x)": -1, "mish(x)": -1, "tgamma(x)": 1.5, "lgamma(x)": 1.5}.get(text)
    dips = [mp.findroot(lambda x: mp.diff(reference(text), x), near)] if near else []
    for low, high, enclosures in cases:
        turning_points = [x for x in (*(k * mp.pi / 2 for k in range(-6, 7)), *dips) if low < x < high]
        values = list(map(reference(text), [low, high, *turning_points]))
        least, most = enclosures[read(text)].floats()
        assert least <= min(values) and max(values) <= most
        assert (least, most) == pytest.approx((float(min(values)), float(max(values))), rel=1e-15)
    assert len(cases) >= 5


@pytest.mark.parametrize("text", OF_ONE_ARGUMENT)
def test_the_slope_and_the_float_value_of_each_function(text):
    function, order = reference(text), nodes(read(text))
    for low, high, enclosures in intervals_in_the_domain(text):
        if (text == "cbrt(x)" and low < 0 < high) or (text == "floor(x)" and low // 1 < high // 1):
            with pytest.raises(Unbounded):
                enclose_gradient(order, enclosures)
            continue
        least, most = enclose_gradient(order, enclosures)[0].floats()
        for x in np.linspace(low, high, 5).tolist():
            slope = mp.diff(function, x)
            assert least <= slope <= most
            at_point = enclose_gradient(order, enclose_all(order, {0: Interval.of(x)}))[0]
            assert at_point.floats() == pytest.approx((float(slope),) * 2, rel=1e-14)
            assert sample([read(text)], np.array([[x]])).item() == pytest.approx(float(function(x)), rel=1e-11)


@pytest.mark.parametrize(
    ("text", "low", "high"), [("1/x", 0, 1), ("x^-2", -1, 1), ("log(x)", 0, 1), ("tan(x)", 1, 5), ("x^-0.5", 0, 1)]
)
def test_a_pole_has_no_enclosure(text, low, high):
    with pytest.raises(Unbounded):
        enclose(read(text), {0: Interval.of(low, high)})


def test_a_crest_far_from_the_origin_is_seen():
    crest = float((2 * 10**14 + mp.mpf(0.5)) * mp.pi)
    assert enclose(read("sin(x)"), {0: Interval.of(crest - 0.5, crest + 0.5)}).floats()[1] == 1


def test_the_search_brackets_the_minimum_of_random_formulas():
    rng, compared = random.Random(0), 0
    for _ in range(80):
        text, ranges = random_formula(rng, "xy", 4), {index: random_range(rng) for index in range(2)}
        search = Descent(read(text), ranges)
        search.run(lambda: False, FULL_EFFORT // 200)
        points = [[rng.choice([*ends, rng.uniform(*ends)]) for ends in ranges.values()] for _ in range(20)]
        points.append([search.point.get(index, ends[0]) for index, ends in ranges.items()])
        try:
            values = [reference(text, "xy")(*point) for point in points]
        except ArithmeticError:
            continue
        assert search.bound <= min(values) and values[-1] <= search.best, text
        compared += 1
    assert compared > 60


@pytest.mark.parametrize(
    ("text", "minimum"),
    [("x^2 - x*y + y^2 - y", "-1/3"), ("-exp(-1e8*(x - 0.3)^2)*cos(y)", "-1"), ("max(x + y, -x) + abs(y)", "0")],
)
def test_the_search_closes_in(text, minimum):
    search = Descent(read(text), {0: (-1.0, 1.0), 1: (-1.0, 1.0)})
    assert search.run(lambda: search.best - search.bound < 1e-9)
    assert real(search.bound) <= reference(minimum, "")() <= real(search.best)
