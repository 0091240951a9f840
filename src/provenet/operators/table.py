"""Every function of one number that formulas or layers can apply."""

from importlib import import_module

from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Elementwise
from provenet.operators.limits import limit_operator

_TABLE = (
    "activations.identity:Identity",
    "activations.relu:Relu",
    "activations.leaky_relu:LeakyRelu",
    "activations.sigmoid:Sigmoid",
    "activations.silu:Silu",
    "activations.softplus:Softplus",
    "activations.gelu:Gelu",
    "activations.mish:Mish",
    "activations.tanh:Tanh",
    "activations.arctan:Arctan",
    "activations.relu_power:ReluPower",
    "activations.heaviside:Heaviside",
    "activations.elu:Elu",
    "activations.isru:Isru",
    "activations.square:Square",
    "elementary.abs:Abs",
    "elementary.acos:Acos",
    "elementary.asin:Asin",
    "elementary.erf:Erf",
    "elementary.exp:Exp",
    "elementary.log:Log",
    "elementary.sin_cos:Cos",
    "elementary.sin_cos:Sin",
    "elementary.sinh_cosh:Cosh",
    "elementary.sinh_cosh:Sinh",
    "elementary.sqrt:Sqrt",
    "elementary.tan:Tan",
)

# Each with its default parameter, if it has one.
OPERATORS: tuple[Elementwise, ...] = tuple(
    getattr(import_module(f".{module}", __package__), name)() for module, name in (row.split(":") for row in _TABLE)
)
ACTIVATIONS = {each.name: each for each in OPERATORS if isinstance(each, ActivationFunction)}


class _Functions(dict[str, Elementwise]):
    """Those that formulas can name. Looking up also finds the endless family that stands for limits."""

    def __missing__(self, name: str) -> Elementwise:
        return limit_operator(name)


FUNCTIONS = _Functions({each.formula_name: each for each in OPERATORS if each.formula_name})
