"""Rules for activations, and for the piecewise-linear operators that ReLU and identity neurons spell exactly."""

from dataclasses import replace
from functools import partial

import numpy as np

from provenet.core.traversal import reduce_pairwise
from provenet.formats.onnx.foreign.neurons import Form, SpelledOperation
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.rules.arithmetic import minus, plus, times
from provenet.formats.onnx.foreign.signals import Signal, Value, broadcast_shape, entrywise, finite, rearranged
from provenet.network import Activation, activation
from provenet.network.activations import RELU
from provenet.operators.multivariate.clip import Clip
from provenet.operators.multivariate.maximum import Maximum
from provenet.operators.multivariate.minimum import Minimum
from provenet.operators.spelling import OnnxNode
from provenet.operators.table import ACTIVATIONS

_NODES = {name: each.onnx_node for name, each in ACTIVATIONS.items() if each.onnx_node}
# The operators that are one of our activations and have no attributes.
PLAIN_ACTIVATIONS = {node.operator: name for name, node in _NODES.items() if not (node.parameter or node.fixed)}
# Exporters write the largest float32 for a bound that is not there.
_UNBOUNDED = float(np.finfo(np.float32).max)


def activated(x: Value, sigma: Activation) -> Signal:
    return entrywise(lambda form: form.activated(sigma), x)


def _held(x: Value) -> Signal:
    return entrywise(lambda form: form.held(), x)


def _excess(a: Value, b: Value) -> Signal:
    return activated(minus(a, b), RELU)


def _unrounded(x: Value) -> Value:
    """The same values, into which nothing more is folded with rounding: a clip must end exactly at its limit."""
    return Signal(replace(x.form, rounded=False), x.index) if isinstance(x, Signal) and x.form.rounded else x


def _noted(value: Signal, operator: Maximum | Minimum | Clip, *operands: Value) -> Signal:
    """The value, after noting with its last group of neurons that it is this operator of the operands."""
    *_, group = value.form.terms

    def note(form: Form, *forms: Form) -> Form:
        group.spells.append(SpelledOperation(in_rows, forms, form))
        return form

    in_rows = operator
    if isinstance(operator, Clip):
        limits = np.empty((2, len(value.form)))
        limits[0, value.index], limits[1, value.index] = operator.least, operator.most
        in_rows = Clip(*limits)
    entrywise(note, value, *operands)
    return value


def _is_absent(bound: Value, side: int) -> bool:
    """Whether a lower (-1) or upper (1) bound holds nothing back."""
    return not isinstance(bound, Signal) and bool(
        np.isin(bound * side, [_UNBOUNDED, np.finfo(float).max, np.inf]).all()
    )


def _extreme(a: Value, b: Value, sign: int) -> Value:
    """The maximum a + relu(b - a) for the sign 1, and the minimum a - relu(a - b) for -1."""
    if not isinstance(a, Signal):
        a, b = b, a
    if not isinstance(a, Signal):
        broadcast_shape([a, b])
        return (np.maximum if sign > 0 else np.minimum)(a, np.asarray(b))
    shape = broadcast_shape([a, b])
    a = rearranged(a, lambda index: np.broadcast_to(index, shape))
    if _is_absent(b, -sign):
        return a
    if not isinstance(b, Signal) and not b.any():
        return times(activated(times(a, sign), RELU), sign)
    a, b, factors = _unrounded(a), _unrounded(b), np.array(float(sign))
    if not isinstance(b, Signal) and (absent := b == -sign * np.inf).any():
        b, factors = np.where(absent, 0.0, b), np.where(absent, 0.0, factors)
    kink = _excess(b, a) if sign > 0 else _excess(a, b)
    value = plus(_held(a), times(kink, factors))
    if isinstance(b, Signal):
        return _noted(value, Maximum() if sign > 0 else Minimum(), a, b)
    return _noted(value, Clip(least=b) if sign > 0 else Clip(most=b), a) if factors.all() else value


def _extreme_of_all(node: Node, sign: int) -> Value:
    return reduce_pairwise(lambda a, b: _extreme(a, b, sign), node.operands)


def _clipped(x: Value, low: Value, high: Value) -> Value:
    """min(max(x, low), high), in one layer where the bounds are constants in order."""
    if isinstance(low, Signal) or isinstance(high, Signal):
        return _extreme(_extreme(x, low, 1), high, -1)
    if not np.all((low <= high) & (high < np.inf)) or _is_absent(low, -1) or _is_absent(high, 1):
        return _extreme(_extreme(x, low, 1), high, -1)
    x = _unrounded(x)
    if isinstance(x, Signal):
        x = Signal(x.form, np.broadcast_to(x.index, broadcast_shape([x, low, high])))
    above = _excess(x, high)
    value = minus(_extreme(x, low, 1), above)
    if isinstance(x, Signal) and np.isfinite(low).all():
        return _noted(value, Clip(low, high), x)
    return value


def _clip(node: Node) -> Value:
    low, high = node.optional(1), node.optional(2)
    low = np.array(node.attribute("min", -np.inf)) if low is None else low
    high = np.array(node.attribute("max", np.inf)) if high is None else high
    return _clipped(node[0], low, high)


def _abs(node: Node) -> Value:
    positive = activated(node[0], RELU)
    return minus(times(positive, 2.0), _held(node[0]))


def _prelu(node: Node) -> Value:
    x, slopes = node[0], finite(node.constant(1))
    if broadcast_shape([x, slopes]) != x.shape:
        raise ValueError(f"slopes of shape {list(slopes.shape)} do not fit a tensor of shape {list(x.shape)}")
    if (slopes == slopes.flat[0]).all():
        return activated(x, activation("leaky_relu", slopes.flat[0]))
    return minus(activated(x, RELU), times(activated(times(x, -1.0), RELU), slopes))


def _hard_sigmoid(node: Node) -> Value:
    alpha, beta = node.attribute("alpha", float(np.float32(0.2))), node.attribute("beta", 0.5)
    return _clipped(plus(times(node[0], alpha), np.array(beta)), np.array(0.0), np.array(1.0))


def _activation(name: str, spelling: OnnxNode, node: Node) -> Value:
    if spelling.fixed:
        attribute, wanted, complaint = spelling.fixed
        if node.attribute(attribute, wanted) != wanted:
            raise Unsupported(complaint)
    default = ACTIVATIONS[name].parameter
    parameter = node.attribute(spelling.parameter, float(np.float32(default))) if spelling.parameter else None
    return activated(node[0], activation(name, parameter))


RULES: dict[str, Rule] = {
    **{node.operator: partial(_activation, name, node) for name, node in _NODES.items()},
    "Abs": _abs,
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "Max": lambda node: _extreme_of_all(node, 1),
    "Min": lambda node: _extreme_of_all(node, -1),
    "PRelu": _prelu,
}
