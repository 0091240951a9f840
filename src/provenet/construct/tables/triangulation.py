"""Simplices between the rows of a table: Kuhn's on a full grid, and Delaunay's otherwise."""

import math
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.table import Data
from provenet.core.text import listed
from provenet.numerics.array_types import Floats

INPUTS = 6
SIMPLICES = 2_000_000

# About how many simplices a Delaunay mesh has for each point, by dimension.
_SIMPLICES_PER_ROW = {2: 2, 3: 7, 4: 30, 5: 170, 6: 1000}
# A simplex is flat if its height is at most this many roundings of a coordinate.
_FLAT = 2**14
# A simplex is a sliver if it is no thicker than this share of the distance from its rows to their nearest ones.
_SLIVER = 1e-4
_CURE = '`method="lipschitz"` takes any rows'


def triangulate(data: Data) -> tuple[NDArray[Any], str]:
    """The simplices between sorted, distinct rows, and what they are called."""
    x, (rows, d) = data.inputs, data.inputs.shape
    if d > INPUTS:
        raise LimitError(f"{data.source} has {d:,} inputs, and a mesh takes at most {INPUTS}; {_CURE}")
    counts = [len(np.unique(column)) for column in x.T]
    if constant := [name for name, count in zip(data.input_names, counts, strict=True) if count == 1]:
        raise ProvenetError(
            f"{data.source}: {listed(constant)} is the same in every row, so the rows span no mesh. "
            f"Choose the other columns with `inputs=`; {_CURE}"
        )
    if (cells := simplices_for(x)) > SIMPLICES:
        raise LimitError(f"the mesh would have about {cells:,} simplices, past the limit of {SIMPLICES:,}")
    if math.prod(counts) != rows:
        return _delaunay(data)
    return _kuhn(counts), "the intervals between the rows" if d == 1 else f"a {' x '.join(map(str, counts))} grid"


def simplices_for(x: Floats) -> float:
    """About how many simplices the mesh of these distinct points has."""
    counts, (rows, d) = [len(np.unique(column)) for column in x.T], x.shape
    if math.prod(counts) == rows:
        return math.prod(count - 1 for count in counts) * math.factorial(d)
    return rows * _SIMPLICES_PER_ROW.get(d, math.inf)


def in_unit_box(x: Floats, points: Floats) -> Floats:
    """Points on the scale on which the rows fill [-1/2, 1/2]^d, so that no column's unit matters."""
    return (points - x.min(axis=0)) / np.ptp(x, axis=0) - 0.5


def _kuhn(counts: list[int]) -> NDArray[Any]:
    """Each box is cut into d! simplices, one for each order in which a path across it can take the axes."""
    strides = [math.prod(counts[axis + 1 :]) for axis in range(len(counts))]
    origins = np.arange(math.prod(counts)).reshape(counts)[(slice(-1),) * len(counts)].ravel()
    paths = np.cumsum([(0, *order) for order in permutations(strides)], axis=1)
    return (origins[:, None, None] + paths).reshape(-1, len(counts) + 1)


def _delaunay(data: Data) -> tuple[NDArray[Any], str]:
    """The lower hull of the points lifted to a paraboloid.

    Where rows lie on one sphere, as on part of a grid, Qhull's own tie-breaking leaves simplices that do not fit
    together. Lifting each point a little further, at random, decides the ties and moves no row.
    """
    from scipy.spatial import ConvexHull, KDTree, QhullError

    x, d = in_unit_box(data.inputs, data.inputs), data.inputs.shape[1]
    rounding = 2.0**-53 * float((np.abs(data.inputs).max(axis=0) / np.ptp(data.inputs, axis=0)).max())
    thinnest = min(_FLAT * 2.0**-53 + 16 * rounding, 1e-4)
    flat = ProvenetError(
        f"{data.source}: the rows lie {'on one line' if d == 2 else 'in one plane'}, so they span no mesh. "
        f"Leave out a column that follows from the others, with `inputs=`; {_CURE}"
    )
    if len(x) <= d or np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[-1] <= thinnest * math.sqrt(len(x)):
        raise flat
    gaps, neighbours = KDTree(x).query(x, k=2)
    heights = (x**2).sum(axis=1) + 1e-2 * gaps[:, 1] ** 2 * np.random.default_rng(0).random(len(x))
    try:
        hull = ConvexHull(np.vstack([np.column_stack([x, heights]), [*x.mean(axis=0), 2 * d]]), qhull_options="Qt Q12")
    except QhullError as error:
        raise flat from error
    cells = hull.simplices[(hull.equations[:, d] < 0) & (hull.simplices < len(x)).all(axis=1)]

    # Rows on a side of the hull form simplices with no inside, or with one that is only their rounding.
    thickness = np.linalg.svd(x[cells[:, 1:]] - x[cells[:, :1]], compute_uv=False)[:, -1]
    cells, thickness = cells[thickness > thinnest], thickness[thickness > thinnest]
    if len(unused := np.setdiff1d(np.arange(len(x)), cells)):
        k = unused[0]
        other = next(j for j in neighbours[k] if j != k)
        first, second = sorted((data.rows[k], data.rows[other]))
        raise ProvenetError(
            f"{data.source}: rows {first} and {second} lie too close together, beside the range of the table, "
            f"for a mesh in float64. Keep one; {_CURE}"
        )
    slivers = _slivers_on_hull(x, cells, thickness, _SLIVER * gaps[cells, 1].min(axis=1))
    cells = np.sort(cells[~slivers], axis=1)
    less = ", less the slivers along its boundary" if slivers.any() else ""
    return cells[np.lexsort(cells.T[::-1])], f"a Delaunay mesh of the rows' convex hull{less}"


def _slivers_on_hull(x: Floats, cells: NDArray[Any], thickness: Floats, limit: Floats) -> NDArray[np.bool_]:
    """Which cells only fill the gap between the hull and rows that were rounded off a straight side.

    They join rows that are far apart, and are too thin for float64. Slivers deeper inside stay, or the mesh would have
    cracks. Depth is concave, so no point of a cell lies more than d + 1 times as deep as its centre.
    """
    from scipy.spatial import ConvexHull

    slivers = thickness <= limit
    if slivers.any():
        sides = ConvexHull(x, qhull_options="Qt Q12").equations
        for k in np.flatnonzero(slivers):
            slivers[k] = -(sides @ [*x[cells[k]].mean(axis=0), 1]).max() <= limit[k]
    # Every row stays a node.
    return slivers & np.isin(cells, cells[~slivers]).all(axis=1)
