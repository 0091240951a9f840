"""The shapes in which a network takes its points."""

import math
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.numerics.arguments import real_array


def as_batch(points: ArrayLike, inputs: int) -> tuple[NDArray[Any], bool]:
    """The points as rows of length `inputs`, and whether they were given as one bare point.

    The type is left as it is: converting a chunk at a time keeps memory from growing with the batch.
    """
    array = real_array(points, "the points")
    if array.ndim >= 1 and math.prod(array.shape[1:]) == inputs:
        return array.reshape(len(array), inputs), False
    if array.ndim <= 1 and array.size == inputs:
        return array.reshape(1, inputs), True
    hint = "; transpose them" if array.ndim == 2 and len(array) == inputs else ""
    raise ProvenetError(f"the network takes points of shape (n, {inputs}), but these have shape {array.shape}{hint}")


def checked_shape(given: Any) -> tuple[int, ...]:
    """An `input_shape`, in which one number stands for a vector."""
    lengths = given if isinstance(given, Iterable) else [given]
    return tuple(whole_number(length, "each entry of input_shape", least=1) for length in lengths)
