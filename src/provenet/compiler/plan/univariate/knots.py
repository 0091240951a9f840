"""Place the knots of a spline greedily, each piece as long as the tolerance allows. The result is only a proposal."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import cast

import numpy as np

from provenet.formula.piecewise import Piecewise
from provenet.numerics.array_types import Floats

# Knots are numbers of this type.
Dtype = type[np.floating]

# A line misses f by h^2 |f''| / 16 at best, and a parabola through the ends of a piece by h^3 |f'''| / (72 sqrt 3).
# Those for degrees 3 and 4 are rounded, and also hold for a polynomial through the ends.
_ERROR_DIVISOR = {1: 16.0, 2: 72 * math.sqrt(3), 3: 2240.0, 4: 48000.0}

_SAMPLES_PER_PIECE = {1: 32, 2: 48}
_AT_ONCE = 1 << 16
_PROBES = np.linspace(-1, 1, 65)[1::2]


def pieces_per_cell(table: Piecewise, degree: int, tolerance: float, peak: bool = False) -> Floats:
    """The asymptotic number of pieces in each cell, or with `peak` what the cell's worst part would need throughout."""
    values = np.abs(table.coefficients @ _derivatives_of_powers(table.coefficients.shape[1], degree + 1))
    density = (values / _ERROR_DIVISOR[degree]) ** (1 / (degree + 1)) / tolerance ** (1 / (degree + 1))
    return 2 * (density.max(axis=1) if peak else density.sum(axis=1) / len(_PROBES))


@cache
def _derivatives_of_powers(terms: int, order: int) -> Floats:
    """Row k has that derivative of t^k at the probes."""
    return np.array([math.perm(k, order) * _PROBES ** max(k - order, 0) for k in range(terms)])


def spread(table: Piecewise) -> float:
    """About the width of its range."""
    return float(np.ptp(table.coefficients[:, 0]) + np.abs(table.coefficients[:, 1:]).sum(axis=1).max())


def steepest(fit: Piecewise) -> float:
    """At least its largest slope, rounding aside."""
    slopes = np.abs(fit.coefficients) @ np.arange(fit.coefficients.shape[1])
    return float((2 * slopes / np.diff(fit.edges)).max())


def as_tuple(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())


