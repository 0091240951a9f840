"""ReLU networks joined along a graph, so that no weight is rounded and no evaluation gains a rounding error.

A value v travels as the two neurons relu(v) and relu(-v). One of them is exactly zero, so carrying the pair is exact,
and a sum that reads it has the same nonzero terms as one that reads v.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from provenet.network import Network
from provenet.network.calculus.matrices import require_within_limits, selection
from provenet.numerics.array_types import Floats

Vertex = tuple[Network, Sequence[int]]  # a network with one output, and the values that it reads; the inputs come first
_Step = tuple[sparse.csr_array, Floats]

_JOIN, _SPLIT = sparse.csr_array([[1.0, -1.0]]), sparse.csr_array([[1.0], [-1.0]])


def wire(inputs: int, vertices: Sequence[Vertex]) -> Network:
    """The network that computes the last vertex, which must depend on all others. Each starts as early as it can."""
    steps = [_steps(network, last=number + 1 == len(vertices)) for number, (network, _) in enumerate(vertices)]
    ready, needed, starts = [1] * inputs, [0] * (inputs + len(vertices)), []
    for own, (_, args) in zip(steps, vertices, strict=True):
        starts.append(start := max(ready[arg] for arg in args))
        ready.append(start + len(own))
        for arg in args:
            needed[arg] = max(needed[arg], start)
    carried = sum(2 * max(last - first, 0) for first, last in zip(ready, needed, strict=True))
    require_within_limits(carried + sum(matrix.nnz + len(bias) for own in steps for matrix, bias in own), ready[-1] - 1)

    # For each value, the neurons of the current layer that hold it or are at work on it.
    places = {value: np.array([2 * value, 2 * value + 1]) for value in range(inputs)}
    arrays = [(sparse.kron(sparse.eye_array(inputs), _SPLIT, format="csr"), np.zeros(2 * inputs))]
    for layer in range(1, ready[-1]):
        parts = [(v, sparse.eye_array(2), np.zeros(2), places[v]) for v in places if ready[v] <= layer < needed[v]]
        for value, (own, start, (_, args)) in enumerate(zip(steps, starts, vertices, strict=True), inputs):
            if start <= layer < ready[value]:
                reads = np.concatenate([places[arg] for arg in args]) if layer == start else places[value]
                parts.append((value, *own[layer - start], reads))
        width = len(arrays[-1][1])
        rows = [matrix @ selection(reads, width) for _, matrix, _, reads in parts]
        arrays.append((sparse.vstack(rows, format="csr"), np.concatenate([bias for _, _, bias, _ in parts])))
        ends = np.cumsum([len(bias) for _, _, bias, _ in parts])
        places = {value: np.arange(end - len(bias), end) for (value, _, bias, _), end in zip(parts, ends, strict=True)}
    return Network.from_arrays(arrays)


def _steps(network: Network, last: bool) -> list[_Step]:
    """The layers of a vertex, from the pairs of its arguments to a pair of its own."""
    steps = [(layer.weight.to_csr(), layer.bias) for layer in network.layers]
    steps[0] = sparse.kron(steps[0][0], _JOIN, format="csr"), steps[0][1]
    if not last:
        # The sums for v and -v may round differently and both come out positive. Their difference lies between the
        # two results, so it is as good as either, and one more layer splits it cleanly.
        matrix, bias = steps.pop()
        steps += [(_SPLIT @ matrix, _SPLIT @ bias), (_SPLIT @ _JOIN, np.zeros(2))]
    return steps
