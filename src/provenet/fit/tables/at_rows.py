"""The error of a network at every row of a table, with all that rounding can add."""

from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import network_models
from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.core.table import Data
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.search.task import Samples
from provenet.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, UNIT_ROUNDOFF

_ROWS_AT_ONCE = 2048
_WORST = 150


class RowErrors(NamedTuple):
    """network - target lies within `rounding` of `middle`, exactly and in any evaluation, with a row for each row.

    Another machine may find a `middle` that is up to `noise` away.
    """

    middle: Floats
    rounding: Floats
    noise: Floats

    @property
    def reach(self) -> Floats:
        return np.asarray((np.abs(self.middle) + self.rounding) * SAFETY)

    @property
    def least(self) -> Floats:
        """Every evaluation errs by at least this, which may be negative."""
        return np.asarray(np.abs(self.middle) / SAFETY - self.rounding * SAFETY)

    def with_headroom(self) -> "RowErrors":
        """What a certificate states, so that it follows on every machine, and for another checker."""
        return self._replace(rounding=self.rounding * 1.02 + 2 * self.noise)


def row_errors(network: Network, precision: Precision, data: Data, progress: Progress) -> RowErrors:
    """In float32 a row's inputs are rounded on the way in. The bound holds for them as they are, and as rounded."""
    result, rounding = RowErrors(*np.empty((3, *data.targets.shape))), RoundingErrors(network, precision)
    with np.errstate(all="ignore"):
        for start in range(0, len(data.inputs), _ROWS_AT_ONCE):
            progress(f"Proving {network.size:,} weights at the rows, {100 * start // len(data.inputs)}%")
            rows = slice(start, start + _ROWS_AT_ONCE)
            x = data.inputs[rows]
            cast = x if precision == "float64" else x.astype(np.float32).astype(float)
            models = network_models(network, np.minimum(x, cast), np.maximum(x, cast), order=1)
            values, added = models.outputs, rounding.on_cells(models).T
            middle = values.coefficients[0].T - data.targets[rows]
            lost = 4 * UNIT_ROUNDOFF * np.abs(middle)
            result.middle[rows], result.noise[rows] = middle, 3 * values.remainder.T + lost
            result.rounding[rows] = (values.radius.T + added + lost) * SAFETY + TINY
    return result


def worst_samples(excess: Floats, samples: Samples) -> Samples | None:
    """Some of those at which an output's `excess` is positive or NaN, the worst first."""
    excess = np.nan_to_num(excess, nan=np.inf).max(axis=1)
    failing = np.flatnonzero(excess > 0)
    return samples.take(failing[np.argsort(-excess[failing], kind="stable")[:_WORST]]) if len(failing) else None
