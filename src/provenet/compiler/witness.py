"""A point at which the error is large, and the error that is proved to be attained there."""

from collections.abc import Sequence

import numpy as np
from flint import fmpq

from provenet.compiler.pieces import corners
from provenet.core.box import Box
from provenet.core.proof import Precision
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.network.evaluate.by_layers import evaluate_by_layers
from provenet.network.evaluate.exact import evaluate_exactly
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import down, exact

# The search evaluates about this many weights in all, within the limits on the number of points.
_WORK, _FEWEST_POINTS, _MOST_POINTS = 3e7, 64, 8192
_ROUNDS = 12
_POLYLINE_POINTS = 1024


def find_witness(
    network: Network, outputs: Sequence[Expr], inner: Box, precision: Precision, where: Predicate | None = None
) -> tuple[float, ...]:
    """The point lies outside the domain `where` only if none was found in it."""
    if network.inputs == network.depth == 1 and where is None:
        return (_along_polyline(network, outputs, inner, precision),)
    return _at_random(network, outputs, inner, precision, where)


def _along_polyline(network: Network, outputs: Sequence[Expr], inner: Box, precision: Precision) -> float:
    """The worst of some points on each piece. They include its ends and its middle, where a good line is worst."""
    knots, values = corners(network, inner)
    per_piece = 2 * max(2, _POLYLINE_POINTS // (2 * len(knots)))
    x = knots[:-1, None] + (knots[1:] - knots[:-1])[:, None] * (np.arange(per_piece) / per_piece)
    x = _as_inputs(np.minimum(np.concatenate([x.ravel(), knots[-1:]]), knots[-1]), precision)
    found = np.array([np.interp(x, knots, each) for each in values])
    return float(x[_worst(np.abs(found - sample(outputs, x[:, None]).T).max(axis=0))])


def _at_random(
    network: Network, outputs: Sequence[Expr], inner: Box, precision: Precision, where: Predicate | None
) -> tuple[float, ...]:
    """Sample the box, then move some coordinates of the best point at a time. The seed is fixed."""
    generator = np.random.default_rng(0)
    lower, upper = np.array(inner.lower), np.array(inner.upper)
    count = int(np.clip(_WORK / (network.size + 10 * len(inner)), _FEWEST_POINTS, _MOST_POINTS))
    points = lower + (upper - lower) * generator.uniform(-0.01, 1.01, (count, len(inner)))
    for round_number in range(_ROUNDS + 1):
        points = _as_inputs(np.clip(points, lower, upper), precision)
        errors = np.abs(evaluate_by_layers(network, points) - sample(outputs, points)).max(axis=1)
        if where is not None:
            errors[~where.holds_at(points)] = -2.0
        best = points[_worst(errors)]
        shape = max(count // 8, _FEWEST_POINTS // 2), len(inner)
        reach = (upper - lower) * 10.0 ** generator.uniform(-1 - round_number / 2, -0.5, (shape[0], 1))
        moved = generator.random(shape) < 3 / len(inner)
        points = np.vstack([best, best + moved * reach * generator.normal(size=shape)])
    return tuple(best.tolist())


def _as_inputs(points: Floats, precision: Precision) -> Floats:
    return points if precision == "float64" else points.astype(np.float32).astype(np.float64)


def _worst(errors: Floats) -> int:
    return int(np.where(np.isfinite(errors), errors, -1.0).argmax())


def attained_error(
    network: Network,
    outputs: Sequence[Expr],
    point: Sequence[float],
    where: Predicate | None = None,
    in_floats_too: bool = False,
) -> float:
    """A lower bound on the largest error of the stored weights at `point`, in exact arithmetic, or in floats too.

    It is 0 unless the point is proved to lie in the domain `where`.
    """
    sides = {index: Interval.of(x) for index, x in enumerate(point)}
    if where is not None and not where.holds_on(sides):
        return 0.0
    evaluations: list[Sequence[fmpq | float]] = [list(map(exact, evaluate_exactly(network, point)))]
    if in_floats_too:
        evaluations.append(evaluate_by_layers(network, np.array([point]))[0].tolist())
    try:
        truth = [enclose(f, sides) for f in outputs]
        return min(
            max(down(abs(Interval.of(y) - f).low) for y, f in zip(values, truth, strict=True)) for values in evaluations
        )
    except Unbounded:
        return 0.0
