"""Tolerances by output and relative ones, shapes and domains: each is met, is part of the proof, or is refused."""

import csv
import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from compiler.refutation import assert_holds, compiled
from formula.reference import real, reference

import provenet as pn
from provenet.compiler.errors import CannotCompile
from provenet.construct.claims.kinds import claim_of
from provenet.network import evaluate_exactly
from provenet.network.evaluate.by_layers import evaluate_by_layers

UNIT = (0, 1)
HERON = "s = (a + b + c)/2; area = sqrt(s*(s - a)*(s - b)*(s - c))"
TRIANGLE = ["a + b >= c", "a + c >= b", "b + c >= a"]


def forged(built, **entries):
    network = built.network
    return replace(network, proof=replace(network.proof, trace=network.proof.trace | entries))


def errors_and_values(built, output, text, points):
    truth = reference(text, built.error.domain.names)
    values = evaluate_by_layers(built.network, points)[:, output]
    pairs = zip(values.tolist(), points.tolist(), strict=True)
    return [(abs(y - truth(*point)), abs(truth(*point))) for y, point in pairs]


def test_each_named_output_has_its_own_tolerance(tmp_path):
    built = compiled("p = sin(x)*y; q = exp(x)", {"x": UNIT, "y": UNIT}, {"p": 1e-2, "q": 1e-6})
    points = np.random.default_rng(0).random((200, 2))
    for index, (text, tol) in enumerate([("sin(x)*y", 1e-2), ("exp(x)", 1e-6)]):
        assert tol / 4 < max(errors_and_values(built, index, text, points))[0] <= built.outputs[index].upper <= tol
    pn.save(built, tmp_path / "f.onnx")
    assert pn.load(tmp_path / "f.onnx").output_names == ("p", "q")
    assert pn.check(tmp_path / "f.onnx").upper == built.error.upper
    with pytest.raises(pn.CheckError, match="names"):
        pn.check(replace(built.network, output_names=("q", "p")))
    with pytest.raises(pn.CheckError, match="stated for an output"):
        pn.check(forged(built, errors=[[1e-2, 1e-2, 0.0], [1e-7, 1e-7, 0.0]]))


def test_a_refusal_raises_only_the_tolerance_that_is_to_blame():
    with pytest.raises(pn.ToleranceError, match=r"about `tol=` p=0.01, q=\S+e-1\d$"):
        compiled("p = sin(x); q = x^2", {"x": UNIT}, {"p": 1e-2, "q": 1e-20})


@pytest.mark.parametrize(("text", "tol"), [("exp(x)*y", None), ("-exp(x)*y", 1e-5), ("sin(3*x)*y", 1e-5)])
def test_a_relative_tolerance_holds(text, tol):
    built = compiled(text, {"x": (0, 2), "y": (1, 2)}, tol, rtol=1e-5)
    (bound,) = built.outputs
    assert bound.absolute <= (tol or 0) and bound.relative <= 1e-5 and pn.check(built).upper == bound.upper
    points = np.random.default_rng(0).uniform((0, 1), (2, 2), (300, 2))
    shares = [e / (bound.absolute + bound.relative * f) for e, f in errors_and_values(built, 0, text, points)]
    assert 0.2 < max(shares) <= 1


def test_a_relative_error_rests_on_a_proved_least_value():
    built = compiled("exp(x)", {"x": UNIT}, rtol=1e-4)
    ((upper, _, relative),) = built.network.proof.trace["errors"]
    for floor in (2.0, -2.0):
        with pytest.raises(pn.CheckError, match="least size"):
            pn.check(forged(built, errors=[[upper, 0.0, relative / 1.5]], floors=[floor]))


