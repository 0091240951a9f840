"""Standardised data for training, and the same change of units folded into a network's first and last layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.learn.training.affine_maps import chunks
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.weights.convolution import Conv
from provenet.network.weights.matrices import Dense, Sparse, Weight
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class Scaling:
    """The map x -> (x - centre) / spread, column by column. `constant` marks the columns that never vary."""

    centre: Floats
    spread: Floats
    constant: Any

    @classmethod
    def of(cls, values: Any, *, together: bool = False, centred: bool = True) -> "Scaling":
        """Mean 0 and variance 1 for each column, or `together` for all at once, as the pixels of an image need."""
        axis, width = (None if together else 0), values.shape[1]
        low, high = values.min(axis=axis).astype(np.float64), values.max(axis=axis).astype(np.float64)
        # In this unit no square overflows or vanishes.
        unit = np.where((size := np.maximum(high, -low)) > 0, size, 1.0)
        parts, count = list(chunks(*values.shape)), values.size if together else len(values)
        mean = sum((values[part] / unit).sum(axis=axis) for part in parts) / count if centred else 0.0
        variance = sum(((values[part] / unit - mean) ** 2).sum(axis=axis) for part in parts) / count
        constant = low == high
        centre = np.where(constant, low, mean * unit) if centred else 0.0
        spread = np.where(constant, unit, np.sqrt(variance) * unit)
        if size.max() > 1e150 or spread.min() < 1e-150:
            raise ProvenetError("a column is larger than 1e150, or varies by less than 1e-150; change its unit")
        return cls(*(np.broadcast_to(each, width) for each in (centre, spread, constant)))

    def __call__(self, values: Any) -> Floats:
        scaled = values - self.centre
        scaled /= self.spread
        return scaled


def in_raw_units(net: Network, inputs: Scaling | None, targets: Scaling | None) -> Network:
    """From a network between scaled values, the one between raw values."""
    if inputs is not None:
        net = _before(net, 1 / inputs.spread, -inputs.centre / inputs.spread)
    return net if targets is None else _after(net, targets.spread, targets.centre)


def in_scaled_units(net: Network, inputs: Scaling | None, targets: Scaling | None) -> Network:
    """The inverse of `in_raw_units`."""
    if inputs is not None:
        net = _before(net, inputs.spread, inputs.centre)
    return net if targets is None else _after(net, 1 / targets.spread, -targets.centre / targets.spread)


def without_constants(net: Network, inputs: Scaling | None, targets: Scaling | None) -> Network:
    """Zero the weights of constant columns. They get no gradient and stay so; random ones would act on new data."""
    if inputs is not None and inputs.constant.any():
        net = _before(net, 1.0 - inputs.constant, np.zeros(net.inputs))
    return net if targets is None else _after(net, 1.0 - targets.constant, np.zeros(net.outputs))


def _before(net: Network, factor: Floats, shift: Floats) -> Network:
    """x -> net(factor x + shift). A convolution needs one factor and one shift, and no shift if it pads."""
    first, *others = net.layers
    weight: Weight
    if isinstance(first.weight, Conv):
        kernel = first.weight.kernel
        weight = Conv(kernel * factor[0], **first.weight.geometry)
        moved = np.repeat(kernel.reshape(len(kernel), -1).sum(axis=1) * shift[0], first.outputs // len(kernel))
    else:
        weight, moved = _multiplied(first.weight, factor[None, :]), first.weight.apply(np.asarray(shift))
    return replace(net, layers=(Layer(weight, first.bias + moved, first.activation, identity=first.identity), *others))


def _after(net: Network, factor: Floats, shift: Floats) -> Network:
    *others, last = net.layers
    scaled = Layer(_multiplied(last.weight, factor[:, None]), last.bias * factor + shift, last.activation)
    return replace(net, layers=(*others, scaled))


def _multiplied(weight: Weight, factors: Floats) -> Weight:
    if isinstance(weight, Dense):
        return Dense(weight.to_dense() * factors)
    return Sparse(weight.to_csr().multiply(factors))
