"""The range of a network with one hidden layer on a box, and what float64 can do to its value."""

import numpy as np

from provenet.analyze.bounds import curves
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.network import Network
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import ALLOWANCE


def range_and_rounding(network: Network, box: Box) -> tuple[float, float, float]:
    """The least and greatest output, exact or computed, and how far a computed one can be from the exact one.

    The activation is ReLU or the sigmoid. Each neuron may sum in any order.
    """
    hidden, output = network.layers
    sigma, w, a = hidden.activation, hidden.weight.to_dense(), output.weight.to_dense()[0]
    lower, upper = np.array(box.lower), np.array(box.upper)
    with np.errstate(all="ignore"):
        mass = np.abs(w) @ np.maximum(-lower, upper) + np.abs(hidden.bias)
        sum_error = gamma(len(box) + 2) * mass + (np.abs(w).sum(axis=1) + len(box)) * TINY
        centre, reach = w @ (lower / 2 + upper / 2) + hidden.bias, np.abs(w) @ (upper / 2 - lower / 2) + 8 * sum_error
        least, most = sigma.operator.value_range(centre - reach, centre + reach)
        local = sigma.lipschitz * sum_error + (ALLOWANCE if sigma.negative_slope is None else 0.0)
        total = np.abs(a) @ (np.maximum(-least, most) + local) + abs(output.bias[0])
        rounding = float(np.abs(a) @ (local + TINY) + gamma(len(a) + 2) * total + len(a) * TINY) * SAFETY
        low = np.minimum(a * least, a * most).sum() + output.bias[0] - 4 * rounding
        high = np.maximum(a * least, a * most).sum() + output.bias[0] + 4 * rounding
    if not high - low < 1e75:
        raise LimitError("the network's values could pass the limit of 1e75; rescale the target or the ranges")
    return float(low), float(high), rounding


def library_caveats(network: Network) -> tuple[str, ...]:
    sigma = network.layers[0].activation
    return (curves.allowance_caveat([sigma.name]),) if sigma.negative_slope is None else ()