def samples(table: Piecewise, degree: int, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    counts = np.ceil(_SAMPLES_PER_PIECE[degree] * pieces_per_cell(table, degree, tolerance, peak=True)).astype(int) + 8
    cells = zip(pairwise(table.edges.tolist()), counts.tolist(), strict=True)
    x = np.concatenate([*(np.arange(count) * ((b - a) / count) + a for (a, b), count in cells), table.edges[-1:]])
    x = x.astype(dtype, copy=False).astype(np.float64, copy=False).clip(table.edges[0], table.edges[-1])
    x = x if (x[1:] > x[:-1]).all() else np.unique(x)
    return x, np.concatenate([table(x[start : start + _AT_ONCE]) for start in range(0, len(x), _AT_ONCE)])


def fit_lines(table: Piecewise, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    """Knots and values of a polyline within `tolerance`."""
    return lines_near(*samples(table, 1, tolerance, dtype), tolerance, dtype)


def lines_near(x: Floats, y: Floats, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    """The same, for the function f with these samples.

    Each line runs as far as it can between f - tolerance and f + tolerance. Where f is convex or concave, it ends
    on the side from which the next one gets furthest, so only an inflection can cost a piece more than the optimum.
    """
    # A line passes too few samples to pay for calls of NumPy. These views give Python's floats, without a copy.
    xs, ys = cast("tuple[Sequence[float], Sequence[float]]", (x.data, y.data))
    tolerance = float(tolerance)
    starts = [(xs[0], ys[0] + side * tolerance) for side in (0, -1, 1)]
    corners = max(
        ([start, _furthest(xs, ys, tolerance, dtype, *start)] for start in starts), key=lambda ends: ends[1][0]
    )
    while corners[-1][0] < xs[-1]:
        corners.append(_furthest(xs, ys, tolerance, dtype, *corners[-1]))
    knots, values = np.array(corners).T
    return knots, values


def _furthest(
    x: Sequence[float], y: Sequence[float], tolerance: float, dtype: Dtype, x0: float, y0: float
) -> tuple[float, float]:
    """The end of the longest line from (x0, y0). The slopes that pass all samples so far lie in [floor, ceiling]."""
    floor, ceiling, first = -math.inf, math.inf, bisect_right(x, x0)
    for place, value in zip(x[first:], y[first:], strict=True):
        run, rise = place - x0, value - y0
        if (least := (rise - tolerance) / run) > floor:
            if least > ceiling:
                break
            floor = least
        if (most := (rise + tolerance) / run) < ceiling:
            if most < floor:
                break
            ceiling = most
    else:
        return place, y0 + min(max(rise / run, floor), ceiling) * run
    k = bisect_right(x, place, first) - 1
    slope, side = (ceiling, -1) if least > ceiling else (floor, 1)
    inside = tolerance - side * (slope * (x[k - 1] - x0) - (y[k - 1] - y0))
    outside = tolerance - side * (slope * run - rise)
    share = 0.999 * inside / (inside - outside) if inside > 0 > outside else 0.0
    if (x1 := float(dtype(x[k - 1] + share * (place - x[k - 1])))) >= place:
        x1 = x[k - 1]
    return x1, y0 + slope * (x1 - x0)


def fit_parabolas(table: Piecewise, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats, Floats]:
    """Knots, the values there, and for each piece the c with which its chord + c s(1 - s) is within `tolerance`."""
    x, y = samples(table, 2, tolerance, dtype)

    def arch(start: int, stop: int) -> tuple[float, float]:
        if stop - start == 1:
            return 4 * (table(np.array([x[start] / 2 + x[stop] / 2]))[0] - (y[start] + y[stop]) / 2), 0.0
        s, above_chord = x[start : stop + 1] - x[start, ...], y[start : stop + 1] - y[start, ...]
        s, rise, above_chord = s[1:-1] / s[-1, ...], above_chord[-1, ...], above_chord[1:-1]
        above_chord -= s * rise
        shape = s * (1.0 - s)
        height = float(above_chord.dot(shape)) / max(float(shape.dot(shape)), 1e-300)
        misses = np.abs(above_chord - height * shape)
        return height, misses.item(misses.argmax())

    stops, heights, length = [0], [], _SAMPLES_PER_PIECE[2]
    while (start := stops[-1]) < len(x) - 1:
        fits, fails, best, trials = 0, len(x) - start, 0.0, 0
        while fails - fits > max(1, fits // 64):
            length = min(max(length, fits + 1), fails - 1)
            height, error = arch(start, start + length)
            if error <= tolerance:
                fits, best = length, height
                if error > 0.96 * tolerance:
                    break
            else:
                fails = length
            trials += 1
            growth = min((0.99 * tolerance / max(error, 1e-300)) ** (1 / 3), 4.0)
            length = int(length * growth) if trials < 5 else min((fits + fails) // 2, 2 * length)
        stops.append(start + fits)
        heights.append(best)
        length = fits
    return x[stops], y[stops], np.array(heights)


def zigzag(steps: Floats) -> Floats:
    """Values that differ by `steps` in size and stay near zero: from the longest step outward, each heads for zero."""
    longest = int(np.argmax(steps))
    sizes = steps.tolist()

    def outward(first: float, following: list[float]) -> list[float]:
        return list(accumulate(following, lambda value, size: value - math.copysign(size, value), initial=first))

    half = sizes[longest] / 2
    return np.array(outward(-half, sizes[:longest][::-1])[::-1] + outward(half, sizes[longest + 1 :]))
