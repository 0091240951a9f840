"""Compiled loops for training: a sparse network's values and Jacobian at many points, and the loss.

A network is a list of nodes: the constant 1, the inputs, the neurons, and last the outputs. Neuron k sums the edges
`starts[k]` to `starts[k + 1]`, each a weight times the node in `sources`. The last axis of an array runs over points.
"""

import math

import numpy as np
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

KINDS = ("identity", "isru", "square", "relu", "tanh")
_BLOCK = 128
_Indices = NDArray[np.int64]


@cached(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
def sweep(
    weights: Floats, starts: _Indices, sources: _Indices, kinds: _Indices, points: Floats,
    outputs: Floats, scales: Floats, jacobian: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` and, unless it is empty, `jacobian[edge, output]`: `scales` times the output's derivative."""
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


@cached(fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")
def power_loss(
    values: Floats, targets: Floats, units: Floats, order: int, weights: Floats, decay: Floats,
    scales: Floats, pulls: Floats,
) -> float:  # fmt: skip
    """The sum of ((1 + t^2)^order - 1) / (2 order) for t = (values - targets) * units, and of decay * weights^2 / 2.

    `order` is 1, 2, 4, 8 or 16, so the loss is t^2 / 2 near 0 and a high power further out. `scales` gets the root of
    its second derivative by the value, and `pulls` the first derivative divided by that.
    """
    total = 0.0
    for i in range(len(values)):
        t = (values[i] - targets[i]) * units[i]
        base = 1.0 + t * t
        power = base * base if order > 1 else base
        power = power * power if order > 2 else power
        power = power * power if order > 4 else power
        power = power * power if order > 8 else power
        total += power - 1.0
        first = power / base
        root = math.sqrt(first / base * (1.0 + (2 * order - 1) * t * t))
        scales[i], pulls[i] = root * units[i], first * t / root
    total /= order
    for i in range(len(weights)):
        total += decay[i] * weights[i] * weights[i]
    return total / 2
