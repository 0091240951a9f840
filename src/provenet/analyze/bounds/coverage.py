"""The words in which a result says which arithmetic it holds in."""

from provenet.graph.graph import Graph
from provenet.network import Conv

EXACT = "exact arithmetic"


def arithmetic_of(graph: Graph) -> str:
    """For the name of a quantity: "in exact arithmetic", or "in exact arithmetic and in float32"."""
    return f"in {EXACT}" + (f" and in {precision_names(graph)}" if graph.precisions else "")


def coverage_of(graph: Graph) -> str:
    """What bounds on the graph cover, and what they do not."""
    if not graph.precisions:
        return f"the stored weights in {EXACT}; not a runtime's rounding"
    convolves = any(isinstance(node.layer.weight, Conv) for node in graph.nodes)
    return (
        f"{EXACT}, and {precision_names(graph)} in any order of summation; not a runtime that lowers the precision, "
        f"as TF32 and quantisation do{', or convolves by FFT or Winograd' * convolves}"
    )


def precision_names(graph: Graph) -> str:
    return " with ".join(each.name for each in graph.precisions)
