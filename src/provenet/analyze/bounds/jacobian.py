"""Interval enclosures of a graph's gradients on boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


@dataclass(frozen=True)
class _Intervals:
    """Each radius is made with room for the rounding of the additions that follow."""

    centre: Floats
    radius: Floats

    def __getitem__(self, key: tuple[slice, slice]) -> "_Intervals":
        return _Intervals(self.centre[key], self.radius[key])

    def __add__(self, other: "_Intervals") -> "_Intervals":
        return _Intervals(self.centre + other.centre, self.radius + other.radius)


def gradient_magnitudes(graph: Graph, layers: Sequence[Relaxation], rows: Floats, domain_of: NDArray[Any]) -> Floats:
    """A bound g for each row, with |row . (f(x) - f(y))| <= g . |x - y| for all x and y in its domain."""
    centre, radius = enclose_gradients(graph, layers, rows, domain_of)
    return namespace(rows).nan_to_num((abs(centre) + radius) * (1 + graph.gamma), nan=np.inf, posinf=np.inf)


def enclose_gradients(
    graph: Graph, layers: Sequence[Relaxation], rows: Floats, domain_of: NDArray[Any]
) -> tuple[Floats, Floats]:
    """Centres and radii of intervals that hold a g with row . (f(x) - f(y)) = g . (x - y), for any such x and y.

    That g is a product of the weights and of the neurons' difference quotients, enclosed from the outputs backward.
    """
    return _walk(graph, layers, rows, domain_of, None)


def rounding_reach(graph: Graph, layers: Sequence[Relaxation], rows: Floats, domain_of: NDArray[Any]) -> Floats:
    """For each row, a bound on |row . (computed outputs - exact outputs)| at any point of its domain.

    Each neuron's error is an extra input, and counts with the largest slope of the row by that input.
    """
    xp = namespace(rows)
    total = xp.zeros(len(rows))
    _walk(graph, layers, rows, domain_of, total)
    return xp.nan_to_num(total * (1 + 2 * graph.gamma) + loops.PAD, nan=np.inf, posinf=np.inf)


def _walk(
    graph: Graph, layers: Sequence[Relaxation], rows: Floats, domain_of: NDArray[Any], errors: Floats | None
) -> tuple[Floats, Floats]:
    xp = namespace(rows)

    def through(index: int, weights: _Intervals) -> _Intervals:
        node, (least, most) = layers[index].node, layers[index].slope_range(domain_of)
        low, high = node.spread(weights.centre - weights.radius), node.spread(weights.centre + weights.radius)
        products = low * least, low * most, high * least, high * most
        low, high = reduce(xp.minimum, products), reduce(xp.maximum, products)
        # The last terms cover the rounding of this step and of the product that follows.
        radius = (high - low) / 2 + graph.gamma * xp.maximum(-low, high) + loops.PAD
        if errors is not None:
            errors[...] += ((xp.maximum(-low, high) + loops.PAD) * layers[index].slack[domain_of]).sum(axis=1)
            if (of_values := layers[index].value_errors()) is not None:
                errors[...] += ((abs(weights.centre) + weights.radius) * of_values[domain_of]).sum(axis=1)
        return _Intervals(node.pull_back((low + high) / 2), node.pull_back_magnitudes(radius) + loops.PAD)

    found = graph.backward(_Intervals(rows, xp.zeros_like(rows)), through)
    return found.centre, found.radius
