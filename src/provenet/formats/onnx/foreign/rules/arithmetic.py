"""Rules for the affine operators that work entry by entry."""

from fractions import Fraction
from functools import reduce

import numpy as np

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.exactness import is_power_of_two
from provenet.formats.onnx.foreign.masks import Masked, is_mask, with_mask
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import activated, applied
from provenet.formats.onnx.foreign.signals import Signal, Value, cast, charged, entrywise, finite
from provenet.network import activation
from provenet.network.rounding import FLOAT32
from provenet.numerics.array_types import Floats
from provenet.operators.multivariate.composites import Quotient
from provenet.operators.multivariate.product import Product

# A runtime works out scale / sqrt(variance + epsilon) for itself, in whichever way.
_NORMALISING_ROUNDINGS = 6


def plus(a: Value, b: Value) -> Signal:
    return entrywise(fusion.added, a, b)


def minus(a: Value, b: Value) -> Signal:
    return plus(a, times(b, -1.0) if isinstance(b, Signal) else -finite(b))


def times(x: Value, factors: Floats | float) -> Signal:
    return entrywise(lambda form, factor: fusion.scaled(form, factor.bias), x, np.asarray(factors))


def multiplied(a: Value, b: Value) -> Signal:
    if not isinstance(b, Signal):
        return times(a, b)
    if not isinstance(a, Signal):
        return times(b, a)
    if a.form is b.form and np.array_equal(a.index, b.index):
        return activated(a, activation("square"))
    return applied(Product(), a, b)


def divided(node: Node, x: Value, divisors: Floats) -> Signal:
    if not finite(divisors).all():
        raise ValueError("it divides by zero")
    # The charge is for a runtime that multiplies by the rounded reciprocal.
    return times(x if is_power_of_two(divisors) else charged(_rounding(node, x), 1), 1 / finite(divisors))


def along_channels(values: Floats, x: Value) -> Floats:
    """One value for each channel, shaped so that it broadcasts against (batch, channels, *grid)."""
    if len(x.shape) < 2 or values.shape != x.shape[1:2]:
        raise ValueError(f"{list(values.shape)} values do not go with the channels of a tensor of shape {x.shape}")
    return finite(values).reshape(-1, *[1] * (len(x.shape) - 2))


def _rounding(node: Node, x: Value) -> Signal:
    node.note()
    return entrywise(fusion.rounding, x)


def _add(node: Node) -> Value:
    for x, mask in (node.operands, node.operands[::-1]):
        if is_mask(node, mask):
            shifts, hidden = with_mask(node, mask)
            return Masked.hiding(plus(x, shifts), hidden)
    return plus(node[0], node[1])


def _div(node: Node) -> Value:
    x, divisors = node.operands
    if isinstance(divisors, Signal):
        return applied(Quotient(), x, divisors)
    # 49 times the rounded 1 / 49 is below 1, which a staircase would show.
    if node.readers & {"Ceil", "Floor", "Round"} and divisors.all() and not is_power_of_two(divisors):
        return applied(Quotient(), x, divisors)
    return divided(node, x, divisors)


def _batch_normalization(node: Node) -> Value:
    node.attribute("momentum")
    if node.attribute("training_mode", 0) or node.results > 1 or not node.attribute("spatial", 1):
        raise Unsupported("is in training mode or is not spatial; export the model in evaluation mode")
    x, epsilon = node[0], node.attribute("epsilon", float(np.float32(1e-5)))
    scale, bias, mean, variance = (along_channels(node.constant(position), x) for position in range(1, 5))
    if not (variance + epsilon > 0).all():
        raise ValueError("a variance is not positive")
    factors = finite(scale / np.sqrt(variance + epsilon))
    if any(
        Fraction(factor) ** 2 * (Fraction(spread) + Fraction(epsilon)) != Fraction(gamma) ** 2
        for factor, spread, gamma in zip(factors.flat, variance.flat, scale.flat, strict=True)
    ):
        x = _rounding(node, x)
    return plus(times(minus(charged(x, _NORMALISING_ROUNDINGS), mean), factors), bias)


def _scaler(node: Node) -> Value:
    offset, scale = np.array(node.attribute("offset", [0.0])), np.array(node.attribute("scale", [1.0]))
    # Its result is float32, whatever it is given.
    return cast(times(minus(node[0], offset), scale), FLOAT32)


def _mean(node: Node) -> Value:
    return divided(node, reduce(plus, node.operands), np.array(float(len(node.operands))))


RULES: dict[str, Rule] = {
    "Add": _add,
    "BatchNormalization": _batch_normalization,
    "Div": _div,
    "Mean": _mean,
    "Mul": lambda node: multiplied(node[0], node[1]),
    "Neg": lambda node: times(node[0], -1.0),
    "Sub": lambda node: minus(node[0], node[1]),
    "Sum": lambda node: reduce(plus, node.operands),
    "ai.onnx.ml.Scaler": _scaler,
}
