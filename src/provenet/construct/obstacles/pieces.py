"""The pieces, and so the width, that a function needs (Petersen and Zech, Theorems 6.2 to 6.4; Yarotsky).

If f is more than 2 tol away from its chord somewhere on an interval, then no line is within tol of f there, and a
piecewise-linear approximation must break inside that interval. So k such intervals, side by side, force k + 1
pieces. The search for them is plain floating point; each one that counts is then proved from three values of f.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from flint import fmpz
from numpy.typing import NDArray

from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.construct.targets.variation import values_near
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError
from provenet.core.options import read_tolerance, whole_number
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, gamma

MOST_PIECES = 1_000_000

# Where an interval is probed. The irregular ones keep a periodic function from hiding between the others.
_PROBES = np.array([0, 1, 0.5, 0.25, 0.75, 0.03, 0.11, 0.19, 0.33, 0.41, 0.59, 0.67, 0.83, 0.89, 0.97])
_STEPS_ALONE = 200
_SEGMENTS = 8

Along = Callable[[Floats], Floats]


@proof_arithmetic()
def pieces_needed(target: TargetSource, /, on: Ranges, tol: float) -> Certificate:
    """A lower bound on the linear pieces of every piecewise-linear function within `tol` of the target.

    It takes the place of Theorem 6.2, whose constant is not as printed. In one variable it is close to the true
    minimum. In several, it bounds the pieces along one segment: the best of a few through the centre of the box.

    >>> pieces_needed("x^2", on={"x": (0, 1)}, tol=1e-4).lower  # a piece of length h is off by h^2 / 8
    36.0
    """
    tolerance, f = read_tolerance(tol), read_target(target, on)
    found = [(_forced_breaks(f, start, end, tolerance), start, end) for start, end in _segments(f)]
    breaks, start, end = max(found, key=lambda result: result[0])
    segment = " to ".join(f"({', '.join(map(repr, point.tolist()))})" for point in (start, end))
    # One piece of the box can meet a segment many times, so in several variables the claim is about the segment.
    claim = f"with sup |g - f| <= {tolerance!r}, where f = {f.name}"
    return Certificate(
        quantity=f"linear pieces from {segment} of any piecewise-linear g {claim}",
        lower=breaks + 1.0,
        upper=math.inf,
        basis=f.basis,
        domain=f.box,
        assumptions=f.assumptions,
        method=f"{breaks:,} disjoint intervals on which no line is close enough",
    )


@proof_arithmetic()
def width_needed(target: TargetSource, /, on: Ranges, tol: float, *, depth: int) -> Certificate:
    """A lower bound on the width of every ReLU network of this depth that is within `tol` of the target (Theorem 6.4).

    Along a segment, L layers of width w make at most (w + 1)^L pieces.

    >>> [width_needed("x^2", on={"x": (0, 1)}, tol=1e-4, depth=depth).lower for depth in (1, 2, 3)]
    [35.0, 5.0, 3.0]
    """
    layers = whole_number(depth, "depth", least=1)
    pieces = pieces_needed(target, on, tol)
    width = int(fmpz(int(pieces.lower) - 1).root(min(layers, 64)))  # the least w with (w + 1)^L >= pieces
    return replace(
        pieces,
        quantity=f"width of any ReLU network g of depth {layers} with {pieces.quantity.partition(' with ')[2]}",
        lower=float(width),
        method=f"(width + 1)^depth >= {pieces.lower:,.0f} pieces, from {pieces.method}",
    )


def _segments(f: Target) -> list[tuple[Floats, Floats]]:
    """The diagonals and the axes of the box, or some of each."""
    lower, upper, d = np.array(f.inner.lower), np.array(f.inner.upper), len(f.box)
    centre, axes = np.clip(lower / 2 + upper / 2, lower, upper), np.arange(d)
    flips = [(number >> axes % 3) % 2 == 1 for number in range(2 ** min(d - 1, 3))]
    diagonals = [(np.where(flip, upper, lower), np.where(flip, lower, upper)) for flip in flips]
    chosen = sorted(f.expression.variables if f.expression else range(d))[: _SEGMENTS if d > 1 else 0]
    return diagonals + [(np.where(axes == i, lower, centre), np.where(axes == i, upper, centre)) for i in chosen]


def _forced_breaks(f: Target, start: Floats, end: Floats, tol: float) -> int:
    lower, upper = np.minimum(start, end), np.maximum(start, end)
    # A computed point is this close to the point of the segment that it stands for.
    drift = np.where(start == end, 0, gamma(6) * (np.abs(start) + np.abs(end)) + TINY)

    def points(t: Floats) -> Floats:
        return np.clip(start + t.reshape(-1, 1) * (end - start), lower, upper)

    def along(t: Floats) -> Floats:
        return f.sample(points(t)).reshape(t.shape)

    enclosed = values_near(f, drift)
    noise = float(enclosed(points(np.linspace(0, 1, 65)))[1].max())
    a, b = _intervals(along, 2 * tol * (1 + 1e-6) + 4 * noise, tol)
    if not len(a):
        return 0
    c = a + (b - a) * _PROBES[_sag(along, a, b).argmax(axis=-1)]
    (fa, ra), (fb, rb), (fc, rc) = (enclosed(points(t)) for t in (a, b, c))
    sag = np.abs(fc - fa - (c - a) / (b - a) * (fb - fa))
    error = np.maximum(ra, rb) + rc + gamma(8) * (np.abs(fa) + np.abs(fb) + np.abs(fc))
    return int(np.count_nonzero((a < c) & (c < b) & (sag > (2 * tol + error) * SAFETY + TINY)))


def _sag(along: Along, a: Floats, b: Floats) -> Floats:
    """The distance from the chord at each probe, in a new last axis."""
    values = along(a[..., None] + (b - a)[..., None] * _PROBES)
    return np.abs(values - values[..., :1] - (values[..., 1:2] - values[..., :1]) * _PROBES)


def _intervals(along: Along, goal: float, tol: float) -> tuple[Floats, Floats]:
    """Disjoint intervals of [0, 1] with a sag above `goal`, each as short as can be, from left to right.

    A stretch that takes many is cut up, and its parts are worked on side by side. Each cut loses at most one.
    """
    here, stop, starts, ends = np.zeros(1), np.ones(1), [], []
    length = np.full(1, 2.0**-24)
    while len(here):
        end = _shortest(along, here, stop, length, goal)
        found = end > here
        here, stop, length, end = here[found], stop[found], (end - here)[found], end[found]
        starts.append(here)
        ends.append(end)
        here = end
        if len(starts) % _STEPS_ALONE == 0 and len(here):
            ahead = (stop - here) / length
            if (count := sum(map(len, starts))) + ahead.clip(0, 100 * _STEPS_ALONE).sum() > MOST_PIECES:
                raise LimitError(
                    f"at `tol={tol:g}` there are about {count + ahead.sum():,.0f} pieces to count, "
                    f"past the limit of {MOST_PIECES:,}; raise `tol=`"
                )
            parts = np.clip(ahead // _STEPS_ALONE, 1, 100).astype(int)
            edges = [np.linspace(a, b, k + 1) for a, b, k in zip(here, stop, parts, strict=True)]
            here, stop = np.concatenate([e[:-1] for e in edges]), np.concatenate([e[1:] for e in edges])
            length = length.repeat(parts)
    return np.concatenate(starts), np.concatenate(ends)


def _shortest(along: Along, here: Floats, stop: Floats, guess: Floats, goal: float) -> Floats:
    """The nearest end, up to `stop`, at which the sag passes `goal`; `here` itself if there is none."""

    def sags(a: Floats, b: Floats) -> NDArray[np.bool_]:
        return _sag(along, a, b).max(axis=-1) > goal

    short, long = here.copy(), np.minimum(here + np.maximum(0.9 * guess, 2.0**-50), stop)
    enough = sags(here, long)
    while (growing := ~enough & (long < stop)).any():
        short[growing] = long[growing]
        long[growing] = np.minimum(here + 1.3 * (long - here), stop)[growing]
        enough[growing] = sags(here[growing], long[growing])
    sections = 16 if len(here) < 16 else 2
    rows, shares = np.arange(len(here)), np.linspace(0, 1, sections + 1)
    for _ in range(round(12 / math.log2(sections))):
        tried = np.minimum(short[:, None] + (long - short)[:, None] * shares, long[:, None])
        first = np.column_stack([sags(here[:, None], tried[:, 1:-1]), np.ones(len(here), bool)]).argmax(axis=1)
        short, long = tried[rows, first], tried[rows, first + 1]
    return np.where(enough, long, here)
