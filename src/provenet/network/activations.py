"""Activation functions (Petersen and Zech, section 2.3). Their rules are in `provenet.operators`."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, namespace
from provenet.operators.activation import ActivationFunction
from provenet.operators.table import ACTIVATIONS


@dataclass(frozen=True)
class Activation:
    """A function applied to each neuron of a layer. `activation` lists the names and parameters."""

    name: str
    parameter: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in ACTIVATIONS:
            raise ProvenetError(f"unknown activation {self.name!r}; choose from {', '.join(ACTIVATIONS)}")
        parameter = ACTIVATIONS[self.name].parameter
        if self.parameter is not None:
            if parameter is None:
                raise ProvenetError(f"the activation {self.name} takes no parameter")
            parameter = finite_number(self.parameter, f"the parameter of {self.name}")
            _operator(self.name, parameter)
        object.__setattr__(self, "parameter", parameter)

    @property
    def operator(self) -> ActivationFunction:
        """All its rules."""
        return _operator(self.name, self.parameter)

    def value(self, x: ArrayLike) -> Floats:
        """The function at each entry. NaN stays NaN, and no intermediate result overflows."""
        return value_at(self, np.asarray(x, dtype=np.float64))

    def derivative(self, x: ArrayLike) -> Floats:
        """The derivative at each entry; at a kink or jump, the one from the left."""
        return derivative_at(self, np.asarray(x, dtype=np.float64))

    @property
    def lipschitz(self) -> float:
        """An upper bound on the Lipschitz constant over all reals, within 1e-6 of it; infinite if there is none."""
        return self.operator.lipschitz

    @property
    def negative_slope(self) -> float | None:
        """The number a if this is x for x >= 0 and a x otherwise; None for any other function."""
        return self.operator.negative_slope

    def __str__(self) -> str:
        return self.name if self.parameter is None else f"{self.name}({self.parameter:g})"


def activation(name: str, parameter: float | None = None) -> Activation:
    """The activation called `name`.

    The manual's page on networks lists the names. A few take a `parameter`, such as the slope of leaky_relu on the
    negative numbers (default 0.01) or the whole exponent of relu_power (default 2).

    >>> activation("leaky_relu", 0.25).value([-2, 3])
    array([-0.5,  3. ])
    """
    return Activation(name, parameter)


def value_at(sigma: Activation, x: Array) -> Array:
    """`Activation.value` for float64 on any device."""
    with np.errstate(all="ignore"):
        return sigma.operator.value(x)


def derivative_at(sigma: Activation, x: Array) -> Array:
    xp = namespace(x)
    with np.errstate(all="ignore"):
        return xp.where(xp.isnan(x), np.nan, sigma.operator.derivative(x))


def as_activation(given: "str | Activation") -> Activation:
    return given if isinstance(given, Activation) else Activation(given)


@lru_cache(maxsize=256)
def _operator(name: str, parameter: float | None) -> ActivationFunction:
    return replace(ACTIVATIONS[name], parameter=parameter)


ACTIVATION_NAMES = tuple(ACTIVATIONS)
IDENTITY = Activation("identity")
RELU = Activation("relu")
