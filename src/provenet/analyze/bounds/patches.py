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
from provenet.network.evaluate.lanes import LANES, broadcast, load, multiply_add, store
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

# The slot of a value without weights so far, and of one that is zero on the whole domain.
_EMPTY, _DEAD = -1, -2

# Given a node's number and the weights on the terms of its chosen neurons, the weights on their sums.
Substitution = Callable[[int, Floats], Floats]


class Patches:
    """Weights have a row for each neuron or value, and a column for each lane. One thread may use this at a time.

    `layers` are those of the first nodes. The neurons `chosen` of each are left to the caller's own substitution.
    """

    def __init__(self, graph: Graph, layers: Sequence[Relaxation], chosen: Sequence[NDArray[Any]] | None = None):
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
        self._slots, self._owners = np.full(len(numbers), _EMPTY, np.int32), np.empty(len(numbers), np.int32)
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
            slots[self._owners[:used]] = _EMPTY

    def least(self, domains: Domains, domain: int, inputs: NDArray[Any], weights: Floats, total: Floats) -> Floats:
        """As `conclude`, for what `walk` gave. A ball's shadow on some of the axes is a ball."""
        whole = domains[domain : domain + 1]
        inputs, weights = (inputs, weights) if len(inputs) else (np.zeros(1, int), np.zeros((1, LANES)))
        lower, upper, centre = (
            e if e is None else e.take(inputs, axis=1) for e in (whole.lower, whole.upper, whole.centre)
        )
        seen = Domains(lower, upper, centre, whole.radius, whole.norm)
        return conclude(seen, np.ascontiguousarray(weights.T), np.zeros(LANES, np.intp), total, self._graph.gamma)

    def _enter(self, domain: int) -> None:
        if domain != self._domain:
            for index, layer in enumerate(self._layers):
                self._slots[self._values[index]] = np.where(layer.node.zero(layer.upper[domain]), _DEAD, _EMPTY)
            self._domain = domain

    def _pull(self, index: int, own: Any, given: Floats, lines: tuple[Floats, Floats], total: Floats, used: int) -> int:
        node, held = self._nodes[index], (self._slots, self._owners, self._pool, self._group)
        wiring = self._terms[index], self._signs[index], self._read[index], node.bias
        return int(_pull_back(*node.supernodes, *wiring, own, np.ascontiguousarray(given), *lines, *held, total, used))


_NO_LINES = np.zeros((2, 1, 2, 0)), np.zeros(0)


def _aligned(rows: int) -> Floats:
    """No row of lanes straddles a line of the cache."""
    flat = np.empty(rows * LANES + 8)
    return flat[-flat.ctypes.data % 64 // 8 :][: rows * LANES].reshape(rows, LANES)


@cached(error_model="numpy", fastmath={"contract"})
def _pull_back(
    members: Any, starts: Any, columns: Any, blocks: Any, entries: Floats,
    terms: Any, signs: Floats, read: Any, bias: Floats, own: Any, given: Floats, lines: Floats, slack: Floats,
    slots: Any, owners: Any, pool: Floats, group: Floats, total: Floats, used: int,
) -> int:  # fmt: skip
    """Take one node's weights through the usual lines, as `loops.substitute` does, and on to what the node reads.

    A neuron with a place in `own` has the weights `given` on its sum instead. Returns the number of slots in use.
    """
    size, usual = members.shape[1], lines.shape[1] - 1
    present, gain = np.empty(size, np.uint64), np.zeros(LANES)
    for g in range(len(members)):
        count = 0
        for member in range(size):
            j = members[g, member]
            if j < 0:
                continue
            if own[j] >= 0:
                store(group, count, load(given, own[j]))
            elif slots[terms[j]] >= 0:
                held, sign, b, error = np.uint64(slots[terms[j]]), signs[j], bias[j], slack[j]
                s0, t0, s1, t1 = (
                    lines[0, usual, 0, j],
                    lines[0, usual, 1, j],
                    lines[1, usual, 0, j],
                    lines[1, usual, 1, j],
                )
                for lane in range(LANES):
                    a = sign * pool[held, lane]
                    weight = a * (s0 if a >= 0 else s1)
                    gain[lane] += a * (t0 if a >= 0 else t1) + weight * b - abs(weight) * error
                    group[np.uint64(count), lane] = weight
            else:
                continue
            present[count] = member
            count += 1
        if not count:
            continue
        for e in range(starts[g], starts[g + 1]):
            if columns[e] < 0:
                continue
            value = np.uint64(read[np.uint64(columns[e])])
            slot = slots[value]
            if slot == _DEAD:
                continue
            if slot == _EMPTY:
                slot = slots[value] = used
                owners[used] = value
                used += 1
                lanes = broadcast(0.0)
            else:
                lanes = load(pool, slot)
            first = np.uint64(blocks[g] + (e - starts[g]) * size)
            for k in range(count):
                lanes = multiply_add(entries[first + present[k]], load(group, k), lanes)
            store(pool, slot, lanes)
    total += gain
    return used
