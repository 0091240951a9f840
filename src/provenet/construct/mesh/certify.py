"""The error of a mesh network, proved from its stored weights. Nothing about how they were chosen is trusted.

Take x in a cell s. The tent of s is at most its deficit below the interpolant. Any tent of a cell near s is at most
its excess above. The tents of all other cells are exactly 0, as are all but one of each colour. So the maximum over
the colours is within the larger of the two bounds. The cells need not fit together for this.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from provenet.construct.mesh.neighbours import REACH, Neighbours, colours_clash
from provenet.construct.mesh.pairs import excess
from provenet.construct.mesh.tents import Geometry, OwnCell, geometry, noise, own_cell
from provenet.construct.mesh.wiring import FIXED_LAYERS, tents_of
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.mesh import Mesh, coordinate_names
from provenet.core.progress import Progress
from provenet.network import Network
from provenet.network.calculus.extrema import extrema_rounding
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma

STORED_TYPES = {"points": "<f8", "cells": "<i4", "values": "<f8"}
# A certificate states this much more than was proved, so that it still follows where the proof rounds differently.
_HEADROOM = 1.125
# Up to this multiple of a tent's own rounding error, its excess is called rounding; the rest is a jump in the data.
_NOISE = 6
# Sums that stay below this cannot overflow.
_LARGEST_NOISE = 1e200


class Bounds(NamedTuple):
    approximation: float
    rounding: float
    worst_cell: int


def prove(mesh: Mesh, network: Network, neighbours: Neighbours, progress: Progress) -> Bounds:
    tents = tents_of(mesh, network)
    with np.errstate(all="ignore"):
        g = geometry(mesh, tents)
        own, rounding = own_cell(g), noise(g)
        if not (stays_local(own).all() and _is_moderate(g, rounding)):
            raise CheckError("the weights of layers 2 and 3 are not those that the proof is about")
    above = np.zeros_like(rounding)
    for block in neighbours.blocks("Proving the error", progress):
        if colours_clash(block, tents.colours):
            raise CheckError("layer 4 adds up cells that lie too near each other")
        excess(g, *block, rounding, above)

    above = above * SAFETY + TINY
    explained = np.minimum(above, _NOISE * rounding)
    local = np.maximum(explained, own.deficit)
    largest = g.heights.max(axis=0) + above.max(axis=0)
    tail = extrema_rounding(len(network.layers) - FIXED_LAYERS) * largest + gamma(2) * np.abs(mesh.values.min(axis=0))
    return Bounds(
        float((above - explained).max()) * SAFETY,
        float((local.max(axis=0) + tail).max()) * SAFETY,
        int(np.maximum(above, local).max(axis=1).argmax()),
    )


def stays_local(own: OwnCell) -> Floats:
    """Whether each computed tent is exactly 0 outside the widened box of its cell.

    Let the negative barycentric coordinates of x add up to -m, so that m > REACH outside the box. Keeping only their
    facets bounds the tent's argument by an affine function that is below `top` at the other corners and above
    `fall - top` at theirs. At x it is at most (1 + m) top - m (fall - top). A flat cell cannot pass this test.
    """
    return own.fall >= (2 + 1 / REACH) * SAFETY * own.top  # type: ignore[return-value]


def state(mesh: Mesh, network: Network, bounds: Bounds, stated: Certificate | None = None) -> Certificate:
    """The certificate with its headroom, or with as much of it as a `stated` one leaves."""
    parts = [_HEADROOM * bounds.approximation, _HEADROOM * bounds.rounding]
    if stated is not None:
        parts[0] = max(bounds.approximation, min(parts[0], stated.approximation or 0.0))
        parts[1] = max(bounds.rounding, min(parts[1], stated.rounding or 0.0))
    corners = (tuple(corner.tolist()) for corner in (mesh.points.min(axis=0), mesh.points.max(axis=0)))
    return Certificate(
        quantity=f"sup |network - piecewise-linear interpolant| over the cells of mesh {fingerprint(mesh)}",
        lower=0.0,
        upper=(parts[0] + parts[1]) * SAFETY,
        basis="proved",
        domain=Box(next(corners), next(corners), network.input_names or coordinate_names(mesh.dimension)),
        method="the maximum of one tent for each cell, bounded on each pair of nearby cells",
        approximation=parts[0],
        rounding=parts[1],
    )


def fingerprint(mesh: Mesh) -> str:
    """What ties a certificate to one mesh and one field."""
    contents = (getattr(mesh, name).astype(kind).tobytes() for name, kind in STORED_TYPES.items())
    return hashlib.sha256(b"".join(contents)).hexdigest()[:32]


def _is_moderate(g: Geometry, rounding: Floats) -> bool:
    # The proof takes a little off each slope to cover rounding, and a subnormal one would not shrink.
    normal = bool((g.slopes >= TINY).all())
    return normal and all((part < _LARGEST_NOISE).all() for part in (rounding, g.facet_errors, g.slopes))
