"""Taylor models of a network in exact arithmetic, and the slopes of its activations."""

from typing import NamedTuple

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.network import Layer, MaxPool, Network
from provenet.numerics.array_types import Floats
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.composition import by_series, compose, hinge, slopes, square_root
from provenet.numerics.taylor.model import TaylorModel
from provenet.operators.activation import ActivationFunction


class NetworkModels(NamedTuple):
    """Models of shape (neurons, cells): the `sums` of each layer, and the `values` that each reads, then outputs."""

    sums: list[TaylorModel]
    values: list[TaylorModel]

    @property
    def inputs(self) -> TaylorModel:
        return self.values[0]

    @property
    def outputs(self) -> TaylorModel:
        return self.values[-1]

    @property
    def shares(self) -> Floats:
        """How much each input makes the sums vary, of shape (inputs, cells)."""
        return np.asarray(sum(each.shares.mean(axis=1) for each in self.sums)) / len(self.sums)


@np.errstate(all="ignore")
def network_models(network: Network, lower: Floats, upper: Floats, order: int | None = None) -> NetworkModels:
    """On the cells with these corners, of shape (cells, inputs). `batch_for` says how many are fastest at once.

    Input i is `inputs[i]`, the cell's centre plus its radius times t_i, and other models can be made from those.

    >>> network = Network.from_arrays([([[1]], [0]), ([[2]], [0])], "square")
    >>> span = network_models(network, np.array([[1.0]]), np.array([[2.0]])).outputs.range
    >>> round(span.low.item(), 6), round(span.high.item(), 6)
    (1.5, 8.0)
    """
    sums, values = [], [TaylorModel.of_cells(lower, upper, basis_for(network.inputs, order))]
    for layer in network.layers:
        if isinstance(layer, MaxPool):
            raise ProvenetError("Taylor models do not cover pooling")
        sums.append(values[-1].affine(layer.weight.to_dense(), layer.bias))
        values.append(layer_values(layer, sums[-1]))
    return NetworkModels(sums, values)


def layer_values(layer: Layer, sums: TaylorModel) -> TaylorModel:
    return on_bending_neurons(layer, activated(layer.activation.operator, sums[bending(layer)]), sums)


def is_smooth(layer: Layer) -> bool:
    """Across a kink the models still hold, but they are no better than lines."""
    return layer.activation.operator.smoothness == np.inf or layer.activation.negative_slope == 1


def batch_for(network: Network) -> int:
    """Enough cells to outweigh the interpreter, and few enough to stay near the processor's cache."""
    return batch_of_width(network.inputs, max(layer.outputs for layer in network.layers))


def batch_of_width(inputs: int, width: int) -> int:
    return int(np.clip(2**19 // (width * len(basis_for(inputs))), 8, 1024))


def bending(layer: Layer) -> slice | np.ndarray:
    """The neurons that do not skip the activation."""
    return np.flatnonzero(~layer.identity) if layer.identity.any() else slice(None)


def on_bending_neurons(layer: Layer, bent: TaylorModel, others: TaylorModel) -> TaylorModel:
    """A model of all neurons, from one of those that are `bending`, and one with the rest in their places."""
    if not layer.identity.any():
        return bent
    count, rows = max(len(bent.coefficients), len(others.coefficients)), bending(layer)
    coefficients, remainder, blame = others.padded(count).copy(), others.remainder.copy(), others.blame.copy()
    coefficients[:, rows], remainder[rows], blame[:, rows] = bent.padded(count), bent.remainder, bent.blame
    return TaylorModel(bent.basis, coefficients, remainder, blame)


def activated(sigma: ActivationFunction, z: TaylorModel) -> TaylorModel:
    if sigma.negative_slope == 1 or not z.remainder.size:
        return z
    if sigma.negative_slope is not None:
        return hinge(z, sigma.negative_slope)
    if sigma.name == "square":
        return z * z
    if sigma.name == "sqrt":
        smooth, poor = by_series(sigma, z)
        return square_root(z, smooth) if poor.any() else smooth
    return compose(sigma, z)


def slope_range(sigma: ActivationFunction, z: Spans, rough: bool = False) -> Spans:
    """Holds every difference quotient on z, and may be infinite. If `rough`, a Lipschitz constant will do."""
    if (left := sigma.negative_slope) is not None:
        ends = np.where(z.low >= 0, 1.0, left), np.where(z.high <= 0, left, 1.0)
        return Spans(np.minimum(*ends), np.maximum(*ends))
    if sigma.name == "square":
        return 2 * z
    least, most = 0.0 if sigma.shape.minimum == -np.inf else -sigma.lipschitz, sigma.lipschitz
    if sigma.name == "sqrt":
        found = Spans.hull(0.5 / np.sqrt(z.high), 0.5 / np.sqrt(np.maximum(z.low, 0)), ulps=2)
        return Spans(np.where(z.low > 0, found.low, 0.0), np.where(z.high <= 0, 0.0, np.fmin(found.high, np.inf)))
    if rough and most < np.inf:
        return Spans(np.full(z.low.shape, least), np.full(z.low.shape, most))
    found = slopes(sigma, z)
    return Spans(np.fmax(found.low, least), np.fmin(found.high, most))
