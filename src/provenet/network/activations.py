"""Activation functions (Petersen and Zech, section 2.3). Each is one `_Rules` entry; nothing else branches on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, namespace

# Beyond this magnitude exp(-|x|) is zero in float64. Clipping a factor there turns inf * 0 into the limit 0.
_TAIL = 800.0


@dataclass(frozen=True)
class Activation:
    """A function applied to each neuron of a layer. `activation` lists the names and parameters."""

    name: str
    parameter: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in _RULES:
            raise ProvenetError(f"unknown activation {self.name!r}; choose from {', '.join(_RULES)}")
        object.__setattr__(self, "parameter", _checked_parameter(self.name, self.parameter))

    def value(self, x: ArrayLike) -> Floats:
        """The function at each entry. NaN stays NaN, and no intermediate result overflows."""
        return value_at(self, np.asarray(x, dtype=np.float64))

    def derivative(self, x: ArrayLike) -> Floats:
        """The derivative at each entry; at a kink or jump, the one from the left."""
        return derivative_at(self, np.asarray(x, dtype=np.float64))

    @property
    def lipschitz(self) -> float:
        """An upper bound on the Lipschitz constant over all reals, within 1e-6 of it; infinite if there is none."""
        return _RULES[self.name].lipschitz(self.parameter)

    @property
    def negative_slope(self) -> float | None:
        """The number a if this is x for x >= 0 and a x otherwise; None for any other function."""
        return _RULES[self.name].negative_slope(self.parameter)

    def __str__(self) -> str:
        return self.name if self.parameter is None else f"{self.name}({self.parameter:g})"


def activation(name: str, parameter: float | None = None) -> Activation:
    """The activation called `name`.

    The names are identity, relu, leaky_relu, sigmoid, silu, softplus, gelu, mish, tanh, arctan, relu_power and
    heaviside, which is 1 at 0. The parameter is the slope of leaky_relu on the negative numbers (default 0.01) or
    the whole exponent of relu_power (default 2).

    >>> activation("leaky_relu", 0.25).value([-2, 3])
    array([-0.5,  3. ])
    """
    return Activation(name, parameter)


def value_at(sigma: Activation, x: Array) -> Array:
    """`Activation.value` for float64 on any device."""
    with np.errstate(all="ignore"):
        return _RULES[sigma.name].value(x, sigma.parameter)


def derivative_at(sigma: Activation, x: Array) -> Array:
    xp = namespace(x)
    with np.errstate(all="ignore"):
        return xp.where(xp.isnan(x), np.nan, _RULES[sigma.name].derivative(x, sigma.parameter))


def as_activation(given: "str | Activation") -> Activation:
    return given if isinstance(given, Activation) else Activation(given)


def _checked_parameter(name: str, parameter: Any) -> float | None:
    default = _RULES[name].default_parameter
    if parameter is None:
        return default
    if default is None:
        raise ProvenetError(f"the activation {name} takes no parameter")
    value = finite_number(parameter, f"the parameter of {name}")
    if name == "relu_power" and not (value >= 1 and value.is_integer()):
        raise ProvenetError(f"the exponent of relu_power must be a whole number, at least 1, not {parameter!r}")
    if name == "relu_power" and value > limits.INTEGER_EXPONENT:
        raise LimitError(f"the exponent of relu_power is {value:g}; the limit is {limits.INTEGER_EXPONENT}")
    return value


def _sigmoid(x: Floats) -> Floats:
    xp = namespace(x)
    return xp.exp(xp.minimum(x, 0)) / (1 + xp.exp(-abs(x)))


def _sigmoid_derivative(x: Floats) -> Floats:
    decay = namespace(x).exp(-abs(x))
    return decay / (1 + decay) ** 2


def _softplus(x: Floats) -> Floats:
    xp = namespace(x)
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-abs(x)))


def _tanh_derivative(x: Floats) -> Floats:
    # 1 - tanh^2 would cancel to zero in the tails.
    return 4 * _sigmoid_derivative(2 * x)


def _normal_distribution(x: Floats) -> Floats:
    if (xp := namespace(x)) is not np:
        return xp.erfc(-x * math.sqrt(0.5)) / 2
    from scipy.special import ndtr

    return ndtr(x)


def _normal_density(x: Floats) -> Floats:
    return namespace(x).exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class Shape:
    """What bounds need to know of an activation that is not piecewise linear. Points are given to the nearest float.

    It is convex or concave between `inflections`, and never decreases to the right of `minimum`, nor increases to
    its left. One that `jumps` is constant on each side of zero.
    """

    inflections: tuple[float, ...] = ()
    minimum: float = -math.inf
    jumps: bool = False


def shape_of(sigma: Activation) -> Shape:
    return _RULES[sigma.name].shape


@dataclass(frozen=True)
class _Rules:
    """What an activation brings. The last argument of each rule is the parameter."""

    value: Callable[[Floats, Any], Floats]
    derivative: Callable[[Floats, Any], Any]
    lipschitz: Callable[[Any], float]
    negative_slope: Callable[[Any], float | None] = lambda _: None
    default_parameter: float | None = None
    shape: Shape = field(default_factory=Shape)


def _gated(
    gate: Callable[[Floats], Floats], gate_derivative: Callable[[Floats], Floats], lipschitz: float, shape: Shape
) -> _Rules:
    """The rules of x * gate(x), for a gate that rises from 0 to 1."""
    return _Rules(
        lambda x, _: namespace(x).maximum(x, -_TAIL) * gate(x),
        lambda x, _: gate(x) + namespace(x).clip(x, -_TAIL, _TAIL) * gate_derivative(x),
        lambda _: lipschitz,
        shape=shape,
    )


_S_SHAPE = Shape(inflections=(0.0,))

_RULES = {
    "identity": _Rules(lambda x, _: x, lambda x, _: 1.0, lambda _: 1.0, negative_slope=lambda _: 1.0),
    "relu": _Rules(
        lambda x, _: namespace(x).maximum(x, 0), lambda x, _: x > 0, lambda _: 1.0, negative_slope=lambda _: 0.0
    ),
    "leaky_relu": _Rules(
        lambda x, a: namespace(x).where(x < 0, a * x if a else 0.0, x),
        lambda x, a: namespace(x).where(x > 0, 1.0, a),
        lambda a: max(1.0, abs(a)),
        negative_slope=lambda a: a,
        default_parameter=0.01,
    ),
    "sigmoid": _Rules(lambda x, _: _sigmoid(x), lambda x, _: _sigmoid_derivative(x), lambda _: 0.25, shape=_S_SHAPE),
    "silu": _gated(
        _sigmoid, _sigmoid_derivative, 1.099840, Shape((-2.3993572805154675, 2.3993572805154675), -1.2784645427610737)
    ),
    "softplus": _Rules(lambda x, _: _softplus(x), lambda x, _: _sigmoid(x), lambda _: 1.0),
    "gelu": _gated(
        _normal_distribution, _normal_density, 1.128905, Shape((-math.sqrt(2), math.sqrt(2)), -0.7517915246935645)
    ),
    "mish": _gated(
        lambda x: namespace(x).tanh(_softplus(x)),
        lambda x: _tanh_derivative(_softplus(x)) * _sigmoid(x),
        1.088499,
        Shape((-2.256376396360793, 1.4905711794854284), -1.1924312145154952),
    ),
    "tanh": _Rules(lambda x, _: namespace(x).tanh(x), lambda x, _: _tanh_derivative(x), lambda _: 1.0, shape=_S_SHAPE),
    "arctan": _Rules(lambda x, _: namespace(x).arctan(x), lambda x, _: 1 / (1 + x**2), lambda _: 1.0, shape=_S_SHAPE),
    "relu_power": _Rules(
        lambda x, q: namespace(x).maximum(x, 0) ** q,
        lambda x, q: namespace(x).where(x > 0, q * x ** (q - 1), 0.0),
        lambda q: 1.0 if q == 1 else math.inf,
        negative_slope=lambda q: 0.0 if q == 1 else None,
        default_parameter=2.0,
    ),
    "heaviside": _Rules(
        lambda x, _: namespace(x).heaviside(x, 1.0), lambda x, _: 0.0, lambda _: math.inf, shape=Shape(jumps=True)
    ),
}

ACTIVATION_NAMES = tuple(_RULES)
IDENTITY = Activation("identity")
RELU = Activation("relu")
