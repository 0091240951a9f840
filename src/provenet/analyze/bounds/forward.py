"""The forward pass of linear bounds, for boxes in which few inputs vary (Wang et al. 2018).

It carries a row for each input that varies, where the backward pass needs two for each neuron. Fixed inputs cost
nothing, and each box may fix others. What is not linear goes into a remainder, which grows through |W| as an interval
does, so the backward pass still serves the neurons that this leaves unstable.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Range, Relaxation
from provenet.graph.graph import Graph, side_by_side
from provenet.graph.node import Node
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.devices.device import namespace

# An input that is fixed at a decimal has a float on either side.
_FIXED = 2.0**-50
# Few of the backward rows are saved, and each forward one takes several passes over the neurons.
_LEAST_SAVING = 12
# Beyond these, rows that keep to patches cost less, and the slopes would crowd the memory.
_MOST_INPUTS, _MOST_NUMBERS = 32, 2**25


class Forms(NamedTuple):
    """Each value is within `remainder` of `centre` + s . `slopes`, where s in [-1, 1]^k stands for the varying inputs.

    `slopes` has the shape (domains, k, values), and `size` bounds |centre| + |s . slopes| + remainder.
    """

    centre: Floats
    slopes: Floats
    remainder: Floats
    size: Floats

    @classmethod
    def of_inputs(cls, domains: Domains) -> "Forms":
        xp, lower, upper = namespace(domains.lower), domains.lower, domains.upper
        centre = lower / 2 + upper / 2
        radius, varies = xp.nextafter(xp.maximum(upper - centre, centre - lower), np.inf), varying(domains)
        slopes = xp.zeros((len(lower), int(varies.sum(axis=1).max()), lower.shape[1]))
        domain_of, axes = xp.nonzero(varies)
        slopes[domain_of, varies.cumsum(axis=1)[domain_of, axes] - 1, axes] = radius[domain_of, axes]
        return cls(centre, slopes, xp.where(varies, 0.0, radius), abs(centre) + radius)

    @classmethod
    def joined(cls, parts: Sequence["Forms"]) -> "Forms":
        centre, slopes, remainder, size = zip(*parts, strict=True)
        return cls(
            side_by_side(centre), namespace(centre[0]).concat(slopes, axis=2), *map(side_by_side, (remainder, size))
        )

    def sums(self, node: Node, slack: Floats, gamma: float) -> tuple["Forms", Range]:
        """The forms of the node's sums, and their ends. These may be NaN after an overflow."""
        count, k, inputs = self.slopes.shape
        centre, slopes = node.sums(self.centre), node.weight.apply(self.slopes.reshape(count * k, inputs))
        slopes = slopes.reshape(count, k, node.width)
        remainder = (node.magnitudes.apply(self.remainder + 2 * gamma * self.size) + slack) * (1 + gamma)
        reach = (abs(slopes).sum(axis=1) + remainder) * (1 + gamma) + gamma * abs(centre)
        return Forms(centre, slopes, remainder, abs(centre) + reach), (centre - reach, centre + reach)

    def values(self, layer: Relaxation, gamma: float) -> "Forms":
        """From the forms of a node's sums, those of its values."""
        node, (slope, below, above) = layer.node, layer.band(gamma)
        steep, middle = abs(slope), below / 2 + above / 2
        size = steep * self.size + (abs(below) + abs(above))
        remainder = steep * self.remainder + (above / 2 - below / 2) + (gamma * size + PAD)
        centre, slopes = node.gather(slope * self.centre + middle), node.gather(slope[:, None] * self.slopes)
        return Forms(centre, slopes, node.by_value(remainder), node.by_value(size + PAD))


def varying(domains: Domains) -> Marks:
    return domains.upper - domains.lower > _FIXED * abs(domains.upper)


def pays(graph: Graph, domains: Domains, known: Sequence[Range] | None) -> bool:
    """Whether the forward pass costs far less than the backward rows that it may save."""
    if domains.centre is not None or not len(domains) or graph.neurons < _LEAST_SAVING * len(graph.nodes):
        return False
    inputs, before, backward = int(varying(domains).sum(axis=1).max()), 0, 0.0
    if inputs > _MOST_INPUTS or inputs * len(domains) * graph.widest > _MOST_NUMBERS:
        return False
    for index, node in enumerate(graph.beside(domains.lower)):
        if known is None:
            backward += 2 * before * float(node.bends.sum())
        else:
            backward += 2 * before * float(node.unstable(*known[index]).sum()) / len(domains)
        before += node.width
    return backward > _LEAST_SAVING * (inputs + 3) * graph.neurons
