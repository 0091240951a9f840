"""Random starting weights."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.learn.training.parameters import Parameters
from provenet.network.activations import Activation
from provenet.network.network import Network

# The variance of a weight, from its fan-in and fan-out.
VARIANCES: dict[str, Callable[[Any, Any], Any]] = {
    "he": lambda fan_in, _: 2 / fan_in,
    "lecun": lambda fan_in, _: 1 / fan_in,
    "xavier": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
    "ntk": lambda fan_in, _: 1 / fan_in,
}


def initialise(
    architecture: Network | Iterable[int],
    scheme: str = "he",
    *,
    activation: str | Activation = "relu",
    seed: int | np.random.Generator = 0,
) -> Network:
    """A network with independent normal weights of mean 0, and zero biases.

    `architecture` lists the inputs, the hidden widths and the outputs. Or it is a `Network`, whose activations,
    sparsity, kernels and sharing are kept. The variance is 2 / fan-in for "he", 1 / fan-in for "lecun" (Petersen and
    Zech, 11.5.3) and 2 / (fan-in + fan-out) for "xavier". "ntk" (11.6.2) draws the same network as "lecun", and its
    `Parameters(..., parameterisation="ntk")` have variance 1.

    >>> initialise([3, 50, 1], "lecun", activation="tanh")
    Network(inputs=3, outputs=1, depth=1, width=50, size=200)
    """
    if not isinstance(scheme, str) or scheme not in VARIANCES:
        raise ProvenetError(f"unknown initialisation {scheme!r}; choose from {', '.join(VARIANCES)}")
    parameters = Parameters(architecture if isinstance(architecture, Network) else blank(architecture, activation))
    random = generator(seed)
    parts = []
    for block in filter(None, parameters.blocks):
        deviation = np.sqrt(VARIANCES[scheme](block.map.fan_in, block.map.fan_out))
        parts += [deviation * random.standard_normal(len(block.map.weights)), np.zeros(len(block.map.biases))]
    return parameters.network(parameters.chosen(np.concatenate(parts)))


def generator(seed: int | np.random.Generator) -> np.random.Generator:
    return seed if isinstance(seed, np.random.Generator) else np.random.default_rng(whole_number(seed, "seed", least=0))


def blank(given: Any, activation: str | Activation) -> Network:
    widths = [whole_number(width, "each width", least=1) for width in given] if isinstance(given, Iterable) else []
    if len(widths) < 2:
        raise ProvenetError("an architecture lists the inputs, the hidden widths and the outputs, such as (3, 64, 1)")
    if len(widths) - 1 > limits.NETWORK_DEPTH:
        raise LimitError(f"the network would have more than the limit of {limits.NETWORK_DEPTH:,} layers")
    require_size(sum((before + 1) * after for before, after in pairwise(widths)))
    return Network.from_arrays([(np.zeros((after, before)), None) for before, after in pairwise(widths)], activation)


def require_size(size: int) -> None:
    if size > limits.NETWORK_SIZE:
        raise LimitError(f"the network would have {size:,} parameters; the limit is {limits.NETWORK_SIZE:,}")
