"""A layer's affine map as a function of its stored numbers, with one rule for each way of storing a weight.

Throughout, `x` has one row of inputs for each point and `delta` one row of derivatives by the layer's sums.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from provenet.network.layer import Layer
from provenet.network.weights.convolution import Conv, patch_indices
from provenet.network.weights.matrices import Dense, Sparse, Weight
from provenet.numerics.array_types import Floats

# Gathered copies of the inputs hold about this many values at a time.
_CHUNK_VALUES = 2**20


class AffineMap(ABC):
    """`weights` and `biases` are the layer's stored numbers, flat. A bias serves `repeats` consecutive neurons.

    `fan_in` is the number of inputs that feed each weight's neuron, and `fan_out` the number of neurons that its input
    feeds; each is one number or one for each weight.
    """

    weights: Floats
    fan_in: Any
    fan_out: Any

    def __init__(self, layer: Layer, repeats: int = 1) -> None:
        self.layer, self.repeats = layer, repeats
        self.biases = layer.bias[::repeats]

    @abstractmethod
    def weight(self, values: Floats) -> Weight:
        """The operator that stores `values`."""

    @abstractmethod
    def apply(self, values: Floats, x: Floats) -> Floats:
        """W x for each point, in a new array."""

    @abstractmethod
    def pull_back(self, values: Floats, delta: Floats) -> Floats:
        """W^T delta for each point, in a new array."""

    @abstractmethod
    def gradient(self, delta: Floats, x: Floats) -> Floats:
        """The derivative by each stored weight, summed over the points."""

    @abstractmethod
    def gradients(self, delta: Floats, x: Floats) -> Floats:
        """The derivative by each stored weight, with one row for each point."""

    @abstractmethod
    def place(self, row: int, column: int) -> int | None:
        """Which stored weight an entry of the matrix is; None if it is a fixed zero."""

    def _summed(self, delta: Floats, x: Floats, width: int) -> Floats:
        total = np.zeros(len(self.weights))
        for part in chunks(len(x), width):
            total += self.gradients(delta[part], x[part]).sum(axis=0)
        return total

    def bias(self, values: Floats) -> Floats:
        return values if self.repeats == 1 else np.repeat(values, self.repeats)

    def bias_gradients(self, delta: Floats) -> Floats:
        return delta if self.repeats == 1 else delta.reshape(len(delta), -1, self.repeats).sum(axis=2)


class DenseMap(AffineMap):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        self.shape = layer.weight.shape
        self.weights = layer.weight.to_dense().ravel()
        self.fan_out, self.fan_in = self.shape

    def weight(self, values: Floats) -> Weight:
        return Dense(values.reshape(self.shape))

    def apply(self, values: Floats, x: Floats) -> Floats:
        return x @ values.reshape(self.shape).T

    def pull_back(self, values: Floats, delta: Floats) -> Floats:
        return delta @ values.reshape(self.shape)

    def gradient(self, delta: Floats, x: Floats) -> Floats:
        return (delta.T @ x).ravel()

    def gradients(self, delta: Floats, x: Floats) -> Floats:
        return (delta[:, :, None] * x[:, None, :]).reshape(len(x), -1)

    def place(self, row: int, column: int) -> int | None:
        return row * self.shape[1] + column


class SparseMap(AffineMap):
    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        self.pattern = pattern = layer.weight.to_csr()
        lengths = np.diff(pattern.indptr)
        self.weights, self.rows = pattern.data, np.repeat(np.arange(layer.outputs), lengths)
        self.fan_in = lengths[self.rows]
        self.fan_out = np.bincount(pattern.indices, minlength=layer.inputs)[pattern.indices]

    def _matrix(self, values: Floats) -> Any:
        return sparse.csr_array((values, self.pattern.indices, self.pattern.indptr), shape=self.pattern.shape)

    def weight(self, values: Floats) -> Weight:
        return Sparse(self._matrix(values))

    def apply(self, values: Floats, x: Floats) -> Floats:
        return (self._matrix(values) @ x.T).T

    def pull_back(self, values: Floats, delta: Floats) -> Floats:
        return (self._matrix(values).T @ delta.T).T

    def gradient(self, delta: Floats, x: Floats) -> Floats:
        return self._summed(delta, x, len(self.rows))

    def gradients(self, delta: Floats, x: Floats) -> Floats:
        return delta[:, self.rows] * x[:, self.pattern.indices]

    def place(self, row: int, column: int) -> int | None:
        start, stop = self.pattern.indptr[row : row + 2]
        found = np.flatnonzero(self.pattern.indices[start:stop] == column)
        return int(start + found[0]) if len(found) else None


class ConvMap(AffineMap):
    """A bias that is constant on each channel stays so, as `Network.size` counts it once."""

    def __init__(self, layer: Layer, conv: Conv) -> None:
        channels = layer.bias.reshape(len(conv.kernel), -1)
        super().__init__(layer, channels.shape[1] if (channels == channels[:, :1]).all() else 1)
        self.conv, self.weights = conv, conv.kernel.ravel()
        self.fan_in = conv.kernel[0].size
        self.fan_out = len(channels) // conv.geometry["groups"] * math.prod(conv.kernel.shape[2:])

    @cached_property
    def patches(self) -> Any:
        return patch_indices(self.conv)

    def weight(self, values: Floats) -> Weight:
        return Conv(values.reshape(self.conv.kernel.shape), **self.conv.geometry)

    def apply(self, values: Floats, x: Floats) -> Floats:
        # A Conv refuses numbers that are not finite, which a diverging run must be able to show.
        finite = np.isfinite(values).all()
        return self.weight(values).apply(x) if finite else np.full((len(x), self.layer.outputs), np.nan)

    def pull_back(self, values: Floats, delta: Floats) -> Floats:
        if not np.isfinite(values).all():
            return np.full((len(delta), self.layer.inputs), np.nan)
        return self.weight(values).transpose().apply(delta)

    def gradient(self, delta: Floats, x: Floats) -> Floats:
        return self._summed(delta, x, max(self.patches.size, len(self.weights)))

    def gradients(self, delta: Floats, x: Floats) -> Floats:
        groups, _, positions = self.patches.shape
        result = np.empty((len(x), len(self.weights)))
        for part in chunks(len(x), self.patches.size):
            # Index -1, the padding, reads the appended zero.
            patches = np.take(np.pad(x[part], ((0, 0), (0, 1))), self.patches, axis=1)
            products = delta[part].reshape(len(patches), groups, -1, positions) @ patches.swapaxes(2, 3)
            result[part] = products.reshape(len(patches), -1)
        return result

    def place(self, row: int, column: int) -> int | None:
        groups, entries, positions = self.patches.shape
        channel, position = divmod(row, positions)
        found = np.flatnonzero(self.patches[channel * groups // len(self.conv.kernel), :, position] == column)
        return channel * entries + int(found[0]) if len(found) else None


def affine_map(layer: Layer) -> AffineMap:
    if isinstance(layer.weight, Conv):
        return ConvMap(layer, layer.weight)
    return DenseMap(layer) if isinstance(layer.weight, Dense) else SparseMap(layer)


def chunks(points: int, width: int) -> Iterator[slice]:
    """Slices of the points, such that `width` values for each fit in a few megabytes."""
    count = max(1, _CHUNK_VALUES // max(width, 1))
    return (slice(start, start + count) for start in range(0, points, count))
