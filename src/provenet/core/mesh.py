"""Values at the nodes of a simplicial mesh."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.table import Data
from provenet.core.text import counted

DIMENSIONS = 8
CELLS = 2_000_000
MAGNITUDE = 1e100

_NUMBERS_SHOWN = 5
_SIMPLICES = {1: ("segment", "segments"), 2: ("triangle", "triangles"), 3: ("tetrahedron", "tetrahedra")}


@dataclass(frozen=True, eq=False)
class Mesh:
    """Simplices in d dimensions: `points` (n, d), `cells` (m, d + 1) and `values` (n, k), with every node in use.

    `origins` gives each simplex the number by which the user knows the cell that it came from.
    """

    points: NDArray[np.float64] = field(repr=False)
    cells: NDArray[np.int64] = field(repr=False)
    values: NDArray[np.float64] = field(repr=False)
    origins: NDArray[np.int64] = field(repr=False)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    def __str__(self) -> str:
        one, many = _SIMPLICES.get(self.dimension, ("simplex", "simplices"))
        return f"{len(self.cells):,} {one if len(self.cells) == 1 else many}, {len(self.points):,} nodes"


@dataclass(frozen=True, eq=False)
class MeshData(Data):
    """Rows that are the nodes of a mesh. `fields` are the targets as they were asked for."""

    cells: Any = field(default=None, repr=False)
    fields: tuple[str, ...] = ()


def checked_mesh(points: ArrayLike, cells: ArrayLike, values: ArrayLike, origins: ArrayLike | None = None) -> Mesh:
    """The mesh in a caller's arrays, without the nodes that no cell uses.

    >>> print(checked_mesh([0, 1, 3, 7], [[0, 1], [1, 2]], [5, 6, 4, float("nan")]))
    2 segments, 3 nodes
    """
    x, f, simplices = _matrix(points, "points"), _matrix(values, "values"), _matrix(cells, "cells")
    n, d = x.shape
    if d > DIMENSIONS:
        raise LimitError(f"the points have {d:,} coordinates each; the limit for a mesh is {DIMENSIONS}")
    require_few_cells(len(simplices))
    if len(f) != n:
        raise ProvenetError(f"there are {n:,} nodes but {len(f):,} values; give one value, or one row, for each node")
    if simplices.shape[1] != d + 1:
        raise ProvenetError(
            f"with {counted(d, 'coordinate')} a cell is a simplex of {d + 1} nodes, so cells must have shape "
            f"(m, {d + 1}), not {simplices.shape}"
        )
    numbers = np.arange(len(simplices)) if origins is None else np.asarray(origins, dtype=np.int64)
    require_nodes(simplices, n, numbers)
    used, renumbered = np.unique(simplices.astype(np.int64), return_inverse=True)
    x, f = (np.ascontiguousarray(array[used], dtype=np.float64) for array in (x, f))
    require_moderate(x, used, "a coordinate")
    require_moderate(f, used, "the value")
    return Mesh(x, renumbered.reshape(-1, d + 1).astype(np.int64), f, numbers)


def require_few_cells(count: int) -> None:
    if count > CELLS:
        raise LimitError(f"the mesh has {count:,} simplices, past the limit of {CELLS:,}; use a coarser one")


def require_nodes(cells: NDArray[Any], nodes: int, numbers: NDArray[np.int64]) -> None:
    wrong = ~((cells >= 0) & (cells < nodes) & (cells == np.floor(cells))).all(axis=1)
    if wrong.any():
        raise ProvenetError(
            f"there is a node that does not exist in {numbered('cell', numbers[wrong])}; "
            f"node numbers are whole and run from 0 to {nodes - 1}"
        )


def require_moderate(rows: NDArray[np.float64], nodes: NDArray[np.int64], what: str) -> None:
    for wrong, fault in (
        (~np.isfinite(rows), "not a finite number"),
        (np.abs(rows) > MAGNITUDE, f"larger than the limit of {MAGNITUDE:g}"),
    ):
        if wrong.any():
            raise ProvenetError(f"{what} is {fault} at {numbered('node', nodes[wrong.any(axis=1)])}")


def numbered(noun: str, numbers: ArrayLike) -> str:
    """Some cells or nodes, for a message.

    >>> numbered("cell", [7, 3, 7])
    'cells 3 and 7 (counted from 0)'
    """
    distinct = np.unique(numbers)
    words = [str(number) for number in distinct[:_NUMBERS_SHOWN]]
    if len(distinct) > _NUMBERS_SHOWN:
        words.append(f"{len(distinct) - _NUMBERS_SHOWN:,} more")
    listed = f"s {', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else f" {words[0]}"
    return f"{noun}{listed} (counted from 0)"


def coordinate_names(dimension: int) -> tuple[str, ...]:
    return tuple("xyz"[:dimension]) if dimension <= 3 else tuple(f"x{k + 1}" for k in range(dimension))


def _matrix(given: ArrayLike, name: str) -> NDArray[Any]:
    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(np.float64), np.nan)
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise ProvenetError(f"the rows of {name} must be equally long") from error
    if array.dtype.kind not in "biuf":
        raise ProvenetError(f"{name} must be an array of real numbers, not of {array.dtype.name}")
    if array.ndim not in (1, 2) or array.size == 0:
        raise ProvenetError(
            f"{name} must be an array with one or two axes and some entries, not of shape {array.shape}"
        )
    return array.reshape(len(array), -1)
