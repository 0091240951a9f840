"""Choose the smallest block for a function of one argument: lines, parabolas, quartics or one polynomial."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from provenet.blocks.block import Span
from provenet.blocks.chebyshev import HIGHEST_DEGREE, Chebyshev, recipe
from provenet.blocks.circuit import require_size
from provenet.blocks.sawtooth import Radices
from provenet.blocks.spline import Spline
from provenet.compiler import knots
from provenet.compiler.choice import MARGIN, SAWTOOTH_APPETITE, Candidate, Choice, Room, Target
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.folds import choose_radices, sawtooth_size
from provenet.compiler.hopeless import refuse_if_hopeless
from provenet.compiler.knots import as_tuple, steepest
from provenet.compiler.quartic.plan import quartic_candidate
from provenet.core.errors import ToleranceError
from provenet.formula.expression import Expr
from provenet.formula.piecewise import distance
from provenet.numerics.rounding import UNIT_ROUNDOFF, nearest

_CHEBYSHEV_NODES = 128

# The work to fit and to prove a spline, for each of its pieces.
_PIECE_WORK = 100


def choose_function(
    function: Expr, span: Span, tolerance: float, room: Room, unit: float, enclosures: Enclosures
) -> Choice:
    """`unit` is the unit roundoff of the network's arithmetic."""
    refuse_if_hopeless(function, span, tolerance, room, unit)
    goal = enclosures.known_goal(function, span, tolerance / 1000) or tolerance / 8000
    table = enclosures.table(function, span, goal)
    values = table.coefficients[:, 0]
    if table.slack.max() + 4 * UNIT_ROUNDOFF * np.abs(values).max() > tolerance:
        raise ToleranceError("float64 cannot follow a part of the formula so closely")
    target = Target(function, span, goal, table, tolerance, room, unit)

    # A sum of n hinges may lose n roundoffs of the sum of their sizes, which is a few times the variation.
    loss = unit * (np.abs(np.diff(values)).sum() + 2 * np.abs(table.coefficients[:, 1:]).sum())
    lines = 1 + knots.pieces_per_cell(table, 1, tolerance).sum()
    spread = 3 if room.layers != 1 else 2 + room.fan_in
    candidates = [Candidate(spread * lines, loss * lines, lambda: _lines(target), lines)]
    if room.layers is None or room.layers > 1:
        candidates.append(_parabola_candidate(target, loss))
    if room.layers is None and (polynomial := _polynomial_candidate(target)):
        candidates.append(polynomial)

    def cost(candidate: Candidate) -> float:
        return candidate.size * (1 + 4 * candidate.rounding / tolerance)

    if room.quartics and (quartic := quartic_candidate(target, min(map(cost, candidates)), loss, enclosures)):
        candidates.append(quartic)
    best = min(candidates, key=cost)
    if best.rounding > 8 * tolerance:
        raise ToleranceError("rounding in a part of the formula would pass its tolerance")
    require_size(best.size)
    enclosures.spend(_PIECE_WORK * best.pieces)
    return best.make()


def _proved(target: Target, tolerance: float, fit: Callable[[float], Spline]) -> Spline:
    """Fit, and tighten the fit while the proved error is above `tolerance`."""
    aim = 0.994 * tolerance
    for _ in range(3):
        spline = fit(aim)
        error = distance(spline.piecewise(), target.table) * MARGIN
        if error <= tolerance:
            break
        aim *= max(0.6, 1 - 1.2 * (error - tolerance) / aim)
    if not math.isfinite(error):
        raise ToleranceError("a part of the formula cannot be fitted in float64")
    return replace(spline, error=error)


def _lines(target: Target) -> Choice:
    def fit(aim: float) -> Spline:
        x, y = knots.fit_lines(target.table, aim)
        return Spline(target.function, 0.0, target.goal, as_tuple(x), as_tuple(y), pack=target.room.layers != 1)

    spline = _proved(target, target.tolerance, fit)
    return Choice(spline, spline.error, (steepest(spline.piecewise()),), 1.5 * len(spline.knots))


