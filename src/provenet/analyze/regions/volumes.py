"""The volume of a convex polytope, from its vertices and which of them lie on which facets."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats


def volume(vertices: Floats, touching: NDArray[np.bool_]) -> float:
    """A face is a union of pyramids, with its first vertex as their apex, over its facets. A polygon must be in order.

    >>> volume(np.vstack([np.zeros(3), 3 * np.eye(3)]), ~np.eye(4, dtype=bool))
    4.5
    """
    edges, d = vertices - vertices[0], vertices.shape[1]
    if d == 2:
        return abs(float(edges[:-1, 0] @ edges[1:, 1] - edges[1:, 0] @ edges[:-1, 1])) / 2
    # Faces are sets of vertices, as bits.
    facets = [int.from_bytes(row.tobytes(), "little") for row in np.packbits(touching, axis=1, bitorder="little")]
    # In a box that is far longer than wide, rounding along it would drown the heights across it.
    extents = np.abs(edges).max(axis=0)
    if not extents.all():
        return 0.0
    points = edges / extents

    @cache
    def measure(face: int, dimension: int) -> tuple[float, Floats]:
        """Its volume, and the projection onto the directions perpendicular to it."""
        if dimension == 0:
            return 1.0, np.eye(d)
        apex = _first(face)
        # The facets of a face are its largest proper intersections with those of the polytope.
        cuts = sorted({face & facet for facet in facets} - {face})
        bases = [a for i, a in enumerate(cuts) if not a >> apex & 1 and not any(a & b == a for b in cuts[i + 1 :])]
        pyramids = []
        for base in bases:
            area, across = measure(base, dimension - 1)
            rise = across @ (points[apex] - points[_first(base)])
            pyramids.append((area * math.hypot(*rise) / dimension, across, rise))
        # The largest pyramid tells the face's directions best.
        largest, across, rise = max(pyramids, key=lambda pyramid: pyramid[0])
        up = rise / math.hypot(*rise) if largest else np.zeros(d)
        return sum(pyramid[0] for pyramid in pyramids), across - up[:, None] * up

    return measure(2 ** len(vertices) - 1, d)[0] * math.prod(extents.tolist())


def _first(face: int) -> int:
    return (face & -face).bit_length() - 1
