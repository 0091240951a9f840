"""The step function, which is 1 at 0."""

import math

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.interval import Interval, Unbounded
from provenet.numerics.spans import Spans
from provenet.operators.activation import ActivationFunction, Shape
from provenet.operators.base import Number
from provenet.operators.piecewise import Piecewise
from provenet.operators.spelling import TO_FLOAT64, Step


class Heaviside(Piecewise, ActivationFunction):
    name, formula_name = "heaviside", None
    shape, lipschitz, rounding, is_rational, degree = Shape(jumps=True), math.inf, 0.0, True, 0
    smoothness = -1
    onnx_steps = (
        Step("reached", "GreaterOrEqual", ("x", 0.0)),
        Step("heaviside", "Cast", ("reached",), TO_FLOAT64),
    )

    def value(self, x: Array) -> Array:
        return namespace(x).heaviside(x, 1.0)

    def derivative(self, x: Array) -> Array:
        return 0.0

    def slope(self, x: Number, y: Number) -> Number:
        if isinstance(x, Interval) and x.low < 0 <= x.high:
            raise Unbounded
        return (0 * x).unless((x.low < 0) & (x.high >= 0)) if isinstance(x, Spans) else 0 * x

    def left(self, x: Number) -> Number:
        return 0 * x

    def right(self, x: Number) -> Number:
        return 0 * x + 1

    def on_torch(self, x: Array) -> Array:
        return (x >= 0).to(x.dtype)
