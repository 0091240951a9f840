"""A convolution as a weight: it stores the kernel alone, and never forms its matrix unless asked to."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.network.weights.matrices import Sparse, Weight
from provenet.network.weights.windows import Windows
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Copies, device_of, namespace

# The patches of one chunk of points hold about this many values.
_CHUNK_VALUES, _ACCELERATOR_CHUNK_VALUES = 2**19, 2**26


class Conv(Weight):
    """Cross-correlation with zero padding, as in ONNX and PyTorch, between arrays that are flattened in C order.

    The kernel has shape (output channels, input channels / groups, *window) and `input_shape` is (channels, *grid).
    `strides`, `padding` and `dilations` are one number, or one for each axis of the grid; `padding` may also list
    what comes before each axis and then what comes after each.

    >>> Conv([[[1, -1]]], input_shape=(1, 4)).apply(np.array([1.0, 4.0, 9.0, 16.0]))
    array([-3., -5., -7.])
    """

    def __init__(
        self,
        kernel: ArrayLike,
        input_shape: Sequence[int],
        *,
        strides: int | Sequence[int] = 1,
        padding: int | Sequence[int] = 0,
        dilations: int | Sequence[int] = 1,
        groups: int = 1,
    ) -> None:
        self._kernel = frozen_parameters(kernel, "the kernel")
        self._groups = whole_number(groups, "groups", least=1)
        shape = self._kernel.shape
        given = tuple(input_shape) if isinstance(input_shape, Iterable) else ()
        if len(shape) < 3 or 0 in shape or len(given) != len(shape) - 1:
            raise ProvenetError(
                "a convolution needs a kernel of shape (outputs, inputs / groups, *window) and an input_shape "
                f"(inputs, *grid) with as many grid axes, not {shape} and {input_shape}"
            )
        if given[0] != shape[1] * self._groups or shape[0] % self._groups:
            raise ProvenetError(f"a kernel of shape {shape} does not fit {given[0]} channels in {groups} group(s)")
        self._windows = Windows.of(given[1:], shape[2:], strides, padding, dilations)
        self._patch_values = self.input_shape[0] * math.prod(shape[2:]) * math.prod(self._windows.counts)
        if max(self._patch_values, *self.shape) > limits.NETWORK_SIZE:
            raise LimitError(f"the convolution would hold more than the limit of {limits.NETWORK_SIZE:,} values")

    @property
    def kernel(self) -> Floats:
        return self._kernel.view()

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self._kernel.shape[1] * self._groups, *self._windows.grid

    @property
    def output_shape(self) -> tuple[int, ...]:
        return len(self._kernel), *self._windows.counts

    @property
    def geometry(self) -> dict[str, Any]:
        """The constructor's arguments other than the kernel."""
        windows = self._windows
        spacing = {"strides": windows.strides, "padding": windows.padding, "dilations": windows.dilations}
        return {"input_shape": self.input_shape, **spacing, "groups": self._groups}

    @cached_property
    def shape(self) -> tuple[int, int]:
        return math.prod(self.output_shape), math.prod(self.input_shape)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self._kernel))

    def bias_size(self, bias: Floats) -> int:
        channels = bias.reshape(len(self._kernel), -1)
        return int(np.count_nonzero(channels[:, 0] if (channels == channels[:, :1]).all() else bias))

    def apply(self, x: Floats) -> Floats:
        return self._in_chunks(self._forward, x, self.shape[0])

    def transpose(self) -> Weight:
        return _Transposed(self)

    def abs(self) -> "Conv":
        return Conv(np.abs(self._kernel), **self.geometry)

    def pattern(self) -> "Conv":
        return Conv((self._kernel != 0).astype(float), **self.geometry)

    def to_csr(self) -> sparse.csr_array:
        channels, positions = len(self._kernel), math.prod(self._windows.counts)
        if self.size * positions > limits.NETWORK_SIZE:
            raise LimitError(
                f"as a matrix, the convolution would have more than the limit of {limits.NETWORK_SIZE:,} entries"
            )
        patches = patch_indices(self)
        columns, values, lengths = [], [], []
        for channel, filter_ in enumerate(self._kernel.reshape(channels, -1)):
            used = np.flatnonzero(filter_)
            inputs = patches[channel * self._groups // channels, used].T
            inside = inputs >= 0
            columns.append(inputs[inside].astype(np.int32))
            values.append(np.broadcast_to(filter_[used], inputs.shape)[inside])
            lengths.append(inside.sum(axis=1))
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
        return sparse.csr_array((np.concatenate(values), np.concatenate(columns), starts), shape=self.shape)

    def to_dense(self) -> Floats:
        return Sparse(self.to_csr()).to_dense()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Conv) and self.geometry == other.geometry and np.array_equal(self._kernel, other.kernel):
            return True
        return super().__eq__(other)

    __hash__ = Weight.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Conv, **self.geometry), (self._kernel,)

    @cached_property
    def _overlaps(self) -> list[tuple[Any, Any]]:
        return list(self._windows.overlaps())

    @cached_property
    def _filters(self) -> Copies:
        return Copies(self._kernel.reshape(self._groups, -1, self._kernel[0].size))

    def _in_chunks(self, step: Callable[[Floats], Floats], x: Floats, width: int) -> Floats:
        """With the points along the last axis, every copy runs over contiguous memory and one product does all.

        Bounds rely on plain sums of products, which a library's convolution does not promise.
        """
        xp, rows = namespace(x), x.reshape(-1, x.shape[-1])
        chunk_values = _ACCELERATOR_CHUNK_VALUES if device_of(x).accelerated else _CHUNK_VALUES
        result = xp.empty((len(rows), width))
        count = max(16 if self._patch_values < chunk_values else 1, chunk_values // self._patch_values)
        for start in range(0, len(rows), count):
            result[start : start + count] = step(xp.ascontiguousarray(rows[start : start + count].T)).T
        return result.reshape(*x.shape[:-1], width)

    def _forward(self, x: Floats) -> Floats:
        n, filters = x.shape[1], self._filters.beside(x)
        image = x.reshape(*self.input_shape, n)
        patches = namespace(x).zeros((len(image), math.prod(self._windows.kernel), *self._windows.counts, n))
        for windows, points in self._overlaps:
            patches[windows] = image[points]
        return (filters @ patches.reshape(self._groups, filters.shape[2], -1)).reshape(-1, n)

    def _backward(self, y: Floats) -> Floats:
        n, filters = y.shape[1], self._filters.beside(y)
        image = namespace(y).zeros((*self.input_shape, n))
        patches = filters.mT @ y.reshape(self._groups, filters.shape[1], -1)
        patches = patches.reshape(len(image), -1, *self._windows.counts, n)
        for windows, points in self._overlaps:
            image[points] += patches[windows]
        return image.reshape(-1, n)


class _Transposed(Weight):
    def __init__(self, conv: Conv) -> None:
        self._conv = conv

    @property
    def shape(self) -> tuple[int, int]:
        return self._conv.shape[1], self._conv.shape[0]

    @property
    def size(self) -> int:
        return self._conv.size

    def apply(self, x: Floats) -> Floats:
        return self._conv._in_chunks(self._conv._backward, x, self.shape[0])

    def transpose(self) -> Conv:
        return self._conv

    def abs(self) -> Weight:
        return self._conv.abs().transpose()

    def to_csr(self) -> sparse.csr_array:
        return self._conv.to_csr().T.tocsr()

    def to_dense(self) -> Floats:
        return self._conv.to_dense().T


def patch_indices(conv: Conv) -> Any:
    """The input at each (group, entry of a filter, output position), or -1 in the padding."""
    return conv._windows.indices(conv.input_shape[0]).reshape(conv._groups, conv.kernel[0].size, -1)
