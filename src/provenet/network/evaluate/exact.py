"""Evaluation in rational arithmetic, for networks whose activations are piecewise polynomial."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from numbers import Rational
from typing import Any

import numpy as np
from flint import fmpq
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.network.activations import Activation
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.points import in_input_order
from provenet.network.pooling import MaxPool
from provenet.network.weights.matrices import Dense, Weight
from provenet.numerics.environment import gradual_underflow
from provenet.numerics.rounding import as_fraction, exact
from provenet.operators.table import ACTIVATIONS


@gradual_underflow()
def evaluate_exactly(
    net: Network, point: ArrayLike | Rational | Sequence[Rational | float], *, watch: Callable[[], None] = lambda: None
) -> tuple[Fraction, ...]:
    """The outputs at one point, without any rounding. A float, in the point or the weights, is the rational it stores.

    `watch` is called for each neuron, and may raise to end the work.

    >>> net = Network.from_arrays([([[3]], [-1]), ([[0.5]], [0])])
    >>> evaluate_exactly(net, [Fraction(3, 7)])
    (Fraction(1, 7),)
    """
    rules = {layer.activation: _exact_rule(layer.activation) for layer in net.layers if not isinstance(layer, MaxPool)}
    x = [_coordinate(value) for value in np.asarray(in_input_order(point, net.input_names), dtype=object).flat]
    if len(x) != net.inputs:
        raise ProvenetError(f"the network has {net.inputs} inputs, but the point has {len(x)} coordinates")
    for layer in net.layers:
        if isinstance(layer, MaxPool):
            x = [max(x[i] for i in window) for window in layer.windows.tolist()]
            continue
        rule = rules[layer.activation]
        sums = zip(_affine_values(layer, x, watch), layer.identity.tolist(), strict=True)
        x = [z if skips else rule(z) for z, skips in sums]
    return tuple(map(as_fraction, x))


def _exact_rule(activation: Activation) -> Callable[[fmpq], fmpq]:
    if not activation.operator.is_rational:
        names = ", ".join(name for name, each in ACTIVATIONS.items() if each.is_rational)
        raise ProvenetError(f"{activation} has no exact rational values; exact evaluation works for {names}")
    return activation.operator.exact


def _affine_values(layer: Layer, x: list[fmpq], watch: Callable[[], None]) -> list[fmpq]:
    values = []
    for bias, row in zip(layer.bias.tolist(), _rows(layer.weight), strict=True):
        watch()
        z = exact(bias)
        for column, weight in row:
            if weight and (value := x[column]):
                z += value if weight == 1 else -value if weight == -1 else exact(weight) * value
        values.append(z)
    return values


def _rows(weight: Weight) -> Iterator[Iterable[tuple[int, float]]]:
    """The stored entries of each row, with their columns."""
    if isinstance(weight, Dense):
        return map(enumerate, weight.to_dense().tolist())
    matrix = weight.to_csr()
    columns, entries = matrix.indices.tolist(), matrix.data.tolist()
    return (zip(columns[a:b], entries[a:b], strict=True) for a, b in pairwise(matrix.indptr.tolist()))


def _coordinate(value: Any) -> fmpq:
    try:
        return exact(value)
    except (AttributeError, ValueError, OverflowError) as error:
        raise ProvenetError(f"a point must hold finite real numbers, not {value!r}") from error
