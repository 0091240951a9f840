"""The error of a fit at the rows of its table."""

from collections.abc import Iterator

import numpy as np

from ..formula.intervals import Interval, exact
from ..networks.layers import FLOAT32, Network
from ..outcome import insist, require
from .activations import forward
from .cells import COEFFICIENTS
from .formulas import Limit
from .runs import rounding
from .spans import Span


def check_rows(network: Network, rows: np.ndarray, limits: list[list[Limit]]) -> None:
    """Each output's limits hold at each row: for the exact network, and for a run on the row in the inputs' type."""
    points, targets = rows[:, : network.inputs], rows[:, network.inputs :]
    require(np.all(abs(points) < network.outer.limit), f"a row is too large for {network.outer.name}")
    held = points.astype(np.float32).astype(float) if network.outer is FLOAT32 else points
    for inputs, is_run in [(points, False)] * (held is not points) + [(held, True)]:
        for row, y, drift in _outputs(network, inputs, is_run):
            for k, (sign, a, rho) in ((k, limit) for k, found in enumerate(limits) for limit in found):
                f = targets[row, k]
                margin = (Span.of(abs(f)) * rho + a - drift[k] - (y[k] - f) * sign).low
                for i in np.flatnonzero(~(margin >= 0)):  # Floats may be too coarse to tell.
                    point, allowed = inputs[row[i]].tolist(), exact(a) + exact(rho) * exact(abs(f[i]))
                    error = (network.at(point)[k] - exact(f[i])) * sign
                    insist(error.low <= allowed, f"the error at the row {point} is outside the stated bound")
                    within = np.isfinite(drift[k, i]) and error.high + exact(drift[k, i]) <= allowed
                    require(within, f"with rounding, the error at the row {point} may be outside the stated bound")


def reaches(network: Network, rows: np.ndarray, lower: float) -> bool:
    """Whether the exact network has an error of at least `lower` at some row."""
    points, targets = rows[:, : network.inputs], rows[:, network.inputs :]
    return any(
        abs(network.at(points[row[i]].tolist())[k] - Interval.of(targets[row[i], k])).low >= exact(lower)
        for row, y, _ in _outputs(network, points, False)
        for k, i in np.argwhere(~((y - targets[row].T).size < lower))
    )


def _outputs(network: Network, points: np.ndarray, is_run: bool) -> Iterator[tuple[np.ndarray, Span, np.ndarray]]:
    """In batches: the numbers of some rows, the exact outputs as (outputs, rows), and how far a run can be off."""
    count = max(1, COEFFICIENTS // 16 // max(len(layer.bias) for layer in network.layers))
    for start in range(0, len(points), count):
        x = Span.of(points[start : start + count].T)
        layers = forward(network, x)
        y = layers[-1][1]
        yield start + np.arange(y.low.shape[1]), y, rounding(network, x, layers) if is_run else np.zeros(y.low.shape)
