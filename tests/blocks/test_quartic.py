"""Quartic splines in exact arithmetic, each against a polynomial that it equals but for its squares."""

import math
from dataclasses import replace

import pytest
from blocks.circuits import circuit_on, rational, run_circuit
from flint import fmpq

from provenet import CheckError
from provenet.blocks.quartic import Quartic
from provenet.blocks.value import Value
from provenet.compiler.enclosures import Enclosures
from provenet.formula.parser import parse

FINE = (2,) * 14
KNOTS = (-1.0, 0.0, 2.0)


def quartic(text, *fields, **zigzags):
    return Quartic(parse(text, "x").outputs[0], 1e-11, 1e-13, KNOTS, *fields, **zigzags)


# In turn, Y is x^2 + x + 1, 3 - x^2, and x|x|, which is convex on one piece and concave on the other.
CONVEX = quartic("(x^2 + x + 1)^2 - x", (1, 0, -2), False, FINE, (0, 1, 3), convex=(1, 0, 2), convex_radices=FINE)
CONCAVE = quartic("-(3 - x^2)^2", (0, 0, 0), True, FINE, (3, 3, 3), concave=(-1, 0, 2), concave_radices=FINE)
BOTH = replace(
    quartic("x^4", (0, 0, 0), False, FINE, (0, 0, 0), convex=(0, 0, 2), convex_radices=FINE),
    concave=(1, 0, 0),
    concave_radices=FINE,
)
CASES = [(CONVEX, lambda x: (x**2 + x + 1) ** 2 - x), (CONCAVE, lambda x: -((3 - x**2) ** 2)), (BOTH, lambda x: x**4)]


def worst_and_claimed(block, function, doubt=0):
    circuit = circuit_on((-1 - doubt, 2 + doubt))
    (x,) = circuit.inputs
    value = block.emit(circuit, Value(x.form, x.low, x.high, fmpq(doubt)))
    points = [fmpq(k, 32) for k in range(-32, 65)]
    errors = [run_circuit(circuit, [x + off], value)[0] - function(x) for x in points for off in {-doubt, doubt}]
    return max(map(abs, errors)), value.error


def verify(block, side=(-1.0, 2.0)):
    block.verify([side], (-math.inf, math.inf), Enclosures(lambda activity: None).distance)


@pytest.mark.parametrize(("block", "function"), CASES)
@pytest.mark.parametrize("coarse", [("radices",), ("convex_radices", "concave_radices")], ids=["outer", "inner"])
def test_the_errors_of_the_squares_hold_and_are_nearly_attained(block, function, coarse):
    worst, claimed = worst_and_claimed(replace(block, **dict.fromkeys(coarse, (2, 2, 3))), function)
    assert claimed * 3 / 4 < worst <= claimed


@pytest.mark.parametrize(("block", "function"), CASES)
def test_an_error_in_the_argument_passes_through_the_largest_slope(block, function):
    worst, claimed = worst_and_claimed(block, function, doubt=fmpq(1, 16))
    assert claimed / 2 < worst <= claimed


def test_a_slope_that_peaks_inside_a_piece_counts():
    """(1 - x^2)^2 is flat at -1, 0 and 1."""
    block = replace(CONCAVE, knots=(-1.0, 0.0, 1.0), inner=(1, 1, 1), concave=(-1, 0, 1))
    circuit, doubt = circuit_on((-1, 1)), fmpq(1, 1000)
    value = block.emit(circuit, replace(circuit.inputs[0], error=doubt))
    (result,) = run_circuit(circuit, [fmpq(4, 7) + doubt], value)
    assert value.error / 2 < abs(result + (1 - fmpq(4, 7) ** 2) ** 2) <= value.error


@pytest.mark.parametrize(("block", "function"), CASES)
def test_a_fit_is_accepted_with_its_true_error_and_with_no_less(block, function):
    verify(block)
    moved = replace(block, line=(block.line[0], block.line[1] + 0.5, block.line[2]), error=0.5001)
    verify(moved)
    worst, claimed = worst_and_claimed(moved, function)
    assert claimed * 99 / 100 < worst <= claimed
    for error in (0.4999, -1.0, math.nan):
        with pytest.raises(CheckError, match="further from its function"):
            verify(replace(moved, error=error))


def test_it_must_cover_its_argument_and_have_a_value_for_each_knot():
    with pytest.raises(CheckError, match="does not cover"):
        verify(CONVEX, (-1.0, math.nextafter(2, 3)))
    with pytest.raises(ValueError, match="each knot"):
        verify(replace(CONVEX, inner=(0, 1)))


def test_it_pays_for_the_rounding_of_its_coefficients():
    large = 1e8 / 3
    pieces = replace(BOTH, inner=(0, large, 0.7)).piecewise()
    at_right_end = sum(map(rational, pieces.coefficients[1]))
    assert 0 < abs(at_right_end - (rational(0.7) + 4) ** 2) <= rational(pieces.slack[1]) < 1
