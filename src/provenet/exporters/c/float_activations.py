"""Each activation as a C function of + - * / and sqrt, with a proved bound on its error.

So no maths library is trusted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np
from flint import arb

from provenet.exporters.c.arithmetic import SINGLE, Real, Unbounded
from provenet.exporters.c.code import Constant
from provenet.exporters.c.pieces import pieces_of
from provenet.network.activations import Activation
from provenet.network.rounding import Allowance, allowance
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, exact, up
from provenet.numerics.taylor.expansions import DEGREE

# The code computes these as a runtime does, so a certificate that covers any order of summation covers them.
AS_IN_RUNTIMES = ("identity", "relu", "leaky_relu", "sqrt", "square", "isru")
_IN_CLOSED_FORM = (*AS_IN_RUNTIMES, "abs", "relu_power", "tanh", "sigmoid")


@dataclass(frozen=True)
class Function:
    """The C function `label`, which the macro `kind` of the template writes from the `details`.

    Its error holds for arguments from `low` to `high`.
    """

    label: str
    kind: str
    error: Allowance
    details: dict[str, Any] = field(default_factory=dict)
    constants: Sequence[Constant] = ()
    low: float = -np.inf
    high: float = np.inf


def needs_range(sigma: Activation) -> bool:
    return sigma.name not in _IN_CLOSED_FORM


def labels_of(activations: Sequence[Activation]) -> dict[Activation, str]:
    """Their names, with a number for those that come with several parameters."""
    distinct = list(dict.fromkeys(activations))
    names = [each.name for each in distinct]
    return {
        each: each.name + (str(names[: index + 1].count(each.name)) if names.count(each.name) > 1 else "")
        for index, each in enumerate(distinct)
    }


def function_for(sigma: Activation, label: str, real: Real, low: float, high: float) -> Function:
    """The range of the arguments counts only if the activation `needs_range`."""
    unit, tiny = real.precision.unit, real.precision.tiny
    if needs_range(sigma):
        return _tabulated(sigma, label, real, low, high)
    if sigma.name == "relu_power":
        power = int(sigma.parameter or 2)
        error = Allowance(float(real.precision.growth(power)), 0.0, power * tiny)
        return Function(label, sigma.name, error, {"power": power})
    if sigma.name in ("tanh", "sigmoid"):
        details, distance = _tanh(real)
        # The sigmoid is (1 + tanh(z / 2)) / 2.
        distance = distance if sigma.name == "tanh" else (distance / 2 + unit) * SAFETY
        return Function(label, sigma.name, Allowance(0.0, 0.0, distance), details)
    error = allowance(sigma.name, real.precision, sigma.parameter)[0]
    return Function(label, sigma.name, error, {"slope": real.stored(sigma.parameter or 0).item()})


@cache
def _tanh(real: Real) -> tuple[dict[str, Any], float]:
    """z P(z^2) / Q(z^2) up to a limit, from Lambert's continued fraction z / (1 + z^2 / (3 + z^2 / (5 + ...))).

    Its terms are positive, so tanh lies between neighbouring convergents, and their gap z^(2n + 1) / (Q_n Q_(n+1))
    grows with z. No term of P or Q cancels, and the later ones, which round more often, weigh most at the limit.
    """
    limit, unit = 9 if real is SINGLE else 19, real.precision.unit

    def at_limit(polynomial: Sequence[Fraction], roundings: bool = False) -> Fraction:
        return sum(
            (c * limit ** (2 * k) * (3 * k + 2 if roundings else 1) for k, c in enumerate(polynomial)), Fraction()
        )

    def following(last: list[Fraction], before: list[Fraction], n: int) -> list[Fraction]:
        return [(2 * n + 1) * a + b for a, b in zip_longest(last, [Fraction(), *before], fillvalue=Fraction())]

    tops, bottoms, n = (list[Fraction](), [Fraction(1)]), ([Fraction(1)], [Fraction(1)]), 1
    while True:
        top, bottom = following(tops[1], tops[0], n), following(bottoms[1], bottoms[0], n)
        gap = limit ** (2 * n + 1) / (at_limit(bottoms[1]) * at_limit(bottom))
        if gap <= 4 * unit:
            break
        tops, bottoms, n = (tops[1], top), (bottoms[1], bottom), n + 1
    polynomials = tops[1], bottoms[1]
    # Term k meets the rounding of its coefficient, k of z^2, and 2k + 1 in Horner's scheme. Four more go to the
    # product, the quotient, a coefficient's way through float64, and all underflow.
    count = sum(float(at_limit(each, roundings=True) / at_limit(each)) for each in polynomials) + 4
    with working_precision():
        tail = up(1 - arb(limit).tanh())
    distance = (up(exact(gap)) + tail + count * unit * (1 + 1000 * unit)) * SAFETY
    numerator, denominator = (real.stored([float(c / bottoms[1][0]) for c in each]).tolist() for each in polynomials)
    return {"limit": float(limit), "numerator": numerator, "denominator": denominator}, distance


def _tabulated(sigma: Activation, label: str, real: Real, low: float, high: float) -> Function:
    degree, accuracy = (5, 2.0**-23) if real is SINGLE else (DEGREE, 2.0**-43)
    pieces = pieces_of(sigma, low, high, degree, accuracy)
    coefficients, precision = real.stored(pieces.coefficients), real.precision
    starts, inverses = pieces.starts, 1 / pieces.radii
    if not all(np.array_equal(real.stored(each), each) for each in (starts, inverses)):
        raise Unbounded(f"{sigma} needs cells that are too fine for {precision.name}")
    # t = (z - start) / radius - 1 stays in [-1, 1] and errs by 3 units, and term k meets 2k + 1 roundings after that.
    counts = 5 * np.arange(degree + 1.0) + 1
    flushed = 4 * (degree + 1) * precision.tiny * (1 + inverses * np.abs(coefficients).sum(axis=1))
    rounding = np.abs(coefficients) @ precision.growth(counts) + np.abs(coefficients - pieces.coefficients).sum(axis=1)
    share = float(((pieces.errors + rounding + flushed) / pieces.scales).max()) * SAFETY
    constants = [
        Constant.of_reals(f"{label}_starts", starts, real, f"The cells on which {sigma.name} is a polynomial."),
        Constant.of_reals(f"{label}_scales", inverses, real, "2 / width of each cell."),
        Constant.of_reals(f"{label}_terms", coefficients, real, "Each cell's coefficients, the constant first."),
    ]
    details = {"cells": len(starts), "degree": degree, "is_odd": pieces.is_odd}
    error = Allowance(share if pieces.scales.max() > 1 else 0.0, 0.0, share)
    return Function(label, "pieces", error, details, constants, low, high)
