"""Finite-element cells as simplices, split so that cells which share a face split it alike."""

import re
from itertools import combinations

import numpy as np

from provenet.core.errors import FileFormatError
from provenet.numerics.array_types import Floats, Integers

# The dimension and the corners of each family. In every order of element, the corners are listed first.
_FAMILIES = {
    "vertex": (0, 1),
    "polyvertex": (0, 1),
    "line": (1, 2),
    "triangle": (2, 3),
    "quad": (2, 4),
    "polygon": (2, None),
    "tetra": (3, 4),
    "pyramid": (3, 5),
    "wedge": (3, 6),
    "hexahedron": (3, 8),
}
_ALIASES = {"curve": "line", "edge": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}
_FACES = {
    5: ((0, 1, 2, 3), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)),
    6: ((0, 1, 2), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)),
    8: ((0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)),
}
POLYGON_CORNERS = 200
# Corners nearer than this share of the extent along every axis are one point but for rounding, as sin(pi) is 0.
_COINCIDENT = 1e-14


def shape_of(cell_type: str) -> tuple[int, int | None]:
    """The dimension of a type of cell, and its corners if their number is fixed.

    >>> shape_of("triangle6"), shape_of("VTK_LAGRANGE_HEXAHEDRON")
    ((2, 3), (3, 8))
    """
    family = re.sub(r"^vtk_(lagrange|bezier)_|\d+$", "", cell_type.lower())
    family = _ALIASES.get(family, family)
    if family not in _FAMILIES:
        raise FileFormatError(f"cells of type {cell_type!r} cannot be read; split the mesh into simplices first")
    return _FAMILIES[family]


def simplices_at_most(dimension: int, corners: int) -> int:
    return max(corners - dimension, 1) if dimension < 3 or corners < 8 else 6


def places(points: Floats) -> Integers:
    """Number the points by where they are, in an order that slightly different copies of a point agree on."""
    extent = np.ptp(points, axis=0)
    along = ((points - points.min(axis=0)) / np.where(extent > 0, extent, 1) * [1, 0.7548776662, 0.5698402910]).sum(1)
    return np.unique(np.column_stack([along, points]), axis=0, return_inverse=True)[1].ravel()


def split(points: Floats, cells: Integers, place: Integers) -> tuple[Integers, Integers]:
    """Simplices, and the row of `cells` that each comes from. `place` is as `places` gives it.

    A cell may have a corner twice, as a wedge that is stored as a hexahedron does, or a cell at the pole of a sphere.
    """
    d, corners = points.shape[1], cells.shape[1]
    if corners == d + 1:
        return cells, np.arange(len(cells))
    if d == 3:
        parts = _pulled(cells, place)
    elif corners == 4:
        parts = _halved(points, cells)
    else:
        parts = np.array([_ears(points, cell) for cell in cells])
    blur, proper = _COINCIDENT * np.ptp(points[cells], axis=(0, 1)), np.ones(parts.shape[:2], bool)
    for i, j in combinations(range(d + 1), 2):
        proper &= (np.abs(points[parts[..., i]] - points[parts[..., j]]) > blur).any(axis=2)
    # Of a cell that has collapsed altogether one part stays, to be refused as degenerate.
    proper[~proper.any(axis=1), 0] = True
    return parts[proper], np.nonzero(proper)[0]


def _pulled(cells: Integers, place: Integers) -> Integers:
    """Split each face from its first-placed corner, and join the triangles to the cell's first-placed corner."""
    apex = np.take_along_axis(cells, place[cells].argmin(axis=1)[:, None], axis=1)
    parts = []
    for face in _FACES[cells.shape[1]]:
        nodes = cells[:, face]
        turned = (place[nodes].argmin(axis=1)[:, None] + np.arange(len(face))) % len(face)
        nodes = np.take_along_axis(nodes, turned, axis=1)
        parts += [np.hstack([apex, nodes[:, [0, k, k + 1]]]) for k in range(1, len(face) - 1)]
    return np.stack(parts, axis=1)


def _halved(points: Floats, quads: Integers) -> Integers:
    """Cut from the first corner to the third, unless that diagonal lies outside or leaves a much thinner half."""
    first, second = quads[:, [[0, 1, 2], [0, 2, 3]]], quads[:, [[1, 2, 3], [1, 3, 0]]]
    areas = _areas(points, first), _areas(points, second)
    sign = np.sign(areas[0].sum(axis=1, keepdims=True))
    better = (sign * areas[1]).min(axis=1) > 2 * (sign * areas[0]).min(axis=1)
    return np.where(better[:, None, None], second, first)


def _ears(points: Floats, polygon: Integers) -> list[Integers]:
    """Cut off one corner after another, each time the one whose triangle is farthest from holding another corner."""
    sign = np.sign(_areas(points, np.column_stack(np.broadcast_arrays(polygon[0], polygon[:-1], polygon[1:]))).sum())
    triangles = []
    while len(polygon) > 3:
        n = len(polygon)
        around = polygon[(np.arange(n)[:, None] + np.arange(-1, n - 1)) % n]
        ears, rest = around[:, :3], around[:, 3:]
        sides = [np.stack(np.broadcast_arrays(ears[:, [k]], ears[:, [k - 2]], rest), axis=2) for k in range(3)]
        clearance = np.max([-sign * _areas(points, side) for side in sides], axis=0).min(axis=1)
        best = np.minimum(sign * _areas(points, ears), clearance).argmax()
        triangles.append(ears[best])
        polygon = np.delete(polygon, best)
    return [*triangles, polygon]


def _areas(points: Floats, triangles: Integers) -> Floats:
    """Twice the signed areas."""
    u, v = (points[triangles[..., k]] - points[triangles[..., 0]] for k in (1, 2))
    return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]
