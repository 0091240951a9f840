"""Piecewise polynomials with a proved slack, and a proved bound on the distance between two of them.

This is the one place where a proof is carried out in NumPy. It uses only +, -, * and /, and charges each rounding.
"""

from dataclasses import dataclass
from functools import cache
from operator import sub

import numpy as np
from flint import arb
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, UNIT_ROUNDOFF, gamma, up

_GRID = np.linspace(-1, 1, 65)
_CELLS_AT_ONCE = 1 << 14


@dataclass(frozen=True, eq=False)
class Piecewise:
    """Stands for a function that, on cell i, is within `slack[i]` of the polynomial with `coefficients[i]`.

    Cell i runs from `edges[i]` to `edges[i + 1]`, and the variable of its polynomial from exactly -1 to 1.
    """

    edges: Floats
    coefficients: Floats
    slack: Floats

    def __call__(self, x: Floats) -> Floats:
        """Approximate values."""
        cells = self.cells_of(x)
        local = self._local(cells, x)
        total = self.coefficients[:, -1][cells]
        for column in self.coefficients.T[-2::-1]:
            total *= local
            total += column[cells]
        return total

    def cells_of(self, x: Floats) -> NDArray[np.intp]:
        return self.edges[1:-1].searchsorted(x, side="right")

    def _local(self, cells: NDArray[np.intp], x: Floats) -> Floats:
        """The variable of each cell at a point in it, to within 5 roundoffs."""
        left, right = self.edges[cells], self.edges[cells + 1]
        return ((x - left) - (right - x)) / (right - left)

    def restricted(self, edges: Floats, terms: int) -> "Piecewise":
        """The same function on finer cells, none of which may straddle an edge of this one."""
        cells = self.cells_of(edges[:-1])
        first, last = self._local(cells, np.array([edges[:-1], edges[1:]]))
        centre, radius = (last + first) / 2, (last - first) / 2
        old = self.coefficients[cells]
        new = np.zeros((terms, len(cells)))
        new[0] = old[:, -1]
        for column in old.T[-2::-1]:
            carried = new[:-1] * radius
            new *= centre
            new[1:] += carried
            new[0] += column
        # Coefficient k passes 2k + 1 roundings, and its variable is off by at most 7 roundoffs.
        charge = (10 * np.arange(old.shape[1]) + 2) * UNIT_ROUNDOFF
        return Piecewise(edges, new.T, (self.slack[cells] + np.abs(old) @ charge) * SAFETY + TINY)


def round_coefficients(balls: list[arb], terms: int) -> tuple[list[float], float]:
    """`terms` floats near the first coefficients, and a bound on [-1, 1] for all that they miss."""
    floats = list(map(float, balls[:terms]))
    missed = sum(map(abs, map(sub, balls, floats)), arb(0))
    return floats + [0.0] * (terms - len(floats)), up(sum(map(abs, balls[terms:]), missed))


def distance(first: Piecewise, second: Piecewise) -> float:
    """An upper bound on the largest difference of two functions on the same interval."""
    for edges in (first.edges, second.edges):
        if not (edges[0] == first.edges[0] and edges[-1] == first.edges[-1] and (edges[1:] > edges[:-1]).all()):
            raise ValueError("the cells must increase, and cover the same interval")
    edges = np.union1d(first.edges, second.edges)
    terms = max(first.coefficients.shape[1], second.coefficients.shape[1])
    powers, charge = _powers_and_charge(terms)
    bounds = []
    with np.errstate(all="ignore"):
        for start in range(0, len(edges) - 1, _CELLS_AT_ONCE):
            left, right = (
                side.restricted(edges[start : start + _CELLS_AT_ONCE + 1], terms) for side in (first, second)
            )
            difference = left.coefficients - right.coefficients
            on_grid = np.abs(difference @ powers).max(axis=1)
            bounds.append((on_grid + np.abs(difference) @ charge + left.slack + right.slack).max())
        worst = float(np.max(bounds)) * SAFETY + TINY
    return worst if np.isfinite(worst) and np.isfinite(edges[-1] - edges[0]) else np.inf


@cache
def _powers_and_charge(terms: int) -> tuple[Floats, Floats]:
    """Between grid points a polynomial rises at most h^2/8 max|p''| above its chord. The rest pays for rounding."""
    degree = np.arange(terms)
    charge = degree * (degree - 1) * (_GRID[1] - _GRID[0]) ** 2 / 8 + gamma(2 * terms + 2)
    return np.vander(_GRID, terms, increasing=True).T, charge
