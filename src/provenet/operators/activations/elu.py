"""The exponential linear unit: x on the positive numbers, and alpha (exp(x) - 1) on the negative ones.

Unless alpha is 1 it has a kink at zero, and for a larger alpha it is not convex.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from provenet.core.errors import ProvenetError
from provenet.numerics.devices.device import Array, namespace
from provenet.numerics.rounding import exact
from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Number
from provenet.operators.elementary.exp import Exp
from provenet.operators.piecewise import Piecewise
from provenet.operators.spelling import OnnxNode, Step


@dataclass(frozen=True)
class Elu(Piecewise, ActivationFunction):
    parameter: float = 1.0

    name, parameter_name, degree = "elu", "alpha", 1
    onnx_steps = (
        Step("positive", "Relu", ("x",)),
        Step("negative", "Sub", ("x", "positive")),
        Step("decay", "Exp", ("negative",)),
        Step("drop", "Sub", ("decay", 1.0)),
        Step("scaled", "Mul", ("drop", "parameter")),
        Step("elu", "Add", ("positive", "scaled")),
    )
    # Other libraries compute exp(x) - 1.
    onnx_node, foreign_cancels, torch_module = OnnxNode("Elu", "alpha"), True, "ELU"

    def __post_init__(self) -> None:
        if not self.parameter > 0:
            raise ProvenetError(f"the alpha of elu must be positive, not {self.parameter:g}; with 0 it is relu")

    @property
    def smoothness(self) -> float:
        return 1 if self.parameter == 1 else 0

    @property
    def lipschitz(self) -> float:
        return max(1.0, self.parameter)

    @property
    def curvature(self) -> float:
        return 1.0 if self.parameter == 1 else math.inf

    def value(self, x: Array) -> Array:
        xp = namespace(x)
        return xp.maximum(x, 0) + self.parameter * xp.expm1(xp.minimum(x, 0))

    def second_derivative(self, x: Array) -> Array:
        return namespace(x).where(x > 0, 0.0, self.left_slope(x))

    def left(self, x: Number) -> Number:
        return (x.exp() - 1) * exact(self.parameter)

    def left_slope(self, x: Number) -> Number:
        return self.parameter * Exp()(x)

    def written_out(self, x: Number, call: Callable[[str, Number], Number]) -> list[Number]:
        positive, curve = call("relu", x), (call("exp", x) - 1) * self.parameter
        switches = call("heaviside", -x), -call("heaviside", x) + 1
        return [
            positive + (call("exp", x - positive) - 1) * self.parameter,
            *(left * curve + (-left + 1) * x for left in switches),
        ]
