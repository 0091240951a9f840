"""A ReLU network on one box, with its stable neurons multiplied out. It is in float32, and only proposes.

What is left is z = A s + B relu(z) + c for the unstable neurons, where s in [-1, 1]^n stands for the inputs. A pass
through that costs a small part of one through the graph. Arrays have a row for each neuron and a column for each part.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.patches import Patches
from provenet.analyze.bounds.receptive import in_lanes, neighbourly_order
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.network.evaluate.program import LANES
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

Singles = NDArray[np.float32]

# BLAS beats a sparse product on a matrix that has no more than this many entries for each weight.
_ENTRIES_PER_WEIGHT = 5
_MOST_WEIGHTS = 2**24


class TooLarge(Exception):
    """The condensed network would be dearer than the graph."""


class Block:
    """A matrix that adds its products to their targets."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self._dense = matrix.toarray() if _is_dense(matrix) else None
        both = (matrix, matrix.T.tocsr()) if self._dense is None else ()
        self._sparse = [(each.indptr.astype(np.int32), each.indices.astype(np.int32), each.data) for each in both]

    def add(self, x: Singles, target: Singles, transposed: bool = False) -> None:
        if self._dense is None:
            _add_sparse(*self._sparse[transposed], x, target)
        else:
            target += (self._dense.T if transposed else self._dense) @ x


def _is_dense(matrix: sparse.csr_array) -> bool:
    return bool(matrix.shape[0] * matrix.shape[1] <= _ENTRIES_PER_WEIGHT * matrix.nnz)


@dataclass(frozen=True)
class Condensed:
    """The rows are the neurons `chosen` of each node, and after them some affine functions of the outputs.

    `stages` has each node's rows with their block of B, and `from_inputs` runs of rows with their block of A.
    """

    chosen: list[NDArray[np.intp]]
    stages: list[tuple[slice, Block]]
    from_inputs: list[tuple[slice, Block]]
    constants: Singles
    inputs: int

    @property
    def neurons(self) -> int:
        return self.stages[-1][0].start

    def of_chosen(self, each_node: Sequence[Floats]) -> Floats:
        """From an array for each node, with a row for its one domain, one vector."""
        return np.concatenate([row[0, neurons] for row, neurons in zip(each_node, self.chosen, strict=True)])


def condense(
    graph: Graph,
    root: Sequence[Relaxation],
    box: Domains,
    chosen: list[NDArray[np.intp]],
    functions: Floats,
    offsets: Floats,
    deadline: Deadline,
) -> Condensed:
    """`chosen` must hold each unstable neuron on which `functions` . outputs + `offsets` depend."""
    starts = list(accumulate(map(len, chosen), initial=graph.inputs))
    radius, rows, size = (box.upper[0] - box.lower[0]) / 2, [], 0

    def stopping(found: list[tuple[Any, Floats]]) -> Callable[[int, Floats], Floats]:
        def stop(index: int, weights: Floats) -> Floats:
            found.append((np.arange(starts[index], starts[index + 1]), weights))
            return np.zeros_like(weights)

        return stop

    def lanes_as_rows(patches: Patches, neurons: NDArray[Any], weights: Floats, count: int) -> sparse.csr_array:
        nonlocal size
        deadline.check()
        found: list[tuple[Any, Floats]] = []
        inputs, on_inputs = patches.walk(0, neurons, weights, np.zeros(LANES), stopping(found))
        columns, entries = map(
            np.concatenate, zip((inputs, on_inputs * radius[inputs, None]), *found[::-1], strict=True)
        )
        part = sparse.csr_array(entries[:, :count].T.astype(np.float32))
        if (size := size + part.nnz) > _MOST_WEIGHTS:
            raise TooLarge
        return sparse.csr_array((part.data, columns[part.indices], part.indptr), shape=(count, starts[-1]))

    for index, neurons in enumerate(chosen):
        if len(neurons):
            patches = Patches(graph, root[:index], chosen)
            rows.append(
                [lanes_as_rows(patches, each, np.eye(len(each), LANES), len(each)) for each in in_lanes(neurons)]
            )
    patches, outputs = Patches(graph, root[:-1], chosen), np.flatnonzero(functions.any(axis=0))
    padded = [(np.pad(each.T, [(0, 0), (0, LANES - len(each))]), len(each)) for each in in_lanes(functions[:, outputs])]
    rows.append([lanes_as_rows(patches, outputs, *each) for each in padded])

    matrices = [sparse.vstack(each, format="csr") for each in rows]
    spans = [slice(*ends) for ends in pairwise(accumulate((each.shape[0] for each in matrices), initial=0))]
    whole, n = sparse.vstack(matrices, format="csr"), graph.inputs
    values, sums = graph.evaluate(box.lower / 2 + box.upper / 2)
    z = np.concatenate([each[0, neurons] for each, neurons in zip(sums, chosen, strict=True)])
    constants = np.concatenate([z, functions @ values[0] + offsets]) - whole[:, n:] @ np.maximum(z, 0)
    stages = [(span, Block(whole[span, n : n + span.start])) for span in spans]
    # The later a node, the more inputs its neurons see.
    dense = next((span.start for span in spans if _is_dense(whole[span, :n])), whole.shape[0])
    runs = [span for span in (slice(0, dense), slice(dense, whole.shape[0])) if span.start < span.stop]
    return Condensed(chosen, stages, [(span, Block(whole[span, :n])) for span in runs], constants.astype(np.float32), n)


def unstable_neurons(graph: Graph, root: Sequence[Relaxation], needed: Sequence[Any]) -> list[NDArray[np.intp]]:
    """Those of each node that are needed, with neighbours side by side."""
    chosen = []
    for index, layer in enumerate(root):
        marks = layer.unstable[0] & needed[index]
        order = neighbourly_order(graph, index) if marks.any() else np.zeros(0, np.intp)
        chosen.append(order[marks[order]])
    return chosen


@cached(fastmath=True)
def _add_sparse(starts: Any, columns: Any, entries: Singles, x: Singles, target: Singles) -> None:
    """Four entries at a time, as each pass over the target's row costs more than a product."""
    for i in range(len(starts) - 1):
        row, first, last = target[i], starts[i], starts[i + 1]
        for e in range(first, last - 3, 4):
            a, b, c, d = entries[e], entries[e + 1], entries[e + 2], entries[e + 3]
            p, q, r, s = x[columns[e]], x[columns[e + 1]], x[columns[e + 2]], x[columns[e + 3]]
            for k in range(len(row)):
                row[k] += a * p[k] + b * q[k] + c * r[k] + d * s[k]
        for e in range(last - (last - first) % 4, last):
            a, p = entries[e], x[columns[e]]
            for k in range(len(row)):
                row[k] += a * p[k]
