"""Every function of one number that formulas or layers can apply."""

from importlib import import_module

from provenet.operators.activation import ActivationFunction
from provenet.operators.base import Elementwise
from provenet.operators.limits import limit_operator
from provenet.operators.special.families import family_member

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
    "elementary.cbrt:Cbrt",
    "elementary.erf:Erf",
    "elementary.erf:Erfc",
    "elementary.exp:Exp",
    "elementary.floor:Floor",
    "elementary.inverse_hyperbolic:Acosh",
    "elementary.inverse_hyperbolic:Asinh",
    "elementary.inverse_hyperbolic:Atanh",
    "elementary.log:Log",
    "elementary.log1p_expm1:Expm1",
    "elementary.log1p_expm1:Log1p",
    "elementary.sin_cos:Cos",
    "elementary.sin_cos:Sin",
    "elementary.sinh_cosh:Cosh",
    "elementary.sinh_cosh:Sinh",
    "elementary.sqrt:Sqrt",
    "elementary.tan:Tan",
    "special.gamma:Gamma",
    "special.gamma:LogGamma",
    "special.gamma:Polygamma",
    "special.lambert:LambertW",
    "special.lambert:LowerLambertW",
)

# Each with its default parameter, if it has one.
OPERATORS: tuple[Elementwise, ...] = tuple(
    getattr(import_module(f".{module}", __package__), name)() for module, name in (row.split(":") for row in _TABLE)
)
ACTIVATIONS = {each.name: each for each in OPERATORS if isinstance(each, ActivationFunction)}


class _Functions(dict[str, Elementwise]):
    """Those that formulas can name. Looking up also finds those that have an order, and those for limits."""

    def __missing__(self, name: str) -> Elementwise:
        return family_member(name) or limit_operator(name)


FUNCTIONS = _Functions({each.formula_name: each for each in OPERATORS if each.formula_name})
