"""Evaluation by array functions alone, a chunk of points at a time. Nothing is compiled, so it starts at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from provenet.network.layer import Layer
from provenet.network.points import as_batch
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Device, host

if TYPE_CHECKING:
    from provenet.network.network import Network

# A chunk holds about this many values in its widest layer, which keeps it in the processor's cache or fills a GPU.
_CHUNK_VALUES, _ACCELERATOR_CHUNK_VALUES = 2**17, 2**25
_FEWEST_POINTS = 16


def evaluate_by_layers(net: "Network", points: ArrayLike, device: Device = CPU) -> Floats:
    """`net(points)`, computed one layer after the other."""
    return in_chunks(net.layers, points, device)


def in_chunks(layers: Sequence[Layer], points: ArrayLike, device: Device = CPU) -> Floats:
    batch, single = as_batch(points, layers[0].inputs)
    values = np.empty((len(batch), layers[-1].outputs))
    chunk_values = _ACCELERATOR_CHUNK_VALUES if device.accelerated else _CHUNK_VALUES
    step = max(_FEWEST_POINTS, chunk_values // max(layers[0].inputs, *(layer.outputs for layer in layers)))
    with np.errstate(all="ignore"), device.in_use():
        for start in range(0, len(batch), step):
            x = device.put(np.asarray(batch[start : start + step], dtype=np.float64))
            for layer in layers:
                x = layer.apply(x)
            values[start : start + step] = host(x)
    return values[0] if single else values
