"""Plan a quartic spline: whether it is worth a search, and the block for the path that the search finds."""

import math
from dataclasses import replace

import numpy as np

from provenet.blocks.affine import Flat
from provenet.blocks.quartic import Quartic
from provenet.blocks.sawtooth import Radices
from provenet.compiler.plan.choice import SAWTOOTH_MARGINAL_SIZE, Choice
from provenet.compiler.plan.folds import choose_radices
from provenet.compiler.plan.univariate.beam_search import FOLD_SIZE, PIECE_SIZE, Path, expected_marks, search
from provenet.compiler.plan.univariate.knots import as_tuple, spread, steepest, zigzag
from provenet.compiler.plan.univariate.problem import MARGIN, Candidate, FitProblem

# The search takes about a millisecond for each piece.
_MOST_PIECES, _PIECE_WORK = 3_000, 1_000

# Errors widen the ranges that the squares have to cover.
_WIDENING = 1.01


def quartic_candidate(problem: FitProblem, size_to_beat: float, loss: float) -> Candidate | None:
    """One that may be smaller than `size_to_beat`. Each hinge of a sum is expected to lose `loss` to rounding."""
    table, tolerance = problem.table, problem.tolerance
    marks = expected_marks(table, tolerance)
    pieces = 1 + marks[-1]
    folds = math.log2(1 + spread(table) / (8 * tolerance)) - math.log2(pieces)
    size = (PIECE_SIZE - 1) * pieces + FOLD_SIZE * max(folds + 2, 0)
    if not (size < size_to_beat and pieces < _MOST_PIECES and loss * pieces < tolerance):
        return None

    marginal_size = PIECE_SIZE * pieces / 4 + 2 * SAWTOOTH_MARGINAL_SIZE
    if problem.options.draft:
        x = np.unique(np.interp(np.linspace(0, marks[-1], 3 * math.ceil(pieces)), marks, table.edges))
        slope = float(np.abs(np.diff(table(x)) / np.diff(x)).max())
        draft = Choice(Flat(problem.function, -math.inf, math.inf), tolerance, (slope,), marginal_size)
        return Candidate(size, loss * pieces, lambda: draft)

    square_tolerance = tolerance * SAWTOOTH_MARGINAL_SIZE / marginal_size
    problem.enclosures.spend(_PIECE_WORK * pieces)
    path = search(table, tolerance - 2 * square_tolerance, square_tolerance, size_to_beat)
    if path is None or not np.all(np.diff(path.knots) > 0):
        return None
    block = _block(problem, path)
    fit = block.piecewise()
    error = problem.distance(fit) * MARGIN
    if not error < tolerance - square_tolerance / 4:
        return None
    block, left = _with_radices(replace(block, error=error), path, tolerance - error)
    choice = Choice(block, tolerance - left, (steepest(fit),), marginal_size)
    return Candidate(path.size, _rounding(block, path) * problem.unit, lambda: choice, len(path.knots))


def _block(problem: FitProblem, path: Path) -> Quartic:
    convex, concave = (zigzag(2 * np.sqrt(np.maximum(sign * path.bends, 0))) for sign in (1, -1))
    return Quartic(
        problem.function,
        0.0,
        problem.goal,
        as_tuple(path.knots),
        as_tuple(problem.table(path.knots) - path.sign * path.heights**2),
        bool(path.sign < 0),
        (),
        as_tuple(path.heights - convex**2 + concave**2),
        convex=as_tuple(convex) if convex.any() else (),
        concave=as_tuple(concave) if concave.any() else (),
    )


def _with_radices(block: Quartic, path: Path, left: float) -> tuple[Quartic, float]:
    """Share what is `left` of the tolerance among the squares, and say what is left then."""
    # Bernstein's coefficients of Y, which is how the block bounds it.
    hull = np.concatenate([path.heights, (path.heights[1:] + path.heights[:-1]) / 2 - 2 * path.bends])
    slope = 2 * float(np.abs(hull).max())
    unfolded = [slope * float(np.ptp(z or [0])) ** 2 / 8 for z in (block.convex, block.concave)]
    unfolded.append(float(np.ptp(hull)) ** 2 / 8)
    radices: list[Radices] = [()] * 3
    for count, index in enumerate(np.argsort(unfolded)):
        error = _WIDENING * unfolded[index]
        radices[index] = choose_radices(math.sqrt(error * (3 - count) / left), None)
        left -= error / math.prod(radices[index]) ** 2
    return replace(block, convex_radices=radices[0], concave_radices=radices[1], radices=radices[2]), left


def _rounding(block: Quartic, path: Path) -> float:
    """In roundoffs: a sum of n hinges may lose n of the sum of their sizes, which is a few times the variation."""
    slope = 2 * np.abs(path.heights).max()
    variation = np.abs(np.diff(block.line)).sum() + slope * np.abs(np.diff(block.inner)).sum()
    return float(3 * len(block.knots) * variation + 10 * slope**2)
