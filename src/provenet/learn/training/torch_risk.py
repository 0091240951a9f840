"""A `Risk` computed by PyTorch, for convolutions and accelerators. Import it late, as PyTorch is optional."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from provenet.core.errors import LimitError, ProvenetError
from provenet.learn.training.affine_maps import AffineMap, ConvMap, DenseMap, SparseMap
from provenet.learn.training.backpropagation import Risk
from provenet.network.pooling import MaxPool
from provenet.network.torch_layers import activation_module
from provenet.network.weights.windows import Windows
from provenet.numerics.devices.device import is_out_of_memory, read_device

_CONVOLUTIONS = {1: functional.conv1d, 2: functional.conv2d, 3: functional.conv3d}
_POOLS = {1: functional.max_pool1d, 2: functional.max_pool2d, 3: functional.max_pool3d}
# The values that the neurons of one chunk of points may hold.
_CHUNK_VALUES = {"cpu": 2**21}
_ACCELERATOR_CHUNK_VALUES = 2**27


def find_device(name: str) -> Any:
    return torch.device(read_device(name, float64=False).name.removeprefix("torch:"))


@contextmanager
def _repeatable() -> Iterator[None]:
    """Some of cuDNN's convolutions add in an order that changes from run to run, and a seed would then fix nothing."""
    cudnn = torch.backends.cudnn
    before, cudnn.deterministic = cudnn.deterministic, True
    try:
        yield
    finally:
        cudnn.deterministic = before


