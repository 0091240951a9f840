"""A caller's numbers, vectors and points, checked."""

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import ProvenetError
from provenet.network import Network
from provenet.network.points import as_batch, in_input_order
from provenet.numerics.arguments import real_array
from provenet.numerics.array_types import Floats


def as_vector(values: ArrayLike, what: str = "the start") -> Floats:
    vector = np.array(real_array(values, what), dtype=np.float64, ndmin=1)
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise ProvenetError(f"{what} must be a vector of finite numbers")
    return vector


def finite_rows(values: ArrayLike, what: str, columns: int | None = None) -> Floats:
    """One flattened point in each row. Unless `columns` says otherwise, a 1-D array holds points on a line."""
    array = real_array(values, what)
    if not array.size or (columns is None and not array.ndim):
        raise ProvenetError(f"{what} must hold at least one point, one in each row, but has shape {array.shape}")
    try:
        rows = array.reshape(len(array), -1) if columns is None else as_batch(array, columns)[0]
    except ProvenetError as error:
        raise ProvenetError(f"{what} must have shape (n, {columns}), not {array.shape}") from error
    if not np.isfinite(rows).all():
        raise ProvenetError(f"{what} holds NaN or infinity")
    return np.asarray(rows, dtype=np.float64)


def finite_inputs(values: ArrayLike, what: str, network: Network) -> Floats:
    return finite_rows(in_input_order(values, network.input_names), what, network.inputs)


def finite_targets(y: ArrayLike, points: int) -> Floats:
    """One target, or one row of them, for each point."""
    targets = real_array(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != points:
        raise ProvenetError(f"y must have shape ({points},) or ({points}, outputs), not {targets.shape}")
    return finite_rows(targets, "y").reshape(targets.shape)
