"""A larger network's values and Jacobian at many points, by a compiled loop over its edges."""

import math

import numpy as np

from provenet.fit.search.wiring import Wiring
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.jit import cached

_BLOCK = 128
_NO_JACOBIAN = np.empty((0, 0, 0))


class CompiledSweep:
    """As `ArraySweep`, up to rounding. It is about 1.5 times as fast, and lets other threads run meanwhile."""

    def __init__(self, wiring: Wiring, weights: Floats, points: Floats) -> None:
        self._arguments = weights, *wiring.by_neurons, np.ascontiguousarray(points)
        self.outputs: Floats = np.empty((wiring.layers[-1].shape[0], points.shape[1]))
        _sweep(*self._arguments, self.outputs, self.outputs, _NO_JACOBIAN)

    def fill_jacobian(self, scales: Floats, jacobian: Floats) -> None:
        _sweep(*self._arguments, np.empty(scales.shape), scales, jacobian)


@cached(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
def _sweep(
    weights: Floats, starts: Integers, sources: Integers, kinds: Integers, points: Floats,
    outputs: Floats, scales: Floats, jacobian: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` and, unless it is empty, `jacobian[edge, output]`: `scales` times the output's derivative.

    Neuron k sums the edges `starts[k]` to `starts[k + 1]`, each a weight times the node in `sources`.
    """
    inputs, count = points.shape
    first, neurons = inputs + 1, len(kinds)
    first_output = first + neurons - len(outputs)
    values = np.empty((first + neurons, _BLOCK))
    slopes = np.empty((first + neurons, _BLOCK))
    adjoints = np.empty((first + neurons, _BLOCK))
    for start in range(0, count, _BLOCK):
        n = min(_BLOCK, count - start)
        for i in range(n):
            values[0, i] = 1.0
        for node in range(inputs):
            value, given = values[node + 1], points[node, start:]
            for i in range(n):
                value[i] = given[i]
        for neuron in range(neurons):
            value, slope, kind = values[first + neuron], slopes[first + neuron], kinds[neuron]
            for i in range(n):
                value[i], slope[i] = 0.0, 1.0
            for edge in range(starts[neuron], starts[neuron + 1]):
                weight, source = weights[edge], values[sources[edge]]
                for i in range(n):
                    value[i] += weight * source[i]
            if kind == 1:
                for i in range(n):
                    root = 1.0 / math.sqrt(1.0 + value[i] * value[i])
                    value[i], slope[i] = value[i] * root, root * root * root
            elif kind == 2:
                for i in range(n):
                    value[i], slope[i] = value[i] * value[i], 2.0 * value[i]
            elif kind == 3:
                for i in range(n):
                    slope[i] = value[i] > 0.0
                    value[i] *= slope[i]
            elif kind == 4:
                for i in range(n):
                    value[i] = 1.0 - 2.0 / (1.0 + math.exp(2.0 * value[i]))
                    slope[i] = 1.0 - value[i] * value[i]
        for output in range(len(outputs)):
            value, result = values[first_output + output], outputs[output, start:]
            for i in range(n):
                result[i] = value[i]
            if len(jacobian) == 0:
                continue
            for node in range(first + neurons):
                for i in range(n):
                    adjoints[node, i] = 0.0
            adjoint, scale = adjoints[first_output + output], scales[output, start:]
            for i in range(n):
                adjoint[i] = scale[i]
            for neuron in range(neurons - 1, -1, -1):
                adjoint, slope = adjoints[first + neuron], slopes[first + neuron]
                for i in range(n):
                    adjoint[i] *= slope[i]
                for edge in range(starts[neuron], starts[neuron + 1]):
                    source, row = values[sources[edge]], jacobian[edge, output, start:]
                    for i in range(n):
                        row[i] = adjoint[i] * source[i]
                    if sources[edge] >= first:
                        weight, earlier = weights[edge], adjoints[sources[edge]]
                        for i in range(n):
                            earlier[i] += weight * adjoint[i]
