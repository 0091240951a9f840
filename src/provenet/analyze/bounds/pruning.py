"""The neurons that can be left out: those that are zero on a whole domain, and those that lead to no output."""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.relaxation import Relaxation, relax
from provenet.graph.graph import INPUT, Graph
from provenet.network import Conv

# A convolution becomes a sparse matrix, whose products are several times slower for each weight.
_WORTHWHILE_SHARE, _SHARE_WITH_CONVOLUTIONS = 0.1, 0.7


def influencing(graph: Graph, outputs: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """For each node, the neurons from which weights lead to the marked outputs."""
    neurons = [np.zeros(node.width, bool) for node in graph.nodes]

    def through(index: int, marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        node = graph.nodes[index]
        neurons[index] = node.spread(marks.astype(float))[0] != 0
        return node.pull_back_magnitudes(neurons[index][None].astype(float)) != 0

    graph.backward(outputs[None], through)
    return neurons


def prune(graph: Graph, root: list[Relaxation]) -> tuple[Graph, list[Relaxation]]:
    """The smaller graph and its bounds, given the bounds on one domain."""
    kept = {INPUT: np.arange(graph.inputs)}
    for index, layer in enumerate(root):
        dead = layer.node.zero(layer.upper[0])
        kept[index] = np.flatnonzero(~dead) if not dead.all() else np.arange(1)
    convolves = any(isinstance(node.weight, Conv) for node in graph.nodes)
    share = _SHARE_WITH_CONVOLUTIONS if convolves else _WORTHWHILE_SHARE
    if sum(graph.length(each) - len(kept[each]) for each in kept) < share * graph.neurons:
        return graph, root
    nodes, bounds = [], []
    for index, (layer, sources) in enumerate(zip(root, graph.sources, strict=True)):
        starts = accumulate(map(graph.length, sources), initial=0)
        inputs = np.concatenate([start + kept[source] for source, start in zip(sources, starts, strict=False)])
        node, neurons = layer.node.restricted(inputs, kept[index])
        nodes.append(node)
        bounds.append([np.take(each, neurons, axis=1) for each in (layer.lower, layer.upper, layer.slack)])
    smaller = Graph.of(graph.inputs, nodes, graph.sources, graph.caveats, graph.device)
    return smaller, [
        relax(node, lower, upper, slack, smaller.gamma)
        for node, (lower, upper, slack) in zip(nodes, bounds, strict=True)
    ]
