"""The figure `between` of a fit: which interpolant it speaks of, and whether it is proved or only measured."""

from functools import partial

import numpy as np

from provenet.construct.tables.band_claim import Between
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.table import Data
from provenet.fit.tables.between import distance, holds
from provenet.fit.tables.cells import Cells, Interpolant
from provenet.fit.tables.enclosure import evaluate
from provenet.fit.tables.grid import Grid
from provenet.fit.tables.interpolant import Neighbours, interpolant_of
from provenet.network import Network
from provenet.numerics.array_types import Floats

# A figure is stated this much larger than it was found, so that it follows where the proof rounds differently.
_HEADROOM = 1.02
# One bound covers every interpolant of a grid if it need be no more than this multiple of the distance from two.
_PRICE_OF_EVERY = 1.25
_EFFORT_OF_CHECK = 8


def between_of(
    network: Network, precision: Precision, interpolant: Interpolant, negligible: Floats, progress: Progress
) -> tuple[Between, Floats]:
    """The figure, and the largest distance that was found. A bound below `negligible` is not refined."""
    if isinstance(interpolant, Cells):
        upper, found = distance(network, precision, interpolant, negligible, progress)
        if isinstance(interpolant, Grid) and interpolant.twists:
            goal, every = np.maximum(_PRICE_OF_EVERY * found, upper), interpolant.widened()
            if ((wider := holds(network, precision, every, goal, progress, effort=0.3).upper) <= goal).all():
                interpolant, upper = every, wider
        if np.isfinite(upper).all():
            return Between(tuple((upper * _HEADROOM).tolist()), interpolant.words), found
    found = _measured(network, interpolant)
    return Between(tuple((found * _HEADROOM + negligible * 1e-6).tolist()), Neighbours.WORDS, "measured"), found


def between_again(network: Network, precision: Precision, data: Data, stated: Between, progress: Progress) -> Between:
    """A figure of the stated kind, which is refined no further than to the stated one."""
    interpolant = interpolant_of(data, progress, with_cells=stated.basis == "proved")
    if stated.basis != "proved" or not isinstance(interpolant, Cells):
        return Between(tuple(_measured(network, interpolant).tolist()), Neighbours.WORDS, "measured")
    if isinstance(interpolant, Grid) and stated.interpolant == interpolant.widened().words:
        interpolant = interpolant.widened()
    upper = holds(network, precision, interpolant, np.array(stated.upper), progress, effort=_EFFORT_OF_CHECK).upper
    return Between(tuple(upper.tolist()), interpolant.words)


def _measured(network: Network, interpolant: Interpolant) -> Floats:
    rows = Neighbours(interpolant.points, interpolant.values, Neighbours.WORDS)
    return rows.measured(partial(evaluate, network))
