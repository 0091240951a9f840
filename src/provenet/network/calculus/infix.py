"""What +, -, *, / and @ mean for a network. Each function returns NotImplemented for an operand it does not know."""

import numbers
from collections.abc import Callable

import numpy as np
from scipy import sparse

from provenet.core.errors import ProvenetError
from provenet.core.options import finite_number
from provenet.network.activations import IDENTITY
from provenet.network.calculus.built_parts import caveats_as_part
from provenet.network.calculus.combination import linear_combination
from provenet.network.calculus.composition import compose
from provenet.network.calculus.matrices import stored_like
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.weights.matrices import Weight
from provenet.network.weights.sharing import split_by_value
from provenet.numerics.array_types import Floats


def add(net: Network, other: object, signs: tuple[int, int]) -> Network:
    if isinstance(other, Network):
        return linear_combination([net, other], signs)
    if (c := _scalar(other)) is None:
        return NotImplemented
    return _with_outputs_changed(net, lambda parameters: signs[0] * parameters, shift=signs[1] * c)


def multiply(net: Network, other: object) -> Network:
    if isinstance(other, Network):
        raise ProvenetError(
            "the product of two networks is not a network: product(folds) @ parallel([f, g]) approximates it for "
            "values in [-1, 1], and f @ g is their composition"
        )
    if (c := _scalar(other)) is None:
        return NotImplemented
    return _with_outputs_changed(net, lambda parameters: c * parameters)


def divide(net: Network, other: object) -> Network:
    if (c := _scalar(other)) is None:
        return NotImplemented
    if c == 0:
        raise ProvenetError("cannot divide a network by zero")
    return _with_outputs_changed(net, lambda parameters: parameters / c)


def chain(outer: object, inner: object) -> Network:
    second, first = _as_network(outer), _as_network(inner)
    return NotImplemented if second is None or first is None else compose(second, first)


def _scalar(value: object) -> float | None:
    if isinstance(value, np.ndarray):
        if value.ndim > 0:
            raise ProvenetError("+, -, * and / take a network and one number; to apply a matrix, use matrix @ network")
        value = value.item()
    return finite_number(value, "the scalar") if isinstance(value, numbers.Real) else None


def _as_network(value: object) -> Network | None:
    if isinstance(value, np.ndarray | Weight) or sparse.issparse(value):
        return Network([Layer(value, None, IDENTITY)])
    return value if isinstance(value, Network) else None


def _with_outputs_changed(net: Network, scale: Callable[[Floats], Floats], shift: float = 0.0) -> Network:
    *hidden, last = net.layers
    matrix = last.weight.to_csr()
    with np.errstate(all="ignore"):
        matrix.data, bias = scale(matrix.data), scale(last.bias) + shift
    layers = [*hidden, Layer(stored_like(matrix, [last.weight]), bias, IDENTITY)]
    return Network(
        layers,
        input_names=net.input_names,
        shared=split_by_value(net.shared, layers),
        input_shape=net.input_shape,
        caveats=caveats_as_part(net),
        parts_box=net.domain,
    )
