"""max(x, 0) to the whole power that is the parameter."""

import math
from dataclasses import dataclass

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.rounding import SAFETY
from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Number
from provenet.operators.piecewise import Piecewise
from provenet.operators.spelling import Step


@dataclass(frozen=True)
class ReluPower(Piecewise, ActivationFunction):
    parameter: float = 2.0

    name, formula_name = "relu_power", None
    is_rational = True
    onnx_steps = (Step("positive", "Relu", ("x",)), Step("relu_power", "Pow", ("positive", "parameter")))

    def __post_init__(self) -> None:
        q = self.parameter
        if not (q >= 1 and float(q).is_integer()):
            raise ProvenetError(f"the exponent of relu_power must be a whole number, at least 1, not {q:.15g}")
        if q > limits.INTEGER_EXPONENT:
            raise LimitError(f"the exponent of relu_power is {q:g}; the limit is {limits.INTEGER_EXPONENT}")

    @property
    def degree(self) -> int:
        return int(self.parameter)

    @property
    def smoothness(self) -> float:
        return self.degree - 1

    @property
    def lipschitz(self) -> float:
        return 1.0 if self.degree == 1 else math.inf

    @property
    def negative_slope(self) -> float | None:
        return 0.0 if self.degree == 1 else None

    def value(self, x: Array) -> Array:
        return namespace(x).maximum(x, 0) ** self.parameter

    def derivative(self, x: Array) -> Array:
        return namespace(x).where(x > 0, self.parameter * x ** (self.parameter - 1), 0.0)

    def second_derivative(self, x: Array) -> Array:
        q = self.parameter
        return namespace(x).where(x > 0, q * (q - 1) * x ** (q - 2), 0.0)

    def left(self, x: Number) -> Number:
        return 0 * x

    def left_slope(self, x: Number) -> Number:
        return 0 * x

    def right(self, x: Number) -> Number:
        return x**self.degree

    def right_slope(self, x: Number) -> Number:
        return self.degree * x ** (self.degree - 1)

    def derivative_bound(self, k: int, reach: float) -> float:
        q = self.degree
        return math.perm(q, k) * reach ** (q - k) * SAFETY if k <= q and reach < 1e15 else math.inf

    def on_torch(self, x: Array) -> Array:
        return x.relu() ** self.degree
