"""Activations x * gate(x), for an analytic gate that rises from 0 to 1."""

import math
from typing import ClassVar

from flint import acb, arb, arb_series

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY
from provenet.operators.activation import ActivationFunction, Strip
from provenet.operators.base import Number

# Beyond this magnitude exp(-|x|) is zero in float64. Clipping a factor there turns inf * 0 into the limit 0.
_TAIL = 800.0


class Gated(ActivationFunction):
    # That of the gate.
    strip: ClassVar[Strip]

    def gate(self, x: Number) -> Number:
        raise NotImplementedError

    def gate_slope(self, x: Number) -> Number:
        raise NotImplementedError

    def value(self, x: Array) -> Array:
        return namespace(x).maximum(x, -_TAIL) * self.gate(x)

    def derivative(self, x: Array) -> Array:
        return self.gate(x) + namespace(x).clip(x, -_TAIL, _TAIL) * self.gate_slope(x)

    def slope(self, x: Number, y: Number) -> Number:
        return self.gate(x) + x * self.gate_slope(x)

    def ball(self, x: arb) -> arb:
        return x * self.gate(x)

    def series(self, x: arb_series) -> arb_series:
        return x * self.gate(x)

    def continued(self, z: acb) -> acb:
        return z * self.gate(z)

    def interval(self, x: Interval) -> Interval:
        values, near = [self.ball(x.low), self.ball(x.high)], arb(self.shape.minimum, 2.0**-51)
        if not (x.high < near or x.low > near):
            # The least value lies in this ball, on which the mean value theorem is sharp.
            slope = self.series(arb_series([near, 1], prec=2))[1]
            values.append(self.ball(near.mid()) + slope * (near - near.mid()))
        return Interval.hull(*values)

    def derivative_bound(self, k: int, reach: float) -> float:
        if k < 2:
            return self.lipschitz if k else reach + 0.7
        return math.factorial(k) * self.strip.bound / self.strip.radius**k * (reach + self.strip.radius) * SAFETY
