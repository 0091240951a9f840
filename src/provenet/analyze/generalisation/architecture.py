"""The class that a trained network belongs to, and the price of having read it off the network."""

from dataclasses import dataclass

import numpy as np
from flint import arb

from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.convolution import Conv
from provenet.network.weights.matrices import Dense
from provenet.numerics.array_types import Floats

FIXED = "the layers' shapes and activations were chosen without looking at the training samples"
INSIDE = "every input of the distribution lies in the box"
EXACT = "risk and training error are those of the stored weights in exact arithmetic"


@dataclass(frozen=True)
class LayerClass:
    """A layer with free `parameters`, now zero or among `values`. A neuron adds at most `fan_in` inputs."""

    layer: Layer
    values: Floats
    fan_in: int
    parameters: int


def network_class(network: Network, *, pruned: bool = True) -> tuple[list[LayerClass], arb]:
    """The layers of the class, and the log of the factor by which delta must be divided.

    A weight that is zero is still a parameter, since training may have made it so. With `pruned`, a layer that is
    nine tenths zeros counts only the rest, and pays for the choice of their number and their places.
    """
    layers, cost = [], arb(0)
    for layer in network.layers:
        if isinstance(layer, MaxPool):
            layers.append(LayerClass(layer, np.zeros(0), 1, 0))
            continue
        stored, places, fan_in = _weights(layer)
        bias = layer.bias
        if isinstance(layer.weight, Conv):
            channels = bias.reshape(len(layer.weight.kernel), -1)
            bias = channels[:, 0] if (channels == channels[:, :1]).all() else bias
            cost += arb(2).log()  # One bias for each channel, or one for each neuron.
        cost += arb(2).log()  # Pruned or not.
        kept = int(np.count_nonzero(stored))
        if pruned and 10 * kept <= places:
            patterns = arb(places + 1).lgamma() - arb(kept + 1).lgamma() - arb(places - kept + 1).lgamma()
            cost += patterns + arb((kept + 1) * (kept + 2)).log()
            stored, places, fan_in = stored[stored != 0], kept, min(fan_in, kept)
        layers.append(LayerClass(layer, np.concatenate([stored, bias]), fan_in, places + len(bias)))
    return layers, cost


def _weights(layer: Layer) -> tuple[Floats, int, int]:
    """The stored weights, among them all that are not zero; the number of places for a weight; the fan-in."""
    weight = layer.weight
    if isinstance(weight, Conv):
        return weight.kernel.ravel(), weight.kernel.size, weight.kernel[0].size
    stored = weight.to_dense().ravel() if isinstance(weight, Dense) else weight.to_csr().data
    return stored, layer.inputs * layer.outputs, layer.inputs
