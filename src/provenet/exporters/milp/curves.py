"""Quadratic splines of one argument, as mixtures of their Bézier points.

On a piece, the weights of its two knots and of the point between them are (1 - t)^2, t^2 and 2t(1 - t). So all pieces
and all functions share one t, and one sawtooth for t(1 - t). The relaxation lies in the convex hull of the points.
"""

from itertools import pairwise

from flint import fmpq

from provenet.blocks.forms import ONE, ZERO
from provenet.exporters.milp.parabolas import Parabolas
from provenet.exporters.milp.pieces import choose_piece, knot_owners, mixture
from provenet.exporters.milp.program import Program, Value
from provenet.numerics.rounding import exact

_HALF, _TWO = fmpq(1, 2), fmpq(2)


def add_curves(program: Program, argument: Value, parabolas: Parabolas) -> list[Value]:
    """A value for each function, in a band that holds it."""
    knots = list(map(exact, parabolas.knots.tolist()))
    weights = program.weights(2 * len(knots) - 1)
    at_knots, between = weights[: len(knots)], weights[len(knots) :]
    choose_piece(program, len(between), knot_owners(at_knots) | {weight: (k, k) for k, weight in enumerate(between)})
    position = mixture(weights, [*knots, *((a + b) / 2 for a, b in pairwise(knots))])
    width = argument.width + program.tie(argument, position.terms, position.constant)
    if parabolas.folds:
        # It runs backwards on every other piece, which t(1 - t) does not notice.
        t, arch = program.continuous(), program.continuous()
        program.equate({**dict.fromkeys(at_knots[1::2], ONE), **dict.fromkeys(between, _HALF), t: -ONE}, ZERO)
        program.equate({**dict.fromkeys(between, _TWO), arch: -ONE}, ZERO)
        _add_sawtooth(program, t, arch, parabolas.folds)
    else:
        program.limit(dict.fromkeys(between, ONE), _HALF)

    curves = []
    for j, error in enumerate(map(exact, parabolas.errors.tolist())):
        values, arches = (list(map(exact, table[j].tolist())) for table in (parabolas.values, parabolas.arches))
        pieces = list(zip(pairwise(knots), pairwise(values), arches, strict=True))
        # Both edges of the band are continuous, and no steeper than this.
        slope = max((abs(b - a) + abs(arch)) / (right - left) for (left, right), (a, b), arch in pieces)
        own = max(map(abs, arches)) / 4 ** (parabolas.folds + 1)
        curve = mixture(weights, [*values, *((a + b + arch) / 2 for _, (a, b), arch in pieces)], own + slope * width)
        curves.append(program.widened(curve, error, error))
    return curves


def _add_sawtooth(program: Program, t: int, arch: int, folds: int) -> None:
    """Hold `arch` within 4^-folds of 4t(1 - t), between its chords and its tangents.

    With the tooth z = 2 min(t, 1 - t), t(1 - t) = z/4 + z(1 - z)/4. This is the sawtooth relaxation of Beach,
    Burlacu, Bärmann, Hager and Hildebrand (Computational Optimization and Applications 87, 2024), nested so that no
    coefficient is small.
    """
    for _ in range(folds):
        tooth, rest, is_right = program.continuous(), program.continuous(), program.binary()
        program.limit({tooth: ONE, t: -_TWO}, ZERO)
        program.limit({tooth: ONE, t: _TWO}, _TWO)
        program.limit({tooth: -ONE, t: _TWO, is_right: -_TWO}, ZERO)
        program.limit({tooth: -ONE, t: -_TWO, is_right: _TWO}, ZERO)
        program.equate({arch: ONE, tooth: -ONE, rest: fmpq(-1, 4)}, ZERO)
        t, arch = tooth, rest
