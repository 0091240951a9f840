"""Saved traces are replayed weight for weight, so those here, which use every kind of block, must keep their networks.

A failure here means that files saved earlier no longer pass `check`. A better construction is a new kind of block.
"""

import hashlib
from pathlib import Path

import pytest

import provenet as pn
from provenet import Box
from provenet.blocks.affine import Affine, Flat
from provenet.blocks.block import Block, Fit
from provenet.blocks.chebyshev import Chebyshev
from provenet.blocks.kinks import Kinks, Maximum
from provenet.blocks.norm import Norm
from provenet.blocks.offset import Offset
from provenet.blocks.quartic import Quartic
from provenet.blocks.sawtooth import Product, Square
from provenet.blocks.spline import Spline
from provenet.blocks.wave import Wave
from provenet.compiler.certify import certify
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.trace import Step, Trace, trace_from_json
from provenet.formula.parser import parse

BOX = Box((-1.0, 0.1), (1.0, 20.0), ("x", "y"))


def local(text):
    return parse(text, "abc").outputs[0]


ZIGZAGS = (0.0, 0.0, 1.22), (4, 4), (1.22, 0.0, 0.0), (2, 2, 2)
TRACE = Trace(
    "max(x^3*acos(sin(y)), exp(x))^2; sqrt(exp(x)^2 + 2*(abs(x - 0.1) + pi*x)^2 + 1) - x^3/3 + e",
    (
        Step(Spline(local("a^3"), 0.06, 1e-6, (-1.0, 0.0, 1.0), (0.5, 0.0, -0.5), *ZIGZAGS), (0,), (-1.0, 1.0)),
        Step(Wave(sine=True), (1,), (0.0, 3.2)),
        Step(Product((2, 3), pack=True), (2, 3), (-3.2, 3.2)),
        Step(
            Chebyshev(local("exp(a)"), 0.01, 1e-6, -1.0, 1.0, (1.266, 1.13, 0.271, 0.044), ((2, 2, 2),) * 3),
            (0,),
            (0.3, 2.8),
        ),
        Step(Maximum(), (4, 5), (0.3, 3.2)),
        Step(Square((5, 2), pack=True), (6,), (0.0, 11.0)),
        Step(Kinks(local("abs(a - 0.1) + pi*a"), pack=True), (0,), (-2.1, 4.1)),
        Step(Norm(local("sqrt(a^2 + 2*b^2 + 1)"), 3), (5, 8), (1.0, 7.0)),
        Step(Flat(local("e"), 2.71, 2.72), (), (2.71, 2.72)),
        Step(Affine(local("a - b/3 + c")), (9, 2, 10), (3.0, 11.0)),
    ),
    (7, 11),
    "above",
    (2.5, 0.25),
)


SAVED = Path(__file__).parent / "saved" / "quartic_and_offset.safetensors"


def test_the_traces_use_every_kind_of_block():
    saved = trace_from_json(pn.load(SAVED).proof.trace)
    kinds = {*Block.__subclasses__(), *Fit.__subclasses__()} - {Fit}
    assert {type(step.block) for step in (*TRACE.steps, *saved.steps)} == kinds
    quartics = [step.block for step in saved.steps if isinstance(step.block, Quartic)]
    assert {block.negative for block in quartics} == {False, True}
    assert any(block.convex and block.concave for block in quartics)
    assert {step.args[0] == step.args[1] for step in saved.steps if isinstance(step.block, Offset)} == {False, True}


def test_the_saved_file_is_proved_again():
    assert pn.check(pn.load(SAVED)).upper <= 1e-6


@pytest.mark.parametrize(
    ("precision", "digest", "totals"),
    [
        ("float64", "e99bdb232e2f88e3", (1.7417766746375556, 0.08156094595474303)),
        ("float32", "dd2553cd45d44896", (1.74288441288686, 0.08160360480271896)),
    ],
)
def test_the_weights_stay_the_same_and_the_bounds_do_not_rise(precision, digest, totals):
    network, bounds = certify(TRACE, parse(TRACE.formula, BOX.names), BOX, precision, Enclosures(lambda activity: None))
    weights = [((layer.weight.to_dense() + 0.0).tolist(), (layer.bias + 0.0).tolist()) for layer in network.layers]
    assert hashlib.sha256(repr(weights).encode()).hexdigest()[:16] == digest
    assert all(bound.total <= total for bound, total in zip(bounds, totals, strict=True))
