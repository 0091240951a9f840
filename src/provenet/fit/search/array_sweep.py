"""A small layered network's values and Jacobian at many points. The last axis of an array runs over points.

The arrays are so small that the number of NumPy's calls counts as much as their work.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenet.fit.search.wiring import Wiring
from provenet.numerics.array_types import Floats


class _Activation(NamedTuple):
    """`apply` turns sums into values in place, and returns what `slopes` needs."""

    apply: Callable[[Floats], Floats]
    slopes: Callable[[Floats], Floats]


def _isru(sums: Floats) -> Floats:
    roots = sums * sums
    roots += 1.0
    sums /= np.sqrt(roots, roots)
    return roots


def _square(sums: Floats) -> Floats:
    doubled = sums + sums
    sums *= sums
    return doubled


_ACTIVATIONS = {
    "isru": _Activation(_isru, lambda roots: 1.0 / (roots * roots * roots)),
    "square": _Activation(_square, lambda doubled: doubled),
    "relu": _Activation(lambda sums: np.maximum(sums, 0.0, out=sums), np.sign),
    "tanh": _Activation(lambda sums: np.tanh(sums, sums), lambda values: 1.0 - values * values),
}


class ArraySweep:
    """One pass from the points to the `outputs`, which keeps what the pass back will need."""

    def __init__(self, wiring: Wiring, weights: Floats, points: Floats) -> None:
        entries, values = np.zeros(wiring.entries), np.empty((wiring.nodes, points.shape[1]))
        entries[wiring.places], values[1 : len(points) + 1] = weights, points
        self._wiring, self._values = wiring, values
        self._kept: list[tuple[Floats, Floats | None]] = []
        for own, shape, reads, writes, bends, name in wiring.layers:
            matrix, values[reads.start] = entries[own].reshape(shape), 1.0
            self.outputs: Floats = matrix.dot(values[reads], values[writes])
            self._kept.append((matrix, None if name == "identity" else _ACTIVATIONS[name].apply(values[bends])))

    def fill_jacobian(self, scales: Floats, jacobian: Floats) -> None:
        """`jacobian[weight, output]` becomes `scales[output]` times that output's derivative."""
        wiring = self._wiring
        adjoints = np.zeros((wiring.nodes, *scales.shape))
        rows = adjoints.reshape(wiring.nodes, -1)
        for output in range(-len(scales), 0):
            adjoints[output, output] = scales[output]
        for layer, (matrix, kept) in zip(wiring.layers[::-1], self._kept[::-1], strict=True):
            if kept is not None:
                adjoints[layer.bends] *= _ACTIVATIONS[layer.activation].slopes(kept)[:, None]
            if layer.reads.start:
                matrix.T.dot(rows[layer.writes], rows[layer.reads])
        # In its default mode, `take` would go through a buffer.
        adjoints.take(wiring.targets, 0, jacobian, "clip")
        jacobian *= self._values.take(wiring.sources, 0)[:, None]
