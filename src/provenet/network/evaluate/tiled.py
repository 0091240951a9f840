"""Evaluation of sparse networks, of polylines and of small fitted ones by the compiled kernel, on several threads.

The kernel takes the sparse and the small layers, with their activation if that is ReLU, leaky ReLU, the identity, isru,
sqrt or square. Other activations, large dense layers, convolutions and pooling are left to NumPy, which is faster.

The threads end with the call, so Ctrl-C and `fork` work.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.threads import share_out
from provenet.network.activations import IDENTITY, RELU
from provenet.network.evaluate.by_layers import in_chunks
from provenet.network.evaluate.program import CURVES, LANES, Program, lay_out
from provenet.network.layer import Layer
from provenet.network.points import as_batch
from provenet.network.pooling import MaxPool
from provenet.network.weights.matrices import Dense, Sparse
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import Allowance, can_compile

# A dense matrix with fewer entries is not worth leaving the kernel for.
_SMALL = 4096
# A chunk of points costs about this many products: a few milliseconds, after which Ctrl-C is seen.
_CHUNK_PRODUCTS = 2**25
# It holds at most about this many values outside the kernel.
_CHUNK_VALUES = 2**16
# For fewer points, a network without a sparse layer is not worth loading Numba for.
_MANY_POINTS = 2**14

UNCOMPILED = Allowance(0.3)


def runs_in_kernel(layers: Sequence[Layer]) -> bool:
    return _is_thin(layers) or _is_small_fit(layers)


class TiledEvaluator:
    """The layers of a network, prepared once for the kernel. It holds no state between calls."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers, self._is_dense = layers, not _is_thin(layers)
        self._inputs, self._outputs = layers[0].inputs, layers[-1].outputs
        self._products = sum(layer.size + layer.outputs for layer in layers)

    @cached_property
    def _plan(self) -> tuple[list[Program | Callable[[Floats], Floats]], int, int]:
        """The stages, the slots that they need, and the points in a chunk."""
        stages = _stages(self._layers)
        programs = [stage for stage in stages if isinstance(stage, Program)]
        widths = [self._inputs, *(program.outputs for program in programs)]
        widths += [layer.outputs for layer in self._layers if not _suits_kernel(layer)]
        chunk = min(_CHUNK_PRODUCTS // self._products, _CHUNK_VALUES // max(widths))
        return stages, max(program.slots for program in programs), max(1, chunk // LANES) * LANES

    def __call__(self, points: ArrayLike, threads: int) -> Floats:
        batch, single = as_batch(points, self._inputs)
        few = self._is_dense and len(batch) < _MANY_POINTS
        seconds = 3e-5 * len(self._layers) + 2e-9 * self._products * len(batch)
        # The kernel has no pure Python form for NUMBA_DISABLE_JIT to fall back on.
        if few or UNCOMPILED.covers(seconds) or not can_compile():
            return in_chunks(self._layers, points)
        from provenet.network.evaluate import kernel

        values = np.empty((len(batch), self._outputs))
        stages, slot_count, step = self._plan

        def new_worker() -> Callable[[int], None]:
            slots = kernel.new_slots(slot_count)

            def evaluate_chunk(start: int) -> None:
                with np.errstate(all="ignore"):
                    x = np.asarray(batch[start : start + step], dtype=np.float64)
                    for stage in stages:
                        x = kernel.run(stage, x, slots) if isinstance(stage, Program) else stage(x)
                values[start : start + step] = x

            return evaluate_chunk

        share_out(range(0, len(batch), step), new_worker, threads)
        return values[0] if single else values


def _is_matrix(layer: Layer) -> bool:
    return not isinstance(layer, MaxPool) and isinstance(layer.weight, Dense | Sparse)


def _is_sparse(layer: Layer) -> bool:
    """Whether a weight is stored sparse, or is large and nearly all zeros, as when it comes from a dense file."""
    if not _is_matrix(layer):
        return False
    return isinstance(layer.weight, Sparse) or layer.inputs * layer.outputs > max(_SMALL, 8 * layer.weight.size)


def _is_polyline(layers: Sequence[Layer]) -> bool:
    """Whether it has one input and one layer of ReLUs."""
    return len(layers) == 2 and layers[0].inputs == 1 and all(map(_is_matrix, layers)) and layers[0].activation == RELU


def _is_thin(layers: Sequence[Layer]) -> bool:
    """Whether it has too few weights for each neuron to gain from products of matrices."""
    return any(map(_is_sparse, layers)) or _is_polyline(layers)


def _suits_kernel(layer: Layer) -> bool:
    if not _is_matrix(layer):
        return False
    return _is_sparse(layer) or layer.inputs * layer.outputs <= _SMALL or 1 in layer.weight.shape


def _is_small_fit(layers: Sequence[Layer]) -> bool:
    return all(map(_suits_kernel, layers)) and any(layer.activation.name in CURVES for layer in layers)


def _stages(layers: Sequence[Layer]) -> list[Program | Callable[[Floats], Floats]]:
    stages: list[Program | Callable[[Floats], Floats]] = []
    run: list[Layer] = []
    for layer in layers:
        if not _suits_kernel(layer):
            stages += [lay_out(run), layer.apply] if run else [layer.apply]
            run = []
        elif layer.activation.negative_slope is None and layer.activation.name not in CURVES:
            stages += [lay_out([*run, replace(layer, activation=IDENTITY)]), layer.activate]
            run = []
        else:
            run.append(layer)
    return [*stages, lay_out(run)] if run else stages
