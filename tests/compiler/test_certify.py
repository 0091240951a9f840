"""The certifier trusts nothing in a trace: whatever is edited, it refuses or its bound holds for the new network."""

import copy
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from formula.reference import real, reference

import provenet as pn
from provenet.blocks.affine import Affine, Flat
from provenet.blocks.kinks import Kinks
from provenet.blocks.norm import Norm
from provenet.blocks.sawtooth import Product, Square
from provenet.blocks.spline import Spline
from provenet.compiler import certify as certify_module
from provenet.compiler.certify import certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.statement import state
from provenet.compiler.trace import Step, Trace, trace_from_json, trace_to_json
from provenet.core import limits
from provenet.formula.parser import parse
from provenet.network.evaluate.by_layers import evaluate_by_layers

BOX = pn.Box((-1.0, 0.0), (1.0, 2.0), ("x", "y"))

# What `check` reports as a proof that fails.
REFUSALS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def read(text):
    return parse(text, BOX.names).outputs[0]


def replay(trace):
    network, bounds = certify(trace, parse(trace.formula, BOX.names), BOX, "float64", Enclosures(lambda activity: None))
    return network, state(trace, bounds, BOX, "float64", (), (), 0.0).upper


def one_step(text, block, args, span, **rest):
    return Trace(text, (Step(block, args, span),), (2,), **rest)


SQUARE = Square((2, 2), pack=False)


def test_a_trace_written_by_hand_is_replayed():
    network, upper = replay(one_step("x^2", SQUARE, (0,), (0.0, 1.0)))
    assert network([0.0, 1.0]).tolist() == [-1 / 32] and 1 / 32 <= upper < 1 / 32 + 1e-14


@pytest.mark.parametrize(
    ("trace", "words"),
    [
        (one_step("y^2", SQUARE, (0,), (0.0, 1.0)), "do not add up"),
        (one_step("x^2 + 1e-300", SQUARE, (0,), (0.0, 1.0)), "do not add up"),
        (one_step("x^2; x", SQUARE, (0,), (0.0, 1.0)), "do not add up"),
        (one_step("x^2", SQUARE, (0,), (0.0, math.nextafter(1, 0))), "cannot be proved"),
        (one_step("x^2", SQUARE, (0,), (5e-324, 1.0)), "cannot be proved"),
        (one_step("x^2", SQUARE, (0,), (0.0, 1.0), side="above", shifts=(1 / 32,)), "not proved to stay above"),
        (one_step("x^2", SQUARE, (0,), (0.0, 1.0), side="below", shifts=(-1.0,)), "not proved to stay below"),
        (one_step("x^2", Flat(read("x^2"), 0.0, 0.5), (0,), (0.0, 1.0)), "does not cover"),
        (one_step("x^2", Affine(read("x^2")), (0,), (0.0, 1.0)), "not affine"),
        (one_step("x^2", Kinks(read("x^2"), False), (0,), (0.0, 1.0)), "not piecewise affine"),
        (one_step("x^2", Square((-2, -9), False), (0,), (0.0, 1.0)), "radices"),
        (one_step("x*y", Product((1, 1), False), (0, 1), (-2.0, 2.0)), "radices"),
        (one_step("sqrt(x^4 + y^2)", Norm(read("sqrt(x^4 + y^2)"), 3), (0, 1), (0.0, 3.0)), "not a norm"),
        (one_step("sqrt(x^2 + y^2)", Norm(read("sqrt(x^2 + y^2)"), -1), (0, 1), (0.0, 3.0)), "not a norm"),
        (one_step("x", Spline(read("x"), 9.0, 1.0, (-1, 0.5, 0, 1), (0,) * 4), (0,), (-1.0, 1.0)), "must increase"),
        (one_step("x^2", Spline(read("x^2"), 0.1, math.inf, (-1, 1), (0.5,) * 2), (0,), (0.0, 1.0)), "further from"),
    ],
)
def test_a_false_claim_is_refused(trace, words):
    with pytest.raises(ValueError, match=words):
        replay(trace)


def test_a_pole_cannot_be_cancelled_between_blocks():
    inverse = Step(Flat(read("1/x"), -1e9, 1e9), (0,), (-1e9, 1e9))
    with pytest.raises(pn.CheckError, match="cannot be proved"):
        replay(Trace("1", (inverse, Step(Product((), False), (0, 2), (1.0, 1.0))), (3,)))


def places(data, path=()):
    """The paths to all entries of nested lists and dictionaries."""
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        yield (*path, key)
        if isinstance(item, dict | list):
            yield from places(item, (*path, key))


def edit(data, path, rng):
    for key in path[:-1]:
        data = data[key]
    match old := data[path[-1]]:
        case bool():
            new = not old
        case int():
            new = rng.choice([old + 1, old - 1, -old, 0, -1])
        case float():
            new = rng.choice([0.0, -old, 0.9 * old, 1.1 * old, old + 0.01, old - 1, 2 * old + 1, math.nan, math.inf])
        case list():
            new = rng.choice([[], old[1:], old[:-1], old[::-1], old + old[-1:]])
        case _:
            new = rng.choice(["0", "-1", "1/2", "sin", "abs", "sum", "square", "product", "above", "below", None])
    data[path[-1]] = new


@pytest.mark.parametrize(
    ("text", "tol", "side", "kinds"),
    [
        ("max(x*y, abs(x) - pi) + y^2", 1e-2, "above", {"product", "maximum", "kinks", "square", "affine"}),
        ("log(0.1 + sqrt(x^2 + 2*y^2))", 1e-3, None, {"norm", "spline"}),
        ("e*cos(40*x)", 1e-2, None, {"wave", "spline"}),
        ("x^5", 1e-8, None, {"chebyshev"}),
        ("exp(-3*x*y) + (x + 1)*(y - 2)", 1e-3, None, {"quartic", "offset"}),
    ],
)
def test_no_edit_of_a_trace_yields_a_false_bound(text, tol, side, kinds, monkeypatch):
    monkeypatch.setattr(certify_module, "FULL_EFFORT", 1000)
    monkeypatch.setattr(limits, "TAYLOR_CELLS", 200)
    original = pn.build(text, BOX, tol, side=side).network.proof.trace
    assert kinds <= {step["kind"] for step in original["steps"]}
    assert trace_to_json(trace_from_json(original)) == original

    rng, accepted = random.Random(0), 0
    points = [(x, y) for x in np.linspace(-1, 1, 21).tolist() for y in (0.0, 0.3, 1.1, 2.0)]
    truths = [reference(text, "xy")(*point) for point in points]
    # Fields are drawn evenly, so that long tables do not take all the edits.
    fields = {}
    for path in places(original):
        if path != ("formula",):
            fields.setdefault(path[:4], []).append(path)
    for _ in range(200):
        data = copy.deepcopy(original)
        edit(data, rng.choice(rng.choice(list(fields.values()))), rng)
        try:
            with np.errstate(all="ignore"):
                network, upper = replay(trace := trace_from_json(data))
        except REFUSALS:
            continue
        accepted += 1
        errors = [real(y) - truth for (y,), truth in zip(evaluate_by_layers(network, points), truths, strict=True)]
        assert (0 if trace.side == "above" else -upper) <= min(errors)
        assert max(errors) <= (0 if trace.side == "below" else upper)
    assert 10 < accepted < 150


def test_a_range_that_is_too_wide_costs_only_accuracy():
    tight = one_step("x^2", SQUARE, (0,), (0.0, 1.0))
    loose = replace(tight, steps=(Step(SQUARE, (0,), (-1e9, 1e9)),))
    assert replay(loose)[0].layers == replay(tight)[0].layers
