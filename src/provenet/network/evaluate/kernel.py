"""The compiled kernel: it runs a `Program` on one tile of `LANES` points after another.

A neuron is its bias plus its products, added one at a time in float64, and isru is worked out as it is written.
Certificates rest on that.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from provenet.network.evaluate.lanes import (
    at_least,
    broadcast,
    isru,
    leaky_relu,
    load,
    multiply_add,
    square,
    square_root,
    store,
)
from provenet.network.evaluate.program import CURVES, LANES, Program
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

_CACHE_LINE = 64
# Indices stay unsigned, or each use would be tested for counting from the end.
_ONE, _TWO = np.uint64(1), np.uint64(2)
_ISRU, _SQRT = (1 + CURVES.index(name) for name in ("isru", "sqrt"))


def run(program: Program, x: Floats, slots: Floats) -> Floats:
    """The program's outputs at the rows of x. It releases the GIL, so each thread needs slots of its own."""
    if x.shape[1] != program.inputs or len(slots) < program.slots:
        raise ValueError("the kernel checks no bounds, and these arrays do not fit the program")
    tiles = -(-len(x) // LANES)
    y = new_slots(program.outputs * tiles)
    steps = program.steps
    _run_tiles(
        steps.lengths, steps.sources, steps.weights, steps.biases, steps.targets,
        program.stretches, *program.rules, program.first_output, slots, _as_tiles(x, tiles), y, tiles,
    )  # fmt: skip
    return y.reshape(program.outputs, -1).T[: len(x)]


def new_slots(count: int) -> Floats:
    """Room for `count` rows of lanes, aligned so that no vector straddles two cache lines."""
    memory = np.empty(count * LANES + _CACHE_LINE // 8)
    start = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[start : start + count * LANES].reshape(count, LANES)


def _as_tiles(x: Floats, tiles: int) -> Floats:
    """Row i * tiles + t holds coordinate i of tile t. What `run` returns has this layout, and is not copied."""
    if len(x) == tiles * LANES:
        return np.require(x.T, np.float64, ["C_CONTIGUOUS", "ALIGNED"]).reshape(-1, LANES)
    padded = np.zeros((x.shape[1], tiles * LANES))
    padded[:, : len(x)] = x.T
    return padded.reshape(-1, LANES)


_indices, _numbers, _rows = types.uint32[::1], types.float64[::1], types.float64[:, ::1]


# Numba renews its cache when this file changes, but not when lanes.py does.
@cached(types.void(
    _indices, _indices, _numbers, _numbers, _indices,
    _indices, _numbers, _indices, types.intp, _rows, _rows.copy(readonly=True), _rows, types.intp,
))  # fmt: skip
def _run_tiles(
    lengths: NDArray[np.uint32],
    sources: NDArray[np.uint32],
    weights: Floats,
    biases: Floats,
    targets: NDArray[np.uint32],
    stretches: NDArray[np.uint32],
    slopes: Floats,
    curves: NDArray[np.uint32],
    first_output: int,
    slots: Floats,
    x: Floats,
    y: Floats,
    tiles: int,
) -> None:
    for tile in range(tiles):
        for i in range(len(x) // tiles):
            store(slots, i, load(x, i * tiles + tile))
        k = np.uint64(0)
        for stretch in range(len(slopes)):
            slope, curve = slopes[stretch], curves[stretch]
            floor, is_leaky = broadcast(0.0 if slope == 0 else -np.inf), slope != 0 and slope != 1
            for step in range(stretches[stretch], stretches[stretch + 1]):
                z, length = broadcast(biases[step]), lengths[step]
                # Most rows are this short, and would spend more on entering a loop than inside it.
                if length <= 3:
                    if length >= 1:
                        z = multiply_add(weights[k], load(slots, sources[k]), z)
                    if length >= 2:
                        z = multiply_add(weights[k + _ONE], load(slots, sources[k + _ONE]), z)
                    if length == 3:
                        z = multiply_add(weights[k + _TWO], load(slots, sources[k + _TWO]), z)
                else:
                    for j in range(k, k + length):
                        z = multiply_add(weights[j], load(slots, sources[j]), z)
                k += length
                z = at_least(z, floor)
                if is_leaky:
                    z = leaky_relu(z, slope)
                elif curve:
                    z = isru(z) if curve == _ISRU else square_root(z) if curve == _SQRT else square(z)
                store(slots, targets[step], z)
        for i in range(len(y) // tiles):
            store(y, i * tiles + tile, load(slots, first_output + i))
