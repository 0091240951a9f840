"""The square root. As an activation it is 0 left of zero; repeated, it stands in for a logarithm."""

import math
from collections.abc import Iterator

from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.rounding import SAFETY
from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Elementwise, Number, Requirement
from provenet.operators.spelling import Step

_LEAST = math.ulp(0.0)


class Sqrt(ActivationFunction):
    name = "sqrt"
    domain, holder = (0, None), (1.0, 0.5)
    lipschitz = math.inf
    onnx_steps = (Step("positive", "Relu", ("x",)), Step("sqrt", "Sqrt", ("positive",)))

    # It keeps its relative accuracy near zero.
    spans = Elementwise.spans

    @property
    def breaks(self) -> tuple[float, ...]:
        return (0.0, _LEAST)

    def derivative(self, x: Array) -> Array:
        xp = namespace(x)
        # The least float stands for the reals just right of zero, where the slope has no bound.
        return xp.where(x <= 0, 0.0, 0.5 / xp.sqrt(xp.where(x <= 0, 1.0, x - _LEAST)))

    def second_derivative(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.where(x <= 0, 0.0, -(xp.where(x <= 0, 1.0, x) ** -1.5) / 4)

    def slope(self, x: Number, y: Number) -> Number:
        return (2 * y) ** -1

    def branch_cut(self, x: Number) -> Number:
        return x

    def requirements(self, x: Number) -> Iterator[Requirement]:
        yield x, "nonnegative", "takes the root of a negative number"

    def derivative_bound(self, k: int, reach: float) -> float:
        return math.inf if k else math.sqrt(reach) * SAFETY

    def on_torch(self, x: Array) -> Array:
        # The root's slope at zero would turn the gradient into NaN.
        return (x > 0) * x.where(x > 0, 1.0).sqrt()
