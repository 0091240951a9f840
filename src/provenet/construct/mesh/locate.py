"""Which points the certificate of a mesh network does not cover. This is for warnings, and no proof rests on it."""

import numpy as np
from numpy.typing import NDArray

from provenet.construct.mesh.neighbours import Neighbours
from provenet.core.mesh import Mesh
from provenet.numerics.array_types import Floats

# In barycentric coordinates: a point that was meant to lie on the boundary is not reported.
_SLACK = 1e-6
_POINTS_AT_ONCE = 2048


def outside_cells(mesh: Mesh, points: Floats) -> NDArray[np.bool_]:
    """Whether each point lies clearly outside all cells."""
    corners, neighbours = mesh.points[mesh.cells], Neighbours(mesh)
    inverses = np.linalg.inv(corners[:, 1:] - corners[:, :1])
    outside = np.ones(len(points), bool)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        rows, cells = neighbours.around(points[start : start + _POINTS_AT_ONCE])
        shares = np.einsum("ij,ijk->ik", points[start + rows] - corners[cells, 0], inverses[cells])
        outside[start + rows[(shares.min(axis=1) >= -_SLACK) & (shares.sum(axis=1) <= 1 + _SLACK)]] = False
    return outside