class TorchRisk:
    """The value and gradient of `risk` for a tensor w on `device`, by autograd."""

    def __init__(self, risk: Risk, device: Any, dtype: Any = torch.float32) -> None:
        parameters, layers = risk.parameters, risk.parameters.start.layers
        self.device, self.dtype, self.points, self._square = device, dtype, risk.points, risk.loss.name == "square"
        self._x, self._y = self.tensor(risk.x), self.tensor(risk.y)
        self._fixed = self.tensor(parameters.stored(parameters.vector))
        self._places, self._slots, self._scales = map(self.tensor, parameters.placement)
        self._plain = parameters.size == len(self._fixed)
        self._sizes = [len(part) for b in parameters.blocks if b for part in (b.map.weights, b.map.biases)]
        room = _CHUNK_VALUES.get(device.type, _ACCELERATOR_CHUNK_VALUES)
        self._chunk = max(1, room // sum(layer.outputs for layer in layers))

        self._steps: list[Callable[[Any, Iterator[Any]], Any]] = []
        shape = None
        for layer, block in zip(layers, parameters.blocks, strict=True):
            if isinstance(layer, MaxPool):
                self._steps.append(self._pooling(layer, shape))
            elif block:
                self._steps += [self._affine(block.map), self._activation(layer)]
            shape = block.map.conv.output_shape if block and isinstance(block.map, ConvMap) else None

    def tensor(self, values: Any) -> Any:
        array = np.asarray(values)
        with self._memory():
            return torch.tensor(array, dtype=self.dtype if array.dtype.kind == "f" else None, device=self.device)

    def __call__(self, w: Any) -> float:
        with torch.no_grad(), self._memory(), _repeatable():
            return sum(float(self._total(w, x, y)) for x, y in self._chunks(None)) / self.points

    def value_and_gradient(self, w: Any, rows: Any = None) -> tuple[float, Any]:
        count, total = self.points if rows is None else len(rows), 0.0
        with torch.inference_mode(False), torch.enable_grad(), self._memory(), _repeatable():
            w = w.detach().requires_grad_()
            for x, y in self._chunks(rows):
                share = self._total(w, x, y) / count
                if share.requires_grad:
                    share.backward()
                total += float(share.detach())
        return total, torch.zeros_like(w) if w.grad is None else w.grad

    @contextmanager
    def _memory(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise LimitError(f"the device {self.device} ran out of memory; take fewer rows, or the cpu") from error

    def _chunks(self, rows: Any) -> Iterator[tuple[Any, Any]]:
        picked = slice(None) if rows is None else self.tensor(rows)
        return zip(self._x[picked].split(self._chunk), self._y[picked].split(self._chunk), strict=True)

    def _total(self, w: Any, x: Any, y: Any) -> Any:
        stored = w * self._scales
        if not self._plain:
            stored = self._fixed.index_put((self._places,), stored[self._slots])
        parts = iter(stored.split(self._sizes))
        for step in self._steps:
            x = step(x, parts)
        x = x.flatten(1)
        if self._square:
            return ((x - y) ** 2).sum()
        return functional.cross_entropy(x if x.shape[1] > 1 else functional.pad(x, (1, 0)), y, reduction="sum")

    def _affine(self, rule: AffineMap) -> Callable[[Any, Iterator[Any]], Any]:
        if isinstance(rule, DenseMap):
            return lambda x, parts: functional.linear(x.flatten(1), next(parts).view(rule.shape), next(parts))
        if isinstance(rule, SparseMap):
            rows, columns = self.tensor(rule.rows), self.tensor(rule.pattern.indices.astype(np.int64))

            def sparse(x: Any, parts: Iterator[Any]) -> Any:
                terms = x.flatten(1).index_select(1, columns) * next(parts)
                return next(parts).expand(len(x), -1).index_add(1, rows, terms)

            return sparse
        assert isinstance(rule, ConvMap)
        shape, strides, padding, dilations, groups = rule.conv.geometry.values()
        if (rank := len(strides)) not in _CONVOLUTIONS:
            raise ProvenetError(f"PyTorch has no convolution in {rank} dimensions")
        ends = [end for axis in reversed(range(rank)) for end in (padding[axis], padding[rank + axis])]
        # With the channels last, PyTorch's convolution and pooling run several times faster.
        layout = torch.channels_last if rank == 2 else torch.contiguous_format

        def convolution(x: Any, parts: Iterator[Any]) -> Any:
            x = x.reshape(len(x), *shape)
            x = functional.pad(x, ends) if any(ends) else x
            kernel, bias = next(parts).view(rule.conv.kernel.shape).to(memory_format=layout), next(parts)
            per_channel = len(bias) == len(kernel)
            z = _CONVOLUTIONS[rank](x, kernel, bias if per_channel else None, strides, 0, dilations, groups)
            return z if per_channel else z.flatten(1) + bias

        return convolution

    def _activation(self, layer: Any) -> Callable[[Any, Iterator[Any]], Any]:
        if layer.activation.name == "identity":
            return lambda z, _: z
        sigma, skips = activation_module(layer.activation), self.tensor(layer.identity)
        if layer.identity.any():
            return lambda z, _: torch.where(skips, z.flatten(1), sigma(z.flatten(1)))
        return lambda z, _: sigma(z)

    def _pooling(self, pool: MaxPool, shape: tuple[int, ...] | None) -> Callable[[Any, Iterator[Any]], Any]:
        if shape is not None and (native := _regular_pooling(pool, shape)):
            return lambda x, _: native(x.reshape(len(x), *shape))
        columns = self.tensor(pool.windows.T.ravel())
        return lambda x, _: x.flatten(1).index_select(1, columns).view(len(x), -1, pool.outputs).max(dim=1).values


def _regular_pooling(pool: MaxPool, shape: tuple[int, ...]) -> Callable[[Any], Any] | None:
    """PyTorch's own pooling, if the windows are cubes on a grid of this shape."""
    channels, *grid = shape
    for side, stride in product(range(2, min(*grid, 4) + 1), range(1, 5)):
        if side ** len(grid) == pool.windows.shape[1]:
            windows = Windows.of(grid, [side] * len(grid), stride, 0, 1)
            if channels * np.prod(windows.counts) == pool.outputs:
                listed = windows.indices(channels).transpose(0, 2, 1).reshape(pool.windows.shape)
                if np.array_equal(listed, pool.windows):
                    return partial(_POOLS[len(grid)], kernel_size=side, stride=stride)
    return None
