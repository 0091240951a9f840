"""Divided differences at zero and x: sin(x)/x, (exp(x) - 1)/x, (x - sin(x))/x^3, and all their derivatives.

Three forms enclose g[0, ..., 0, x, ..., x]. Its power series serves near zero and Newton's table away from it, and by
Hermite and Genocchi it is a mean of one Taylor coefficient of g between 0 and x, which serves on wide intervals.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
from flint import acb, acb_poly, arb, arb_poly, arb_series, fmpq, fmpq_poly

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.rounding import SAFETY, TINY, gamma, nearest, up
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number, Requirement
from provenet.operators.limits.germs import GERMS, Germ, constant

# The series is used within this share of the germ's radius, and has this many terms for balls and for floats.
_SHARE, _BALL_TERMS, _FLOAT_TERMS = fmpq(1, 4), 80, 48

_NAME = re.compile(r"([a-z0-9]+)\[([1-9][0-9]?),([1-9][0-9]?)\]")


@dataclass(frozen=True)
class DividedDifference(Elementwise):
    """That of the germ `of`, at the node 0 taken `zeros` times and the node x taken `repeats` times.

    With one x it is the remainder of Taylor's polynomial, divided by x^zeros.

    >>> DividedDifference("sin", 3).value(np.array([0.0, 2.0])).round(4)
    array([-0.1667, -0.1363])
    """

    of: str
    zeros: int
    repeats: int = 1

    @staticmethod
    def named(name: str) -> "DividedDifference":
        if not (parts := _NAME.fullmatch(name)) or parts[1] not in GERMS:
            raise KeyError(name)
        return DividedDifference(parts[1], int(parts[2]), int(parts[3]))

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.of}[{self.zeros},{self.repeats}]"

    formula_name = name  # type: ignore[assignment]

    @property
    def domain(self) -> tuple[int, int] | None:  # type: ignore[override]
        return (-1, 1) if self.of == "asin" else None

    @property
    def at_zero(self) -> fmpq:
        return _germ_at_zero(self.of, self.zeros + self.repeats)[-1]

    def branch_cut(self, x: Number) -> Number:
        germ = self._germ
        return 1 + germ.a * x if germ.a else 1 + germ.p * (x * x) if germ.p else None

    def requirements(self, x: Number) -> Iterator[Requirement]:
        if self.of == "log1p":
            yield 1 + x, "positive", "takes the logarithm of zero or less"

    def slope(self, x: Number, y: Number) -> Number:
        return self.repeats * self._later(1)(x)

    def derivative(self, x: Array) -> Array:
        return self.slope(x, None)

    def second_derivative(self, x: Array) -> Array:
        return self.repeats * self._later(1).derivative(x)

    def coefficient(self, order: int, x: Number) -> Number:
        """Its Taylor coefficient of that order at x."""
        return math.comb(self.repeats - 1 + order, order) * self._later(order)(x)

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        x = xp.clip(x, *self.domain) if self.domain else x
        near = abs(x) <= self._reach
        series = _horner(_float_series(self)[0], xp.where(near, x, 0 * x))
        return xp.where(near, series, self._by_table(xp.where(near, 0 * x + self._reach, x))[0])

    def ball(self, x: arb) -> arb:
        return self._balls(x, 1)[0]

    def series(self, x: arb_series) -> arb_series:
        balls = self._balls(x[0], x.prec)
        step, total = arb_series([0, *x.coeffs()[1:]], prec=x.prec), arb_series([], prec=x.prec)
        if not all(ball.is_finite() for ball in balls):
            return arb_series([arb.nan()] * x.prec, prec=x.prec)
        for order in reversed(range(x.prec)):
            total = total * step + math.comb(self.repeats - 1 + order, order) * balls[order]
        return total

    def continued(self, z: acb) -> acb:
        if not z.abs_upper() <= self._reach:
            return self._by_table(z)[0]
        tail = arb(0, self._tail(z.abs_upper(), _BALL_TERMS))
        return acb_poly(arb_poly(_series(self, _BALL_TERMS)))(z) + acb(tail, tail)

    def interval(self, x: Interval) -> Interval:
        x = x.clamp(*self.domain) if self.domain else x
        ends = Interval.hull(self.ball(x.low), self.ball(x.high))
        if x.low == x.high:
            return ends
        slope, centre = self._later(1), Interval.of(x.ball().mid()).meet(x)
        try:
            slopes = slope._rough_interval(x)
            if slopes.low < 0 < slopes.high:
                bend = slope.repeats * self._later(2)._rough_interval(x)
                slopes = slopes.meet(Interval.of(slope.ball(centre.ball())) + bend * (x - centre))
        except Unbounded:
            return self._rough_interval(x)
        if not slopes.low < 0 < slopes.high:
            return ends
        centred = Interval.of(self.ball(centre.ball())) + self.repeats * slopes * (x - centre)
        return centred.meet(self._rough_interval(x))

    def spans(self, x: Spans) -> Spans:
        x = x.clamp(*self.domain) if self.domain else x
        with np.errstate(all="ignore"):
            slope, middle = self._later(1), x.low / 2 + x.high / 2
            steps = x - Spans(middle, middle)
            bend = slope.repeats * self._later(2)._rough_spans(x)
            slopes = _meet(slope._rough_spans(x), slope._at_points(middle) + bend * steps)
            centred = _meet(self._rough_spans(x), self._at_points(middle) + self.repeats * slopes * steps)
            first, last = self._at_points(x.low), self._at_points(x.high)
            monotone = (slopes.low >= 0) | (slopes.high <= 0) | (x.low == x.high)
            return _chosen(monotone, Spans(np.minimum(first.low, last.low), np.maximum(first.high, last.high)), centred)

    @property
    def _germ(self) -> Germ:
        return GERMS[self.of]

    @property
    def _reach(self) -> float:
        return float(_SHARE * self._germ.cauchy[1])

    def _later(self, steps: int) -> "DividedDifference":
        return replace(self, repeats=self.repeats + steps)

    def _by_table(self, x: Number, count: int = 1) -> list[Number]:
        """It and the next ones, by Newton's recurrence, which divides by x."""
        row, inverse = self._germ.coefficients(x, self.repeats + count - 1), x**-1
        for coefficient in _germ_at_zero(self.of, self.zeros):
            previous = constant(coefficient, x)
            for index, entry in enumerate(row):
                row[index] = previous = (entry - previous) * inverse
        return row[self.repeats - 1 :]

    def _by_mean(self, from_zero: Number, count: int = 1) -> list[Number]:
        """It and the next ones, anywhere in an interval that holds zero."""
        return self._germ.coefficients(from_zero, self.zeros + self.repeats + count - 1)[-count:]

    def _tail(self, size: arb, terms: int) -> arb:
        """A bound on what the series leaves out at |x| <= size, within its reach."""
        bound, radius = self._germ.cauchy
        first = arb(bound) / radius ** (self.zeros + self.repeats - 1) * math.comb(terms + self.repeats - 1, terms)
        return (first * (size / radius) ** terms / (1 - arb(_SHARE)) ** self.repeats).abs_upper()

    def _balls(self, x: arb, count: int) -> list[arb]:
        if (size := x.abs_upper()) <= self._reach:
            family = map(self._later, range(count))
            return [arb_poly(_series(f, _BALL_TERMS))(x) + arb(0, f._tail(size, _BALL_TERMS)) for f in family]
        balls = self._by_table(x, count)
        if not x.is_finite() or x.rad() < 2.0**-100 * size:
            return balls
        try:
            means = [each.ball() for each in self._by_mean(Interval.hull(x, arb(0)), count)]
        except Unbounded:
            return balls
        return [a if a.is_finite() and a.rad() < b.rad() else b for a, b in zip(balls, means, strict=True)]

    def _rough_interval(self, x: Interval) -> Interval:
        found = []
        with suppress(Unbounded):
            found += self._by_mean(Interval.hull(x.low, x.high, arb(0)))
        with suppress(Unbounded):
            found += self._by_table(x)
        if not found:
            raise Unbounded
        return reduce(Interval.meet, found)

    def _rough_spans(self, x: Spans) -> Spans:
        return _meet(self._by_mean(Spans(np.minimum(x.low, 0), np.maximum(x.high, 0)))[0], self._by_table(x)[0])

    def _at_points(self, x: Array) -> Spans:
        coefficients, tail = _float_series(self)
        value = _horner(coefficients, x)
        # Horner's rule rounds twice for each term, and the coefficients once.
        error = (gamma(2 * _FLOAT_TERMS + 1) * _horner(np.abs(coefficients), abs(x)) + tail) * SAFETY + TINY
        near = Spans.hull(value - error, value + error)
        return _chosen(abs(x) <= self._reach, near, self._by_table(Spans(x, x))[0])


