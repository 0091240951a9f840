"""Polynomials that follow a function of one variable on many intervals, from Arb's series at the points of a grid.

An interval is rounded to a dyadic grid of about its own size. The neurons and cells of a proof then share a few
thousand expansions, so Arb is called seldom, and no other library's functions are trusted.
"""

import math
from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from threading import Lock
from typing import NamedTuple, Protocol

import numpy as np
from flint import arb, arb_series
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import Spans

DEGREE = 9
# The grid's step is at most this share of the radius. It is finer than 2^_COARSE only where the error calls for it.
_STEPS_IN_RADIUS, _COARSE, _FINER, _NEGLIGIBLE = 3, -5, 4, 2.0**-42
_INDEX_BITS = 46
_MOST_ROWS = 2**18


class Function(Hashable, Protocol):
    """The rules of an operator that Taylor models use."""

    def series(self, x: arb_series) -> arb_series:
        """Its coefficients are not finite wherever the function may fail to be analytic."""

    def interval(self, x: Interval) -> Interval:
        """The range, or an `ArithmeticError`."""


class Expansion(NamedTuple):
    """f(centre + radius v) is within `error` of sum_j coefficients[j] v^j for |v| <= 1.

    The derivatives by v are within `slope_error`. Where the errors are not finite, nothing is known.
    """

    coefficients: Floats
    error: Floats
    slope_error: Floats


