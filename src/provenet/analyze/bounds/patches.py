"""The backward pass for `LANES` rows on one domain, kept to the values that they can see. It runs on the host.

A neuron of a convolution depends on a small patch of each earlier layer, and most ReLUs in that patch are dead. Leaving
out weights that are zero, and values that are, changes neither the claim of `backward` nor its allowances for rounding.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.graph.graph import INPUT, Graph
from provenet.network.evaluate.program import LANES
from provenet.numerics.array_types import Floats

# Given a node's number and the weights on the terms of its chosen neurons, the weights on their sums.
Substitution = Callable[[int, Floats], Floats]


class Patches:
    """Weights have a row for each neuron or value, and a column for each lane. One thread may use this at a time.

    `layers` are those of the first nodes. The neurons `chosen` of each are left to the caller's own substitution.
    """

    def __init__(self, graph: Graph, layers: Sequence[Relaxation], chosen: Sequence[NDArray[Any]] | None = None):
        from provenet.analyze.bounds import patch_loop  # It brings Numba.

        self._loop = patch_loop
        self._graph, self._layers, self._chosen, self._domain = graph, layers, chosen, -1
        self._nodes = graph.nodes[: len(layers) + 1]
        # Values are numbered throughout the graph, the inputs first.
        firsts = list(accumulate((node.outputs for node in self._nodes), initial=graph.inputs))
        numbers = np.arange(firsts[-1], dtype=np.int32)
        self._values = {index - 1: each for index, each in enumerate(np.split(numbers, firsts[:-1]))}
        self._read = [
            np.concatenate([self._values[each] for each in graph.sources[i]]) for i in range(len(self._nodes))
        ]
        self._terms = [np.resize(self._values[index], node.width) for index, node in enumerate(self._nodes)]
        self._signs = [node.spread(np.ones((1, node.outputs)))[0] for node in self._nodes]
        self._own = [np.full(node.width, -1, np.int32) for node in self._nodes]
        for places, neurons in zip(self._own, chosen or (), strict=False):
            places[neurons] = np.arange(len(neurons))
        self._slots, self._owners = np.full(len(numbers), self._loop.EMPTY, np.int32), np.empty(len(numbers), np.int32)
        self._pool, self._group = (
            _aligned(len(numbers)),
            _aligned(max(n.supernodes.members.shape[1] for n in self._nodes)),
        )

    def walk(
        self, domain: int, neurons: NDArray[Any], weights: Floats, total: Floats, substitute: Substitution | None = None
    ) -> tuple[NDArray[Any], Floats]:
        """Turn weights on the sums of these neurons of the node after `layers` into weights on some inputs.

        Returns those inputs and the weights. The caller has put the neurons' own biases and slack into `total`.
        """
        self._enter(domain)
        slots, last, used = self._slots, len(self._layers), 0
        seeds = np.full(self._nodes[last].width, -1, np.int32)
        seeds[neurons] = np.arange(len(neurons))
        try:
            used = self._pull(last, seeds, weights, _NO_LINES, total, used)
            for index in reversed(range(last)):
                layer, given = self._layers[index], weights
                if substitute is not None and self._chosen is not None and len(chosen := self._chosen[index]):
                    held = slots[self._terms[index][chosen]]
                    on_terms = np.where(held[:, None] >= 0, self._pool[held], 0.0) * self._signs[index][chosen, None]
                    given = substitute(index, on_terms)
                used = self._pull(
                    index, self._own[index], given, (layer.lines[domain], layer.slack[domain]), total, used
                )
            inputs = np.flatnonzero(slots[self._values[INPUT]] >= 0)
            return inputs, self._pool[slots[inputs]]
        finally:
            slots[self._owners[:used]] = self._loop.EMPTY

    def least(self, domains: Domains, domain: int, inputs: NDArray[Any], weights: Floats, total: Floats) -> Floats:
        """As `conclude`, for what `walk` gave. A ball's shadow on some of the axes is a ball."""
        whole = domains[domain : domain + 1]
        inputs, weights = (inputs, weights) if len(inputs) else (np.zeros(1, int), np.zeros((1, LANES)))
        lower, upper = whole.lower.take(inputs, axis=1), whole.upper.take(inputs, axis=1)
        centre = None if whole.centre is None else whole.centre.take(inputs, axis=1)
        seen = Domains(lower, upper, centre, whole.radius, whole.norm)
        return conclude(seen, np.ascontiguousarray(weights.T), np.zeros(LANES, np.intp), total, self._graph.gamma)

    def _enter(self, domain: int) -> None:
        if domain != self._domain:
            for index, layer in enumerate(self._layers):
                self._slots[self._values[index]] = np.where(
                    layer.node.zero(layer.upper[domain]), self._loop.DEAD, self._loop.EMPTY
                )
            self._domain = domain

    def _pull(self, index: int, own: Any, given: Floats, lines: tuple[Floats, Floats], total: Floats, used: int) -> int:
        node, held = self._nodes[index], (self._slots, self._owners, self._pool, self._group)
        wiring = self._terms[index], self._signs[index], self._read[index], node.bias
        return int(
            self._loop.pull_back(
                *node.supernodes, *wiring, own, np.ascontiguousarray(given), *lines, *held, total, used
            )
        )


_NO_LINES = np.zeros((2, 1, 2, 0)), np.zeros(0)


def _aligned(rows: int) -> Floats:
    """No row of lanes straddles a line of the cache."""
    flat = np.empty(rows * LANES + 8)
    return flat[-flat.ctypes.data % 64 // 8 :][: rows * LANES].reshape(rows, LANES)