def _parabola_candidate(target: Target, loss: float) -> Candidate:
    table, room = target.table, target.room
    pieces = 1 + knots.pieces_per_cell(table, 2, target.tolerance).sum()
    bend = polyval(np.array([-0.8, 0.0, 0.8]), polyder(table.coefficients.T, 2))
    signs = max(1, len(set(np.sign(bend[np.abs(bend) > target.goal]))))
    appetite = 4 * pieces / 3 + signs * SAWTOOTH_APPETITE
    square_tolerance = target.tolerance * SAWTOOTH_APPETITE / appetite
    pack = room.layers is None or room.layers > 6
    layers = None if room.layers is None else room.layers - (3 if pack else 1)
    fan_in = 1 if pack else math.ceil(pieces)

    # Each parabola is cut into about as many pieces as lines would take for its stretch.
    ratio = knots.pieces_per_cell(table, 1, square_tolerance).sum() / pieces
    squares = signs * (6 + sawtooth_size(choose_radices(1.5 * ratio, layers, fan_in), fan_in))
    size = pieces * (3 + (1 if pack else room.fan_in)) * 1.08 + squares

    def make() -> Choice:
        def fit(aim: float) -> Spline:
            x, y, heights = knots.fit_parabolas(table, aim)
            convex, concave = (knots.zigzag(np.sqrt(np.maximum(sign * heights, 0))) for sign in (-1, 1))
            line = as_tuple(y - convex**2 + concave**2)
            convex_floats, concave_floats = (as_tuple(z) if z.any() else () for z in (convex, concave))
            return Spline(
                target.function, 0.0, target.goal, as_tuple(x), line, convex_floats, (), concave_floats, (), pack
            )

        spline = _proved(target, target.tolerance - signs * square_tolerance, fit)
        widths = [max(z, default=0) - min(z, default=0) for z in (spline.convex, spline.concave)]
        share = max(target.tolerance - spline.error, square_tolerance) / max(1, sum(width > 0 for width in widths))
        radices = [choose_radices(1.01 * width / math.sqrt(8 * share), layers, fan_in) for width in widths]
        error = spline.error + sum((w / math.prod(r)) ** 2 / 8 for w, r in zip(widths, radices, strict=True))
        spline = replace(spline, convex_radices=radices[0], concave_radices=radices[1])
        return Choice(spline, error, (steepest(spline.piecewise()),), appetite)

    return Candidate(size, loss * pieces, make, pieces)


def _polynomial_candidate(target: Target) -> Candidate | None:
    (low, high), tolerance = target.span, target.tolerance
    angles = (np.arange(_CHEBYSHEV_NODES) + 0.5) * np.pi / _CHEBYSHEV_NODES
    values = target.table(np.clip(low + (high - low) * (1 + np.cos(angles)) / 2, low, high))
    series = np.cos(np.outer(np.arange(_CHEBYSHEV_NODES), angles)) @ (values - values.mean()) * 2 / _CHEBYSHEV_NODES
    series[0] = values.mean()
    series[np.abs(series) < tolerance / 200] = 0
    degree = int(np.count_nonzero(np.cumsum(np.abs(series)[::-1]) > tolerance / 2)) - 1
    if not 2 <= degree <= HIGHEST_DEGREE:
        return None
    block = Chebyshev(target.function, 0.0, target.goal, low, high, as_tuple(series[: degree + 1]), ())
    # The nodes may have missed a spike, which only the table can tell.
    error = distance(block.piecewise(), target.table) * MARGIN
    if not error < 0.8 * tolerance:
        return None

    squares, result = recipe(block.coefficients)
    influence = [abs(nearest(result[atom])) if atom in result else 0.0 for atom in range(len(squares) + 2)]
    reused = set()
    for index, (argument, bound) in reversed(list(enumerate(squares))):
        reused.update(argument)
        for atom, weight in argument.items():
            influence[atom] += influence[index + 2] * 2.02 * bound * abs(nearest(weight))
    radices: list[Radices] = [()] * len(squares)
    left = tolerance - error
    for count, index in enumerate(sorted(range(len(squares)), key=lambda index: influence[index + 2])):
        width, weight = 2.02 * squares[index][1], max(influence[index + 2], 1e-300)
        allowed = min(left / (len(squares) - count) / weight, 1e-3 if index + 2 in reused else math.inf)
        radices[index] = choose_radices(width / math.sqrt(8 * allowed), None)
        left -= weight * (width / math.prod(radices[index])) ** 2 / 8

    block = replace(block, error=error, radices=tuple(radices))
    choice = Choice(block, tolerance - left, (2 * influence[1] / (high - low),), 1.5 * SAWTOOTH_APPETITE * len(squares))
    return Candidate(sum(1.15 * sawtooth_size(r) + 10 for r in radices), 0.0, lambda: choice)
