"""The exact network on spans and on Taylor models, and the derivatives of its activations."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..networks.layers import Layer, Network
from ..timing import keep_time
from .functions import composed, image_of, root
from .models import Model, maximum
from .spans import Span

Values = TypeVar("Values", Span, Model)
ONE, SHARE = Span.of(1.0), Span(0.0, 1.0)


def _root_slope(z: Span) -> Span:
    slope = (z.root() * 2).inverse()
    return slope.where(z.low > 0, Span(0.0, np.where(z.high < 0, 0.0, np.inf)))


def _isru_slope(z: Span) -> Span:
    share = (z.square() + 1).root().inverse()
    return (share.square() * share) & SHARE


ON_SPANS: dict[str, Callable[[Span], Span]] = {
    "identity": lambda z: z,
    "relu": lambda z: Span(np.maximum(z.low, 0), np.maximum(z.high, 0)),
    "square": Span.square,
    "sqrt": Span.root,
    "isru": Span.isru,
    "tanh": lambda z: image_of("tanh", z),
}
ON_MODELS: dict[str, Callable[[Model], Model]] = {
    "identity": lambda z: z,
    "relu": lambda z: maximum(z, z.constant(Span.of(np.zeros(z.remainder.shape)))),
    "square": Model.square,
    "sqrt": root,
    "isru": lambda z: composed("isru", z, z.span.isru()),
    "tanh": lambda z: composed("tanh", z),
}
# Each holds the slopes on a span, and those on both sides of a kink that lies in it.
SLOPES: dict[str, Callable[[Span], Span]] = {
    "identity": lambda z: ONE,
    "relu": lambda z: Span(1.0 * (z.low > 0), 1.0 - (z.high < 0)),
    "square": lambda z: z * 2,
    "sqrt": _root_slope,
    "isru": _isru_slope,
    "tanh": lambda z: (ONE - image_of("tanh", z).square()) & SHARE,
}


def forward(network: Network, x: Values) -> list[tuple[Values, Values]]:
    """The sums and the values of each layer, as (neurons, cells)."""
    found = []
    for layer in network.layers:
        keep_time()
        z = x.mapped(layer.weight) + layer.bias[:, None]
        x = ON_SPANS[layer.activation](z) if isinstance(z, Span) else ON_MODELS[layer.activation](z)
        x = z.where(layer.skips[:, None], x) if layer.skips.any() else x
        found.append((z, x))
    return found


def slopes(layer: Layer, z: Span) -> Span:
    return ONE.where(np.broadcast_to(layer.skips[:, None], z.low.shape), SLOPES[layer.activation](z))
