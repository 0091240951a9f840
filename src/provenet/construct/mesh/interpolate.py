"""Choose the tents of a mesh, wire them, and prove the result."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from provenet.construct.mesh import pairs
from provenet.construct.mesh.certify import prove, state, stays_local
from provenet.construct.mesh.claim import MeshClaim, require_storable
from provenet.construct.mesh.neighbours import REACH, Neighbours, colour
from provenet.construct.mesh.tents import Tents, fit, geometry, noise, own_cell
from provenet.construct.mesh.wiring import layers_of, parameters_at_most
from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.mesh import Mesh, checked_mesh, coordinate_names, numbered
from provenet.core.printing import format_up
from provenet.core.progress import Progress, silent
from provenet.core.warn import warn
from provenet.network import Network
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import UNIT_ROUNDOFF

# A slope is at least this many times the tent's height, a little more than `stays_local` asks.
_STEEPNESS = 3 + 1 / REACH
# Jumps up to both of these shares, of the values' size and of their range, are put down to a file in float32.
_JUMP_OF_SIZE, _JUMP_OF_RANGE = 1e-6, 1e-3
_POOR = 1e-5
_LEAST_HEIGHT = 1e-250


@proof_arithmetic()
def interpolate_mesh(
    points: ArrayLike,
    cells: ArrayLike,
    values: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Network:
    """The ReLU network that takes `values` at the nodes and is linear on each cell (Theorems 5.14 and 5.19).

    `points` has shape (n, d), `cells` lists the d + 1 nodes of each simplex, and `values` has shape (n,) or (n, k).
    `names` are those of the inputs. The domain need not be convex or connected, and boundary values are free. With
    one output, each cell costs about (d + 2)^2 parameters, and the depth does not grow as a mesh is refined.

    The certificate covers every point of every cell, rounding included. Inputs are clipped to the box around the
    mesh, and in its holes the network falls to the least of the values. Degenerate or overlapping cells, and values
    that jump, are refused.

    >>> net = interpolate_mesh([[0, 0], [1, 0], [0, 1], [1, 1]], [[0, 1, 2], [1, 2, 3]], [0, 1, 2, 7])
    >>> net([[0.5, 0.25], [0.75, 0.75]]).round(9).ravel(), net.certificate.upper < 1e-11
    (array([1.  , 4.25]), True)
    """
    return interpolate(checked_mesh(points, cells, values), names, progress or silent)


def interpolate(mesh: Mesh, names: Sequence[str] | None, progress: Progress) -> Network:
    if (size := parameters_at_most(mesh)) > limits.NETWORK_SIZE:
        raise LimitError(f"the network would have {size:,} parameters, past the limit of {limits.NETWORK_SIZE:,}")
    require_storable(mesh)
    progress("Fitting the cells")
    tents, neighbours = fit(mesh), Neighbours(mesh)
    _pitch(mesh, tents, neighbours, progress)
    progress("Wiring the network")
    network = Network(layers_of(mesh, tents), input_names=coordinate_names(mesh.dimension) if names is None else names)
    bounds = prove(mesh, network, neighbours, progress)
    certificate = state(mesh, network, bounds)
    if certificate.upper > _POOR * np.abs(mesh.values).max() + _LEAST_HEIGHT:
        warn(
            f"the proved error is as large as {format_up(certificate.upper)}, because "
            f"{numbered('cell', mesh.origins[bounds.worst_cell])} is very thin or the values change abruptly beside it"
        )
    return MeshClaim.save(network, certificate, mesh)


def _pitch(mesh: Mesh, tents: Tents, neighbours: Neighbours, progress: Progress) -> None:
    """Fill in the slopes and the colours."""
    g = geometry(mesh, tents)
    spread, size = g.heights.max(axis=0), np.abs(mesh.values).max(axis=0)
    # Some slope is needed even where the field is at its lowest, or the proof could not tell where the tent ends.
    g.slopes[:] = _STEEPNESS * (own_cell(g).top + spread / 1024 + _LEAST_HEIGHT)[:, :, None]
    rounding, allowed = noise(g), np.minimum(_JUMP_OF_SIZE * size, _JUMP_OF_RANGE * spread) + 8 * UNIT_ROUNDOFF * size
    blur = 8 * UNIT_ROUNDOFF * (np.abs(g.facets[:, :, :-1]).sum(axis=1) @ np.abs(mesh.points).max(axis=0))
    taken_for, jump = np.full(len(mesh.cells), -1, np.int64), None
    for block in neighbours.blocks("Comparing nearby cells", progress):
        verdict, t, s, height = pairs.steepen(g, *block, rounding, allowed, blur)
        if verdict == pairs.OVERLAP:
            raise ProvenetError(_overlap_message(mesh, t, s))
        # An overlap further on would be the cause of this jump, and the better message.
        if verdict == pairs.JUMP and jump is None:
            jump = _jump_message(mesh, t, s, height)
        colour(*block, tents.colours, taken_for)
    if jump:
        raise ProvenetError(jump)

    np.maximum(g.slopes, _STEEPNESS * own_cell(g).top[:, :, None], out=g.slopes)
    loose = ~stays_local(own_cell(g)).all(axis=1)
    if loose.any():
        raise ProvenetError(
            f"float64 cannot follow the values at {numbered('cell', mesh.origins[loose])}: "
            "the mesh is nearly degenerate there, or the values nearly jump"
        )


def _overlap_message(mesh: Mesh, t: int, s: int) -> str:
    cells = numbered("cell", mesh.origins[[t, s]])
    if mesh.origins[t] == mesh.origins[s]:
        return f"{cells} is twisted, so that its parts overlap; check the order of its nodes"
    return f"{cells} overlap; a mesh may cover each point only once"


def _jump_message(mesh: Mesh, t: int, s: int, height: float) -> str:
    return (
        f"the values jump by {height:.3g} between {numbered('cell', mesh.origins[[t, s]])}, which touch or all but "
        "touch, and a network is continuous. Nodes in one place need one value, and a hanging node needs the value of "
        "the side that it lies on"
    )
