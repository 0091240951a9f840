"""The linear interpolant of a table: on a grid, on simplices, or only from each row to its neighbours."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from provenet.construct.tables.rows import merged
from provenet.construct.tables.selection import holds_at, where_of
from provenet.construct.tables.triangulation import simplices_for, triangulate
from provenet.core.errors import ProvenetError
from provenet.core.mesh import MeshData
from provenet.core.progress import Progress
from provenet.core.table import Data
from provenet.fit.tables.cells import Evaluate, Indices, Interpolant
from provenet.fit.tables.grid import Grid
from provenet.fit.tables.simplices import Simplices
from provenet.numerics.array_types import Floats

# The most simplices that are made, by the number of inputs. Qhull and the proof both slow down as that grows.
SIMPLICES = {1: 2_000_000, 2: 2_000_000, 3: 1_000_000, 4: 300_000, 5: 100_000, 6: 100_000}
# An input follows from the others if what they leave of it is no more than this share.
_DEPENDENT = 1e-5
_MEASURED_ROWS = 4096


class Neighbours(Interpolant):
    """Rows that were not triangulated. The interpolant is known only on the lines between neighbours."""

    WORDS = "midway between neighbouring rows"
    typical = 0.99

    def _around(self, nodes: Indices) -> Indices:
        count = min(len(self.points), 3 * self.points.shape[1] + 1)
        return self.nearest(self.points[nodes], count)[:, 1:]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Indices, Floats]:
        nodes = rng.permutation(len(self.points))[: _MEASURED_ROWS // 2]
        around, rows = self._around(nodes), np.resize(np.arange(len(nodes)), min(count, 4 * _MEASURED_ROWS))
        others = around[rows[:, None], rng.integers(0, around.shape[1], (len(rows), 2))]
        return np.column_stack([nodes[rows], others]), rng.dirichlet(np.ones(3), len(rows))

    def gradients(self, nodes: Indices) -> Floats:
        around = self._around(nodes)
        ends = np.repeat(np.arange(len(nodes)), around.shape[1])
        return self._fitted_gradients(nodes, ends, around.ravel())

    def measured(self, evaluate: Evaluate) -> Floats:
        """The largest distance of each output, at some rows and midway to their nearest ones."""
        nodes = np.arange(len(self.points))[:: -(-len(self.points) // _MEASURED_ROWS)]
        others = np.column_stack([nodes, self._around(nodes)[:, : self.points.shape[1]]])
        points, values = ((part[nodes, None] + part[others]) / 2 for part in (self.points, self.values))
        return np.asarray(np.abs(evaluate(points) - values).max(axis=(0, 1)))


def interpolant_of(data: Data, progress: Progress, *, with_cells: bool = True) -> Interpolant:
    if isinstance(data, MeshData):
        return Simplices(data.inputs, data.targets, "which is linear on each simplex of the mesh", data.cells)
    points, values = merged(data)
    found: Interpolant | None = Grid.of(points, values)
    if (
        isinstance(found, Grid)
        and where_of(data)
        and not holds_at(where_of(data), data.input_names, found.centres()).all()
    ):
        found = None
    if found is None and with_cells:
        with suppress(ProvenetError):
            found = _triangulated(data, points, values, progress)
    return Neighbours(points, values, Neighbours.WORDS) if found is None else found


def _triangulated(data: Data, points: Floats, values: Floats, progress: Progress) -> Simplices | None:
    """As `method="mesh"` does it, in the inputs that do not follow from the others."""
    free = _independent(points)
    nodes = np.unique(points[:, free], axis=0, return_index=True)[1] if len(free) < points.shape[1] else slice(None)
    x, y, names = points[nodes], values[nodes], tuple(data.input_names[axis] for axis in free)
    if len(x) < len(points) or simplices_for(x[:, free]) > SIMPLICES.get(len(free), 0):
        return None
    progress("Triangulating the rows")
    cells, name = triangulate(replace(data, inputs=x[:, free], input_names=names, targets=y, rows=range(len(x))))
    within = f" in {' and '.join(names)}" * (len(free) < points.shape[1])
    if where := where_of(data):
        # A cell that bridges a gap in the domain would tie the network down where nothing is asked of it.
        inside = holds_at(where, data.input_names, sum(x[corner] for corner in cells.T) / cells.shape[1])
        if not inside.any():
            return None
        cells, name = cells[inside], name + ", less the cells whose centres fail the condition" * (not inside.all())
    return Simplices(x, y, f"that of the mesh method{within}, on {name}", cells)


def _independent(points: Floats) -> list[int]:
    """The first inputs that span as much as all do."""
    spans = np.ptp(points, axis=0)
    centred, free = (points - points.mean(axis=0)) / np.where(spans > 0, spans, np.inf), list[int]()
    triangle = qr(centred, mode="raw")[1]
    for axis, column in enumerate(triangle.T):
        rest = column - triangle[:, free] @ np.linalg.lstsq(triangle[:, free], column)[0] if free else column
        if np.linalg.norm(rest) > _DEPENDENT * np.linalg.norm(column):
            free.append(axis)
    return free
