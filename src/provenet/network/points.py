"""The shapes, names and orders in which a model takes its points."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import ProvenetError
from provenet.core.options import whole_number
from provenet.core.table import Table, find_columns, folded
from provenet.numerics.arguments import real_array


def in_input_order(points: Any, names: Sequence[str] | None) -> Any:
    """The columns of a data frame, or the entries of one of its rows, that bear the inputs' names, in that order.

    Other points, and frames with none of the names, are left as they are.
    """
    labels = getattr(points, "columns", points.index if hasattr(points, "iloc") else None)
    if labels is None or not names:
        return points
    header = tuple(map(str, labels))
    if set(map(folded, header)).isdisjoint(map(folded, names)):
        return points
    return points[[labels[column] for column in find_columns(Table("the data frame", header, (), ()), names)]]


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


def checked_names(given: Iterable[str] | None, count: int, side: str) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else ()
    if len(names) != count or not all(isinstance(name, str) for name in names):
        raise ProvenetError(f"{side}_names must be a list with one string for each {side}, {count} in all")
    return names


def checked_input_shape(given: Iterable[int] | None, inputs: int) -> tuple[int, ...] | None:
    if given is None:
        return None
    shape = checked_shape(given)
    if math.prod(shape) != inputs:
        raise ProvenetError(f"input_shape {shape} does not hold the network's {inputs} inputs")
    return shape if len(shape) > 1 else None


def checked_caveats(given: Iterable[str]) -> tuple[str, ...]:
    caveats = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
    if caveats is None or not all(isinstance(caveat, str) for caveat in caveats):
        raise ProvenetError("caveats must be a list of strings")
    return tuple(dict.fromkeys(caveats))
