"""Slopes and enclosing lines of the functions of one number that are not piecewise linear.

These come from the elementary functions of NumPy, SciPy or PyTorch, which carry no proof, so each value is widened by
its operator's `rounding`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from provenet.analyze.bounds.loops import HUGE, PAD
from provenet.network.activations import Activation, derivative_at, value_at
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, device_of, namespace
from provenet.numerics.spans import ULPS
from provenet.operators.multivariate.curves import Curve
from provenet.operators.multivariate.staircases import Staircase

CHOICES = 6
_CELLS, _OPERATOR_CELLS = 12, 8
_STEEPEST = 2.0**10
# Grid points that keep the bend in view, however wide the interval.
_LANDMARKS = (-8.0, -4.5, -3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.5, 8.0)
# On a short interval the curve is nearly a parabola, and few cells follow it well.
_NARROW, _FEW_CELLS = 0.25, 4
_NEURONS_AT_ONCE, _ACCELERATOR_NEURONS_AT_ONCE = 1024, 2**18


def allowance_caveat(names: list[str], device: Device = CPU) -> str:
    libraries = (
        f"NumPy, SciPy and PyTorch on {device.name.removeprefix('torch:')}" if device.uses_torch else "NumPy and SciPy"
    )
    return f"{libraries} compute {', '.join(names)} and the slopes to within {ULPS} ulps of max(1, |value|)"


def slope_range(sigma: Activation, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The range of the difference quotients on [lower, upper]."""
    xp, rules = namespace(lower), sigma.operator
    if rules.shape.jumps:
        return xp.zeros_like(lower), xp.where((lower < 0) & (upper >= 0), np.inf, 0.0)
    slopes = derivative_at(sigma, xp.stack([lower, upper, *(xp.clip(p, lower, upper) for p in rules.breaks)]))
    least, most = xp.min(slopes, axis=0), xp.max(slopes, axis=0)
    return least - rules.error(least), most + rules.error(most)


def curve_lines(sigma: Activation, lower: Floats, upper: Floats, gamma: float) -> tuple[Floats, Floats]:
    """For n intervals, lines of shape (2, CHOICES + 1, 2, n), and the places (2, n) of the usual ones."""
    xp = namespace(lower)
    lines, places = xp.zeros((2, CHOICES + 1, 2, len(lower))), xp.zeros((2, len(lower)))
    if sigma.operator.shape.jumps:
        lines[0, :, 1], lines[1, :, 1] = sigma.operator.value_range(lower, upper)
        return lines, places
    at_once = _ACCELERATOR_NEURONS_AT_ONCE if device_of(lower).accelerated else _NEURONS_AT_ONCE
    narrow = upper - lower < _NARROW
    for group, cells, landmarks in ((narrow, _FEW_CELLS, ()), (~narrow, _CELLS, _LANDMARKS)):
        neurons = xp.flatnonzero(group)
        for start in range(0, len(neurons), at_once):
            part = neurons[start : start + at_once]
            z, y, error, *limits = _outline(sigma, lower[part], upper[part], cells, landmarks)
            _fill(lines, places, part, z, y, error, limits, gamma)
    return lines, places


def operator_lines(operator: Curve | Staircase, lower: Floats, upper: Floats, gamma: float) -> tuple[Floats, Floats]:
    """As `curve_lines`. They are infinite on an interval that leaves the operator's domain."""
    xp = namespace(lower)
    lines, places = xp.zeros((2, CHOICES + 1, 2, len(lower))), xp.zeros((2, len(lower)))
    at_once = _ACCELERATOR_NEURONS_AT_ONCE if device_of(lower).accelerated else _NEURONS_AT_ONCE
    least, most = operator.range([lower], [upper])
    lines[0, :, 1], lines[1, :, 1] = least - gamma * abs(least) - PAD, most + gamma * abs(most) + PAD
    followed = operator.followed(lower, upper) if isinstance(operator, Curve) else least < most
    neurons = xp.flatnonzero(followed & (xp.maximum(abs(least), abs(most)) < HUGE) & (upper - lower < HUGE))
    for start in range(0, len(neurons), at_once):
        part = neurons[start : start + at_once]
        low, high = lower[part], upper[part]
        if isinstance(operator, Curve):
            grid = xp.vstack([xp.linspace(low, high, _OPERATOR_CELLS + 1), *operator.bends_in(low, high)])
            grid = xp.sort(xp.clip(grid, low, high), axis=0)
            outline = _hull(grid, operator.function(grid), operator.derivative(grid), operator.error)
        else:
            outline = *operator.corners(low, high), xp.zeros_like(low), xp.zeros_like(low), xp.full(len(low), np.inf)
        z, y, error, flattest, steepest = outline
        # A steeper line would gain nothing, and lose all to its allowance for rounding.
        cap = xp.minimum(_STEEPEST * (most[part] - least[part]) / xp.maximum(high - low, PAD), HUGE)
        limits = xp.clip(flattest, -cap, cap), xp.clip(steepest, -cap, cap)
        _fill(lines, places, part, z, y, error + PAD, limits, gamma, geometric=True)
    return lines, places


