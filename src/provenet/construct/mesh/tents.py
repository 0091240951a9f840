"""A tent for each cell: the cell's own linear piece, falling away steeply beyond its facets.

With z = x - origin, the tent of cell t for one output is

    T(x) = relu(G(z) - sum_j K_j relu(P_j(z))),

where G is the piece less the least value of the field, and -P_j are the barycentric coordinates. If the slopes K are
steep enough that no tent rises above the interpolant on another cell, the interpolant is the greatest of the tents.

Unlike a sum of hats, this needs no convex patches, is local in any dimension, and takes half the weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import ProvenetError
from provenet.core.mesh import Mesh, numbered
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, UNIT_ROUNDOFF, gamma

# A cell whose barycentric coordinates are, in all, this uncertain in float64 is degenerate.
_UNCERTAIN = 2e-3


@dataclass(frozen=True, eq=False)
class Tents:
    """The weights of the network. An affine function is its d coefficients, then its constant."""

    facets: Floats  # P: (cells, d + 1, d + 1)
    pieces: Floats  # G: (cells, outputs, d + 1)
    slopes: Floats  # K: (cells, outputs, d + 1)
    colours: NDArray[np.int64]  # Tents of one colour never meet, so they can be added.


class Geometry(NamedTuple):
    """Tents on their mesh, as the compiled loops take them.

    The errors bound the rounding in P and G anywhere in the mesh's box and in any order of summation, both when the
    network computes them and when the proof does.
    """

    z: Floats
    cells: NDArray[np.int64]
    heights: Floats
    facets: Floats
    pieces: Floats
    slopes: Floats
    facet_errors: Floats
    piece_errors: Floats


def geometry(mesh: Mesh, tents: Tents) -> Geometry:
    z, heights = _shifted(mesh)
    d = mesh.dimension
    # One rounding is that of z. G is summed together with the d + 1 terms K relu(P).
    errors = _errors(tents.facets, z, d + 2), _errors(tents.pieces, z, 2 * d + 3)
    return Geometry(z, mesh.cells, heights, tents.facets, tents.pieces, tents.slopes, *errors)


def fit(mesh: Mesh) -> Tents:
    """Facets and pieces, with slopes and colours still to be chosen. Nothing here needs to be accurate."""
    z, heights = _shifted(mesh)
    count, d = len(mesh.cells), mesh.dimension
    base, rest = mesh.cells[:, :1], mesh.cells[:, 1:]
    edges = z[rest] - z[base]
    wanted = np.concatenate([np.broadcast_to(-np.eye(d + 1), (count, d + 1, d + 1)), heights[mesh.cells]], axis=2)
    with np.errstate(all="ignore"):
        flat = np.linalg.slogdet(edges).sign == 0
        edges[flat] = np.eye(d)
        gradients = np.linalg.solve(edges, wanted[:, 1:] - wanted[:, :1])
        constants = wanted[:, :1] - z[base] @ gradients
        planes = np.concatenate([gradients, constants], axis=1).transpose(0, 2, 1)
        flat |= ~(_errors(planes[:, : d + 1], z, d + 2).sum(axis=1) < _UNCERTAIN)
        flat |= ~np.isfinite(planes).all(axis=(1, 2))
    if flat.any():
        raise ProvenetError(
            f"the mesh is degenerate in {numbered('cell', mesh.origins[flat])}: no volume, or too little for float64 "
            "at the size of the mesh. Remove such cells or mend them"
        )
    pieces = planes[:, d + 1 :].copy()
    return Tents(planes[:, : d + 1].copy(), pieces, np.zeros_like(pieces), np.full(count, -1, np.int64))


def noise(g: Geometry) -> Floats:
    """The rounding error of each tent, (cells, outputs)."""
    return g.piece_errors + np.einsum("tcj,tj->tc", g.slopes, g.facet_errors)


class OwnCell(NamedTuple):
    """Bounds on each tent at the corners of its own cell, (cells, outputs)."""

    deficit: Floats  # The most by which the computed tent lies below the interpolant on the cell.
    top: Floats  # No less than |G_i| + sum over j != i of K_j |P_ji| at each corner i, errors included.
    fall: Floats  # No more than -K_i P_ii at each corner i.


def own_cell(g: Geometry) -> OwnCell:
    """Before its ReLU a tent is concave, so on a cell it is lowest at a corner."""
    d = g.z.shape[1]
    deficit, top = np.zeros((2, *g.piece_errors.shape))
    fall = np.full(top.shape, np.inf)
    for i in range(d + 1):
        corner = np.hstack([g.z[g.cells[:, i]], np.ones((len(g.cells), 1))])
        p, piece = np.einsum("tjk,tk->tj", g.facets, corner), np.einsum("tck,tk->tc", g.pieces, corner)
        height = g.heights[g.cells[:, i]]
        # Each error counts twice: once for the network's arithmetic, once for ours.
        beyond = np.abs(p) + 2 * g.facet_errors
        beyond[:, i] = np.maximum(p[:, i] + 2 * g.facet_errors[:, i], 0)
        loss = np.einsum("tcj,tj->tc", g.slopes, beyond) + 2 * g.piece_errors
        deficit = np.maximum(deficit, np.abs(height - piece) + UNIT_ROUNDOFF * height + loss)
        top = np.maximum(top, np.abs(piece) + loss)
        fall = np.minimum(fall, -g.slopes[:, :, i] * p[:, i, None])
    return OwnCell(deficit * SAFETY + TINY, top * SAFETY + TINY, fall / SAFETY)


def _shifted(mesh: Mesh) -> tuple[Floats, Floats]:
    return mesh.points - mesh.points.min(axis=0), mesh.values - mesh.values.min(axis=0)


def _errors(planes: Floats, z: Floats, roundings: int) -> Floats:
    return gamma(roundings) * SAFETY * (np.abs(planes) @ np.append(z.max(axis=0), 1.0)) + TINY
