"""Interval enclosures of a network's gradients on boxes."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


def gradient_magnitudes(layers: Sequence[Relaxation], rows: Floats, owners: NDArray[Any], gamma: float) -> Floats:
    """A bound g for each row, with |row . (f(x) - f(y))| <= g . |x - y| for all x and y in its owner's domain."""
    centre, radius = enclose_gradients(layers, rows, owners, gamma)
    return namespace(rows).nan_to_num((abs(centre) + radius) * (1 + gamma), nan=np.inf, posinf=np.inf)


def enclose_gradients(
    layers: Sequence[Relaxation], rows: Floats, owners: NDArray[Any], gamma: float
) -> tuple[Floats, Floats]:
    """Centres and radii of intervals that hold a g with row . (f(x) - f(y)) = g . (x - y), for any such x and y.

    That g is a product of the weights and of the neurons' difference quotients, enclosed from the outputs backward.
    """
    xp = namespace(rows)
    centre, radius = rows, xp.zeros_like(rows)
    for layer in reversed(layers):
        least, most = layer.stage.slope_range(layer.lower[owners], layer.upper[owners])
        low, high = centre - radius, centre + radius
        products = low * least, low * most, high * least, high * most
        low, high = reduce(xp.minimum, products), reduce(xp.maximum, products)
        # The last terms cover the rounding of this step and of the product that follows.
        spread = (high - low) / 2 + gamma * xp.maximum(-low, high) + loops.PAD
        centre, radius = layer.stage.pull_back((low + high) / 2), layer.stage.pull_back_magnitudes(spread) + loops.PAD
    return centre, radius
