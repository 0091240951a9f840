"""The linear interpolant on a mesh, with a number of binaries that is the logarithm of that of its cells.

Each cell has weights of its own for its nodes (Vielma, Ahmed and Nemhauser, Operations Research 58, 2010). The inputs
are thereby kept within the mesh.
"""

from collections.abc import Sequence

import numpy as np
from flint import fmpq

from provenet.core.box import Box
from provenet.core.errors import ProvenetError
from provenet.core.mesh import Mesh
from provenet.exporters.milp.pieces import choose_piece, mixture
from provenet.exporters.milp.program import Program, Value, require_size
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact


def add_mesh(program: Program, inputs: Sequence[Value], mesh: Mesh, box: Box) -> tuple[list[Value], fmpq]:
    """The outputs, and how far rounding may move a coordinate of the point at which they are taken."""
    corners = mesh.points[mesh.cells]
    meets = np.all((corners.min(axis=1) <= box.upper) & (corners.max(axis=1) >= box.lower), axis=1)
    if not meets.any():
        raise ProvenetError("no cell of the mesh lies in the box `on=`")
    cells = mesh.cells[meets]
    cells = cells[_spatial_order(corners[meets].mean(axis=1))]
    require_size(cells.size * ((len(cells) - 1).bit_length() + mesh.dimension + mesh.values.shape[1]))
    weights = program.weights(cells.size)
    choose_piece(program, len(cells), {weight: (k // cells.shape[1],) * 2 for k, weight in enumerate(weights)})

    def interpolated(table: Floats) -> list[Value]:
        return [mixture(weights, list(map(exact, column))) for column in table[cells.ravel()].T.tolist()]

    pairs = zip(inputs, interpolated(mesh.points), strict=True)
    drift = max([program.tie(x, position.terms, position.constant) for x, position in pairs])
    return interpolated(mesh.values), drift


def _spatial_order(centres: Floats) -> np.ndarray:
    """That of a k-d tree, so that each binary halves a part of the mesh."""
    order, scaled = np.arange(len(centres)), centres / np.maximum(np.ptp(centres, axis=0), 1e-300)
    for bit in range((len(centres) - 1).bit_length(), 0, -1):
        for start in range(0, len(order), 2**bit):
            part = order[start : start + 2**bit]
            part[:] = part[np.argsort(scaled[part, np.argmax(np.ptp(scaled[part], axis=0))], kind="stable")]
    return order