@cache
def _germ_at_zero(of: str, count: int) -> list[fmpq]:
    return GERMS[of].at_zero(count)


@cache
def _series(f: DividedDifference, terms: int) -> fmpq_poly:
    coefficients = _germ_at_zero(f.of, f.zeros + f.repeats - 1 + terms)[-terms:]
    return fmpq_poly([a * math.comb(j + f.repeats - 1, j) for j, a in enumerate(coefficients)])


@cache
def _float_series(f: DividedDifference) -> tuple[list[float], float]:
    """The coefficients, and a bound on the rest."""
    return list(map(nearest, _series(f, _FLOAT_TERMS).coeffs())), up(f._tail(arb(f._reach), _FLOAT_TERMS))


def _horner(coefficients: Array, x: Array) -> Array:
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients[::-1], 0 * x)


def _meet(first: Spans, second: Spans) -> Spans:
    """One that knows nothing at either end is passed over."""
    first, second = (each.unless(np.isnan(each.low) | np.isnan(each.high)) for each in (first, second))
    return Spans(np.fmax(first.low, second.low), np.fmin(first.high, second.high))


def _chosen(condition: Array, then: Spans, otherwise: Spans) -> Spans:
    return Spans(np.where(condition, then.low, otherwise.low), np.where(condition, then.high, otherwise.high))
