"""Bounds by lines on the neurons of wide, sparse nodes, a few neighbours at a time, by the walk of `patches`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.patches import Patches
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.core.deadline import Deadline
from provenet.core.threads import share_out
from provenet.graph.graph import INPUT, Graph
from provenet.network import Conv
from provenet.network.evaluate.program import LANES
from provenet.numerics.array_types import Floats

# In narrower networks, and for fewer neurons of each domain, whole rows cost less than picking their parts.
_LEAST_WIDTH, _FEWEST_NEURONS = 2048, 8
_ENTRIES_PER_WEIGHT = 12


def sees_patches(graph: Graph, index: int, wanted: NDArray[np.bool_]) -> bool:
    """Whether node `index` follows a wide convolution or sparse layer, and enough of its neurons are `wanted`."""
    weights = [node.layer.weight for node in graph.nodes[:index] if max(node.width, node.inputs) >= _LEAST_WIDTH]
    if not weights or wanted.sum() < _FEWEST_NEURONS * wanted.any(axis=1).sum():
        return False
    return any(isinstance(w, Conv) or w.shape[0] * w.shape[1] > _ENTRIES_PER_WEIGHT * w.size for w in weights)


def tighten_on_patches(
    graph: Graph,
    before: Sequence[Relaxation],
    domains: Domains,
    wanted: NDArray[np.bool_],
    lower: Floats,
    upper: Floats,
    slack: Floats,
    deadline: Deadline,
    threads: int = 1,
) -> None:
    """Narrow `lower` and `upper` for the `wanted` neurons of the node after `before`, by the usual lines."""
    node, order = graph.nodes[len(before)], neighbourly_order(graph, len(before))
    idle: list[Patches] = []

    def narrow(ends: Floats, sign: int, chosen: NDArray[np.bool_]) -> None:
        tasks = [(domain, each) for domain, row in enumerate(chosen) for each in in_lanes(order[row[order]])]

        def new_worker() -> Callable[[int], None]:
            patches = spare.pop() if spare else Patches(graph, before)
            idle.append(patches)

            def work(task: int) -> None:
                deadline.check()
                domain, neurons = tasks[task]
                weights, total = seeds(neurons, sign, node.bias, slack[domain])
                with np.errstate(all="ignore"):
                    least = patches.least(domains, domain, *patches.walk(domain, neurons, weights, total), total)
                ends[domain, neurons] = sign * np.maximum(sign * ends[domain, neurons], least[: len(neurons)])

            return work

        spare = [idle.pop() for _ in range(len(idle))]
        share_out(range(len(tasks)), new_worker, threads)

    narrow(upper, -1, wanted)
    # Most turn out to be dead, and then their lower bounds do not matter.
    narrow(lower, 1, wanted & ~node.zero(upper) if node.width == node.outputs else wanted)


def seeds(neurons: NDArray[Any], sign: int, bias: Floats, slack: Floats) -> tuple[Floats, Floats]:
    """The weights and totals with which a lane for each neuron starts, to bound `sign` times its sum from below."""
    total = np.zeros(LANES)
    total[: len(neurons)] = sign * bias[neurons] - slack[neurons]
    return sign * np.eye(len(neurons), LANES), total


def in_lanes(neurons: NDArray[Any]) -> list[NDArray[Any]]:
    return [neurons[start : start + LANES] for start in range(0, len(neurons), LANES)]


def neighbourly_order(graph: Graph, index: int) -> NDArray[Any]:
    """That node's neurons by the first input of the graph that they see. Neighbours then see much the same patch."""
    corners = {INPUT: np.arange(graph.inputs)}
    for number, node in enumerate(graph.nodes[: index + 1]):
        read, groups = np.concatenate([corners[each] for each in graph.sources[number]]), node.supernodes
        least, filled = np.zeros(len(groups.members), int), np.flatnonzero(np.diff(groups.starts))
        if len(filled):
            least[filled] = np.minimum.reduceat(np.append(read, graph.inputs)[groups.columns], groups.starts[filled])
        corner = np.empty(node.width + 1, int)
        corner[groups.members] = least[:, None]
        corners[number] = corner[: node.outputs]
    return np.argsort(corner[:-1], kind="stable")
