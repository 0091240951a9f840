"""Graphs that the builder makes of other graphs."""

from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT


def in_series(first, *others):
    """Each graph takes the outputs of the one before it."""
    build, value = Builder(first.inputs), INPUT
    for graph in (first, *others):
        value = build.graph(graph, value)
    return build.finish(value, device=first.device)


def in_parallel(first, *others):
    """The outputs of all, side by side, on shared inputs."""
    build = Builder(first.inputs)
    return build.finish(*(build.graph(graph, INPUT) for graph in (first, *others)), device=first.device)
