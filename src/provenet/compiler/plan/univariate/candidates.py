"""Choose the smallest block for a function of one argument: lines, parabolas, quartics or one polynomial."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from provenet.blocks.affine import Flat
from provenet.blocks.chebyshev import HIGHEST_DEGREE, Chebyshev, recipe
from provenet.blocks.circuit import require_size
from provenet.blocks.sawtooth import Radices
from provenet.blocks.spline import Spline
from provenet.compiler.plan.choice import SAWTOOTH_MARGINAL_SIZE, Choice, Specification
from provenet.compiler.plan.folds import choose_radices, sawtooth_size
from provenet.compiler.plan.univariate import knots
from provenet.compiler.plan.univariate.bridging import bridged
from provenet.compiler.plan.univariate.feasibility import require_feasible
from provenet.compiler.plan.univariate.knots import as_tuple, steepest
from provenet.compiler.plan.univariate.problem import MARGIN, Candidate, FitProblem
from provenet.compiler.plan.univariate.quartic import quartic_candidate
from provenet.compiler.plan.univariate.shaped import fit_shaped
from provenet.core.errors import ToleranceError
from provenet.formula.cases import may_jump
from provenet.formula.expression import substitute, variable
from provenet.formula.piecewise import Piecewise
from provenet.numerics.rounding import UNIT_ROUNDOFF, nearest

_CHEBYSHEV_NODES = 128

# The work to fit and to prove a spline, for each of its pieces.
_PIECE_WORK = 100


def choose_function(spec: Specification, tolerance: float) -> Choice:
    function, (span,) = spec.operation.function, spec.arg_spans
    options, unit, enclosures = spec.options, spec.unit, spec.enclosures
    goal, table = _table(spec, tolerance)
    values = table.coefficients[:, 0]
    if table.slack.max() + 4 * UNIT_ROUNDOFF * np.abs(values).max() > tolerance:
        raise ToleranceError("float64 cannot follow a part of the formula so closely")
    guide, jump = bridged(table, goal) if may_jump(function) else (table, 0.0)
    problem = FitProblem(
        function, span, goal, table, tolerance, options, unit, guide, jump, _knot_type(spec), enclosures
    )

    # A sum of n hinges may lose n roundoffs of the sum of their sizes, which is a few times the variation.
    loss = unit * (np.abs(np.diff(values)).sum() + 2 * np.abs(table.coefficients[:, 1:]).sum())
    lines = 1 + knots.pieces_per_cell(table, 1, tolerance).sum()
    spread = 3 if options.max_depth != 1 else 2 + options.fan_in
    candidates = [Candidate(spread * lines, loss * lines, lambda: _lines(problem), lines)]
    if (options.max_depth is None or options.max_depth > 1) and jump < tolerance / 3:
        candidates.append(_parabola_candidate(problem, loss))
    if options.max_depth is None and (polynomial := _polynomial_candidate(problem)):
        candidates.append(polynomial)

    def cost(candidate: Candidate) -> float:
        return candidate.size * (1 + 4 * candidate.rounding / tolerance)

    quartics = options.quartics and not jump
    if quartics and (quartic := quartic_candidate(problem, min(map(cost, candidates)), loss)):
        candidates.append(quartic)
    best = min(candidates, key=cost)
    if best.rounding > 8 * tolerance:
        raise ToleranceError("rounding in a part of the formula would pass its tolerance")
    require_size(best.size)
    enclosures.spend(_PIECE_WORK * best.pieces)
    return best.make()


def _table(spec: Specification, tolerance: float) -> tuple[float, Piecewise]:
    """A goal and its table. That is finer than it need be, so that it can serve a later plan too."""
    function, (span,), options = spec.operation.function, spec.arg_spans, spec.options
    one_layer = options.max_depth == 1
    fineness = 2000 if one_layer and not options.draft else 8000
    goal = spec.enclosures.known_goal(function, span, tolerance / 1000) or tolerance / fineness
    check = partial(require_feasible, function, span, tolerance, options, spec.unit)
    if one_layer:
        # The grid for lines takes longer than a short table, which is then tested itself.
        return goal, spec.enclosures.table(function, span, goal, if_long=check)
    check()
    return goal, spec.enclosures.table(function, span, goal)


def _knot_type(spec: Specification) -> knots.Dtype:
    """A knot on an input is a bias as it stands. If it need not be rounded, a steep piece there costs no more."""
    operation, ((low, high),) = spec.operation, spec.arg_spans
    if spec.unit <= UNIT_ROUNDOFF:
        return np.float64
    on_input = substitute(operation.function, [variable(operation.args[0])]) == operation.meaning
    has_room = high - low > 2**10 * spec.unit * max(-low, high)
    return np.float32 if on_input and has_room else np.float64


def _proved(problem: FitProblem, tolerance: float, fit: Callable[[float], Spline]) -> tuple[Spline, float]:
    """Fit, and tighten the fit while the proved error is above `tolerance`. Its steepest slope comes with it."""
    aim = 0.994 * max(tolerance - problem.jump, tolerance / 100)
    for _ in range(3):
        spline = fit(aim)
        error = problem.distance(pieces := spline.piecewise()) * MARGIN
        if error <= tolerance:
            break
        aim *= max(0.6, 1 - 1.2 * (error - tolerance) / aim)
    if not math.isfinite(error):
        raise ToleranceError("a part of the formula cannot be fitted in float64")
    return replace(spline, error=error), steepest(pieces)


def _lines(problem: FitProblem) -> Choice:
    def fit(aim: float) -> Spline:
        if problem.options.shapes:
            x, y = fit_shaped(problem.guide, aim, problem.options.shapes, problem.unit)
        else:
            x, y = knots.fit_lines(problem.guide, aim, problem.knot_type)
        return Spline(
            problem.function, 0.0, problem.goal, as_tuple(x), as_tuple(y), pack=problem.options.max_depth != 1
        )

    spline, slope = _proved(problem, problem.tolerance, fit)
    return Choice(spline, spline.error, (slope,), 1.5 * len(spline.knots))


def _parabola_candidate(problem: FitProblem, loss: float) -> Candidate:
    table, options = problem.table, problem.options
    pieces = 1 + knots.pieces_per_cell(table, 2, problem.tolerance).sum()
    bend = polyval(np.array([-0.8, 0.0, 0.8]), polyder(table.coefficients.T, 2))
    signs = max(1, len(set(np.sign(bend[np.abs(bend) > problem.goal]))))
    marginal_size = 4 * pieces / 3 + signs * SAWTOOTH_MARGINAL_SIZE
    square_tolerance = problem.tolerance * SAWTOOTH_MARGINAL_SIZE / marginal_size
    pack = options.max_depth is None or options.max_depth > 6
    layers = None if options.max_depth is None else options.max_depth - (3 if pack else 1)
    fan_in = 1 if pack else math.ceil(pieces)

    # Each parabola is cut into about as many pieces as lines would take for its stretch.
    ratio = knots.pieces_per_cell(table, 1, square_tolerance).sum() / pieces
    squares = signs * (6 + sawtooth_size(choose_radices(1.5 * ratio, layers, fan_in), fan_in))
    size = pieces * (3 + (1 if pack else options.fan_in)) * 1.08 + squares

    def make() -> Choice:
        if options.size_only:
            return Choice(Flat(problem.function, -math.inf, math.inf), problem.tolerance, (0.0,), marginal_size)

        def fit(aim: float) -> Spline:
            x, y, heights = knots.fit_parabolas(problem.guide, aim, problem.knot_type)
            convex, concave = (knots.zigzag(np.sqrt(np.maximum(sign * heights, 0))) for sign in (-1, 1))
            line = as_tuple(y - convex**2 + concave**2)
            convex_floats, concave_floats = (as_tuple(z) if z.any() else () for z in (convex, concave))
            return Spline(
                problem.function, 0.0, problem.goal, as_tuple(x), line, convex_floats, (), concave_floats, (), pack
            )

        spline, slope = _proved(problem, problem.tolerance - signs * square_tolerance, fit)
        widths = [max(z, default=0) - min(z, default=0) for z in (spline.convex, spline.concave)]
        share = max(problem.tolerance - spline.error, square_tolerance) / max(1, sum(width > 0 for width in widths))
        radices = [choose_radices(1.01 * width / math.sqrt(8 * share), layers, fan_in) for width in widths]
        error = spline.error + sum((w / math.prod(r)) ** 2 / 8 for w, r in zip(widths, radices, strict=True))
        spline = replace(spline, convex_radices=radices[0], concave_radices=radices[1])
        return Choice(spline, error, (slope,), marginal_size)

    return Candidate(size, loss * pieces, make, pieces)


def _polynomial_candidate(problem: FitProblem) -> Candidate | None:
    (low, high), tolerance = problem.span, problem.tolerance
    angles = (np.arange(_CHEBYSHEV_NODES) + 0.5) * np.pi / _CHEBYSHEV_NODES
    values = problem.table(np.clip(low + (high - low) * (1 + np.cos(angles)) / 2, low, high))
    series = np.cos(np.outer(np.arange(_CHEBYSHEV_NODES), angles)) @ (values - values.mean()) * 2 / _CHEBYSHEV_NODES
    series[0] = values.mean()
    series[np.abs(series) < tolerance / 200] = 0
    degree = int(np.count_nonzero(np.cumsum(np.abs(series)[::-1]) > tolerance / 2)) - 1
    if not 2 <= degree <= HIGHEST_DEGREE:
        return None
    block = Chebyshev(problem.function, 0.0, problem.goal, low, high, as_tuple(series[: degree + 1]), ())
    # The nodes may have missed a spike, which only the table can tell.
    error = problem.distance(block.piecewise()) * MARGIN
    if not error < 0.8 * tolerance:
        return None

    squares, result = recipe(block.coefficients)
    sensitivity = [abs(nearest(result[atom])) if atom in result else 0.0 for atom in range(len(squares) + 2)]
    reused = set()
    for index, (argument, bound) in reversed(list(enumerate(squares))):
        reused.update(argument)
        for atom, weight in argument.items():
            sensitivity[atom] += sensitivity[index + 2] * 2.02 * bound * abs(nearest(weight))
    radices: list[Radices] = [()] * len(squares)
    left = tolerance - error
    for count, index in enumerate(sorted(range(len(squares)), key=lambda index: sensitivity[index + 2])):
        width, weight = 2.02 * squares[index][1], max(sensitivity[index + 2], 1e-300)
        allowed = min(left / (len(squares) - count) / weight, 1e-3 if index + 2 in reused else math.inf)
        radices[index] = choose_radices(width / math.sqrt(8 * allowed), None)
        left -= weight * (width / math.prod(radices[index])) ** 2 / 8

    block = replace(block, error=error, radices=tuple(radices))
    choice = Choice(
        block, tolerance - left, (2 * sensitivity[1] / (high - low),), 1.5 * SAWTOOTH_MARGINAL_SIZE * len(squares)
    )
    return Candidate(sum(1.15 * sawtooth_size(r) + 10 for r in radices), 0.0, lambda: choice)
