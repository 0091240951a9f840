"""Functions made of two analytic pieces that meet at zero."""

import numpy as np
from flint import acb, arb, arb_series, fmpq

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.spans import Spans
from provenet.operators.base import Elementwise, Number


class Piecewise(Elementwise):
    """Each piece is monotone, and zero belongs to the right one, which by default is x."""

    @property
    def smoothness(self) -> float:
        return 0

    def left(self, x: Number) -> Number:
        raise NotImplementedError

    def left_slope(self, x: Number) -> Number:
        raise NotImplementedError

    def right(self, x: Number) -> Number:
        return x

    def right_slope(self, x: Number) -> Number:
        return x**0

    def derivative(self, x: Array) -> Array:
        return namespace(x).where(x > 0, self.right_slope(x), self.left_slope(x))

    def second_derivative(self, x: Array) -> Array:
        return 0.0

    def slope(self, x: Number, y: Number) -> Number:
        """At a kink there is no expression for it, only enclosures."""
        left, right = self.left_slope(x.clamp(None, 0)), self.right_slope(x.clamp(0))
        if self.smoothness > 0:
            return left + (right - self.right_slope(0 * x**0))
        if isinstance(x, Interval):
            both = Interval(min(left.low, right.low), max(left.high, right.high))
            return right if x.low >= 0 else left if x.high <= 0 else both
        either = np.minimum(left.low, right.low), np.maximum(left.high, right.high)
        ends = zip((left.low, left.high), (right.low, right.high), either, strict=True)
        return Spans(*(np.where(x.low >= 0, b, np.where(x.high < 0, a, both)) for a, b, both in ends))

    def exact(self, z: fmpq) -> fmpq:
        return self.right(z) if z >= 0 else self.left(z)

    def ball(self, x: arb) -> arb:
        return self.right(x) if x >= 0 else self.left(x) if x < 0 else self.left(x).union(self.right(x))

    def series(self, x: arb_series) -> arb_series:
        if x[0].contains(0):
            return arb_series([arb.nan()] * x.prec, prec=x.prec)
        return self.right(x) if x[0] > 0 else self.left(x)

    def continued(self, z: acb) -> acb:
        return self.right(z) if z.real > 0 else self.left(z) if z.real < 0 else acb(arb.nan())

    def interval(self, x: Interval) -> Interval:
        points = (x.low, x.high, arb(0)) if x.low < 0 < x.high else (x.low, x.high)
        return Interval.hull(*map(self.ball, points))
