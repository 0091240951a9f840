"""Graphs made of graphs. No weights are multiplied, so nothing is rounded."""

from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT, Graph


def in_series(first: Graph, *others: Graph) -> Graph:
    """Each graph takes the outputs of the one before it."""
    build, value = Builder(first.inputs), INPUT
    for graph in (first, *others):
        value = build.graph(graph, value)
    return build.finish(value, device=first.device)


def in_parallel(first: Graph, *others: Graph) -> Graph:
    """The outputs of all, side by side, on shared inputs."""
    build = Builder(first.inputs)
    return build.finish(*(build.graph(graph, INPUT) for graph in (first, *others)), device=first.device)


def difference(first: Graph, second: Graph) -> Graph:
    """The first's outputs minus the second's, on shared inputs."""
    build = Builder(first.inputs)
    terms = [build.graph(graph, INPUT) for graph in (first, second)]
    return build.finish(build.sum(terms, [1, -1]), device=first.device)
