"""Rules for the functions of one value that no layer has, for powers, and for staircases."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign.neurons import Form, Neurons
from provenet.formats.onnx.foreign.node import Node, Rule
from provenet.formats.onnx.foreign.operations import activated, applied
from provenet.formats.onnx.foreign.rules.arithmetic import divided, multiplied, times
from provenet.formats.onnx.foreign.signals import (
    Signal,
    Value,
    as_signal,
    broadcast_shape,
    charged,
    combined,
    finite,
    rearranged,
)
from provenet.network import activation
from provenet.operators.multivariate.composites import RealPower
from provenet.operators.multivariate.curves import curve
from provenet.operators.multivariate.staircases import Ceil, Floor, Round, Sign, Staircase

_CURVES = ["Acos", "Acosh", "Asin", "Asinh", "Atanh", "Cos", "Cosh", "Erf", "Exp", "Expm1", "HardSwish", "Log", "Log1p"]
_CURVES += ["Reciprocal", "Sin", "Sinh", "Softsign", "Sqrt", "Tan"]
_STAIRCASES = {"Ceil": Ceil(), "Floor": Floor(), "Round": Round()}
_SELU_ALPHA, _SELU_GAMMA = 1.67326319217681884765625, 1.05070102214813232421875
# Each exponent gets a step of its own, up to this many.
_EXPONENTS = 16


def _to_the(x: Value, exponent: float) -> Value:
    if exponent == 0:
        return np.ones(x.shape)
    if exponent in (1, 2):
        # A library's pow may give the farther float.
        return x if exponent == 1 else charged(multiplied(x, x), 1)
    y = applied(curve("power", exponent), x)
    if (precision := y.form.precision) is None or (exponent * 2**4).is_integer():
        return y
    # PyTorch may hold the exponent in a wider type than its exporter does, which moves y by |log y| units.
    return charged(y, math.log(precision.largest))


def _pow(node: Node) -> Value:
    shape, exponents = broadcast_shape(node.operands), node[1]
    if isinstance(exponents, Signal) or len(distinct := np.unique(finite(exponents))) > _EXPONENTS:
        return applied(RealPower(), node[0], exponents)
    x = as_signal(rearranged(node[0], lambda values: np.broadcast_to(values, shape)))
    if len(distinct) == 1:
        return _to_the(x, float(distinct[0]))
    flat = np.broadcast_to(exponents, shape).ravel()
    parts = [_to_the(Signal(x.form, x.index.ravel()[flat == each]), float(each)) for each in distinct]
    order = np.argsort(np.argsort(flat, kind="stable"))
    return combined(parts, lambda *pieces: np.concatenate(pieces)[order].reshape(shape))


def _selu(node: Node) -> Value:
    curved = activated(node[0], activation("elu", node.attribute("alpha", _SELU_ALPHA)))
    # PyTorch rounds the product of the two constants.
    return times(charged(curved, 2), node.attribute("gamma", _SELU_GAMMA))


def _celu(node: Node) -> Value:
    alpha = node.attribute("alpha", 1.0)
    return times(activated(divided(node, node[0], np.array(alpha)), activation("elu")), alpha)


def _gelu(node: Node) -> Value:
    approximation = node.attribute("approximate", "none")
    if approximation not in ("none", "tanh"):
        raise ValueError(f"approximate is {approximation!r}")
    return applied(curve("gelu_tanh"), node[0]) if approximation == "tanh" else activated(node[0], activation("gelu"))


def _curve(node: Node) -> Value:
    return applied(curve(node.operator.lower()), node[0])


def _staircase(staircase: Staircase, node: Node) -> Value:
    return applied(staircase, node[0])


def _sign(node: Node) -> Value:
    """Binarised networks send 0 to 1 by Sign(Sign(z) + c), and their z is often exactly 0, which no enclosure decides.

    Where z is whole in a runtime too, that is Sign(z + 1/2), which is never near its jump.
    """
    x = as_signal(node[0])
    signs, shift = _copied(x.form), x.form.bias[0]
    if signs and isinstance(signs[0].operator, Sign) and 2**-10 < abs(shift) < 0.5 and (x.form.bias == shift).all():
        group, rows = signs
        assert group.sums is not None and group.windows is not None
        if (
            (held := _copied(group.sums))
            and held[0].holds
            and (z := held[0].sums)
            and z.roundoff
            and z.roundoff.is_exact
        ):
            moved = replace(z, bias=z.bias + np.sign(shift) / 2)
            return applied(Sign(), Signal(moved, held[1][group.windows[rows, 0]][x.index]))
    return applied(Sign(), x)


def _copied(form: Form) -> tuple[Neurons, NDArray[np.int64]] | None:
    """If each row is its bias plus one neuron of a single group, that group and those neurons."""
    if len(form.terms) != 1:
        return None
    ((group, term),) = form.terms.items()
    is_copy = sparse.issparse(term) and (np.diff(term.indptr) == 1).all() and (term.data == 1).all()
    return (group, term.indices) if is_copy else None


RULES: dict[str, Rule] = {
    **dict.fromkeys(_CURVES, _curve),
    **{operator: partial(_staircase, staircase) for operator, staircase in _STAIRCASES.items()},
    "Celu": _celu,
    "Gelu": _gelu,
    "Pow": _pow,
    "Selu": _selu,
    "Sign": _sign,
}
