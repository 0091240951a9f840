"""One graph less another. No weights are multiplied, so nothing is rounded."""

from provenet.graph.builder import Builder
from provenet.graph.graph import INPUT, Graph


def difference(first: Graph, second: Graph) -> Graph:
    """The first's outputs minus the second's, on shared inputs."""
    build = Builder(first.inputs)
    terms = [build.graph(graph, INPUT) for graph in (first, second)]
    return build.finish(build.sum(terms, [1, -1]), device=first.device)
