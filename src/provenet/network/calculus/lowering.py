"""Max-pooling as ReLU layers (Petersen and Zech, Lemma 5.10), for algorithms that know only affine layers."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from provenet.network.activations import IDENTITY, RELU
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
    # Row i of `values` gives a value that is still in the running in the window owners[i].
    owners = np.nonzero(distinct)[0]
    values = _ones(np.arange(len(owners)), ordered[distinct], (len(owners), pool.inputs))
    layers = []
    while len(owners) > pool.outputs:
        rank = np.arange(len(owners)) - np.searchsorted(owners, owners)
        holders, challengers = np.flatnonzero(rank % 2 == 0), np.flatnonzero(rank % 2)
        weight = sparse.vstack([values[holders], values[challengers] - values[challengers - 1]])
        layers.append(Layer(weight, None, RELU, identity=np.arange(len(owners)) < len(holders)))
        matches = np.concatenate([np.arange(len(holders)), np.searchsorted(holders, challengers - 1)])
        values = _ones(matches, np.arange(len(owners)), (len(holders), len(owners)))
        owners = owners[holders]
    return layers, values


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