@pytest.mark.parametrize(
    ("text", "on", "options", "words"),
    [
        ("sin(x)", {"x": (0, 3)}, {"rtol": 1e-3}, "may be 0"),
        ("1e13*exp(-15000/T)", {"T": (300, 800)}, {"rtol": 1e-3}, "least error that `rtol=` allows"),
        ("x*y", {"x": UNIT, "y": UNIT}, {"shape": "x=increasing"}, "one input only"),
        ("x*y", {"x": UNIT, "y": UNIT}, {"where": "x > 2"}, "no point"),
        ("log(x)", {"x": (-1, 1)}, {"where": "x >= 0.1"}, "whole box"),
        ("where(x < 0, 5, x)", {"x": (-1, 1)}, {"where": "x >= 0.1"}, "whole box"),
        ("exp(x*y)*x", {"x": UNIT, "y": UNIT}, {"max_depth": 1}, "depth of at least"),
    ],
)
def test_what_the_compiler_cannot_do_is_left_to_a_fit(text, on, options, words):
    with pytest.raises(CannotCompile, match=words):
        compiled(text, on, **options)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    ("text", "side", "shape", "options"),
    [
        ("tanh(x)", (-9, 9), "increasing", {}),
        ("exp(-x)", (0, 30), "decreasing,convex", {"side": "above"}),
        ("sqrt(x)", UNIT, "increasing,concave", {}),
        ("1 - x^4", (-1, 1), "concave", {}),
        ("floor(x)/2000 + max(x - 3, 0)^2/9", (0, 5), "increasing", {}),
        ("-clip(x, 0, 1)/3 - clip(x, 2, 3)/7 - max(x, 4)/11", (-1, 5), "decreasing", {}),
        # These lack the shape by less than the tolerance.
        ("sin(x)", (0, 1.6), "increasing", {}),
        ("x^3", (-0.05, 1), "convex", {}),
    ],
)
def test_a_shape_holds_exactly_between_all_knots(text, side, shape, options, precision):
    built = compiled(text, {"x": side}, 1e-3, shape=shape, precision=precision, **options)
    assert assert_holds(built, text, options.get("side")) <= pn.check(built).upper <= 1e-3
    layer = built.network.layers[0]
    knots = np.unique(np.clip([*side, *(-layer.bias / layer.weight.to_dense()[:, 0])], *side)).tolist()
    points = [(real(x), real(evaluate_exactly(built.network, [x])[0])) for x in knots]
    slopes = [(d - b) / (c - a) for (a, b), (c, d) in pairwise(points)]
    bends = [b - a for a, b in pairwise(slopes)]
    for word in shape.split(","):
        sign = 1 if word in ("increasing", "convex") else -1
        assert min(sign * each for each in (slopes if word.endswith("ing") else bends)) >= 0


def test_a_shape_costs_no_pieces_and_cannot_be_claimed_falsely():
    shaped, plain = (compiled("tanh(x)", "-4:4", 1e-4, max_depth=1, shape=shape) for shape in ("increasing", None))
    assert shaped.pieces <= plain.pieces + 1
    for built, shape in ((shaped, [0, 0, 1, -1]), (shaped, [0, 0, 2, 1]), (compiled("tanh(x)", "-4:4"), [0, 0, 1, 1])):
        with pytest.raises(pn.CheckError, match="shape"):
            pn.check(forged(built, shapes=[shape]))


def test_a_shape_that_the_formula_lacks_is_refused_by_its_place():
    with pytest.raises(pn.ToleranceError, match=r"not increasing in x around x = 1.57.* 0.0453 or more") as caught:
        compiled("sin(x)", "0:2", 1e-4, shape="increasing")
    assert compiled("sin(x)", "0:2", caught.value.attainable, shape="increasing").error.upper < 0.07


