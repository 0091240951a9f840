"""Where the windows of a convolution or a pooling lie on a grid of any dimension."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number


@dataclass(frozen=True)
class Windows:
    """Along each axis, place k of window o is the grid point o * stride + k * dilation - (padding before).

    `padding` lists what comes before each axis and then what comes after each, as ONNX does.
    """

    grid: tuple[int, ...]
    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    padding: tuple[int, ...]
    dilations: tuple[int, ...]

    @classmethod
    def of(cls, grid: Any, kernel: Any, strides: Any, padding: Any, dilations: Any) -> "Windows":
        """Checked windows. One number stands for all axes, and one padding for each axis for both of its ends."""
        rank = len(grid)
        if isinstance(padding, Iterable):
            given = tuple(padding)
            padding = given * 2 if len(given) == rank else given
        windows = cls(
            _per_axis(grid, rank, "the input shape", least=1),
            _per_axis(kernel, rank, "the window shape", least=1),
            _per_axis(strides, rank, "strides", least=1),
            _per_axis(padding, 2 * rank, "padding", least=0),
            _per_axis(dilations, rank, "dilations", least=1),
        )
        if min(windows.counts) < 1:
            raise ProvenetError(f"a window of shape {windows.kernel} does not fit on a grid of shape {windows.grid}")
        if max(math.prod(windows.grid), math.prod(windows.counts) * math.prod(windows.kernel)) > limits.NETWORK_SIZE:
            raise LimitError(f"the windows would cover more than the limit of {limits.NETWORK_SIZE:,} values")
        return windows

    @property
    def counts(self) -> tuple[int, ...]:
        """The number of windows along each axis."""
        return tuple(
            (n + before + after - (k - 1) * dilation - 1) // stride + 1
            for n, k, stride, dilation, before, after in zip(
                self.grid, self.kernel, self.strides, self.dilations, self.padding, self.padding[len(self.grid) :],
                strict=False,
            )
        )  # fmt: skip

    def overlaps(self) -> Iterator[tuple[Any, Any]]:
        """For each place in a window, where it is not padding: a slice of an array with the axes (channel, place,
        *window), and the slice of an array with the axes (channel, *grid) that belongs there.
        """
        counts = self.counts
        for number, place in enumerate(np.ndindex(self.kernel)):
            windows, points = [], []
            for axis, k in enumerate(place):
                stride, offset = self.strides[axis], k * self.dilations[axis] - self.padding[axis]
                first = max(0, -(offset // stride))
                last = min(counts[axis] - 1, (self.grid[axis] - 1 - offset) // stride)
                windows.append(slice(first, last + 1))
                points.append(slice(first * stride + offset, last * stride + offset + 1, stride))
            if all(span.start < span.stop for span in windows):
                yield (slice(None), number, *windows), (slice(None), *points)

    def indices(self, channels: int) -> NDArray[np.int64]:
        """The flat input at each (channel, place, window), or -1 in the padding."""
        shape = channels, math.prod(self.kernel), *self.counts
        if max(math.prod(shape), channels * math.prod(self.grid)) > limits.NETWORK_SIZE:
            raise LimitError(f"the windows would cover more than the limit of {limits.NETWORK_SIZE:,} values")
        inputs = np.arange(channels * math.prod(self.grid)).reshape(channels, *self.grid)
        indices = np.full(shape, -1)
        for windows, points in self.overlaps():
            indices[windows] = inputs[points]
        return indices.reshape(*shape[:2], -1)


def _per_axis(given: Any, count: int, what: str, least: int) -> tuple[int, ...]:
    values = tuple(given) if isinstance(given, Iterable) else (given,) * count
    if len(values) != count:
        raise ProvenetError(f"{what} must have {count} entries, not {len(values)}")
    return tuple(whole_number(value, f"each entry of {what}", least) for value in values)
