"""An estimate of how small a fit would be, for a table that was built without a tolerance."""

import math
from itertools import combinations_with_replacement

import numpy as np

from provenet.construct.claims.wording import Lines
from provenet.construct.tables.band import Band
from provenet.construct.tables.pieces.claim import gates_of
from provenet.construct.tables.pieces.gates import Shape
from provenet.core import limits
from provenet.core.printing import format_up
from provenet.core.table import Data
from provenet.core.tolerance import Tolerance
from provenet.numerics.array_types import Floats, Integers

_ROWS, _TERMS, _FEW = 3000, 130, 20
# The share of a target's range that is close enough, and one that is of no use.
_CLOSE, _ROUGH = 1e-3, 0.5
# Times the difference that a fifth of the neighbours exceed, this is 4.5 deviations of Gaussian noise.
_NOISE = 2.5


def smaller_lines(data: Data, size: int) -> Lines:
    """It takes a few hundredths of a second. A fit has at most about as many weights as a polynomial has terms."""
    if len(data.input_names) > limits.FIT_INPUTS or len(data.target_names) > limits.FIT_OUTPUTS:
        return []
    few = [("smaller", "so few rows gain little from `tol=`, which fits a network in place of passing through them")]
    rows = np.random.default_rng(0).permutation(len(data.rows))[:_ROWS]
    x, y = data.inputs[rows], data.targets[rows]
    if size < _FEW or not np.ptp(x, axis=0).any():
        return few
    close = _CLOSE * np.where(np.ptp(y, axis=0) > 0, np.ptp(y, axis=0), 1.0)
    weights, errors = _by_polynomial(x, y, close)
    if (errors > _ROUGH / _CLOSE * close).any():
        return [("smaller", "the rows look too rough for `tol=`, which fits a smooth network, to save much")]
    band = Band(Tolerance(tuple(float(format_up(each, 1)) for each in np.maximum(errors, close)), (0.0,) * len(close)))
    if x.shape[1] == y.shape[1] == 1:
        gates = gates_of(Data("", x, data.input_names, y, data.target_names, None, range(len(x))), band, Shape())
        weights = 3 * len(gates.path(gates.tolerance)) + 1
    if 2 * weights > size:
        return few
    saving = f"about {weights:,} weights or fewer, {float(f'{size / weights:.2g}'):,g} times less"
    return [("smaller", f"{band.arguments(data.target_names)} would take {saving} (an estimate, not a fit)")]


def _by_polynomial(x: Floats, y: Floats, close: Floats) -> tuple[int, Floats]:
    """The terms of the least polynomials that come close, or about as close as any that are tried, and their errors.

    What the largest leaves over is noise if it differs from row to neighbouring row. Otherwise it is a steep place,
    which a network follows as a polynomial cannot.
    """
    x = x[:, np.ptp(x, axis=0) > 0]
    x = np.clip(2 * (x - x.min(axis=0)) / np.ptp(x, axis=0) - 1, -1, 1)
    angles, d = np.arccos(x), x.shape[1]
    degrees = [n for n in range(1, 16) if n == 1 or math.comb(n + d, d) <= min(_TERMS, len(x) // 3)]
    terms = [each for n in range(degrees[-1] + 1) for each in combinations_with_replacement(range(d), n)]
    chebyshev = np.cos(np.arange(degrees[-1] + 1)[:, None, None] * angles.T)
    columns = np.array([chebyshev[[term.count(axis) for axis in range(d)], range(d)].prod(axis=0) for term in terms])
    basis = np.linalg.qr(columns.T)[0]
    counts = [math.comb(n + d, d) for n in degrees]
    rests = [y - basis[:, :count] @ (basis[:, :count].T @ y) for count in counts]
    errors, nearest = np.abs(rests).max(axis=1), _nearest_others(x)
    errors[-1] = np.minimum(errors[-1], _NOISE * np.quantile(np.abs(rests[-1] - rests[-1][nearest]), 0.8, axis=0))
    chosen = (errors <= np.maximum(close, 1.5 * errors.min(axis=0))).argmax(axis=0)
    return sum(counts[index] for index in chosen), 1.2 * errors[chosen, range(len(close))]


def _nearest_others(x: Floats) -> Integers:
    """For so few rows, comparing all pairs is quicker than loading a k-d tree."""
    halves, nearest = (x * x).sum(axis=1) / 2, []
    for rows in np.array_split(np.arange(len(x)), 1 + len(x) // 64):
        remoteness = halves - x[rows] @ x.T
        remoteness[np.arange(len(rows)), rows] = np.inf
        nearest.append(remoteness.argmin(axis=1))
    return np.concatenate(nearest)
