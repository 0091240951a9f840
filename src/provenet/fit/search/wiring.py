"""A layered network as numbered nodes, and the edges between them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from provenet.numerics.array_types import Floats, Integers

KINDS = ("identity", "isru", "square", "relu", "tanh")


class WiredLayer(NamedTuple):
    """Its `entries` among those of all matrices; the nodes that it `reads` and `writes`; and those that it `bends`."""

    entries: slice
    shape: tuple[int, ...]
    reads: slice
    writes: slice
    bends: slice
    activation: str


class Wiring:
    """The nodes are the constant 1 and the inputs, and then for each layer another 1 and its neurons.

    Weight k joins the node `sources[k]` to the node `targets[k]`, and is entry `places[k]` of all matrices in a row.
    """

    def __init__(self, matrices: Sequence[Floats], activations: Sequence[str], passing: Sequence[int]) -> None:
        self.layers: list[WiredLayer] = []
        self.entries = first = 0
        sources, targets = [], []
        for matrix, name, skipped in zip(matrices, (*activations, "identity"), (*passing, 0), strict=True):
            own = first + matrix.shape[1] + 1
            entries, reads = slice(self.entries, self.entries + matrix.size), slice(first, own - 1)
            writes, bends = slice(own, own + len(matrix)), slice(own + skipped, own + len(matrix))
            self.layers.append(WiredLayer(entries, matrix.shape, reads, writes, bends, name))
            rows, columns = matrix.nonzero()
            sources.append(first + columns)
            targets.append(own + rows)
            self.entries, first = entries.stop, reads.stop
        self.nodes: int = self.layers[-1].writes.stop
        self.sources: Integers = np.concatenate(sources)
        self.targets: Integers = np.concatenate(targets)
        self.places = np.concatenate([matrix.ravel() for matrix in matrices]).nonzero()[0]

    @cached_property
    def by_neurons(self) -> tuple[Integers, Integers, Integers]:
        """For the nodes after the inputs: where the edges of each start; their sources, with node 0 for every 1; and
        the number of each node's activation in `KINDS`."""
        renamed, kinds = np.arange(self.nodes), np.zeros(self.nodes, np.int64)
        for layer in self.layers:
            renamed[layer.reads.start], kinds[layer.bends] = 0, KINDS.index(layer.activation)
        first = self.layers[0].reads.stop
        return self.targets.searchsorted(np.arange(first, self.nodes + 1)), renamed[self.sources], kinds[first:]
