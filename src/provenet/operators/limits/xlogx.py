"""x log|x|, which is 0 at 0."""

import math

import numpy as np
from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.spans import ULPS, Spans
from provenet.operators.base import Elementwise, Number
from provenet.operators.elementary.abs import Abs
from provenet.operators.elementary.log import Log

# Floats on either side of 1/e, where it is least, and -1/e is that least value.
_BEFORE, _AFTER = 0.3678794411714422, 0.3678794411714424


class XLogX(Elementwise):
    name = "xlogx"

    @property
    def smoothness(self) -> float:
        return 0

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return x * xp.log(xp.where(x == 0, x + 1, abs(x)))

    def second_derivative(self, x: Array) -> Array:
        return 1 / x

    def slope(self, x: Number, y: Number) -> Number:
        return 1 + Log()(Abs()(x))

    def ball(self, x: arb) -> arb:
        if not x.contains(0):
            return x * abs(x).log()
        size = x.abs_upper()
        return arb(0) if size == 0 else self.interval(Interval.of(x)).ball() if x.is_finite() else x

    def series(self, x: arb_series) -> arb_series:
        if x[0].contains(0):
            return arb_series([arb.nan()] * x.prec, prec=x.prec)
        return x * (x if x[0] > 0 else -x).log()

    def continued(self, z: acb) -> acb:
        return z * z.log() if z.real > 0 else z * (-z).log() if z.real < 0 else acb(arb.nan())

    def interval(self, x: Interval) -> Interval:
        turns = (sign * arb(-1).exp() for sign in (1, -1))
        return Interval.hull(self.ball(x.low), self.ball(x.high), *(-t for t in turns if not (t < x.low or t > x.high)))

    def spans(self, x: Spans) -> Spans:
        with np.errstate(all="ignore"):
            ends = Spans.hull(self.value(x.low), self.value(x.high), ulps=ULPS + 1)
        trough, crest = (x.low <= _AFTER) & (x.high >= _BEFORE), (x.low <= -_BEFORE) & (x.high >= -_AFTER)
        return Spans(
            np.minimum(ends.low, np.where(trough, -_AFTER, math.inf)),
            np.maximum(ends.high, np.where(crest, _AFTER, -math.inf)),
        )