def _fill(
    lines: Floats,
    places: Floats,
    part: Any,
    z: Floats,
    y: Floats,
    error: Floats,
    limits: Any,
    gamma: float,
    geometric: bool = False,
) -> None:
    for side, sign in enumerate((1, -1)):
        below, places[side, part] = _lines_below(
            z, sign * y, error, [sign * end for end in limits][::sign], gamma, geometric
        )
        lines[side][..., part] = sign * below


def _outline(
    sigma: Activation, lower: Floats, upper: Floats, cells: int, landmarks: tuple[float, ...]
) -> tuple[Floats, ...]:
    xp, least, most = namespace(lower), float(lower.min()), float(upper.max())
    marks = xp.asarray([x for x in (*landmarks, *sigma.operator.breaks) if not (x <= least or x >= most)])
    grid = xp.vstack([xp.linspace(lower, upper, cells + 1), xp.broadcast_to(marks[:, None], (len(marks), len(lower)))])
    grid = xp.sort(xp.clip(grid, lower, upper), axis=0)
    return _hull(grid, value_at(sigma, grid), derivative_at(sigma, grid), sigma.operator.error)


def _hull(grid: Floats, value: Floats, slope: Floats, error_in: Callable[[Floats], Floats]) -> tuple[Floats, ...]:
    """Points whose convex hull holds the graph, the first and last at its ends; their vertical error; and the slopes.

    On a cell where the curve bends one way, it lies between its chord and the tangents at the ends. Both tangents are
    followed to one place in the cell. Any would do, and the best is where they meet.
    """
    xp, left, right = namespace(grid), grid[:-1], grid[1:]
    meeting = left + (value[1:] - value[:-1] - slope[1:] * (right - left)) / (slope[:-1] - slope[1:])
    meeting = xp.where(xp.isfinite(meeting), meeting, left / 2 + right / 2)
    # A vertical tangent is not followed at all.
    meeting = xp.where(xp.isfinite(slope[1:]), xp.where(xp.isfinite(slope[:-1]), meeting, left), right)
    meeting = xp.clip(meeting, left, right)
    runs, slopes = xp.vstack([meeting - left, meeting - right]), xp.vstack([slope[:-1], slope[1:]])
    slopes = xp.where(runs == 0, 0.0, slopes)
    reached = xp.vstack([value[:-1], value[1:]]) + slopes * runs
    # Doubled for the arithmetic here, and for inflections that lie an ulp from where they are said to.
    error = 2 * (xp.max(error_in(value), axis=0) + xp.max(error_in(slopes) * abs(runs), axis=0))
    z, y = xp.vstack([grid[:1], meeting, meeting, grid[1:]]), xp.vstack([value[:1], reached, value[1:]])
    return z, y, error, xp.min(slope, axis=0), xp.max(slope, axis=0)


def _lines_below(
    z: Floats, y: Floats, error: Floats, limits: Sequence[Floats], gamma: float, geometric: bool
) -> tuple[Floats, Floats]:
    """Lines under the points, with slopes from that of their hull's left end to that of its right end."""
    xp = namespace(z)
    first = xp.min(xp.where(z > z[0], (y - y[0]) / (z - z[0]), np.inf), axis=0)
    last = xp.max(xp.where(z < z[-1], (y[-1] - y) / (z[-1] - z), -np.inf), axis=0)
    first, last = xp.clip(first, *limits), xp.clip(last, *limits)
    slopes = xp.linspace(first, last, CHOICES)
    # Near a pole, or far along an exponential, even steps would leave no line for most of the interval.
    spread = (first * last > 0) & (xp.maximum(abs(first), abs(last)) > 16 * xp.minimum(abs(first), abs(last)))
    if geometric and spread.any():
        powers = xp.linspace(*(xp.log(xp.where(spread, abs(end), 1.0)) for end in (first, last)), CHOICES)
        slopes = xp.where(spread, xp.sign(first) * xp.exp(powers), slopes)
    intercepts = xp.stack([xp.min(y - slope * z, axis=0) for slope in slopes])
    size = xp.max(xp.abs(y), axis=0) + xp.maximum(xp.abs(first), xp.abs(last)) * xp.maximum(xp.abs(z[0]), xp.abs(z[-1]))
    lines = xp.stack([slopes, intercepts - (error + 4 * gamma * size)], axis=1)
    best = (slopes * (z[0] / 2 + z[-1] / 2) + intercepts).argmax(axis=0)
    usual = xp.take_along_axis(lines, best[None, None], axis=0)
    return xp.concat([lines, usual]), xp.astype(best, float) / (CHOICES - 1)
