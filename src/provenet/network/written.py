"""How a runtime rounds a file that provenet wrote, in which each neuron is a plain sum of its products and its bias."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scipy import sparse

from provenet.core.proof import Precision
from provenet.network.layer import Layer
from provenet.network.pooling import MaxPool
from provenet.network.rounding import FLOAT32, FLOAT64, Rounding, allowance, of_layer, of_sums
from provenet.operators.spelling import TO_FLOAT32


def written_steps(layers: Sequence[Layer], precision: Precision) -> Iterator[tuple[Layer, Rounding | None]]:
    """The layers with their rounding, and before and after them any cast to float32 that is a step of its own."""
    body = FLOAT32 if precision == "float32" else FLOAT64
    casts_apart = precision == "float32-io" or (precision == "float32" and isinstance(layers[0], MaxPool))
    if casts_apart:
        yield _cast(layers[0].inputs)
    for index, layer in enumerate(layers):
        if isinstance(layer, MaxPool):
            yield layer, None
        elif index == 0 and not casts_apart:
            yield layer, replace(_rounding(layer, precision, extra=1), largest_input=body.largest)
        else:
            yield layer, _rounding(layer, precision, extra=0)
    if precision == "float32-io":
        yield _cast(layers[-1].outputs)


def within_range(rounding: Rounding, layer: Layer) -> Rounding:
    """z / sqrt(1 + z^2) overflows long before z does."""
    return overflowing_past(math.sqrt, rounding) if layer.activation.name == "isru" else rounding


def overflowing_past(inverse: Callable[[float], float], rounding: Rounding) -> Rounding:
    """For an activation that is worked out by way of a fast-growing function, which has this inverse."""
    return replace(rounding, precision=rounding.precision._replace(largest=0.99 * inverse(rounding.largest)))


def _rounding(layer: Layer, precision: Precision, extra: int) -> Rounding:
    rounding, sigma = of_layer(layer, FLOAT32 if precision == "float32" else FLOAT64, extra), layer.activation
    if all(step.attributes != TO_FLOAT32 for step in sigma.operator.onnx_steps):
        return within_range(rounding, layer)
    # onnxruntime has its Erf and Atan in float32 alone.
    values, trusted = allowance(sigma.name, FLOAT32, sigma.parameter)
    return replace(rounding, values=values, trusted=trusted)


def _cast(length: int) -> tuple[Layer, Rounding]:
    copy = Layer(sparse.eye_array(length), None, "identity")
    return copy, replace(of_sums(copy.weight, copy.bias, FLOAT32, extra=1), per_term=0.0)
