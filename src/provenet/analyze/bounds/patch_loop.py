"""The compiled step of `patches`. Importing this loads Numba."""

from typing import Any

import numpy as np

from provenet.network.evaluate.lanes import broadcast, load, multiply_add, store
from provenet.network.evaluate.program import LANES
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

# The slot of a value without weights so far, and of one that is zero on the whole domain.
EMPTY, DEAD = -1, -2


@cached(error_model="numpy", fastmath={"contract"})
def pull_back(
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
            if slot == DEAD:
                continue
            if slot == EMPTY:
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
