"""All enclosures of a function from its Taylor coefficients at points, and a bound on them over an interval.

Arb's special functions are sharp at points but not on wide balls, and SciPy's are fast but lose their relative
accuracy near zeros. So floats are served by Taylor polynomials on small cells, which Arb makes when first asked.
"""

import math
from abc import abstractmethod
from functools import lru_cache, reduce

import numpy as np
from flint import arb, arb_poly, arb_series

from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.environment import working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY, TINY, down, gamma, up
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, not_analytic

_TERMS = 15
# The terms that are added for a ball that is wide, and for one that is only rounded.
_MORE_TERMS, _FEW_MORE_TERMS = 5, 1


class SpecialFunction(Elementwise):
    @abstractmethod
    def in_floats(self, x: Floats) -> Floats:
        """SciPy's values."""

    @abstractmethod
    def coefficients(self, x: arb, count: int) -> list[arb]:
        """The first Taylor coefficients at an exact point."""

    @abstractmethod
    def coefficient_bound(self, x: Interval, order: int) -> arb:
        """A bound on the size of one of order 2 or more over x. It is not finite if x may hold a singularity."""

    @abstractmethod
    def cell_width(self, x: Floats) -> Floats:
        """A length around x on which the series converges fast. It decides speed and tightness only."""

    def turning_values(self, x: Spans, first: Spans, last: Spans) -> Spans:
        """What the range adds to the values at the ends: (inf, -inf) where it is monotone, and NaN at a pole."""
        return Spans(np.full_like(x.low, np.inf), np.full_like(x.low, -np.inf))

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return self.in_floats(x) if xp is np else xp.asarray(self.in_floats(x.cpu().numpy()))

    def ball(self, x: arb) -> arb:
        return self.coefficients(x, 1)[0]

    def series(self, x: arb_series) -> arb_series:
        if not x[0].is_finite():
            return not_analytic(x)
        step = arb(0, x[0].rad())
        count = max(2, x.prec + (_FEW_MORE_TERMS if x[0].rel_accuracy_bits() > 100 else _MORE_TERMS))
        if not (bound := self.coefficient_bound(Interval.of(x[0]), count)).is_finite():
            return not_analytic(x)
        # Each derivative has Lagrange's remainder, and the one ball in the last place holds them all.
        polynomial, balls = arb_poly([*self.coefficients(x[0].mid(), count), arb(0, bound.upper())]), []
        for order in range(x.prec):
            balls.append(polynomial(step))
            polynomial = polynomial.derivative() * (arb(1) / (order + 1))
        inner = arb_series([0, *x.coeffs()[1:]], prec=x.prec)
        return reduce(lambda total, ball: total * inner + ball, reversed(balls), arb_series([], prec=x.prec))

    def interval(self, x: Interval) -> Interval:
        x = x.clamp(*self.domain) if self.domain else x
        ends = [self.ball(x.low), self.ball(x.high)]
        if x.low < x.high:
            floats = Spans(*np.array(x.floats())[:, None])
            with np.errstate(all="ignore"):
                inner = self.turning_values(floats, self.at_points(floats.low), self.at_points(floats.high))
            ends += [arb(end.item()) for end in (inner.low, inner.high) if not inner.low > inner.high]
        return Interval.hull(*ends)

    def spans(self, x: Spans) -> Spans:
        x = x.clamp(*self.domain) if self.domain else x
        low, high = np.broadcast_arrays(np.asarray(x.low, float), x.high)
        with np.errstate(all="ignore"):
            first, last = self.at_points(low), self.at_points(high)
            parts = first, last, self.turning_values(Spans(low, high), first, last)
        least, most = reduce(np.minimum, (p.low for p in parts)), reduce(np.maximum, (p.high for p in parts))
        return Spans(least, most).unless(np.isnan(least) | np.isnan(most))

    def mended(self, values: Floats, x: Floats, poor: Array) -> Floats:
        """The values, with the middle of an enclosure in place of those that are `poor`."""
        values, points = np.array(values), np.asarray(x, float)[poor]
        if len(points):
            found = self.spans(Spans(points, points))
            values[poor] = found.low / 2 + found.high / 2
        return values

    def at_points(self, points: Floats) -> Spans:
        """Enclosures of the values at floats."""
        x = np.ravel(points)
        radius = np.exp2(np.floor(np.log2(self.cell_width(x))) - 1)
        centre = np.rint(x / (2 * radius)) * (2 * radius)
        # The centre is 0 or within a factor of two of x, so the step is exact.
        step = (x - centre) / radius
        usable = np.abs(step) <= 1
        cells, which = np.unique(centre[usable] + 1j * radius[usable], return_inverse=True)
        rows = np.full((len(x), _TERMS + 1), np.nan)
        rows[usable] = np.reshape([_cell(self, z.real, z.imag) for z in cells.tolist()], (-1, _TERMS + 1))[which]
        value = reduce(lambda total, column: total * step + column, rows.T[-2::-1])
        found = Spans.hull(value - rows[:, -1], value + rows[:, -1])
        for point in np.unique(x[~np.isfinite(found.low + found.high) & np.isfinite(x)]).tolist():
            found.low[x == point], found.high[x == point] = _point(self, point)
        return Spans(found.low.reshape(np.shape(points)), found.high.reshape(np.shape(points)))


def near_chord(x: Spans, first: Spans, last: Spans, bend: Floats) -> Spans:
    """The `turning_values` of a function whose second Taylor coefficient is at most `bend` in size.

    It stays within bend h^2 / 4 of its chord, and its slope within 2 bend h of the chord's.
    """
    sag = bend * ((x.high - x.low) * SAFETY) * (x.high - x.low) * SAFETY / 4 + TINY
    monotone = (abs(last - first).low > 8 * sag) | (x.low == x.high)
    found = Spans.hull(np.minimum(first.low, last.low) - sag, np.maximum(first.high, last.high) + sag)
    return unless_monotone(monotone, found)


def unless_monotone(monotone: Array, turning: Spans) -> Spans:
    return Spans(np.where(monotone, np.inf, turning.low), np.where(monotone, -np.inf, turning.high))


@lru_cache(maxsize=1 << 16)
@working_precision()
def _cell(function: SpecialFunction, centre: float, radius: float) -> tuple[float, ...]:
    """A polynomial in a variable that runs over [-1, 1], then a bound on its error, Horner's rounding included."""
    r, unknown = arb(radius), (math.nan,) * (_TERMS + 1)
    if not (bound := function.coefficient_bound(Interval(centre - r, centre + r), _TERMS)).is_finite():
        return unknown
    balls = [ball * r**order for order, ball in enumerate(function.coefficients(arb(centre), _TERMS))]
    row = [float(ball.mid()) for ball in balls]
    if not all(ball.is_finite() for ball in balls) or not all(map(math.isfinite, row)):
        return unknown
    errors = (abs(balls[k] - kept) + gamma(2 * k + 1) * arb(abs(kept)) for k, kept in enumerate(row))
    return (*row, up(sum(errors, bound * r**_TERMS + _TERMS * TINY)))


@lru_cache(maxsize=1 << 12)
@working_precision()
def _point(function: SpecialFunction, x: float) -> tuple[float, float]:
    return (down(y), up(y)) if (y := function.ball(arb(x))).is_finite() else (math.nan, math.nan)
