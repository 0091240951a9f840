"""Blocks without approximation error: the maximum of two values, and any piecewise-affine function of one."""

from dataclasses import dataclass
from typing import Any

from provenet.blocks.block import Block
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE, ZERO, combine
from provenet.blocks.polyline import polyline
from provenet.blocks.value import Value, combination
from provenet.formula.expression import Expr, maximum, variable


@dataclass(frozen=True)
class Maximum(Block):
    kind = "maximum"

    def meaning(self) -> Expr:
        return maximum([variable(0), variable(1)])

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        a, b = args
        form = a.form if a.low >= b.high else b.form if b.low >= a.high else circuit.maximum(a, b)
        value = Value(form, max(a.low, b.low), max(a.high, b.high), max(a.error, b.error))
        return value.by("max", group=None if form is a.form or form is b.form else circuit.newest)


@dataclass(frozen=True)
class Kinks(Block):
    """A piecewise-affine function of one argument, in one layer with a neuron for each piece."""

    kind = "kinks"
    function: Expr
    pack: bool

    def meaning(self) -> Expr:
        return self.function

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        (u,) = args
        # The widened interval holds the computed argument and the true one.
        line = polyline(self.function, u.low - u.error, u.high + u.error)
        knots, values = line.corners()
        if len(knots) == 2:
            slope, offset = line.slope, line.start - line.slope * line.low
            form = combine([(slope, u.form)], offset)
            start: dict[str, Any] = {"interval": [line.low, line.high + 1]}
        else:
            source = circuit.pack(u, len(knots) - 1) if self.pack else u
            (form,) = circuit.hinges(source.form, knots, [values])
            slope, offset, start = ONE, ZERO, {"group": circuit.newest}
        value = Value(form, min(values), max(values), line.error + line.lipschitz() * u.error)
        result = combination([(0, slope)], offset)
        return value.by("fit", function=self.function, error=line.error, squares=[], result=result, **start)
