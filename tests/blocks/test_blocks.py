"""Each block in exact arithmetic: its error holds with no tolerance, and is nearly attained."""

import itertools
import math
from dataclasses import replace

import pytest
from blocks.circuits import circuit_on, rational, run_circuit
from flint import fmpq
from formula.reference import real, reference

from provenet import CheckError
from provenet.blocks.affine import Affine, Flat
from provenet.blocks.chebyshev import Chebyshev
from provenet.blocks.kinks import Kinks, Maximum
from provenet.blocks.norm import Norm
from provenet.blocks.sawtooth import Product, Square
from provenet.blocks.spline import Spline
from provenet.blocks.value import Value, constant
from provenet.blocks.wave import Wave
from provenet.compiler.enclosures import Enclosures
from provenet.formula.parser import parse


def read(text):
    return parse(text, "xyz").outputs[0]


def grid(sides, steps):
    axes = [[rational(a) + (rational(b) - rational(a)) * k / steps for k in range(steps + 1)] for a, b in sides]
    return itertools.product(*axes)


def worst_and_claimed(block, text, sides, steps, doubt=0):
    """With `doubt`, the circuit is fed arguments that are off by that much, in each direction."""
    assert block.meaning() == read(text)
    function, worst = reference(text, "xyz"[: len(sides)]), 0
    circuit = circuit_on(*((rational(a) - doubt, rational(b) + doubt) for a, b in sides))
    value = block.emit(circuit, *(Value(v.form, v.low, v.high, fmpq(doubt)) for v in circuit.inputs))
    for point in grid(sides, steps):
        for offsets in itertools.product({-doubt, doubt}, repeat=len(sides)):
            (result,) = run_circuit(circuit, [x + offset for x, offset in zip(point, offsets, strict=True)], value)
            worst = max(worst, abs(real(result) - function(*point)))
    return worst, real(value.error)


@pytest.mark.parametrize("pack", [False, True])
@pytest.mark.parametrize("side", [(0, 1), (-3, 5), (-7, -6), (10**6, 10**6 + 1), (2, 2)], ids=str)
@pytest.mark.parametrize("radices", [(), (2,), (5,), (2, 2, 2), (2, 3), (3, 2, 4)], ids=str)
def test_the_square_attains_its_error(radices, side, pack):
    circuit = circuit_on(side)
    value = Square(radices, pack).emit(circuit, *circuit.inputs)
    errors = [run_circuit(circuit, point, value)[0] - point[0] ** 2 for point in grid([side], 4 * math.prod(radices))]
    assert (min(errors), max(errors)) == (-value.error, value.error)


@pytest.mark.parametrize("sides", [[(0, 1), (0, 1)], [(-3, 5), (-100, -99)], [(2, 2), (-1, 1)], [(0, 1), (3, 3)]])
@pytest.mark.parametrize("radices", [(), (2, 2), (3,), (2, 3)], ids=str)
def test_the_product_attains_its_error(radices, sides):
    circuit = circuit_on(*sides)
    value = Product(radices, pack=True).emit(circuit, *circuit.inputs)
    errors = [run_circuit(circuit, (x, y), value)[0] - x * y for x, y in grid(sides, 2 * math.prod(radices))]
    assert max(map(abs, errors)) == value.error


@pytest.mark.parametrize(
    ("block", "text", "sides"),
    [
        (Affine(read("x - 3*y + 0.5")), "x - 3*y + 0.5", [(-1, 1), (0, 2)]),
        *((Maximum(), "max(x, y)", [(-1, 3), side]) for side in [(0, 2), (-5, 11), (3, 5), (-9, -1)]),
        (Maximum(), "max(x, y)", [(1, 3), (2, 6)]),
        *(
            (Kinks(read(text), pack=True), text, [(-2, 2)])
            for text in ["abs(abs(x) - 1)", "clip(3*x, -1, 0.5) - x", "max(x, -2*x, x/2 + 0.25)", "relu(x + 2)"]
        ),
    ],
)
def test_exact_blocks_are_exact(block, text, sides):
    assert worst_and_claimed(block, text, sides, 16) == (0, 0)


def test_irrational_constants_of_kinks_are_charged():
    text = "max(pi*abs(x - e), sqrt(2))"
    worst, claimed = worst_and_claimed(Kinks(read(text), pack=False), text, [(-100, 100)], 64)
    assert claimed / 20 < worst <= claimed < 1e-13


@pytest.mark.parametrize("rounds", [0, 1, 4])
@pytest.mark.parametrize(
    ("text", "sides", "steps", "share"),
    [
        ("sqrt(x^2 + y^2)", [(-1, 1), (-1, 1)], 16, 0.6),
        ("sqrt(2*x^2 + y^2/9)", [(-3, -1), (0, 4)], 16, 0.6),
        ("sqrt(x^2 + 3*y^2 + z^2 + 0.5)", [(-1, 2), (0, 1), (0, 0)], 4, 0.2),
    ],
)
def test_the_norm(text, sides, steps, share, rounds):
    worst, claimed = worst_and_claimed(Norm(read(text), rounds), text, sides, steps)
    assert share * claimed < worst <= claimed


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize("side", [(0, 1), (2, 2), (-4, 4), (4, 30), (-(10**9), 10**9), (10**6, 10**6 + 9)], ids=str)
def test_the_wave(name, side):
    worst, claimed = worst_and_claimed(Wave(name == "sin"), f"acos({name}(x))", [side], 64)
    assert worst <= claimed < 1e-15 * max(1, side[1])
    assert worst > claimed / 3 or side[1] < 100


