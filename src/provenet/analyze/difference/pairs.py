"""Finding the twins in a graph: neurons of one depth and activation whose sums are nearly the same function.

They are told by their values at a few points, so their order and their nodes do not matter, and a pruned copy may lack
some. This only proposes: the bounds hold for any pairs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.graph.operations import Operation, PiecewiseLinearOperation
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats

_POINTS = 24
# A neuron's twin is nearer than these shares of its own variation, and of the distance to the next nearest neuron.
_OF_VARIATION, _OF_NEXT = 0.5, 0.4
# The graph has twins if this share of its neurons do. So many of each level are asked first.
_LEAST_SHARE, _ASKED_FIRST = 0.5, 32
# If this share of a level's twins stand in the same places of its two halves, all neurons are paired so.
_IN_ORDER = 0.9
# In neurons: of a graph, and of one of its levels.
LARGEST_GRAPH, _MOST_NEURONS, _AT_ONCE = 2**18, 2**14, 256


class Pairs(NamedTuple):
    """The places of the `first` and `second` neuron of each pair, among the sums of their level side by side."""

    activation: Activation
    first: NDArray[np.intp]
    second: NDArray[np.intp]


class Level(NamedTuple):
    """Nodes that do not read each other. A level without `pairs` may also be a lone affine node."""

    nodes: tuple[int, ...]
    pairs: Pairs | None


@dataclass(frozen=True)
class Twins:
    """The nodes of the graph in levels, each of which reads only the earlier ones."""

    graph: Graph
    levels: tuple[Level, ...]


@np.errstate(all="ignore")
def twins_of(graph: Graph, box: Domains) -> Twins | None:
    """None unless most neurons have a twin around the first of the boxes. Twins are bounded on the processor only."""
    if graph.device.uses_torch or graph.neurons > LARGEST_GRAPH:
        return None
    groups = _groups(graph)
    sums = graph.evaluate(points_around(box))[1]
    found = [_signatures(graph, nodes, sums) if _can_pair(graph.nodes[nodes[0]]) else None for nodes in groups]
    asked = [(len(each[0]), _partners(each[1], _spaced(len(each[0]))) >= 0) for each in found if each is not None]
    if not sum(count * (have.mean() - _LEAST_SHARE) for count, have in asked) > 0:
        return None
    pairs = [None if each is None else _pairs(graph, nodes, *each) for nodes, each in zip(groups, found, strict=True)]
    return Twins(graph, tuple(map(Level, groups, pairs))) if any(pairs) else None


def _can_pair(node: Node) -> bool:
    """An operator's own rounding is charged by value, and not by term."""
    if isinstance(node, Operation):
        return isinstance(node, PiecewiseLinearOperation) and (node.errors is None or node.errors.values is None)
    return bool(node.bends.any()) and not node.jumps


def _groups(graph: Graph) -> list[tuple[int, ...]]:
    """The nodes that can pair, by depth and activation, and all others alone. Only nodes that bend add to the depth."""
    depths, groups = {INPUT: 0}, dict[tuple[int, bool, object], list[int]]()
    for index, (node, sources) in enumerate(zip(graph.nodes, graph.sources, strict=True)):
        bends = bool(node.bends.any())
        depths[index] = max(depths[source] for source in sources) + bends
        kind = node.layer.activation if _can_pair(node) else index
        groups.setdefault((depths[index], not bends, kind), []).append(index)
    return [tuple(groups[key]) for key in sorted(groups, key=lambda key: key[:2])]


def points_around(box: Domains) -> Floats:
    """Half of them lie beyond the box, since on a small one all sums are nearly constant."""
    centre, radius = box.lower[:1] / 2 + box.upper[:1] / 2, box.upper[:1] / 2 - box.lower[:1] / 2
    reach = np.where(np.arange(_POINTS)[:, None] % 2, radius, np.maximum(radius, np.abs(centre) / 2))
    return centre + reach * np.random.default_rng(0).uniform(-1, 1, reach.shape)


def _signatures(graph: Graph, nodes: tuple[int, ...], sums: list[Floats]) -> tuple[NDArray[np.intp], Floats] | None:
    """The places of the neurons that bend and vary, and a row of values for each."""
    values = np.hstack([sums[index] for index in nodes])
    values = values[np.isfinite(values).all(axis=1)]
    places = np.flatnonzero(_bends(graph, nodes) & (values != values[:1]).any(axis=0))
    return (places, values[:, places].T.copy()) if 0 < len(places) <= _MOST_NEURONS else None


def _spaced(count: int) -> NDArray[np.intp]:
    return np.arange(0, count, -(-count // _ASKED_FIRST))


def _partners(values: Floats, asked: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each neuron that is asked, its twin, or -1."""
    squares, every = (values**2).sum(axis=1), np.arange(len(asked))
    distances = squares[asked, None] - 2 * values[asked] @ values.T + squares
    distances[every, asked] = np.inf
    nearest = distances.argmin(axis=1)
    least, distances[every, nearest] = distances[every, nearest], np.inf
    variation = values[asked].var(axis=1) * values.shape[1]
    return np.where(least < np.minimum(_OF_VARIATION**2 * variation, _OF_NEXT**2 * distances.min(axis=1)), nearest, -1)


def _pairs(graph: Graph, nodes: tuple[int, ...], places: NDArray[np.intp], values: Floats) -> Pairs | None:
    every = np.arange(len(places))
    partners = np.concatenate([_partners(values, every[start : start + _AT_ONCE]) for start in every[::_AT_ONCE]])
    mutual = np.flatnonzero((partners > every) & (partners[partners] == every))
    if not len(mutual):
        return None
    first, second, bends = places[mutual], places[partners[mutual]], _bends(graph, nodes)
    # Values cannot tell apart neurons that are alike or seldom vary, as after a pooling. Their places can.
    if len(bends) % 2 == 0 and np.mean(second - first == len(bends) // 2) >= _IN_ORDER:
        first = np.flatnonzero(bends.reshape(2, -1).all(axis=0))
        second = first + len(bends) // 2
    return Pairs(graph.nodes[nodes[0]].layer.activation, first, second)


def _bends(graph: Graph, nodes: tuple[int, ...]) -> NDArray[np.bool_]:
    return np.concatenate([graph.nodes[index].bends for index in nodes])
