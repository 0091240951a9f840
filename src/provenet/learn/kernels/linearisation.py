"""A network's first-order Taylor polynomial in its parameters (Petersen and Zech, 11.3.1)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.learn.arguments import finite_inputs
from provenet.learn.training.affine_maps import chunks
from provenet.learn.training.backpropagation import forward, tangents
from provenet.learn.training.parameters import Parameters, as_parameters
from provenet.network.network import Network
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
    points, start = finite_inputs(x, "x", parameters.start), parameters.vector
    direction = parameters.stored(vector_of(parameters, w)) - parameters.stored(start)
    parts = []
    for part in chunks(len(points), parameters.neurons):
        run = forward(parameters, start, points[part])
        change = tangents(run, direction)[1][-1]
        parts.append(run.outputs if change is None else run.outputs + change)
    return np.concatenate(parts)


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
