"""One affine map and the activation that follows it."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.network.activations import IDENTITY, Activation, as_activation, value_at
from provenet.network.weights.matrices import Weight, as_weight
from provenet.numerics.arguments import frozen_parameters, real_array
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Copies, namespace


@dataclass(frozen=True, init=False, eq=False)
class Layer:
    """The map x -> activation(weight x + bias).

    The weight is an operator, an array or a SciPy sparse matrix of shape (outputs, inputs). A bias of None is zero.
    `identity` has one truth value for each neuron, and those marked True skip the activation. Under the identity
    activation there is nothing to skip, and none is marked.

    >>> Layer([[1, -1]], [0.5], "relu").apply(np.array([[3.0, 1.0], [1.0, 3.0]]))
    array([[2.5],
           [0. ]])
    """

    weight: Weight
    bias: Floats
    activation: Activation
    identity: NDArray[np.bool_]

    def __init__(
        self, weight: Any, bias: ArrayLike | None, activation: str | Activation, *, identity: ArrayLike | None = None
    ) -> None:
        weight = as_weight(weight)
        rows = weight.shape[0]
        bias = np.atleast_1d(frozen_parameters(np.zeros(rows) if bias is None else bias, "the bias"))
        if bias.shape != (rows,):
            raise ProvenetError(
                f"a weight of shape {weight.shape}, read as (outputs, inputs), needs a bias of shape ({rows},), "
                f"not {bias.shape}"
            )
        object.__setattr__(self, "weight", weight)
        object.__setattr__(self, "bias", bias)
        object.__setattr__(self, "activation", as_activation(activation))
        marks = np.zeros(rows, bool) if identity is None else real_array(identity, "identity")
        if marks.dtype != bool or marks.shape != (rows,):
            raise ProvenetError(f"identity must hold one True or False for each of the {rows} neurons")
        marks = marks & (self.activation != IDENTITY)
        marks.setflags(write=False)
        object.__setattr__(self, "identity", marks)

    @property
    def inputs(self) -> int:
        return self.weight.shape[1]

    @property
    def outputs(self) -> int:
        return self.weight.shape[0]

    @property
    def size(self) -> int:
        """The number of nonzero parameters."""
        return self.weight.size + self.weight.bias_size(self.bias)

    def apply(self, x: Floats) -> Floats:
        """The layer at a vector, or at each row of a batch."""
        z = self.weight.apply(x)
        z += self._bias.beside(z)
        return self.activate(z)

    def activate(self, z: Floats) -> Floats:
        """The neurons' values, given their affine sums."""
        values = value_at(self.activation, z)
        return namespace(z).where(self._identity.beside(z), z, values) if self.identity.any() else values

    @cached_property
    def _bias(self) -> Copies:
        return Copies(self.bias)

    @cached_property
    def _identity(self) -> Copies:
        return Copies(self.identity)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Layer):
            return NotImplemented
        return (
            self.activation == other.activation
            and np.array_equal(self.bias, other.bias)
            and np.array_equal(self.identity, other.identity)
            and self.weight == other.weight
        )

    def __hash__(self) -> int:
        return hash((self.weight, self.activation))

    def __reduce__(self) -> tuple[Any, ...]:
        # An unpickled array is writable; the constructor freezes it again.
        return partial(Layer, identity=self.identity), (self.weight, self.bias, self.activation)
