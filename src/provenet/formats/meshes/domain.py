"""The domain of a mesh: its cells of the highest dimension, as simplices in that many coordinates."""

from dataclasses import dataclass, field

import numpy as np

from provenet.core.errors import FileFormatError, LimitError
from provenet.core.mesh import numbered, require_few_cells, require_moderate, require_nodes
from provenet.core.warn import warn
from provenet.formats.meshes.cells import POLYGON_CORNERS, places, shape_of, simplices_at_most, split
from provenet.formats.meshes.source import Block, Source
from provenet.numerics.array_types import Floats, Integers

# A coordinate that varies by less than this share of the mesh's size is constant but for rounding.
_FLAT = 1e-12


@dataclass(frozen=True, eq=False)
class Domain:
    """`points` has x, y and z for every node of the file, and the simplices fill a region in the `axes` among them.

    `origins` numbers the cells as the file does, through all its blocks. `was_split` is False if all were simplices.
    """

    points: Floats = field(repr=False)
    axes: list[int]
    cells: Integers = field(repr=False)
    origins: Integers = field(repr=False)
    was_split: bool


def domain_of(mesh: Source, source: str) -> Domain:
    points = mesh.points
    blocks = [block for block in mesh.cells if np.size(block.data)]
    shapes = [shape_of(block.type) for block in blocks]
    d = max((dimension for dimension, _ in shapes), default=0)
    if d == 0 or points.size <= 1:
        raise FileFormatError(f"{source} holds no cells, so it is cut short or is only points; give those as a table")
    points = points.reshape(len(points), -1)
    if points.dtype.kind not in "iuf" or points.shape[1] > 3:
        raise FileFormatError(f"the nodes of {source} must have one to three real coordinates")
    points = np.pad(points.astype(np.float64), [(0, 0), (0, 3 - points.shape[1])])

    kept = [
        (_corners(block, corners, points), block.numbers)
        for block, (dimension, corners) in zip(blocks, shapes, strict=True)
        if dimension == d
    ]
    require_few_cells(sum(len(cells) * simplices_at_most(d, cells.shape[1]) for cells, _ in kept))
    used = np.unique(np.concatenate([cells.ravel() for cells, _ in kept]))
    require_moderate(points[used], used, "a coordinate")
    axes = _axes(points[used], d, source)
    _warn_of_losses(blocks, shapes, d)

    was_split = any(cells.shape[1] > d + 1 for cells, _ in kept)
    place = np.zeros(len(points), np.int64)
    if was_split:
        place[used] = places(points[used])
    spanning = points[:, axes]
    parts = [(*split(spanning, cells, place), numbers) for cells, numbers in kept]
    origins = np.concatenate([numbers[rows] for _, rows, numbers in parts])
    return Domain(points, axes, np.concatenate([cells for cells, _, _ in parts]), origins, was_split)


def _corners(block: Block, corners: int | None, points: Floats) -> Integers:
    cells, numbers = np.asarray(block.data), block.numbers
    if cells.ndim != 2 or cells.dtype.kind not in "iuf" or cells.shape[1] < (corners or 3):
        raise FileFormatError(f"there are too few nodes for a {block.type} in {numbered('cell', numbers)}")
    if corners is None and cells.shape[1] > POLYGON_CORNERS:
        raise LimitError(f"there are more than {POLYGON_CORNERS} corners in {numbered('cell', numbers)}")
    require_nodes(cells, len(points), numbers)
    cells = cells.astype(np.int64)
    if corners == 2 and cells.shape[1] > 2:
        # Formats differ on where a line lists its ends, and some writers on what their own format says.
        along = points[cells, np.ptp(points[cells], axis=1).argmax(axis=1)[:, None]]
        return np.take_along_axis(cells, np.argsort(along)[:, [0, -1]], axis=1)
    return cells[:, :corners]


def _axes(points: Floats, d: int, source: str) -> list[int]:
    extent = np.ptp(points, axis=0)
    order = np.argsort(-extent, kind="stable")
    noise = _FLAT * extent.max() + 4 * np.spacing(np.abs(points).max(axis=0))
    if (extent > noise)[order[d:]].any():
        shape, flat = ("curve", "a line along an axis") if d == 1 else ("surface", "a plane of constant x, y or z")
        raise FileFormatError(
            f"the cells of {source} form a {shape} in space and fill no region. Move them into {flat}, "
            "or mesh what they enclose"
        )
    return sorted(order[:d].tolist())


def _warn_of_losses(blocks: list[Block], shapes: list[tuple[int, int | None]], d: int) -> None:
    solid = [(block, corners) for block, (dimension, corners) in zip(blocks, shapes, strict=True) if dimension == d]
    curved = sorted({block.type for block, corners in solid if corners and np.shape(block.data)[1] > corners})
    if curved:
        warn(f"cells of type {', '.join(curved)} are reduced to their corners: straight sides, and linear values")
    nodes = np.unique(np.concatenate([np.ravel(block.data) for block, _ in solid]))
    thin = [block for block, (dimension, _) in zip(blocks, shapes, strict=True) if 0 < dimension < d]
    apart = sorted({block.type for block in thin if not np.isin(block.data, nodes).all()})
    if apart:
        warn(f"cells of type {', '.join(apart)} are left out: they have nodes that no {d}-dimensional cell has")
