"""Bounds on the target where one variable runs through a Bernstein ellipse and the others through the box."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add, mul

from flint import acb, arb

from provenet.construct.targets.target import StatedTarget, Target
from provenet.core.box import Box
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, nodes
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY, up
from provenet.operators.table import FUNCTIONS

# Effort is counted in cells, so results repeat.
_CELLS, _DEPTH = 1500, 20


def ellipse_bound(f: Target, axis: int, rho: float, effort: int = 1) -> float:
    """A bound on the analytic continuation of f to the ellipse of parameter rho > 1; infinite if none is found.

    The ellipse has the ends of the range as foci, and its semi-axes add up to rho times half the range.
    """
    half = (f.box.upper[axis] - f.box.lower[axis]) / 2 * SAFETY
    if isinstance(f, StatedTarget):
        if f.stated.radius is None:
            return math.inf
        # No point of the ellipse is farther from the range than its minor semi-axis, and there the series is geometric.
        share = half * (rho - 1) * (rho + 1) / (2 * rho) / float(f.stated.radius) * SAFETY
        return float(f.stated.constant) / (1 - share) * SAFETY if share < 0.999 else math.inf
    assert f.expression is not None
    with working_precision():
        return _cover(nodes(f.expression), f.box, axis, arb(rho), effort)


def _cover(order: Sequence[Expr], box: Box, axis: int, rho: arb, effort: int) -> float:
    """Halve cells of the upper half of the ellipse, in coordinates from -1 to 1, until each has a finite enclosure."""
    major, minor = (rho + 1 / rho) / 2, (rho - 1 / rho) / 2
    constants = {node: acb(enclose(node, {}).ball()) for node in order if not node.variables}
    frames = [((arb(low) + high) / 2, (arb(high) - low) / 2) for low, high in zip(box.lower, box.upper, strict=True)]
    # The last side is the imaginary part, which is split first only if it is the longest.
    lengths = dict.fromkeys(sorted(order[-1].variables), 1.0) | {axis: float(major), len(box): float(minor)}
    pending = [(dict.fromkeys(lengths, (-1.0, 1.0)) | {len(box): (0.0, 1.0)}, 0)]
    largest, spent = 0.0, 0
    while pending:
        cell, depth = pending.pop()
        if sum(max(low, -high, 0) ** 2 for low, high in (cell[axis], cell[len(box)])) > SAFETY:
            continue
        balls = {index: Interval.of(*ends).ball() for index, ends in cell.items()}
        point = {index: acb(ball) for index, ball in balls.items()}
        point[axis] = acb(balls[axis] * major, balls[len(box)] * minor)
        inputs = {index: frames[index][0] + frames[index][1] * point[index] for index in order[-1].variables}
        # A few halvings come first in any case, since the bound on one large cell is loose.
        size = _size(order, constants, inputs) if depth >= 4 else math.inf
        if math.isfinite(size):
            largest = max(largest, size)
            continue
        spent += 1
        if spent > effort * _CELLS or depth > effort * _DEPTH * len(lengths) // 2:
            return math.inf
        side = max(cell, key=lambda index: (cell[index][1] - cell[index][0]) * lengths[index])
        low, high = cell[side]
        pending += [(cell | {side: ends}, depth + 1) for ends in ((low, (low + high) / 2), ((low + high) / 2, high))]
    return largest


def _size(order: Sequence[Expr], constants: dict[Expr, acb], inputs: dict[int, acb]) -> float:
    values = dict(constants)
    for node in order:
        if node.variables:
            values[node] = _continued(node, [values[arg] for arg in node.args], inputs)
            if not values[node].is_finite():
                return math.inf
    return up(values[order[-1]].abs_upper())


def _continued(node: Expr, args: list[acb], inputs: dict[int, acb]) -> acb:
    match node.kind:
        case "variable":
            return inputs[node.powers[0]]
        case "sum":
            return reduce(
                add, (arg * arb(weight) for weight, arg in zip(node.weights, args, strict=True)), acb(node.value)
            )
        case "product":
            return reduce(mul, (arg**power for arg, power in zip(args, node.powers, strict=True)))
        case "power":
            return (FUNCTIONS["log"].continued(args[0]) * args[1]).exp()
        case "max":
            return reduce(lambda a, b: (a + b + FUNCTIONS["abs"].continued(a - b)) / 2, args)
        case "where":
            return args[1] if args[0].real > 0 else args[2] if args[0].real < 0 else acb(arb.nan())
    return FUNCTIONS[node.kind].continued(args[0])