def expand(function: Function, centre: Floats, radius: Floats) -> Expansion:
    """For flat arrays."""
    table = _table(function)
    known = (np.abs(centre) < 2.0**1000) & (radius < 2.0**1000)
    centre, radius = np.where(known, centre, 1.0), np.where(known, radius, 0.0)
    magnitude = np.frexp(centre)[1]
    finest = np.maximum(np.frexp(radius / _STEPS_IN_RADIUS + TINY)[1] - 1, magnitude - _INDEX_BITS + 2)
    level = np.maximum(finest, _COARSE + (np.maximum(magnitude, 0) if table.smooth_at_zero else magnitude) - 1)
    found = _on_grid(table, centre, radius, level)
    todo = np.flatnonzero(level > finest)
    while len(todo := todo[~(found.error[todo] <= _NEGLIGIBLE * np.abs(found.coefficients[:2, todo]).sum(axis=0))]):
        # The steps double, since at a zero or a pole of the function no level is fine enough.
        level[todo] = np.maximum(finest[todo], level[todo] - np.maximum(_FINER, -level[todo] // 2))
        for whole, part in zip(found, _on_grid(table, centre[todo], radius[todo], level[todo]), strict=True):
            whole[..., todo] = part
        todo = todo[level[todo] > finest[todo]]
    found.error[~known] = found.slope_error[~known] = np.inf
    return found


def _on_grid(table: "_Table", centre: Floats, radius: Floats, level: NDArray[np.int32]) -> Expansion:
    # In steps of the grid. Scaling by a power of two is exact, and so is the offset, but for underflow.
    place, stretch = np.ldexp(centre, -level), np.ldexp(radius, -level)
    index = np.rint(place)
    offset = place - index
    reach = (np.abs(offset) + stretch) * SAFETY + TINY
    rows = table.expansions(_keys(level, index, np.ceil(reach * SAFETY - 0.5))).T
    terms, beyond = np.ascontiguousarray(rows[: DEGREE + 1]), rows[DEGREE + 1]
    size, power = np.abs(terms[DEGREE]), reach
    for term in terms[DEGREE - 1 : 0 : -1]:
        size, power = size * reach + np.abs(term), power * reach
    # Arb's radii, and what underflows here, are in the last column.
    unsure = rows[DEGREE + 2] * np.maximum(power, 1)
    slope_error = stretch * ((DEGREE + 1) * beyond * power + DEGREE * (gamma(4 * DEGREE) * size + unsure))
    error = beyond * power * reach + gamma(4 * DEGREE) * (np.abs(terms[0]) + size * reach) + unsure
    for first in range(DEGREE):  # Horner's scheme moves the expansion from the grid to the centre.
        for j in range(DEGREE - 1, first - 1, -1):
            terms[j] += offset * terms[j + 1]
    slope_error += TINY * (1 + np.abs(terms).sum(axis=0))
    terms[1:] *= np.cumprod(np.broadcast_to(stretch, (DEGREE, len(stretch))), axis=0)
    return Expansion(terms, error * SAFETY + TINY, slope_error * SAFETY)


def ranges(function: Function, low: Floats, high: Floats) -> Spans:
    """The function's own `interval` rule, on flat arrays of ends that are first rounded outward."""
    known = (np.abs(low) < 2.0**1000) & (np.abs(high) < 2.0**1000)
    low, high = np.where(known, low, 1.0), np.where(known, high, 1.0)
    level = np.maximum(np.frexp(high - low + TINY)[1] - 4, np.frexp(np.maximum(-low, high))[1] - _INDEX_BITS + 2)
    step = np.ldexp(1.0, level)
    first, last = np.floor(low / step), np.ceil(high / step)
    # A quotient that underflowed to zero has lost its side.
    first, last = first - (first * step > low), last + (last * step < high)
    rows = _table(function).ranges(_keys(level, first, last - first))
    return Spans(rows[:, 0], rows[:, 1]).unless(~known)


def _keys(level: NDArray[np.int32], index: Floats, count: Floats) -> NDArray[np.int64]:
    return (index.astype(np.int64) << 17) + ((level + 2048) << 5) + count.astype(np.int64)


class _Rows:
    """A function of (level, index, count) whose value is a row of floats, remembered and applied to arrays of keys."""

    def __init__(self, compute: Callable[[int, int, int], list[float]], width: int) -> None:
        self._compute, self._width, self._lock = compute, width, Lock()
        self._forget()

    def _forget(self) -> None:
        self._keys, self._rows = np.array([np.iinfo(np.int64).max]), np.zeros((1, self._width))

    def __call__(self, keys: NDArray[np.int64]) -> Floats:
        with self._lock:
            if len(self._keys) > _MOST_ROWS:
                self._forget()
            places = np.searchsorted(self._keys, keys)
            if len(new := np.unique(keys[self._keys[places] != keys])):
                with working_precision():
                    rows = [self._compute((key >> 5 & 4095) - 2048, key >> 17, key & 31) for key in new.tolist()]
                places = np.searchsorted(self._keys, new)
                self._keys, self._rows = np.insert(self._keys, places, new), np.insert(self._rows, places, rows, axis=0)
                places = np.searchsorted(self._keys, keys)
            return self._rows[places]


class _Table:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._at, self._around = lru_cache(_MOST_ROWS)(self._point), lru_cache(_MOST_ROWS)(self._piece)
        self.expansions, self.ranges = _Rows(self._expansion, DEGREE + 3), _Rows(self._range, 2)
        with working_precision():
            self.smooth_at_zero = self._piece(_COARSE, 0) < math.inf

    def _expansion(self, level: int, index: int, count: int) -> list[float]:
        """The coefficients at a point of the grid, a bound on the next one so many pieces around, and their doubt."""
        beyond = max(self._around(level, index + k) for k in range(-count, count + 1))
        *terms, doubt = self._at(level, index) if beyond < math.inf else [math.inf]
        if not doubt < math.inf:
            return [0.0] * (DEGREE + 1) + [math.inf] * 2
        return [*terms, beyond, doubt + TINY * (1 + beyond + sum(map(abs, terms)))]

    def _point(self, level: int, index: int) -> list[float]:
        balls = self._series(arb(math.ldexp(index, level)), level, DEGREE + 1)
        terms = [float(ball) for ball in balls]
        finite = all(map(math.isfinite, terms))
        return [*terms, sum(float(ball.rad()) for ball in balls) * SAFETY if finite else math.inf]

    def _piece(self, level: int, index: int) -> float:
        ball = self._series(arb(math.ldexp(index, level), math.ldexp(0.5, level)), level, DEGREE + 2)[-1]
        return float(ball.abs_upper()) * SAFETY + TINY if ball.is_finite() else math.inf

    def _series(self, x: arb, level: int, count: int) -> list[arb]:
        try:
            series = self._function.series(arb_series([x, math.ldexp(1.0, level)], prec=count))
            balls = [series[k] for k in range(count)]
        except (ArithmeticError, ValueError):
            return [arb.nan()] * count
        return balls if series.prec >= count and all(ball.is_finite() for ball in balls) else [arb.nan()] * count

    def _range(self, level: int, index: int, count: int) -> list[float]:
        try:
            ends = math.ldexp(index, level), math.ldexp(index + count, level)
            return list(self._function.interval(Interval.of(*ends)).floats())
        except ArithmeticError:
            return [math.nan, math.nan]


_table = lru_cache(maxsize=64)(_Table)


@cache
def economised(order: int) -> tuple[Floats, Floats]:
    """A matrix that cuts an expansion down to this order, and what each power of v then costs on [-1, 1].

    Higher powers are replaced by their Chebyshev series. The entries are short dyadic numbers, and so exact.
    """
    matrix, costs = np.zeros((order + 1, DEGREE + 1)), np.zeros(DEGREE + 1)
    for power in range(DEGREE + 1):
        series = np.polynomial.chebyshev.poly2cheb([0] * power + [1])
        kept = np.polynomial.chebyshev.cheb2poly(series[: order + 1])
        matrix[: len(kept), power], costs[power] = kept, np.abs(series[order + 1 :]).sum()
    return matrix, costs
