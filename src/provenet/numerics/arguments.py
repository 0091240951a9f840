"""What callers hand in, as arrays of real numbers."""

import numbers
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import host


def real_array(values: ArrayLike, what: str) -> NDArray[Any]:
    """`values` as an array of some real type, without a copy if it is one already. A tensor may be anywhere."""
    try:
        array = np.asarray(host(values) if hasattr(values, "detach") else values)
        if array.dtype == object and all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ProvenetError(f"{what} must be a rectangular array of real numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise ProvenetError(f"{what} must hold real numbers, not {array.dtype.name}")
    return array


def frozen_parameters(values: ArrayLike, what: str) -> Floats:
    """A read-only float64 copy of `values`, all of which must be finite."""
    array = np.array(real_array(values, what), dtype=np.float64, order="C")
    if not np.isfinite(array).all():
        raise ProvenetError(f"{what} holds NaN or infinity; the parameters of a network must be finite")
    array.setflags(write=False)
    return array
