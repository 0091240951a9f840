"""The backward pass for the neurons of convolutions and their pooling, kept to what they can see.

Such a neuron depends on a small patch of each earlier layer, so nearly all of its weights there are exactly zero.
Leaving those out changes neither the claim of `backward` nor its allowances for rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.core.deadline import Deadline
from provenet.graph.graph import INPUT, Graph
from provenet.graph.node import Node
from provenet.network import Conv, Dense
from provenet.numerics.array_types import Floats

# In narrower networks, whole rows cost less than picking their parts.
_LEAST_WIDTH = 2048
_MOST_ENTRIES = 20_000_000
_NEURONS_AT_ONCE = 48
_ENTRIES_PER_WEIGHT = 16


class _Wiring(NamedTuple):
    """A node's weights, and for each neuron the first input of the network that it sees."""

    matrix: sparse.csr_array
    corner: NDArray[Any]


_WIRINGS: WeakKeyDictionary[Node, _Wiring] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Patch:
    """Rows that are zero but in these columns."""

    rows: Floats
    columns: NDArray[Any]

    def __getitem__(self, key: tuple[slice, slice]) -> "_Patch":
        inside = (key[1].start <= self.columns) & (self.columns < key[1].stop)
        return _Patch(self.rows[:, inside], self.columns[inside] - key[1].start)

    def __add__(self, other: "_Patch") -> "_Patch":
        columns = np.union1d(self.columns, other.columns)
        rows = np.zeros((len(self.rows), len(columns)))
        for each in (self, other):
            rows[:, np.searchsorted(columns, each.columns)] += each.rows
        return _Patch(rows, columns)


def sees_patches(graph: Graph, index: int) -> bool:
    """Whether node `index` follows nothing but wide convolutions and sparse layers."""
    weights = [node.weight for node in graph.nodes[: index + 1]]
    entries = sum(each.kernel[0].size * each.shape[0] for each in weights if isinstance(each, Conv))
    narrow = graph.widest < _LEAST_WIDTH
    return 0 < entries <= _MOST_ENTRIES and not narrow and not any(isinstance(each, Dense) for each in weights)


def tighten_on_patches(
    graph: Graph,
    before: Sequence[Relaxation],
    domains: Domains,
    wanted: NDArray[np.bool_],
    lower: Floats,
    upper: Floats,
    slack: Floats,
    deadline: Deadline,
) -> None:
    """Narrow `lower` and `upper` for the `wanted` neurons of the node after `before`, by the usual lines."""
    head, wirings = graph.before(len(before)), _wirings(graph, len(before) + 1)
    own, biases = wirings[-1], graph.nodes[len(before)].bias

    def through(domain: int, total: Floats, index: int, patch: _Patch) -> _Patch:
        layer, rows = before[index], before[index].node.spread(patch.rows)
        neurons = np.add.outer(np.arange(0, layer.node.width, layer.node.outputs), patch.columns).ravel()
        lines, errors = (each[domain : domain + 1].take(neurons, axis=-1) for each in (layer.lines, layer.slack))
        loops.substitute(rows, np.zeros(len(rows), np.intp), lines, layer.node.bias[neurons], errors, total)
        return _Patch(*_pull_back(rows, neurons, wirings[index].matrix))

    for domain, chosen in enumerate(map(np.flatnonzero, wanted)):
        # Neighbours in this order see much the same patch.
        chosen = chosen[np.argsort(own.corner[chosen], kind="stable")]
        for start in range(0, len(chosen), _NEURONS_AT_ONCE):
            deadline.check()
            neurons = chosen[start : start + _NEURONS_AT_ONCE]
            bias, error = biases[neurons], slack[domain, neurons]
            part, columns = _rows_of(own.matrix, neurons)
            rows, total = part.toarray(), np.concatenate([bias - error, -bias - error])
            patch = head.backward(_Patch(np.vstack([rows, -rows]), columns), partial(through, domain, total))
            slopes = np.zeros((len(total), graph.inputs))
            slopes[:, patch.columns] = patch.rows
            least, negated = np.split(conclude(domains, slopes, np.full(len(total), domain), total, graph.gamma), 2)
            lower[domain, neurons] = np.maximum(lower[domain, neurons], least)
            upper[domain, neurons] = np.minimum(upper[domain, neurons], -negated)


def _pull_back(rows: Floats, patch: NDArray[Any], matrix: sparse.csr_array) -> tuple[Floats, NDArray[Any]]:
    """Weights on the sums of the neurons `patch` as weights on the inputs that they read, and those inputs."""
    used = np.flatnonzero(rows.any(axis=0))
    part, inputs = _rows_of(matrix, patch[used])
    if len(used) * len(inputs) <= _ENTRIES_PER_WEIGHT * part.nnz:
        return rows.take(used, axis=1) @ part.toarray(), inputs
    return np.ascontiguousarray((part.T @ rows.T[used]).T), inputs


def _rows_of(matrix: sparse.csr_array, neurons: NDArray[Any]) -> tuple[sparse.csr_array, NDArray[Any]]:
    """These rows without their empty columns, and the numbers of the other columns."""
    part, read = matrix[neurons], np.zeros(matrix.shape[1], bool)
    read[part.indices] = True
    inputs, places = np.flatnonzero(read), np.empty(len(read), part.indices.dtype)
    places[inputs] = np.arange(len(inputs))
    return sparse.csr_array((part.data, places[part.indices], part.indptr), shape=(len(neurons), len(inputs))), inputs


def _wirings(graph: Graph, count: int) -> list[_Wiring]:
    """Those of the first nodes."""
    corners = {INPUT: np.arange(graph.inputs)}
    for index, node in enumerate(graph.nodes[:count]):
        if node not in _WIRINGS:
            matrix, corner = node.weight.to_csr(), np.concatenate([corners[each] for each in graph.sources[index]])
            filled = np.flatnonzero(np.diff(matrix.indptr))
            least = np.zeros(node.width, np.intp)
            least[filled] = np.minimum.reduceat(corner[matrix.indices], matrix.indptr[filled])
            _WIRINGS[node] = _Wiring(matrix, least)
        corners[index] = _WIRINGS[node].corner[: node.outputs]
    return [_WIRINGS[node] for node in graph.nodes[:count]]
