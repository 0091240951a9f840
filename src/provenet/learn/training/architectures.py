"""The networks that `train` starts from when it is given only sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from provenet.core.errors import ProvenetError
from provenet.learn.training.initialisation import blank, initialise, require_size
from provenet.network.activations import Activation
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.convolution import Conv
from provenet.network.weights.windows import Windows

_WINDOW, _POOL = 3, 2


def architecture(
    shape: tuple[int, ...], channels: Sequence[int], hidden: Sequence[int], outputs: int, sigma: Activation
) -> Network:
    """Zero weights: for each of `channels` a convolution of side 3 and a max-pooling of side 2, then dense layers.

    With `channels`, the `shape` of one point is (channels, *grid).

    >>> net = architecture((1, 28, 28), [32, 64], [128], 10, Activation("relu"))
    >>> [layer.outputs for layer in net.layers]
    [21632, 5408, 7744, 1600, 128, 10]
    """
    layers: list[Layer] = []
    given = shape
    for count in channels:
        if min(shape[1:]) < _WINDOW + _POOL - 1:
            raise ProvenetError(
                f"points of shape {given}, read as (channels, *grid), are too small for {len(channels)} "
                "convolution(s), each of which takes 2 from a side and then halves it"
            )
        windows = Windows.of([side - _WINDOW + 1 for side in shape[1:]], [_POOL] * (len(shape) - 1), _POOL, 0, 1)
        require_size(shape[0] * _WINDOW ** len(windows.grid) * count)
        pooled = windows.indices(count).transpose(0, 2, 1).reshape(-1, _POOL ** len(windows.grid))
        conv = Conv(np.zeros((count, shape[0], *[_WINDOW] * len(windows.grid))), shape)
        layers += [Layer(conv, None, sigma), MaxPool(pooled, conv.shape[0])]
        shape = (count, *windows.counts)
    return Network([*layers, *blank([math.prod(shape), *hidden, outputs], sigma).layers], input_shape=given)


def for_standardised_data(net: Network, random: np.random.Generator) -> Network:
    """He's weights (LeCun's for an S-shaped activation), with two changes that fit few inputs much better.

    A dense first layer gets random biases, as with none all its kinks meet at the mean of the data. The last layer is
    made small, so that training need not first undo a random function.
    """
    s_shaped = net.layers[0].activation.operator.levels is not None
    layers = list(initialise(net, "lecun" if s_shaped else "he", seed=random).layers)
    first, last = layers[0], layers[-1]
    if net.depth and not isinstance(first.weight, Conv):
        lengths = np.linalg.norm(first.weight.to_dense(), axis=1)
        bias = lengths * random.uniform(-1.7, 1.7, first.outputs) / math.sqrt(first.inputs)
        layers[0] = Layer(first.weight, bias, first.activation)
    layers[-1] = Layer(0.1 * last.weight.to_dense(), None, last.activation)
    return replace(net, layers=tuple(layers))
