"""A graph at one point in its own precision, summed in a few orders. It measures; it proves nothing."""

import numpy as np

from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.graph.operations import Operation
from provenet.network.rounding import Precision
from provenet.numerics.array_types import Floats

ORDERS = 3


def replay(graph: Graph, x: Floats) -> Floats:
    """A row of outputs for each order: rounded once at the end, from the first term on, and from the last.

    What a node does not spell out, such as a folded normalisation or the runtime's own tanh, is stood in for by a
    share of its allowance, with random signs.
    """
    rng = np.random.default_rng(0)

    def signs(width: int) -> Floats:
        first = rng.choice([-1.0, 1.0], width)
        return np.stack([first, -first, rng.choice([-1.0, 1.0], width)])

    def values(index: int, read: Floats) -> Floats:
        node = graph.nodes[index]
        if node.rounding is None or node.errors is None:
            return node.values(node.sums(read))
        precision, errors = node.rounding.precision, node.errors
        if isinstance(node, Operation):
            z = node.sums(read)
        else:
            z, terms = _sums(node, precision.nearest(read), precision)
            # An offset that is there for flushed subnormals would only break exact ties.
            unspelled = np.where(errors.offset > np.sqrt(precision.tiny), errors.offset, 0.0)
            unspelled = unspelled + (0.0 if errors.gain is None else errors.gain.apply(abs(read)))
            z = precision.nearest(z + signs(node.width) * unspelled / (terms + 1))
        y = node.values(z)
        if errors.values is not None and node.rounding.trusted:
            y = y + signs(node.outputs) * errors.of_values(abs(y), node.by_value(abs(z))) / 4
        return precision.nearest(y)

    with np.errstate(all="ignore"):
        return graph.forward(np.tile(x, (ORDERS, 1)), values)


def _sums(node: Node, x: Floats, precision: Precision) -> tuple[Floats, np.ndarray]:
    """The sums in each order, and the number of products in each."""
    matrix, z = node.weight.to_csr(), node.sums(x)
    counts = np.diff(matrix.indptr)
    products = precision.nearest(matrix.data * x[1:, matrix.indices])
    z[1], z[2] = 0, precision.nearest(node.bias)
    for k in range(counts.max()):
        rows = np.flatnonzero(counts > k)
        terms = np.stack([products[0, matrix.indptr[rows] + k], products[1, matrix.indptr[rows + 1] - 1 - k]])
        z[1:, rows] = precision.nearest(z[1:, rows] + terms)
    z[1] += precision.nearest(node.bias)
    return z, counts
