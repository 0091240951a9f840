"""The words in which a result says which arithmetic it holds in."""

from provenet.graph.graph import Graph

EXACT = "exact arithmetic"
_NOT_COVERED = "TF32, quantisation, Winograd or FFT convolution, or merged weight matrices"


def arithmetic_of(graph: Graph) -> str:
    """For the name of a quantity: "in exact arithmetic", or "in exact arithmetic and in float32"."""
    return f"in {EXACT}" + (f" and in {precision_names(graph)}" if graph.precisions else "")


def coverage_of(graph: Graph) -> str:
    """What bounds on the graph cover, and what they do not."""
    if not graph.precisions:
        return f"the stored weights in {EXACT}; not a runtime's rounding"
    return (
        f"{EXACT}, and {precision_names(graph)} in any order of summation, with the usual foldings; "
        f"not a runtime's own {_NOT_COVERED}"
    )


def exclusions_of(graph: Graph) -> tuple[str, ...]:
    """What is not covered as an assumption, for a certificate, which has no other place for it."""
    return (f"the runtime adds no {_NOT_COVERED}",) if graph.precisions else ()


def precision_names(graph: Graph) -> str:
    return " with ".join(dict.fromkeys(each.name for each in graph.precisions))
