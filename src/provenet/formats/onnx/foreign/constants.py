"""Arithmetic among constants, such as the shape that a Reshape is given."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from onnx import helper

from provenet.formats.onnx.foreign.exactness import exact_multiples, exact_product, exact_sum, is_power_of_two
from provenet.formats.onnx.foreign.node import Node, Rule, Unsupported
from provenet.formats.onnx.foreign.signals import Value, broadcast_shape, require_room

_MAY_OVERFLOW: tuple[Callable[..., Any], ...] = (np.abs, np.add, np.multiply, np.negative, np.subtract)


def _rule(function: Callable[..., Any], is_exact: Callable[..., bool] = lambda *_: True) -> Rule:
    def rule(node: Node) -> Value:
        broadcast_shape(node.operands)
        result = np.asarray(function(*node.operands))
        if result.dtype.kind in "iu" and function in _MAY_OVERFLOW:
            _require_no_overflow(result, function(*(np.asarray(x, np.float64) for x in node.operands)))
        if result.dtype.kind == "f" and not is_exact(*(np.asarray(x, np.float64) for x in node.operands)):
            node.note()
        return result

    return rule


def _require_no_overflow(result: NDArray[Any], estimate: NDArray[np.float64]) -> None:
    """A result that has wrapped round is off by the whole span of its type."""
    if not (np.abs(result - estimate) < np.iinfo(result.dtype).max / 2).all():
        raise Unsupported(f"overflows {result.dtype}, and runtimes differ on the result")


def _power(node: Node) -> Value:
    broadcast_shape(node.operands)
    base = node.constant(0)
    power = np.asarray(np.power(base, node.constant(1), dtype=np.float64))
    if base.dtype.kind == "f":
        node.note()
    # Some runtimes take powers of whole numbers in float64, and others do not.
    elif not ((power % 1 == 0) & (np.abs(power) < min(2**53, np.iinfo(base.dtype).max + 1))).all():
        raise Unsupported(f"gives a fraction or overflows {base.dtype}, and runtimes differ on the result")
    return power.astype(base.dtype)


def _remainder(node: Node) -> Value | list[Value]:
    if not node.constant(1).all():
        raise ValueError("it divides by zero")
    return _rule(np.fmod if node.attribute("fmod", 0) else np.mod)(node)


def _quotient(a: Any, b: Any) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise ValueError("it divides by zero")
    # Whole numbers are divided towards zero.
    return (a - np.fmod(a, b)) // b


def _matmul(node: Node) -> Value:
    a, b = node.constant(0), node.constant(1)
    require_room([*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:]], a, b)
    if a.dtype.kind == "f" and (max(a.ndim, b.ndim) > 2 or exact_product(a, b) is None):
        node.note()
    product = np.asarray(a @ b)
    if product.dtype.kind in "iu":
        _require_no_overflow(product, a.astype(np.float64) @ b)
    return product


def _range(node: Node) -> Value:
    start, limit, step = (node.constant(position).item() for position in range(3))
    require_room([(limit - start) // step])
    if not all(float(number).is_integer() for number in (start, step)):
        node.note()
    values = np.arange(start, limit, step, dtype=node.constant(0).dtype)
    if values.dtype.kind == "f":
        own = helper.tensor_dtype_to_np_dtype(node.element_type).type
        span = own(limit) - own(start)
        if any(max(math.ceil(count), 0) != len(values) for count in (span / own(step), float(span) / step)):
            raise Unsupported("has a length that depends on how a runtime rounds; give it whole numbers")
    return values


def _reduce_prod(node: Node) -> Value:
    x, axes, keep = node.constant(0), node.integers(1, "axes"), bool(node.attribute("keepdims", 1))
    product, estimate = (np.prod(x, tuple(axes) if axes else None, kind, keepdims=keep) for kind in (x.dtype, float))
    if x.dtype.kind == "f":
        node.note()
    else:
        _require_no_overflow(product, estimate)
    return np.asarray(product)


def _reduce_l2(node: Node) -> Value:
    """The norm that `weight_norm` divides a weight by."""
    x, axes, keep = node.constant(0), node.integers(1, "axes"), bool(node.attribute("keepdims", 1))
    if x.dtype.kind != "f" or (node.attribute("noop_with_empty_axes", 0) and not axes):
        raise Unsupported("is not supported for whole numbers, or without axes")
    node.note()
    return np.asarray(np.sqrt(np.sum(x * x, tuple(axes) if axes else None, keepdims=keep)))


RULES: dict[str, Rule] = {
    "Abs": _rule(np.abs),
    "Add": _rule(np.add, lambda a, b: exact_sum(a, b) is not None),
    "And": _rule(np.logical_and),
    "Ceil": _rule(np.ceil),
    "Div": _rule(_quotient, lambda a, b: is_power_of_two(b) and exact_multiples(a, 1 / b)),
    "Equal": _rule(np.equal),
    "Cos": _rule(np.cos, lambda a: not a.any()),
    "Erf": _rule(lambda a: scipy.special.erf(a), lambda a: not a.any()),
    "Exp": _rule(np.exp, lambda a: not a.any()),
    "Floor": _rule(np.floor),
    "Greater": _rule(np.greater),
    "GreaterOrEqual": _rule(np.greater_equal),
    "IsNaN": _rule(np.isnan),
    "Less": _rule(np.less),
    "LessOrEqual": _rule(np.less_equal),
    "Log": _rule(np.log, lambda a: (a == 1).all()),
    "MatMul": _matmul,
    "Max": _rule(lambda *values: reduce(np.maximum, values)),
    "Min": _rule(lambda *values: reduce(np.minimum, values)),
    "Mod": _remainder,
    "Mul": _rule(np.multiply, exact_multiples),
    "Neg": _rule(np.negative),
    "Not": _rule(np.logical_not),
    "Or": _rule(np.logical_or),
    "Pow": _power,
    "Range": _range,
    "Reciprocal": _rule(np.reciprocal, is_power_of_two),
    "ReduceL2": _reduce_l2,
    "ReduceProd": _reduce_prod,
    "Relu": _rule(lambda a: np.maximum(a, 0)),
    "Round": _rule(np.rint),
    "Sigmoid": _rule(lambda a: scipy.special.expit(a), lambda a: not a.any()),
    "Sign": _rule(np.sign),
    "Sin": _rule(np.sin, lambda a: not a.any()),
    "Softplus": _rule(lambda a: np.logaddexp(a, 0), lambda a: False),
    "Sqrt": _rule(np.sqrt, lambda a: exact_multiples(r := np.sqrt(a), r) and np.array_equal(r * r, a)),
    "Sub": _rule(np.subtract, lambda a, b: exact_sum(a, -b) is not None),
    "Tanh": _rule(np.tanh, lambda a: not a.any()),
}
