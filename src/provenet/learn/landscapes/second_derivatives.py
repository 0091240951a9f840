"""The second derivatives of the activations. At a kink they are those from the left."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats

_SIGMOID, _SOFTPLUS, _TANH = Activation("sigmoid"), Activation("softplus"), Activation("tanh")


def _sigmoid(x: Floats) -> Floats:
    return -_SIGMOID.derivative(x) * np.tanh(x / 2)


def _mish(x: Floats) -> Floats:
    s, p = _SOFTPLUS.value(x), _SIGMOID.value(x)
    return _TANH.derivative(s) * (2 * p + x * (_SIGMOID.derivative(x) - 2 * np.tanh(s) * p * p))


def _gelu(x: Floats) -> Floats:
    square = np.minimum(x * x, 2000)
    return (2 - square) * np.exp(-square / 2) / math.sqrt(2 * math.pi)


_RULES: dict[str, Callable[[Floats, Any], Floats]] = {
    "sigmoid": lambda x, _: _sigmoid(x),
    "tanh": lambda x, _: -2 * np.tanh(x) * _TANH.derivative(x),
    "arctan": lambda x, _: -2 * x / (1 + x * x) ** 2,
    "softplus": lambda x, _: _SIGMOID.derivative(x),
    "silu": lambda x, _: 2 * _SIGMOID.derivative(x) + x * _sigmoid(x),
    "gelu": lambda x, _: _gelu(x),
    "mish": lambda x, _: _mish(x),
    "relu_power": lambda x, q: np.where(x > 0, q * (q - 1) * x ** (q - 2), 0.0),
}


def second_derivative(sigma: Activation, x: Floats) -> Floats | None:
    """None if the activation is piecewise linear."""
    if sigma.negative_slope is not None or sigma.name == "heaviside":
        return None
    with np.errstate(all="ignore"):
        return _RULES[sigma.name](x, sigma.parameter)


def has_kink(sigma: Activation) -> bool:
    """Whether it fails to be twice differentiable at zero. Everywhere else, every activation is."""
    return sigma.negative_slope not in (None, 1) or sigma in (Activation("heaviside"), Activation("relu_power", 2))
