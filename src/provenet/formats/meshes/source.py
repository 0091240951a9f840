"""A mesh as its file has it, whichever reader it came from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Block(NamedTuple):
    """Cells of one of meshio's types, and their numbers in the file."""

    type: str
    data: NDArray[Any]
    numbers: NDArray[np.int64]


class Source(NamedTuple):
    points: NDArray[Any]
    cells: list[Block]
    point_data: dict[str, NDArray[Any]]
    cell_fields: list[str]


def from_meshio(mesh: Any) -> Source:
    ends = np.cumsum([len(block) for block in mesh.cells])
    cells = [Block(b.type, b.data, np.arange(end - len(b), end)) for b, end in zip(mesh.cells, ends, strict=True)]
    return Source(np.asarray(mesh.points), cells, mesh.point_data, list(mesh.cell_data))
