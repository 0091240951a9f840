"""Sawtooth products from `blocks/`, each with the fewest folds that keep its own error within an allowance."""

import math
from collections.abc import Iterable

from flint import fmpq

from provenet.blocks import sawtooth
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ZERO
from provenet.blocks.value import Value, weighted_sum

_MOST_FOLDS = 40

# A product takes at most this many weights for each fold, with those that carry a value past it.
_WEIGHTS_PER_FOLD = 20


def product_size(scale: float, allowance: float) -> float:
    """An estimate for a product of size `scale`."""
    folds = (math.log2(max(scale, allowance)) - math.log2(allowance)) / 2
    return _WEIGHTS_PER_FOLD * (min(folds, _MOST_FOLDS) + 2)


def times(circuit: Circuit, a: Value, b: Value, allowance: fmpq) -> Value:
    a, b = _widened(a), _widened(b)
    radices = _radices(sawtooth.product_error(a.high - a.low, b.high - b.low, ()), allowance)
    return _short(sawtooth.product(circuit, a, b, radices, pack=True))


def squared(circuit: Circuit, a: Value, allowance: fmpq) -> Value:
    radices = _radices(sawtooth.square_error(a.high - a.low, ()), allowance)
    return _short(sawtooth.square(circuit, a, radices, pack=True))


def combination(parts: Iterable[tuple[fmpq, Value]], offset: fmpq = ZERO) -> Value:
    return _short(weighted_sum(parts, offset))


def _radices(unfolded: fmpq, allowance: fmpq) -> sawtooth.Radices:
    return (2,) * next(
        folds for folds in range(_MOST_FOLDS + 1) if unfolded <= allowance * 4**folds or folds == _MOST_FOLDS
    )


def _widened(value: Value) -> Value:
    """A product scales each range to [0, 1]. That would magnify the rounding of a value that hardly varies."""
    missing = value.magnitude / 8 - (value.high - value.low)
    if value.low == value.high or missing <= 0:
        return value
    return Value(value.form, value.low - missing / 2, value.high + missing / 2, value.error)


def _short(value: Value) -> Value:
    return value.within(value.low, value.high)
