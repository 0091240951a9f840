"""Rules for activations, and for the piecewise linear operators."""

from dataclasses import replace
from functools import partial

import numpy as np

from provenet.core.traversal import reduce_pairwise
from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.neurons import Form
from provenet.formats.onnx.foreign.node import SWITCHES_ABOVE, Node, Rule, Unsupported
from provenet.formats.onnx.foreign.operations import activated, applied, applied_to_forms
from provenet.formats.onnx.foreign.rules.arithmetic import minus, plus, times
from provenet.formats.onnx.foreign.signals import (
    Signal,
    Value,
    broadcast_shape,
    charged,
    combined,
    entrywise,
    finite,
    rearranged,
)
from provenet.network import activation
from provenet.network.activations import RELU
from provenet.network.rounding import Allowance
from provenet.numerics.rounding import SAFETY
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


def _is_absent(bound: Value, side: int) -> bool:
    """Whether a lower (-1) or upper (1) bound holds nothing back."""
    return not isinstance(bound, Signal) and bool(
        np.isin(bound * side, [_UNBOUNDED, np.finfo(float).max, np.inf]).all()
    )


def _extreme(a: Value, b: Value, sign: int) -> Value:
    """The maximum for the sign 1, and the minimum for -1."""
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
    if not isinstance(b, Signal) and (absent := b == -sign * np.inf).any():
        b = combined([a, np.where(absent, 0.0, b)], lambda own, limits: np.where(absent, own, limits))
    if isinstance(b, Signal):
        return applied(Maximum() if sign > 0 else Minimum(), a, b)
    side = "least" if sign > 0 else "most"
    return entrywise(lambda form, limits: applied_to_forms(Clip(**{side: limits.bias}), form), a, b)


def _extreme_of_all(node: Node, sign: int) -> Value:
    return reduce_pairwise(lambda a, b: _extreme(a, b, sign), node.operands)


def _clipped(x: Value, low: Value, high: Value) -> Value:
    """min(max(x, low), high), in one layer where the bounds are constants in order."""
    if isinstance(low, Signal) or isinstance(high, Signal) or not isinstance(x, Signal):
        return _extreme(_extreme(x, low, 1), high, -1)
    if not np.all((-np.inf < low) & (low <= high) & (high < np.inf)) or _is_absent(low, -1) or _is_absent(high, 1):
        return _extreme(_extreme(x, low, 1), high, -1)
    return entrywise(lambda form, least, most: applied_to_forms(Clip(least.bias, most.bias), form), x, low, high)


def _clip(node: Node) -> Value:
    low, high = node.optional(1), node.optional(2)
    low = np.array(node.attribute("min", -np.inf)) if low is None else low
    high = np.array(node.attribute("max", np.inf)) if high is None else high
    return _clipped(node[0], low, high)


def absolute(x: Value) -> Signal:
    return entrywise(_abs, x)


def _abs(form: Form) -> Form:
    if form.roundoff is not None:
        return form.activated(activation("leaky_relu", -1.0), lambda rounding: replace(rounding, values=Allowance()))
    # Layers keep to ReLUs, which everything takes.
    return fusion.added(fusion.scaled(form.activated(RELU), 2.0), fusion.scaled(form.held(), -1.0))


def _prelu(node: Node) -> Value:
    x, slopes = node[0], finite(node.constant(1))
    if broadcast_shape([x, slopes]) != x.shape:
        raise ValueError(f"slopes of shape {list(slopes.shape)} do not fit a tensor of shape {list(x.shape)}")
    if (slopes == slopes.flat[0]).all():
        return activated(x, activation("leaky_relu", slopes.flat[0]))
    return minus(activated(x, RELU), times(activated(times(x, -1.0), RELU), slopes))


def _hard_sigmoid(node: Node) -> Value:
    alpha, beta = node.attribute("alpha", float(np.float32(0.2))), node.attribute("beta", 0.5)
    # PyTorch adds 3 and divides by 6.
    return _clipped(plus(times(charged(node[0], 2), alpha), np.array(beta)), np.array(0.0), np.array(1.0))


def switching_above(threshold: float, y: Value, beta: float = 1.0) -> Value:
    """For y = softplus(beta x) / beta, which PyTorch replaces by x once beta x is above the threshold."""
    assert isinstance(y, Signal)
    roundoff, gap = y.form.roundoff, float(np.logaddexp(0, -threshold))
    # The allowance for the function has room for one more unit.
    if roundoff is None or gap <= roundoff.precision.unit:
        return y
    return Signal(replace(y.form, roundoff=roundoff.widened(gap / beta * SAFETY)), y.index)


def _activation(name: str, spelling: OnnxNode, node: Node) -> Value:
    if spelling.fixed:
        attribute, wanted, complaint = spelling.fixed
        if node.attribute(attribute, wanted) != wanted:
            raise Unsupported(complaint)
    default = ACTIVATIONS[name].parameter
    parameter = node.attribute(spelling.parameter, float(np.float32(default))) if spelling.parameter else None
    y = activated(node[0], activation(name, parameter))
    if name == "softplus" and node.remark.startswith(SWITCHES_ABOVE):
        return switching_above(float(node.remark.removeprefix(SWITCHES_ABOVE)), y)
    return y


RULES: dict[str, Rule] = {
    **{node.operator: partial(_activation, name, node) for name, node in _NODES.items()},
    "Abs": lambda node: absolute(node[0]),
    "Clip": _clip,
    "HardSigmoid": _hard_sigmoid,
    "Max": lambda node: _extreme_of_all(node, 1),
    "Min": lambda node: _extreme_of_all(node, -1),
    "PRelu": _prelu,
}
