"""Place the knots of a spline greedily, each piece as long as the tolerance allows. The result is only a proposal."""

import math

import numpy as np
from numpy.polynomial.polynomial import polyder

from provenet.formula.piecewise import Piecewise
from provenet.numerics.array_types import Floats

# Knots are numbers of this type.
Dtype = type[np.floating]

# A line misses f by h^2 |f''| / 16 at best, and a parabola through the ends of a piece by h^3 |f'''| / (72 sqrt 3).
# Those for degrees 3 and 4 are rounded, and also hold for a polynomial through the ends.
_ERROR_DIVISOR = {1: 16.0, 2: 72 * math.sqrt(3), 3: 2240.0, 4: 48000.0}

_SAMPLES_PER_PIECE = {1: 32, 2: 48}
_PROBES = np.linspace(-1, 1, 65)[1::2]


def pieces_per_cell(table: Piecewise, degree: int, tolerance: float, peak: bool = False) -> Floats:
    """The asymptotic number of pieces in each cell, or with `peak` what the cell's worst part would need throughout."""
    derivative = polyder(table.coefficients, degree + 1, axis=1)
    values = np.abs(derivative @ np.vander(_PROBES, derivative.shape[1], increasing=True).T)
    density = (values / _ERROR_DIVISOR[degree]) ** (1 / (degree + 1)) / tolerance ** (1 / (degree + 1))
    return 2 * (density.max(axis=1) if peak else density.mean(axis=1))


def spread(table: Piecewise) -> float:
    """About the width of its range."""
    return float(np.ptp(table.coefficients[:, 0]) + np.abs(table.coefficients[:, 1:]).sum(axis=1).max())


def steepest(fit: Piecewise) -> float:
    """At least its largest slope, rounding aside."""
    slopes = np.abs(fit.coefficients) @ np.arange(fit.coefficients.shape[1])
    return float(np.max(2 * slopes / np.diff(fit.edges)))


def as_tuple(values: Floats) -> tuple[float, ...]:
    return tuple(values.tolist())


def samples(table: Piecewise, degree: int, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    counts = np.ceil(_SAMPLES_PER_PIECE[degree] * pieces_per_cell(table, degree, tolerance, peak=True)).astype(int) + 8
    cells = zip(table.edges[:-1], table.edges[1:], counts, strict=True)
    x = np.concatenate([*(np.linspace(a, b, count, endpoint=False) for a, b, count in cells), table.edges[-1:]])
    x = np.unique(np.clip(x.astype(dtype).astype(np.float64), table.edges[0], table.edges[-1]))
    return x, np.concatenate([table(part) for part in np.array_split(x, 1 + len(x) // 65536)])


def fit_lines(table: Piecewise, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    """Knots and values of a polyline within `tolerance`."""
    return lines_near(*samples(table, 1, tolerance, dtype), tolerance, dtype)


def lines_near(x: Floats, y: Floats, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats]:
    """The same, for the function f with these samples.

    Each line runs as far as it can between f - tolerance and f + tolerance. Where f is convex or concave, it ends
    on the side from which the next one gets furthest, so only an inflection can cost a piece more than the optimum.
    """
    starts = [(x[0], y[0] + side * tolerance) for side in (0, -1, 1)]
    corners = [max(starts, key=lambda start: _furthest(x, y, tolerance, dtype, *start)[0])]
    while corners[-1][0] < x[-1]:
        corners.append(_furthest(x, y, tolerance, dtype, *corners[-1]))
    knots, values = np.array(corners).T
    return knots, values


def _furthest(x: Floats, y: Floats, tolerance: float, dtype: Dtype, x0: float, y0: float) -> tuple[float, float]:
    first, window = int(x.searchsorted(x0, side="right")), 96
    while True:
        run, rise = x[first : first + window] - x0, y[first : first + window] - y0
        floor, ceiling = (
            np.maximum.accumulate((rise - tolerance) / run),
            np.minimum.accumulate((rise + tolerance) / run),
        )
        if closed := int(np.argmax(floor > ceiling)):
            break
        if first + window >= len(x):
            return x[-1], y0 + min(max(rise[-1] / run[-1], floor[-1]), ceiling[-1]) * run[-1]
        window *= 4
    last = closed - 1
    slope, side = (ceiling[last], -1) if floor[closed] > ceiling[last] else (floor[last], 1)
    inside, outside = (tolerance - side * (slope * run[k] - rise[k]) for k in (last, closed))
    share = 0.999 * inside / (inside - outside) if inside > 0 > outside else 0.0
    x1 = x[first + last] + share * (x[first + closed] - x[first + last])
    if (x1 := float(dtype(x1))) >= x[first + closed]:
        x1 = x[first + last]
    return x1, y0 + slope * (x1 - x0)


def fit_parabolas(table: Piecewise, tolerance: float, dtype: Dtype = np.float64) -> tuple[Floats, Floats, Floats]:
    """Knots, the values there, and for each piece the c with which its chord + c s(1 - s) is within `tolerance`."""
    x, y = samples(table, 2, tolerance, dtype)

    def arch(start: int, stop: int) -> tuple[float, float]:
        if stop - start == 1:
            return 4 * (table(np.array([x[start] / 2 + x[stop] / 2]))[0] - (y[start] + y[stop]) / 2), 0.0
        s = (x[start + 1 : stop] - x[start]) / (x[stop] - x[start])
        above_chord, shape = y[start + 1 : stop] - y[start] - s * (y[stop] - y[start]), s * (1 - s)
        height = (above_chord @ shape) / max(shape @ shape, 1e-300)
        return height, np.abs(above_chord - height * shape).max()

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
    values = np.empty(len(steps) + 1)
    values[longest : longest + 2] = -steps[longest] / 2, steps[longest] / 2
    for k in range(longest + 1, len(steps)):
        values[k + 1] = values[k] - math.copysign(steps[k], values[k])
    for k in range(longest - 1, -1, -1):
        values[k] = values[k + 1] - math.copysign(steps[k], values[k + 1])
    return values
