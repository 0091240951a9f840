"""One step of a graph: an affine map of earlier values, and an activation on each of its sums."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.graph.runtime_errors import RuntimeErrors
from provenet.network import Dense, Layer, Network, evaluate_exactly
from provenet.network.activations import derivative_at
from provenet.network.rounding import Rounding
from provenet.network.weights.matrices import Sparse, Weight
from provenet.network.weights.supernodes import Supernodes, supernodes
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, Movable

# BLAS beats a sparse product on a small matrix, and on any that has no more than this many entries for each weight.
_SMALL_ENTRIES = 2**14
_ENTRIES_PER_WEIGHT = 12


class Node(Movable):
    """It has `width` sums, or neurons, and `outputs` values. Here they are as many; an `Operation` has fewer values.

    `negative_slope` is each neuron's slope on the negative numbers, or None if it is not piecewise linear. The methods
    take arrays on the node's own device, and `on` gives the same node on another.

    With a `rounding` it stands for every way in which a runtime may compute it, the exact one included. Bounds charge
    that as `errors`; the methods here give the exact function.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer = layer
        self.bias = np.array(layer.bias)
        self.inputs, self.width, self.outputs = layer.inputs, layer.outputs, layer.outputs
        self._matrix = None
        self.weight: Weight = layer.weight
        if layer.inputs * layer.outputs <= max(_SMALL_ENTRIES, _ENTRIES_PER_WEIGHT * layer.weight.size):
            self._matrix = layer.weight.to_dense()
            self.weight = Dense(self._matrix)
        elif isinstance(layer.weight, Dense):
            self.weight = Sparse(layer.weight.to_csr())
        slope = layer.activation.negative_slope
        self.negative_slope = None if slope is None else np.where(layer.identity, 1.0, slope)
        self.jumps = layer.activation.operator.shape.jumps
        self.bends = ~layer.identity if self.negative_slope is None else self.negative_slope != 1
        self.device = CPU
        self._twins: dict[Device, Self] = {}
        self.rounding: Rounding | None = None
        self.errors: RuntimeErrors | None = None

    def rounded_as(self, rounding: Rounding | None) -> Self:
        """The same node with another rounding, or with none. Both are on the host."""
        if rounding is self.rounding:
            return self
        node = copy(self)
        node.rounding, node.errors, node._twins = rounding, None if rounding is None else self._errors(rounding), {}
        return node

    def _errors(self, rounding: Rounding) -> RuntimeErrors:
        return RuntimeErrors.of(rounding, self.weight, self.bends)

    def on(self, device: Device) -> Self:
        if device == self.device:
            return self
        if device not in self._twins:
            # Entered only now, since a node that refers to itself keeps its matrices until the next full collection.
            twin = copy(self._twins.setdefault(CPU, self))
            vars(twin).update(device.put(vars(twin) | {"_twins": None}), device=device, _twins=self._twins)
            self._twins[device] = twin
        return self._twins[device]

    @property
    def kinked(self) -> bool:
        """Whether each neuron is linear on either side of zero, and zero there."""
        return self.negative_slope is not None

    @cached_property
    def magnitudes(self) -> Weight:
        return self.weight.abs()

    @cached_property
    def supernodes(self) -> Supernodes:
        """The weights for compiled loops on the host."""
        return supernodes(self.layer.weight)

    @cached_property
    def underflow(self) -> Floats:
        """What the sums can gain if each input moves by a few subnormal steps."""
        return self.magnitudes.apply(self.device.xp.ones((1, self.inputs)))[0] * 2.0**-1000

    def sums(self, x: Floats) -> Floats:
        z = self.device.xp.ascontiguousarray(self.weight.apply(x))
        z += self.bias
        return z

    def values(self, z: Floats) -> Floats:
        return self.layer.activate(z)

    def exact_values(self, x: Sequence[Fraction], watch: Callable[[], None]) -> Sequence[Fraction]:
        """At one point of the node's inputs. An activation without rational values is refused."""
        passed_on = Layer(sparse.eye_array(self.width), None, "identity")
        return evaluate_exactly(Network([self.layer, passed_on]), x, watch=watch)

    def slope(self, z: Floats) -> Floats:
        """The derivative by each sum of the term that it gives."""
        xp = self.device.xp
        if self.negative_slope is None:
            return xp.where(self.bends, derivative_at(self.layer.activation, z), 1.0)
        return xp.where(z > 0, 1.0, self.negative_slope)

    def gather(self, terms: Floats) -> Floats:
        """The values, from a term for each sum."""
        return terms

    def spread(self, rows: Floats) -> Floats:
        """Weights on the values as weights on those terms. Nothing is rounded."""
        return self.device.xp.ascontiguousarray(rows)

    def by_value(self, sizes: Floats) -> Floats:
        """For each value, the total of a size for each of its sums."""
        return sizes

    def pull_back(self, rows: Floats) -> Floats:
        """Weights on the sums as weights on the node's inputs."""
        if self._matrix is not None:
            return rows @ self._matrix
        return self.device.xp.ascontiguousarray(self._transposed.apply(rows))

    def pull_back_magnitudes(self, rows: Floats) -> Floats:
        return self._transposed_magnitudes.apply(rows)

    def rows(self, neurons: NDArray[Any]) -> Floats:
        """The weights of the given neurons."""
        if self._matrix is not None:
            return self._matrix[neurons]
        xp = self.device.xp
        return self.pull_back(xp.astype(neurons[:, None] == xp.arange(self.width), float))

    def unstable(self, lower: Floats, upper: Floats) -> NDArray[np.bool_]:
        """The neurons that are not affine between these bounds on their sums."""
        if self.kinked:
            return (lower < 0) & (upper > 0) & self.bends
        if self.jumps:
            return (lower < 0) & (upper >= 0) & self.bends
        return (lower < upper) & self.bends

    def narrowed(self, read: tuple[Floats, Floats], lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """Bounds on the sums, with what the node knows beyond them from the bounds on what it reads."""
        return lower, upper

    def zero(self, upper: Floats) -> NDArray[np.bool_]:
        """The values that vanish while the sums keep to these upper bounds."""
        return (upper <= 0) & (False if self.negative_slope is None else self.negative_slope == 0)

    def restricted(self, inputs: NDArray[Any], outputs: NDArray[Any]) -> tuple["Node", NDArray[Any]]:
        """The node for these values when all its other inputs are zero, and the neurons that it keeps."""
        layer, whole, rounding = self.layer, self.weight.to_csr()[outputs], self.rounding
        weight = whole[:, inputs]
        if rounding is not None:
            rounding, skipped = rounding.restricted(inputs, outputs), np.diff(whole.indptr) - np.diff(weight.indptr)
            rounding = replace(rounding, factor=np.maximum(rounding.factor - rounding.per_term * skipped, 0))
        kept = Layer(weight, layer.bias[outputs], layer.activation, identity=layer.identity[outputs])
        return Node(kept).rounded_as(rounding), outputs

    @cached_property
    def _transposed(self) -> Weight:
        return self.weight.transpose()

    @cached_property
    def _transposed_magnitudes(self) -> Weight:
        return self.magnitudes.transpose()
