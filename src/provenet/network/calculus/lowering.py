"""Max-pooling as ReLU layers (Petersen and Zech, Lemma 5.10), for algorithms that know only affine layers."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from provenet.network.activations import IDENTITY
from provenet.network.calculus.extrema import extrema
from provenet.network.calculus.matrices import selection
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.matrices import Dense, Sparse


def without_pooling(net: Network) -> Network:
    """The same function, exactly, in plain layers; `net` itself if it has no pooling.

    A window of k values takes ceil(log2 k) layers of max(a, b) = b + relu(a - b), in which b is an identity neuron.

    >>> net = Network([MaxPool([[0, 1, 2, 3]], inputs=4), Layer([[1]], None, "identity")])
    >>> without_pooling(net), without_pooling(net)([1.0, 7.0, -2.0, 3.0])
    (Network(inputs=4, outputs=1, depth=2, width=4, size=14), array([7.]))
    """
    if not any(isinstance(layer, MaxPool) for layer in net.layers):
        return net
    layers: list[Layer] = []
    maxima = None
    for layer in net.layers:
        if maxima is not None:
            # Where each neuron belongs to one maximum, the product only copies columns and so cannot round.
            copies = np.bincount(maxima.indices).max() == 1
            if copies and not isinstance(layer, MaxPool) and isinstance(layer.weight, Dense | Sparse):
                layer = replace(layer, weight=type(layer.weight)(layer.weight.to_csr() @ maxima))
            else:
                layers.append(Layer(maxima, None, IDENTITY))
            maxima = None
        if isinstance(layer, MaxPool):
            rounds, maxima = _tournament(layer)
            layers += rounds
        else:
            layers.append(layer)
    return replace(net, layers=tuple(layers), proof=None, shared=())


def _tournament(pool: MaxPool) -> tuple[list[Layer], sparse.csr_array]:
    """The ReLU layers, and the matrix of zeros and ones that takes the last of them to the maxima."""
    ordered = np.sort(pool.windows, axis=1)
    distinct = np.diff(ordered, axis=1, prepend=-1) != 0
    return extrema(selection(ordered[distinct], pool.inputs), distinct.sum(axis=1), "max", signed=True)
