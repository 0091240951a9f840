"""A function of one argument, as a piecewise polynomial that is built from polylines and squares."""

from itertools import pairwise
from typing import Any

from flint import fmpq, fmpq_poly

from ..formula.expression import Expression
from ..formula.intervals import Interval
from ..networks.covers import Cover
from ..networks.fields import items, rational, rationals, record
from ..outcome import require
from .blocks import Estimate, combined, settled, square
from .circuit import Circuit
from .forms import bounded, read_combination
from .pieces import Pieces, prove_near

MOST_SQUARES = 100
MOST_DEGREE = 128


def fit(
    circuit: Circuit, cover: Cover, name: str, f: Expression, a: Estimate, span: Interval, step: dict[str, Any]
) -> Estimate:
    """The estimate of f at the meaning of a, which lies in `span`.

    Each item estimates a piecewise polynomial of t. With a group, t is the form of a, and else its meaning.
    """
    if "group" in step:
        group = circuit.hinges_of(step["group"], a.form)
        knots, estimates = group.knots, [Estimate(signal.form, signal.range, fmpq(0)) for signal in group.signals]
        tables = group.tables
    else:
        knots, estimates = rationals(step.get("interval"), "the interval", 2), [a]
        tables = [knots]
    require(knots[0] < knots[-1] and span in Interval(knots[0], knots[-1]), "the pieces do not span the argument")
    meanings = [[fmpq_poly([start, end - start]) for start, end in pairwise(table)] for table in tables]

    def read(combination: Any) -> tuple[Estimate, Pieces]:
        mix = read_combination(combination, len(estimates))
        terms, constant = mix.terms(meanings), fmpq_poly([mix.constant])
        polynomials = [sum((meaning[i] * w for w, meaning in terms), constant) for i in range(len(knots) - 1)]
        bounded(*(coefficient for polynomial in polynomials for coefficient in polynomial.coeffs()))
        return combined(mix, estimates), Pieces(knots, polynomials)

    squares = items(step.get("squares"), "the list of squares")
    require(len(squares) <= MOST_SQUARES, f"a fit has more than {MOST_SQUARES} squares")
    for entry in squares:
        base, pieces = read(record(entry, "a square").get("of"))
        require(all(2 * p.degree() <= MOST_DEGREE for p in pieces.polynomials), f"a degree is above {MOST_DEGREE}")
        estimates.append(square(circuit, settled(circuit, base, pieces.range()), entry))
        circuit.known.meet(estimates[-1].form, estimates[-1].range)
        meanings.append([polynomial**2 for polynomial in pieces.polynomials])

    (result, pieces), error = read(step.get("result")), rational(step.get("error"), "the error of a fit")
    prove_near(cover, name, pieces, f, span, error)
    passed_on = a.error * pieces.steepest() if "group" in step and a.error else 0
    return Estimate(result.form, result.range, result.error + error + passed_on)
