"""Formulas with removable singularities or with cases, as whole builds."""

import os
import random
from dataclasses import replace

import pytest
import sympy
from compiler.refutation import assert_holds, compiled
from formula.reference import real, reference

import provenet as pn
from provenet.compiler.joining import joined
from provenet.formula.enclosure import enclose
from provenet.formula.parser import parse
from provenet.numerics.interval import Interval

WIDE = (-2, 2)


@pytest.mark.parametrize(
    ("text", "meaning", "on", "points"),
    [
        ("sin(x)/x", "where(x == 0, 1, sin(x)/x)", {"x": (-10, 10)}, [[1e-300]]),
        ("x*log(x)", "where(x == 0, 0, x*log(x))", {"x": (0, 1)}, [[5e-324], [1e-9]]),
        ("(a - b)/log(a/b)", "where(a == b, a, (a - b)/log(a/b))", {"a": (5, 100), "b": (5, 100)}, [[7, 7]]),
    ],
)
def test_a_removable_singularity_is_built_by_its_limit(text, meaning, on, points, tmp_path):
    built = compiled(text, on, 1e-4)
    assert 1e-5 < assert_holds(built, meaning, points=points) <= built.error.upper <= 1e-4
    pn.save(built, tmp_path / "f.onnx")
    assert pn.check(tmp_path / "f.onnx").upper == built.error.upper


@pytest.mark.parametrize(
    ("text", "on", "tol"),
    [
        ("where(x > 1, sqrt(x - 1), 0)", {"x": WIDE}, 1e-4),
        ("where(x > 0, x*log(x), 0)", {"x": WIDE}, 1e-4),
        ("where(x == 0, 1, sin(x)/x)", {"x": WIDE}, 1e-4),
        ("where(x > 1, log(x)*y, (x - 1)*y)", {"x": WIDE, "y": WIDE}, 1e-6),
        ("where(abs(x - y) < 1, (x - y)^2/2, abs(x - y) - 1/2)", {"x": WIDE, "y": WIDE}, 1e-6),
        ("where(x*y > 1, x*y + x, 1 + x)", {"x": (0.5, 2), "y": (0.5, 2)}, 1e-5),
        ("sign(x)*x^2*y", {"x": WIDE, "y": WIDE}, 1e-6),
        ("atan2(y, x)", {"x": WIDE, "y": (0.5, 1)}, 1e-4),
        ("(x - floor(x) - 1/2)^2", {"x": (0, 4)}, 1e-4),
        # These jump by a little less than the tolerance.
        ("sin(x) + where(x < 1, 0, 0.00099)", {"x": WIDE}, 1e-3),
        ("sin(x)*y + where(x < y, 0, 0.00049*y)", {"x": WIDE, "y": WIDE}, 1e-3),
        ("x^2 + floor(5*x)/1001", {"x": WIDE}, 1e-3),
    ],
)
def test_cases_that_meet_or_nearly_meet_are_built(text, on, tol):
    built = compiled(text, on, tol)
    at_tests = [[x] * len(on) for x in (1.0, 1 - 2**-53, 1 + 2**-52)]
    assert 0.1 * tol < assert_holds(built, text, points=at_tests) <= pn.check(built).upper <= tol
    assert built.network.size < 700


@pytest.mark.parametrize("method", ["grid", "spline", "analytic"])
def test_a_theorem_takes_the_limit_too(method):
    built = pn.build("sin(x)/x", "-3:3", 2e-2, method=method)
    assert 1e-3 < assert_holds(built, "where(x == 0, 1, sin(x)/x)") <= pn.check(built).upper <= 2e-2


def test_affine_cases_cost_only_rounding():
    x = sympy.Symbol("x")
    built = compiled(sympy.Piecewise((x / 10, x < 0), (x, x < 1), (1, True)), {x: WIDE})
    assert assert_holds(built, "where(x < 0, x/10, min(x, 1))") <= built.error.upper < 1e-14


@pytest.mark.parametrize(
    ("text", "on", "words", "most"),
    [
        ("where(x < 1, x, 3)", {"x": (0, 3)}, "f jumps by 2 at x = 1,", 1.51),
        ("s = sign(x)", {"x": (-1, 3)}, "s jumps by 2 at x = 0,", 1.01),
        ("where(x == 0.375, 1, 0)", {"x": (0, 1)}, "jumps by 1 at x = 0.375,", 0.51),
        ("atan2(y, x)", {"x": (-2, -1), "y": (-1, 1)}, r"jumps by 6.28 at x = -1\S*, y = 0,", 3.15),
    ],
)
def test_a_large_jump_is_refused_by_its_place_with_a_tolerance_that_works(text, on, words, most):
    with pytest.raises(pn.ToleranceError, match=words) as caught:
        compiled(text, on, 1e-3)
    assert pn.check(compiled(text, on, caught.value.attainable)).upper <= caught.value.attainable <= most


def test_a_jump_cannot_be_left_out_of_the_proof():
    network = compiled("x*y + where(x < y, 0, 0.001)", {"x": WIDE, "y": WIDE}, 1e-3).network
    assert network.proof.trace["jumps"] == [pytest.approx(5e-4, rel=0.01)]
    for jumps in ([], [0.0], [4.99e-4]):
        with pytest.raises(pn.CheckError, match=r"do not add up|not proved to meet"):
            pn.check(replace(network, proof=replace(network.proof, trace=network.proof.trace | {"jumps": jumps})))


def _cases(rng, depth):
    if depth == 0:
        return rng.choice(["x", "y", "x*y", "1/2", "max(x, y)", "x^2", "abs(x)", "exp(y)", "min(x, 1)", "0"])
    a, b = _cases(rng, depth - 1), _cases(rng, rng.randrange(depth))

    def test():
        left, right = rng.choice(["x", "y", "abs(x)", "x + y", "max(x, y)", "x^2", "2*x"]), rng.choice(["0", "1", "-y"])
        return f"{left} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {right}"

    both = f"{test()} {rng.choice(['and', 'or'])} {test()}"
    return rng.choice([f"where({test()}, {a}, {b})"] * 3 + [f"where({both}, {a}, {b})", f"({a})*({b})", f"{a} - {b}"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("PROVENET_FUZZ", 3))))
def test_joined_cases_are_within_their_slack_also_on_the_tests(seed):
    rng, box, tested = random.Random(seed), pn.Box((-2.0, -2.0), (2.0, 2.0), ("x", "y")), 0
    grid = [(x, y) for x in (-1.5, -1, 0, 0.5, 1, 2) for y in (-2, -1, 0, 0.25, 1)]
    for _ in range(12):
        text = _cases(rng, rng.randint(1, 2))
        if (found := joined(parse(text, "xy").outputs[0], box)) is not None:
            tested += 1
            for point in grid:
                (low, high), (_, slack) = (enclose(f, dict(enumerate(map(Interval.of, point)))).floats() for f in found)
                assert real(low) - slack <= reference(text, "xy")(*point) <= real(high) + slack, (text, point)
    assert tested >= 8
