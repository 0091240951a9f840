"""A network's first-order Taylor polynomial in its parameters (Petersen and Zech, 11.3.1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.learn.kernels.points import finite_rows
from provenet.learn.training.affine_maps import chunks
from provenet.learn.training.backpropagation import Pass, forward, slopes, winners
from provenet.learn.training.parameters import Parameters
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.numerics.array_types import Floats


def linearised(model: Network | Parameters, x: ArrayLike, w: Network | ArrayLike) -> Floats:
    """Phi(x, w_0) + grad Phi(x, w_0) . (w - w_0), of shape (n, outputs), where w_0 is the vector of `model`.

    `w` is a vector of parameters, or a network of the same architecture, such as the one that training gave.

    >>> start = Network.from_arrays([([[1]], [0]), ([[1]], [0])])
    >>> trained = Network.from_arrays([([[2]], [0]), ([[2]], [0])])
    >>> linearised(start, [1.0], trained).item(), trained([1.0]).item()
    (3.0, 4.0)
    """
    parameters = as_parameters(model)
    points, start = finite_rows(x, "x", parameters.start.inputs), parameters.vector
    direction = parameters.stored(vector_of(parameters, w)) - parameters.stored(start)
    parts = []
    for part in chunks(len(points), neurons(parameters)):
        run = forward(parameters, start, points[part])
        change = tangents(run, gates(run), direction)[1][-1]
        parts.append(run.outputs if change is None else run.outputs + change)
    return np.concatenate(parts)


def as_parameters(model: Network | Parameters) -> Parameters:
    return model if isinstance(model, Parameters) else Parameters(model)


def neurons(parameters: Parameters) -> int:
    return sum(layer.outputs for layer in parameters.start.layers)


def vector_of(parameters: Parameters, given: Network | ArrayLike) -> Floats:
    """The w that `given` is, or at which `parameters` makes it."""
    if not isinstance(given, Network):
        if not np.isfinite(parameters.stored(given)).all():
            raise ProvenetError("the parameters hold NaN or infinity")
        return np.asarray(given, dtype=np.float64)
    other = Parameters(given)
    stored = other.stored(other.vector)
    if _architecture(other) == _architecture(parameters):
        w = parameters.chosen(stored)
        if np.allclose(parameters.stored(w), stored, rtol=1e-14, atol=0):
            return w
    raise ProvenetError(
        "the networks must have the same layers, activations, sparsity and sharing, and agree in frozen parameters"
    )


def _architecture(parameters: Parameters) -> list[Any]:
    return [
        (block.map.weight(np.ones(len(block.map.weights))), block.biases, layer.activation, layer.identity.tobytes())
        if block
        else layer
        for layer, block in zip(parameters.start.layers, parameters.blocks, strict=True)
    ]


def gates(run: Pass) -> list[Any]:
    """What each layer does to a small change: the slopes of its neurons, or the inputs that its pooling passes on."""
    return [
        winners(layer, h) if isinstance(layer, MaxPool) else np.asarray(slopes(layer, z), dtype=np.float64)
        for layer, h, z in zip(run.parameters.start.layers, run.inputs, run.sums, strict=True)
    ]


def tangents(run: Pass, layer_gates: Sequence[Any], direction: Floats) -> tuple[list[Any], list[Any]]:
    """The derivatives of each layer's inputs and sums along a direction of the stored numbers. None is zero."""
    inputs: list[Any] = []
    sums: list[Any] = []
    dh = None
    for block, gate, h in zip(run.parameters.blocks, layer_gates, run.inputs, strict=True):
        inputs.append(dh)
        if block is None:
            dh = dz = None if dh is None else np.take_along_axis(dh, gate, axis=1)
        else:
            dz = None if dh is None else block.map.apply(run.stored[block.weights], dh)
            if block.free:
                own = block.map.apply(direction[block.weights], h)
                own += block.map.bias(direction[block.biases])
                dz = own if dz is None else np.add(dz, own, out=dz)
            dh = None if dz is None else dz * gate
        sums.append(dz)
    return inputs, sums
