"""The bounds on all neurons' sums as one array, which a part hands down to its halves."""

from itertools import accumulate, pairwise

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts
from provenet.numerics.devices.device import namespace


def pack_sums(layers: list[Relaxation]) -> Floats:
    """The bounds of all nodes in one array of shape (parts, 2, neurons)."""
    xp = namespace(layers[0].lower)
    return xp.stack([xp.hstack([each.lower for each in layers]), xp.hstack([each.upper for each in layers])], axis=1)


def whole_box(graph: Graph, box: Domains) -> Parts:
    """The first part of a search that knows no bounds yet."""
    return {"lower": box.lower, "upper": box.upper, "sums": np.tile([[[-np.inf], [np.inf]]], graph.neurons)}


def unpack_sums(graph: Graph, sums: Floats) -> list[tuple[Floats, Floats]]:
    return [(piece[..., 0, :], piece[..., 1, :]) for piece in by_node(graph, sums)]


def by_node(graph: Graph, values: Floats) -> list[Floats]:
    """Views of an array whose last axis runs over all neurons."""
    ends = accumulate((node.width for node in graph.nodes), initial=0)
    return [values[..., start:stop] for start, stop in pairwise(ends)]