def test_herons_formula_holds_on_real_triangles_and_claims_no_more():
    built = compiled(HERON, dict.fromkeys("abc", (1, 3)), 1e-4, where=TRIANGLE)
    assert not built.error.assumptions and "a + b >= c" in pn.check(built).quantity
    points = np.vstack([np.random.default_rng(0).uniform(1, 3, (200, 3)), [[1, 1, 2], [1, 2, 3], built.error.witness]])
    inside = 2 * points.max(axis=1) <= points.sum(axis=1)
    assert (claim_of(built.network).outside_domain(points) == ~inside).all() and not inside.all()
    area = "sqrt((a + b + c)*(b + c - a)*(a + c - b)*(a + b - c))/4"
    assert 1e-5 < built.error.lower <= max(errors_and_values(built, 0, area, points[inside]))[0] <= built.error.upper
    with pytest.raises(pn.CheckError):
        pn.check(forged(built, where=[]))
    with pytest.raises(pn.DomainError, match="negative"):
        compiled(HERON, dict.fromkeys("abc", (1, 3)), 1e-4, where=TRIANGLE[:2])


def test_the_attainable_tolerance_is_no_worse_than_a_constants():
    text, on = "0.2 + 0.3*exp(x)/(exp(x) + exp(y))", {"x": (-12, 12), "y": (-12, 12)}
    with pytest.raises(pn.ToleranceError) as caught:
        compiled(text, on, 1e-7, precision="float32")
    built = compiled(text, on, caught.value.attainable, precision="float32")
    assert assert_holds(built, text) <= pn.check(built).upper <= caught.value.attainable <= 0.151


@pytest.mark.parametrize(
    ("text", "on", "tol", "identity"),
    [
        ("h*w/(exp(h*w/(6*k*T)) - 1)", dict.fromkeys("hwkT", (1, 5)), 0.15, "products"),
        ("n*exp(m*x/(k*T))", {"n": (-1, 5), "m": (-25, -1), "x": (1, 5), "k": (1, 5), "T": (1, 5)}, 5e-3, "monomials"),
        ("asin(n*sin(t))", {"n": UNIT, "t": (1, 5)}, 3e-3, "arcsine by norms"),
        ("acos(l/(n*d))", {"l": (1, 2), "d": (2, 5), "n": (1, 5)}, 1.5e-3, "arcsine by norms"),
        ("sqrt(a^2 + 4*b^2 - 4*a*b*cos(t))", {"a": (1, 5), "b": (-1, 2), "t": (-4, 4)}, 1e-2, "law of cosines"),
    ],
)
def test_identities_bring_float32_within_reach(text, on, tol, identity):
    built = compiled(text, on, tol, precision="float32")
    assert identity in built.network.proof.trace["identities"]
    assert 0.1 * tol < assert_holds(built, text) <= pn.check(built).upper <= tol


@pytest.mark.parametrize("name", ["II.35.21", "III.9.52"])
def test_hard_rows_of_feynmans_equations(name):
    if not (path := Path(os.environ.get("PROVENET_DATA", "")) / "formulas" / "feynman.csv").is_file():
        pytest.skip("PROVENET_DATA has no formulas/feynman.csv")
    (row,) = (row for row in csv.DictReader(path.read_text().splitlines()) if row["name"] == name)
    built = compiled(row["formula"], row["ranges"].split(";"), float(row["tol"]), precision="float32")
    assert pn.check(built).upper <= float(row["tol"])


@pytest.mark.parametrize(
    "option",
    [{"rtol": 0.1}, {"side": "above"}, {"precision": "float32"}, {"shape": "convex"}, {"where": "x > 0"}, {"seed": 1}],
)
def test_a_theorem_refuses_an_option_that_it_would_ignore(option):
    with pytest.raises(pn.ProvenetError, match=f"`{next(iter(option))}=` does not apply to the method grid"):
        pn.build("x^2", "0:1", 0.1, method="grid", **option)


def test_a_theorem_keeps_the_name_of_its_output(tmp_path):
    pn.save(built := pn.build("area = r^2", "0:1", {"area": 0.1}, method="grid"), tmp_path / "f.onnx")
    assert built.network.output_names == ("area",) and built.error.basis == "proved"
    assert pn.check(tmp_path / "f.onnx").upper <= 0.1
