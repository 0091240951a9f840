"""A network as a PyTorch module in float64. Only `Network.to_torch` imports this, as PyTorch is optional."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from provenet.network.activations import Activation
from provenet.network.layer import Layer
from provenet.network.pooling import MaxPool
from provenet.network.weights.convolution import Conv
from provenet.network.weights.matrices import Dense

# A sparse weight of up to this many entries becomes a Linear layer, which every PyTorch tool knows.
_DENSE_ENTRIES = 1_000_000
_CONVOLUTIONS = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}


def as_module(layers: Sequence[Layer], input_shape: tuple[int, ...] | None) -> Any:
    parts = [nn.Flatten()] if input_shape else []
    for layer in layers:
        if isinstance(layer, MaxPool):
            parts.append(Maxima(layer.windows))
            continue
        parts += _affine(layer)
        if layer.activation.name != "identity":
            sigma = activation_module(layer.activation)
            parts.append(Skipping(sigma, layer.identity) if layer.identity.any() else sigma)
    module = nn.Sequential(*parts).eval()
    module.provenet_input_shape = input_shape or (layers[0].inputs,)
    return module


def _parameter(values: Any) -> Any:
    return nn.Parameter(torch.tensor(np.asarray(values), dtype=torch.float64))


def _affine(layer: Layer) -> list[Any]:
    weight = layer.weight
    if isinstance(weight, Conv) and weight.kernel.ndim - 2 in _CONVOLUTIONS:
        return _convolution(weight, layer.bias)
    if not isinstance(weight, Dense) and layer.inputs * layer.outputs > _DENSE_ENTRIES:
        return [SparseLinear(weight.to_csr().tocoo()), Shift(layer.bias)]
    # On the meta device nothing is initialised, so the caller's random numbers stay as they are.
    linear = nn.Linear(layer.inputs, layer.outputs, device="meta")
    linear.weight, linear.bias = _parameter(weight.to_dense()), _parameter(layer.bias)
    return [linear]


def _convolution(weight: Conv, bias: Any) -> list[Any]:
    shape, strides, padding, dilations, groups = weight.geometry.values()
    rank, channels = len(strides), bias.reshape(len(weight.kernel), -1)
    parts = [nn.Unflatten(1, shape)]
    before, after = padding[:rank], padding[rank:]
    if before != after:
        parts.append(nn.ConstantPad1d([end for axis in range(rank)[::-1] for end in (before[axis], after[axis])], 0))
        before = 0
    conv = _CONVOLUTIONS[rank](
        shape[0], len(channels), weight.kernel.shape[2:], strides, before, dilations, groups, device="meta"
    )
    shared = (channels == channels[:, :1]).all()
    conv.weight, conv.bias = _parameter(weight.kernel), _parameter(channels[:, 0]) if shared else None
    return [*parts, conv, nn.Flatten(), *([] if shared else [Shift(bias)])]


class Shift(nn.Module):
    def __init__(self, bias: Any) -> None:
        super().__init__()
        self.bias = _parameter(bias)

    def forward(self, x: Any) -> Any:
        return x + self.bias


class SparseLinear(nn.Module):
    def __init__(self, matrix: Any) -> None:
        super().__init__()
        self.shape, self.values = matrix.shape, _parameter(matrix.data)
        self.register_buffer("places", torch.tensor(np.stack([matrix.row, matrix.col]), dtype=torch.int64))

    def forward(self, x: Any) -> Any:
        matrix = torch.sparse_coo_tensor(self.places, self.values, self.shape, check_invariants=False)
        return torch.sparse.mm(matrix, x.T).T


class Maxima(nn.Module):
    def __init__(self, windows: Any) -> None:
        super().__init__()
        self.register_buffer("windows", torch.tensor(windows))

    def forward(self, x: Any) -> Any:
        return x[:, self.windows].amax(dim=2)


class Skipping(nn.Module):
    """An activation that the marked neurons skip."""

    def __init__(self, activation: Any, identity: Any) -> None:
        super().__init__()
        self.activation = activation
        self.register_buffer("identity", torch.tensor(identity))

    def forward(self, x: Any) -> Any:
        return torch.where(self.identity, x, self.activation(x))


class Applied(nn.Module):
    """An activation for which PyTorch has no module."""

    def __init__(self, sigma: Activation) -> None:
        super().__init__()
        self.sigma = sigma

    def forward(self, x: Any) -> Any:
        return self.sigma.operator.on_torch(x)

    def extra_repr(self) -> str:
        return str(self.sigma)


def activation_module(sigma: Activation) -> nn.Module:
    if (name := sigma.operator.torch_module) is None:
        return Applied(sigma)
    arguments = () if sigma.parameter is None else (sigma.parameter,)
    return getattr(nn, name)(*arguments, **sigma.operator.torch_options)
