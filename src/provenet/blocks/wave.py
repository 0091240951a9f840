"""The triangular waves acos(cos u) and acos(sin u), at two neurons for each doubling of the number of periods.

The cosine of such a wave is cos u or sin u again, so one fit on [0, pi] serves all periods.
"""

import math
from dataclasses import dataclass

from flint import fmpq

from provenet.blocks.block import Block
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE, ZERO, combine
from provenet.blocks.value import Value
from provenet.formula.expression import Expr, call, variable
from provenet.numerics.rounding import exact

_PI, _PI_ERROR = exact(math.pi), fmpq(1, 2**52)
_HALF = fmpq(1, 2)


@dataclass(frozen=True)
class Wave(Block):
    """pi times the distance from s to the even integers, where s = u/pi, less a half for the sine."""

    kind = "wave"
    sine: bool

    def meaning(self) -> Expr:
        return call("acos", call("sin" if self.sine else "cos", variable(0)))

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        (u,) = args
        phase = _HALF if self.sine else ZERO
        first, last = int((u.low / _PI - phase).floor()), int((u.high / _PI - phase).ceil())
        folds = max(last - first - 1, 0).bit_length()
        t = combine([(1 / _PI / 2**folds, u.form)], -(phase + first) / 2**folds)
        groups = []
        for _ in range(folds):
            (t,) = circuit.hinges(t, [ZERO, _HALF, ONE], [[ZERO, ONE, ZERO]])
            groups.append(circuit.newest)
        form = combine([(-_PI, t)], _PI) if first % 2 else combine([(_PI, t)])
        # The slope is 1 or -1. A float in place of pi changes the height, and shifts the wave more with each period.
        value = Value(form, ZERO, _PI, u.error + _PI_ERROR * (1 + u.magnitude / 3))
        return value.by("wave", sine=self.sine, first=first, folds=groups)
