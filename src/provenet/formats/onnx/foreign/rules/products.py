"""Rules for matrix products, and for sums and extremes along axes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray
from scipy import sparse

from provenet.formats.onnx.foreign import fusion
from provenet.formats.onnx.foreign.node import Node, Rule
from provenet.formats.onnx.foreign.operations import applied, gathered
from provenet.formats.onnx.foreign.rules.arithmetic import divided, multiplied, plus, times
from provenet.formats.onnx.foreign.rules.nonlinear import absolute
from provenet.formats.onnx.foreign.signals import Signal, Value, as_signal, charged, finite, rearranged, require_room
from provenet.network.calculus.matrices import require_within_limits
from provenet.operators.multivariate.composites import InnerProduct
from provenet.operators.multivariate.curves import curve


def weighted_sums(x: Signal, places: NDArray[Any], weights: Any) -> Signal:
    """Sums along the last axis of `weights` times the entries of x at `places`, which differ within each sum."""
    shape = np.broadcast_shapes(places.shape, np.shape(weights))
    require_room(shape[:-1])
    require_within_limits(math.prod(shape))
    values, columns = (np.broadcast_to(array, shape).flatten() for array in (weights, places))
    rows = math.prod(shape[:-1])
    matrix = sparse.csr_array((values, columns, np.arange(rows + 1) * shape[-1]), shape=(rows, x.index.size))
    matrix.eliminate_zeros()
    return Signal.of(fusion.mapped(matrix, x.flat()), shape[:-1])


def maxima(x: Signal, places: NDArray[np.int64]) -> Signal:
    """The maxima along the last axis of the entries of x at `places`."""
    windows = x.index.ravel()[places]
    if windows.shape[-1] == 1:
        return Signal(x.form, windows[..., 0])
    return Signal.of(x.form.maxima(windows.reshape(-1, windows.shape[-1])), windows.shape[:-1])


def places_of(x: Value) -> NDArray[np.int64]:
    return np.arange(math.prod(x.shape)).reshape(x.shape)


def matrix_product(a: Value, b: Value) -> Signal:
    """The product of numpy.matmul, in which a vector stands for a row on the left and a column on the right."""
    if not (a.shape and b.shape) or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"the shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *b.shape[1:][-1:])
    if isinstance(a, Signal) and isinstance(b, Signal):
        across, down = np.atleast_2d(a.index), np.swapaxes(b.index, -1, -2) if b.index.ndim > 1 else b.index[None]
        sums = inner_products(Signal(a.form, across[..., :, None, :]), Signal(b.form, down[..., None, :, :]))
        return sums.reshaped(shape)
    if sparse.issparse(b):
        matrix = sparse.csr_array(_transposed(b))
        finite(matrix.data)
        require_room(shape)
        require_within_limits(matrix.nnz * (count := math.prod(a.shape[:-1])))
        return Signal.of(fusion.mapped(sparse.block_diag([matrix] * count, format="csr"), as_signal(a).flat()), shape)
    x, weight, on_left = (as_signal(b), a, True) if isinstance(a, np.ndarray) else (a, b, False)
    assert isinstance(weight, np.ndarray)
    left, right = (finite(weight), places_of(x)) if on_left else (places_of(x), finite(weight))
    rows, columns = np.atleast_2d(left), np.swapaxes(right, -1, -2) if right.ndim > 1 else right[None]
    if x.index.size == a.shape[-1]:
        result = fusion.mapped((rows if on_left else columns).reshape(-1, a.shape[-1]), x.flat())
    else:
        rows, columns = rows[..., :, None, :], columns[..., None, :, :]
        result = (weighted_sums(x, columns, rows) if on_left else weighted_sums(x, rows, columns)).form
    return Signal.of(result, shape)


def inner_products(a: Signal, b: Signal) -> Signal:
    """Along the last axis of the two, which are broadcast."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    require_room(shape[:-1])
    require_within_limits(2 * math.prod(shape))
    factors = [Signal(each.form, np.broadcast_to(each.index, shape).reshape(-1, shape[-1])) for each in (a, b)]
    return Signal.of(gathered(InnerProduct(shape[-1]), factors), shape[:-1])


def _transposed(x: Any) -> Value:
    if sparse.issparse(x) or len(x.shape) < 2:
        return x.T if sparse.issparse(x) else x
    return rearranged(x, lambda values: np.swapaxes(values, -1, -2))


def _gemm(node: Node) -> Value:
    a, b = (_transposed(node[i]) if node.attribute(f"trans{'AB'[i]}", 0) else node[i] for i in (0, 1))
    # From opset 29 on, the first may be a vector, or have more axes.
    if (len(a.shape) != 2 and node.opset < 29) or len(b.shape) != 2:
        raise ValueError(f"Gemm takes matrices, not the shapes {list(a.shape)} and {list(b.shape)}")
    product, beta = times(matrix_product(a, b), node.attribute("alpha", 1.0)), node.attribute("beta", 1.0)
    if (c := node.optional(2)) is None:
        return product
    if np.broadcast_shapes(c.shape, product.shape) != product.shape:
        raise ValueError(f"a bias of shape {list(c.shape)} does not fit a product of shape {list(product.shape)}")
    return plus(product if beta == 1 else charged(product, 1), times(c, beta))


def reduced_places(node: Node) -> NDArray[np.int64]:
    """The places of the operand's entries, with the shape of the result and one more axis to reduce."""
    shape, given = node[0].shape, node.integers(1, "axes")
    default = [] if node.attribute("noop_with_empty_axes", 0) else range(len(shape))
    axes, keep = normalize_axis_tuple(given or default, len(shape)), node.attribute("keepdims", 1)
    result = [1 if axis in axes else length for axis, length in enumerate(shape) if keep or axis not in axes]
    return np.moveaxis(places_of(node[0]), axes, range(-len(axes), 0)).reshape(*result, -1)


def _reduce_sum(node: Node, x: Value) -> Value:
    return weighted_sums(as_signal(x), reduced_places(node), 1.0)


def _reduce_sum_square(node: Node) -> Value:
    return _reduce_sum(node, multiplied(node[0], node[0]))


def _cumulative_sum(node: Node) -> Value:
    x, axis = as_signal(node[0]), node.constant(1).item()
    require_within_limits(x.index.size * x.shape[axis])
    weights = np.tri(x.shape[axis], k=-bool(node.attribute("exclusive", 0)))
    places = np.moveaxis(places_of(x), axis, -1)[..., None, :]
    sums = weighted_sums(x, places, weights.T if node.attribute("reverse", 0) else weights)
    return Signal(sums.form, np.moveaxis(sums.index, -1, axis))


def _reduce_mean(node: Node) -> Value:
    places = reduced_places(node)
    return divided(node, weighted_sums(as_signal(node[0]), places, 1.0), np.array(float(places.shape[-1])))


RULES: dict[str, Rule] = {
    "CumSum": _cumulative_sum,
    "Gemm": _gemm,
    "MatMul": lambda node: matrix_product(node[0], node[1]),
    "ReduceL1": lambda node: _reduce_sum(node, absolute(node[0])),
    "ReduceL2": lambda node: applied(curve("sqrt"), _reduce_sum_square(node)),
    "ReduceMax": lambda node: maxima(as_signal(node[0]), reduced_places(node)),
    "ReduceMean": _reduce_mean,
    "ReduceMin": lambda node: times(maxima(times(node[0], -1.0), reduced_places(node)), -1.0),
    "ReduceSum": lambda node: _reduce_sum(node, node[0]),
    "ReduceSumSquare": _reduce_sum_square,
}
