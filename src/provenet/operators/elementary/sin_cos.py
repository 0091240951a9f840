"""The sine and the cosine."""

from typing import ClassVar

import numpy as np
from flint import arb

from provenet.numerics.devices.device import Array
from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number


def may_hold(x: Interval | Spans, phase: float, period: int) -> Array:
    """Whether x may hold (phase + k period) pi for an integer k."""
    if isinstance(x, Interval):
        pi = arb.pi()
        return not ((x.low / pi - phase) / period).lower().ceil() > ((x.high / pi - phase) / period).upper()
    first, last = ((end / np.pi - phase) / period for end in (x.low, x.high))
    rounding = 2.0**-48 * (1 + np.abs(first) + np.abs(last))
    return ~(np.ceil(first - rounding) > last + rounding)


class _Wave(Elementwise):
    # Where it is 1, as a multiple of pi.
    crest: ClassVar[float]

    def second_derivative(self, x: Array) -> Array:
        return -self.value(x)

    def interval(self, x: Interval) -> Interval:
        if x.low == x.high:
            return Interval.hull(self.ball(x.low)).clamp(-1, 1)
        extremes = [arb(y) for y, phase in ((1, self.crest), (-1, self.crest + 1)) if may_hold(x, phase, 2)]
        return Interval.hull(self.ball(x.low), self.ball(x.high), *extremes).clamp(-1, 1)

    def spans(self, x: Spans) -> Spans:
        ends, trough, crest = super().spans(x), may_hold(x, self.crest + 1, 2), may_hold(x, self.crest, 2)
        return Spans(np.where(trough, -1, ends.low), np.where(crest, 1, ends.high))


class Sin(_Wave):
    name, crest = "sin", 0.5

    def slope(self, x: Number, y: Number) -> Number:
        return Cos()(x)


class Cos(_Wave):
    name, crest = "cos", 0

    def slope(self, x: Number, y: Number) -> Number:
        return -Sin()(x)