# Three lines for the sine, two parabolas for the cube, and the first terms of exp in Chebyshev's basis.
LINES = Spline(read("sin(x)"), 0.1135, 1e-9, (0.0, 1.0, 2.0, 3.0), (0.0, 0.85, 0.92, 0.15))
PARABOLAS = Spline(
    read("x^3"), 0.0482, 1e-9, (-1.0, 0.0, 1.0), (0.5, 0.0, -0.5), (0, 0, 1.5**0.5), (4, 4), (1.5**0.5, 0, 0), (2,) * 4
)
POLYNOMIAL = Chebyshev(
    read("exp(x)"), 6e-4, 1e-9, -1.0, 1.0, (1.266066, 1.130318, 0.271495, 0.044337, 0.005474), ((2,) * 7,) * 3
)
FITS = [(LINES, "sin(x)", (0, 3)), (PARABOLAS, "x^3", (-1, 1)), (POLYNOMIAL, "exp(x)", (-1, 1))]


def verify(block, side):
    block.verify([side], (-math.inf, math.inf), Enclosures(lambda activity: None).distance)


@pytest.mark.parametrize(("block", "text", "side"), FITS)
def test_a_fit_is_accepted_with_its_true_error_and_with_no_less(block, text, side):
    verify(block, side)
    worst, claimed = worst_and_claimed(block, text, [side], 200)
    assert 0.9 * claimed < worst <= claimed
    for error in (0.97 * block.error, -1.0, math.nan):
        with pytest.raises(CheckError, match="further from its function"):
            verify(replace(block, error=error), side)


@pytest.mark.parametrize(("block", "text", "side"), FITS)
def test_a_fit_must_cover_its_argument(block, text, side):
    with pytest.raises(CheckError, match="does not cover"):
        verify(block, (side[0], math.nextafter(side[1], math.inf)))


def test_a_constant_must_cover_its_function():
    block = Flat(read("sin(x)"), -1.0, 1.0)
    worst, claimed = worst_and_claimed(block, "sin(x)", [(-2, 2)], 64)
    assert 0.99 < worst <= claimed == 1
    with pytest.raises(CheckError, match="does not cover"):
        block.verify([(-2.0, 2.0)], (-1.0, 1.5), None)


@pytest.mark.parametrize(
    ("block", "text", "sides"),
    [
        (Affine(read("x - 3*y")), "x - 3*y", [(-1, 1), (0, 2)]),
        (Maximum(), "max(x, y)", [(-1, 1), (0, 2)]),
        (Kinks(read("abs(4*x) + x"), pack=True), "abs(4*x) + x", [(-1, 1)]),
        (Kinks(read("relu(9*x)"), pack=True), "relu(9*x)", [(-1, 0)]),
        (Square((2, 2, 2), pack=True), "x^2", [(-3, 1)]),
        (Product((2, 2, 2), pack=True), "x*y", [(-3, 1), (1, 2)]),
        (Norm(read("sqrt(4*x^2 + y^2)"), 5), "sqrt(4*x^2 + y^2)", [(-1, 1), (-1, 1)]),
        (Wave(sine=True), "acos(sin(x))", [(-9, 9)]),
        *((block, text, [side]) for block, text, side in FITS),
    ],
)
def test_errors_in_the_arguments_are_passed_on(block, text, sides):
    worst, claimed = worst_and_claimed(block, text, sides, 16 // len(sides), doubt=fmpq(1, 8))
    assert 0.4 * claimed < worst <= claimed


@pytest.mark.parametrize("block", [Square((), pack=False), Product((), pack=False)])
def test_the_product_of_two_errors_counts(block):
    doubtful_zeros = [constant(fmpq(0), error=fmpq(3))] * len(block.meaning().variables)
    assert block.emit(circuit_on(), *doubtful_zeros).error == 9


def test_the_norm_pays_for_the_roots_of_its_weights():
    text, sides = "sqrt(2*x^2 + 3*y^2)", [(1, 1), (1, 1)]
    worst, claimed = worst_and_claimed(Norm(read(text), rounds=40), text, sides, 1)
    assert claimed / 20 < worst <= claimed < 1e-15


def test_a_spline_pays_for_the_rounding_of_its_coefficients():
    large = 1e8 / 3
    pieces = Spline(read("x"), 0.0, 0.0, (0.0, 1.0), (-(large**2), 0.1), (large, 0.7)).piecewise()
    at_right_end = sum(map(rational, pieces.coefficients[0]))
    assert 0 < abs(at_right_end - rational(0.1) - rational(0.7) ** 2) <= rational(pieces.slack[0]) < 2
