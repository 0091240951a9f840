"""Operations on n inputs as balanced trees of an operation on two (Petersen and Zech, Lemmas 5.10 and 5.11)."""

import numpy as np

from provenet.core.options import whole_number
from provenet.network.activations import IDENTITY, RELU
from provenet.network.calculus.combination import parallel
from provenet.network.calculus.composition import compose, identity
from provenet.network.calculus.matrices import repeated_on_diagonal, require_within_limits
from provenet.network.layer import Layer
from provenet.network.network import Network


def minimum(inputs: int) -> Network:
    """The least of n inputs, without error, by min(x, y) = relu(y) - relu(-y) - relu(y - x).

    The depth is ceil(log2 n), the width at most 5n/3 and the size below 10n; it is 8n - 9 if n >= 2 is a power of
    two. In float64 the rounding error grows with the largest input: min(1, 1e17) gives 0.

    >>> minimum(3)([4.0, -1.5, 2.0])
    array([-1.5])
    """
    return _extremum(inputs, sign=-1)


def maximum(inputs: int) -> Network:
    """The greatest of n inputs, by max(x, y) = relu(y) - relu(-y) + relu(x - y), with the bounds of `minimum`.

    >>> maximum(8)
    Network(inputs=8, outputs=1, depth=3, width=12, size=55)
    """
    return _extremum(inputs, sign=1)


def binary_tree(pair: Network, inputs: int) -> Network:
    """Apply the ReLU network `pair` to neighbouring values until one is left. An odd one out waits for a round."""
    tree = identity(inputs, depth=0)
    while tree.outputs > 1:
        level = _copies(pair, tree.outputs // 2)
        if tree.outputs % 2:
            level = parallel([level, identity(1, pair.depth)], shared_inputs=False)
        tree = compose(level, tree)
    return tree


def _extremum(inputs: int, sign: int) -> Network:
    n = whole_number(inputs, "inputs", least=1)
    require_within_limits(10 * n)
    pair = Network([Layer([[0, 1], [0, -1], [sign, -sign]], None, RELU), Layer([[1, -1, sign]], None, IDENTITY)])
    return binary_tree(pair, n)


def _copies(net: Network, count: int) -> Network:
    """`parallel([net] * count, shared_inputs=False)`, without a step for each copy."""
    return Network(
        Layer(repeated_on_diagonal(layer.weight, count), np.tile(layer.bias, count), layer.activation)
        for layer in net.layers
    )
