"""Samples between the rows, which keep a fit about as near the interpolant as the function behind the rows is.

They are loose and only steer the search, since tight ones would shut that function out.
"""

from typing import NamedTuple

import numpy as np

from provenet.construct.tables.band import Band
from provenet.fit.search.task import Samples
from provenet.fit.tables.cells import Interpolant
from provenet.numerics.array_types import Floats

# No guard allows more than this multiple of the largest estimate, which may be as little as a third of the true error.
_MOST_LEEWAY = 3.0


class Guards(NamedTuple):
    """`own_error` is the largest estimate, for each output, of how far the interpolant is from that function."""

    samples: Samples
    own_error: Floats


def guards(interpolant: Interpolant, band: Band, count: int, rng: np.random.Generator) -> Guards:
    """The interpolant at random points, each with the tolerance and an estimate of its own error there.

    A quadratic lies midway between its interpolant and the mean of its tangent planes at the corners. So how far
    those planes miss the interpolant, which is a second difference, is twice that error.
    """
    corners, weights = interpolant.draw(count, rng)
    x, y = interpolant.points, interpolant.values
    points, values = (np.einsum("nk,nki->ni", weights, part[corners]) for part in (x, y))
    points = np.clip(points, x.min(axis=0), x.max(axis=0))
    # A long, thin cell on the hull may pass rows that know better than its own corners.
    corners = np.column_stack([corners, interpolant.nearest(points, 1)])
    nodes, places = np.unique(corners, return_inverse=True)
    slopes = interpolant.gradients(nodes)[places.reshape(corners.shape)]
    misses = np.abs(y[corners] + np.einsum("nki,nkio->nko", points[:, None] - x[corners], slopes) - values[:, None])
    own = np.maximum(np.einsum("nk,nko->no", weights, misses[:, :-1]) / 2, misses[:, -1] / 2)
    allowed = np.einsum("nk,nki->ni", weights, band.allowed(y[corners[:, :-1]]))
    # A guard that shuts out the function behind the rows costs weights, or the whole fit. The estimate may vanish by
    # chance where the error does not, so a typical one is added.
    leeway = interpolant.leeway * own + allowed * np.quantile(own / allowed, interpolant.typical, axis=0)
    leeway = np.minimum(leeway, _MOST_LEEWAY * own.max(axis=0))
    if band.side is None:
        return Guards(Samples(points, values, allowed + leeway), own.max(axis=0))
    # A side holds at the rows. Between them the function itself may be on the other side of its interpolant.
    edge = values - leeway * (1 if band.side == "above" else -1)
    return Guards(Samples(points, edge, allowed + 2 * leeway), own.max(axis=0))
