"""Whole builds of chosen formulas: each bound survives an attempt to break it, and the networks are small."""

import math
import re

import numpy as np
import pytest
from compiler.refutation import assert_holds, compiled

import provenet as pn

UNIT, BOTH = (0, 1), (-1, 1)

FRANKE = (
    "0.75*exp(-((9*x-2)^2 + (9*y-2)^2)/4) + 0.75*exp(-(9*x+1)^2/49 - (9*y+1)/10)"
    " + 0.5*exp(-((9*x-7)^2 + (9*y-3)^2)/4) - 0.2*exp(-(9*x-4)^2 - (9*y-7)^2)"
)


def built_and_worst(text, on, tol, points=(), **options):
    built = compiled(text, on, tol, **options)
    assert built.error.upper <= tol and built.error.basis == "proved"
    return built, assert_holds(built, text, options.get("side"), points=points)


@pytest.mark.parametrize(
    ("text", "on", "tol", "size"),
    [
        ("sin(x)*exp(-y^2)", {"x": (0, "pi"), "y": BOTH}, 1e-6, 640),
        (FRANKE, {"x": UNIT, "y": UNIT}, 1e-3, 400),
        (FRANKE, {"x": UNIT, "y": UNIT}, 1e-6, 1230),
        ("exp(x)", {"x": BOTH}, 1e-11, 1100),
        ("1/(1 + 25*x^2)", {"x": BOTH}, 1e-8, 940),
        ("sin(x) + exp(-((x - 0.31)/1e-4)^2)", {"x": BOTH}, 1e-6, 450),
        ("x*y; (x + 1)*(y - 2); (1 - x)*(1 - y)", {"x": UNIT, "y": UNIT}, 1e-6, 165),
        ("(x + y)^2*y; (2*x + 2*y - 1)^2*x", {"x": BOTH, "y": BOTH}, 1e-6, 460),
        ("sqrt(x)", {"x": UNIT}, 1e-6, 375),
        ("abs(x)^1.5", {"x": BOTH}, 1e-6, 300),
        ("asin(x)", {"x": BOTH}, 1e-6, 660),
        ("sqrt(sin(x))", {"x": (0, "pi")}, 1e-5, 400),
        ("sqrt(x^2 + y^2)", {"x": BOTH, "y": BOTH}, 1e-9, 180),
        ("sqrt(x*y)", {"x": UNIT, "y": UNIT}, 1e-4, 300),
        ("log(x)", {"x": (1e-12, 1e12)}, 1e-3, 620),
        ("sin(x)", {"x": (1e6, 1e6 + 1)}, 1e-6, 170),
        ("sin(1e20*x)", {"x": (0, 1e-20)}, 1e-6, 130),
        ("1e-200*x*y", {"x": UNIT, "y": UNIT}, 1e-206, 130),
        ("sin(100*x)", {"x": (0, 10)}, 1e-6, 290),
        ("cos(x)", {"x": (-1e9, 1e9)}, 1e-4, 280),
        ("acos(cos(x)) + sin(x)*cos(x)", {"x": (0, 500)}, 1e-6, 810),
        ("exp(sqrt(x^2 + y^2)); sqrt(sin(x)^2 + y^2) + exp(y)", {"x": BOTH, "y": BOTH}, 1e-4, 500),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_bound_holds_is_nearly_attained_and_takes_a_small_network(text, on, tol, size):
    built, worst = built_and_worst(text, on, tol)
    assert worst > 0.3 * built.error.upper
    assert built.network.size <= size


@pytest.mark.parametrize(("tol", "pieces"), [(1e-3, 39), (1e-6, 1203)])
def test_one_layer_is_near_the_fewest_pieces(tol, pieces):
    built, worst = built_and_worst("sin(x)", {"x": (0, "2*pi")}, tol, max_depth=1)
    assert built.network.depth == 1 and built.pieces <= pieces and worst > 0.98 * tol


@pytest.mark.parametrize("max_depth", [2, 3, 5, 9])
def test_a_limit_on_the_depth_is_kept(max_depth):
    built, _ = built_and_worst("exp(x*y) + abs(x)", {"x": BOTH, "y": BOTH}, 1e-4, max_depth=max_depth)
    assert built.network.depth <= max_depth


@pytest.mark.parametrize(("max_depth", "size"), [(12, 540), (17, 540), (30, 370)])
def test_a_limit_on_the_depth_rules_out_only_the_blocks_that_pass_it(max_depth, size):
    built, _ = built_and_worst("log(x)", {"x": (0.1, 10)}, 1e-6, max_depth=max_depth)
    assert built.network.depth <= max_depth and built.network.size <= size


def test_a_small_product_is_not_taken_from_a_large_one():
    built_and_worst("1e-12*(x + 1e6)^2*y; x^2", {"x": BOTH, "y": BOTH}, 1e-9)


@pytest.mark.parametrize(
    ("text", "side", "tol"), [("sqrt(x*y)", UNIT, 1e-6), ("(x - 1000)^2*y; (x - 1000.5)^2", (1000, 1001), 2.5e-12)]
)
def test_quartics_and_shared_sawteeth_do_not_raise_the_rounding_floor(text, side, tol):
    built_and_worst(text, {"x": side, "y": UNIT}, tol)


def test_a_sawtooth_is_not_shared_where_a_limit_on_the_depth_makes_that_dear():
    built, _ = built_and_worst("1e-7*x^2*y; (x - 1)^2", {"x": BOTH, "y": BOTH}, 1e-8, max_depth=4)
    assert built.network.size < 1000


@pytest.mark.parametrize(
    ("text", "peak"),
    [
        ("sin(x) + exp(-((x - 0.31)/1e-4)^2)", (0.31, 0)),
        ("x^2 + relu(1 - abs(x - 0.31)/1e-4)", (0.31, 0)),
        ("exp(-((x - 0.31)^2 + (y + 0.7)^2)*1e8)", (0.31, -0.7)),
    ],
)
def test_a_narrow_spike_is_not_missed(text, peak):
    around = [(peak[0] + step * 1e-5, peak[1]) for step in range(-30, 31)]
    built, _ = built_and_worst(text, {"x": BOTH, "y": BOTH}, 1e-3, around)
    assert built.network(peak)[0] > 0.99


@pytest.mark.parametrize(
    "text",
    ["3*x - y/7 + 0.1", "abs(x) + abs(y)", "max(x, y, 0.1) - min(x, 2*y)", "clip(pi*x + y, -1, e)", "5", "x - x"],
)
def test_a_piecewise_affine_formula_has_only_rounding(text):
    built, _ = built_and_worst(text, {"x": BOTH, "y": BOTH}, 0.1)
    assert built.error.approximation == 0 and built.error.upper < 2e-14 and built.network.size < 30


@pytest.mark.parametrize("precision", ["float64", "float32-io", "float32"])
@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize("text", ["sin(3*x)*y; sqrt(y)", "abs(x)", "x - 0.1", "7", "0"])
def test_a_one_sided_network_stays_on_its_side(text, side, precision):
    built_and_worst(text, {"x": BOTH, "y": UNIT}, 1e-3, side=side, precision=precision)


@pytest.mark.parametrize("side", [(1, 1), (0, 0), (0, 5e-324), (1e-310, 1e-300), (1, 1 + 2**-52), (1, 1 + 1e-9)])
def test_a_range_may_be_tiny_or_a_point(side):
    built_and_worst("sqrt(x)*y + exp(x); max(x, y)", {"x": side, "y": UNIT}, 1e-9)


@pytest.mark.parametrize(
    ("text", "side", "options"),
    [
        ("sin(x)", UNIT, {}),
        ("x^2", (0, 1e9), {}),
        ("x/3", UNIT, {"side": "above"}),
        ("exp(x)", UNIT, {"precision": "float32"}),
    ],
)
def test_a_tolerance_under_the_floor_is_refused_with_one_that_works(text, side, options):
    with pytest.raises(pn.ToleranceError, match="rounding floor") as caught:
        compiled(text, {"x": side}, 1e-20, **options)
    attainable = caught.value.attainable
    assert float(re.findall(r"about (\S+)", str(caught.value))[0]) == attainable
    built_and_worst(text, {"x": side}, attainable, **options)
    with pytest.raises(pn.ToleranceError):
        compiled(text, {"x": side}, attainable / 3, **options)


@pytest.mark.parametrize("text", ["exp(1000*x)", "min(x, exp(1000))", "1e400*x", "exp(exp(exp(9*x)))"])
def test_values_past_the_floats_are_refused(text):
    with pytest.raises(pn.LimitError):
        compiled(text, {"x": UNIT}, 0.1)


def test_overflow_while_planning_raises_no_warning():
    with np.errstate(all="raise"), pytest.raises(pn.ProvenetError):
        compiled("log(x)", {"x": (1e-310, 1e-300)}, 1e-3)


def test_size_grows_linearly_with_the_number_of_terms():
    def size(terms):
        names = [f"x{k}" for k in range(terms)]
        text = " + ".join(f"sin({a})*{b}" for a, b in zip(names, [*names[1:], names[0]], strict=True))
        return compiled(text, dict.fromkeys(names, (0, math.pi)), 1e-4 * terms).network.size

    assert size(24) <= 4.2 * size(6)
