"""Quadratic splines on shared knots for several functions of one argument, each with a proved error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from provenet.blocks.block import Span
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.univariate.knots import pieces_per_cell, samples
from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise, distance
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import TINY, UNIT_ROUNDOFF

# The shares of a band's width within which the parabolas are placed, in the order in which they are tried.
_SHARES = (1 / 10, 1 / 40)
# A piece costs two columns, so no more than this many are spent to save a binary.
_CHEAP_PIECES = 64


@dataclass(frozen=True, eq=False)
class Parabolas:
    """On piece k, function j is within `errors[j]` of the chord of `values[j]` plus `arches[j, k]` t(1 - t).

    There t runs from 0 to 1. A sawtooth with so many `folds` is to stand for t(1 - t).
    """

    knots: Floats
    values: Floats
    arches: Floats
    errors: Floats
    folds: int

    @property
    def widths(self) -> Floats:
        """About that of each function's band."""
        return 2 * self.errors + np.abs(self.arches).max(axis=1) / 4 ** (self.folds + 1)

    @property
    def slopes(self) -> Floats:
        """About each function's largest."""
        return ((np.abs(np.diff(self.values)) + np.abs(self.arches)) / np.diff(self.knots)).max(axis=1)

    @property
    def binaries(self) -> int:
        return (len(self.knots) - 2).bit_length() + self.folds


class _Samples(NamedTuple):
    tables: list[Piecewise]
    x: Floats
    y: Floats


def fit_parabolas(functions: Sequence[Expr], span: Span, widths: Floats, enclosures: Enclosures) -> Parabolas:
    """With the fewest binaries that are found for bands of these widths."""
    for share in _SHARES:
        tolerances = share * widths
        tables = [enclosures.table(f, span, each / 16) for f, each in zip(functions, tolerances.tolist(), strict=True)]
        pairs = list(zip(tables, tolerances, strict=True))
        _require_few(max(pieces_per_cell(table, 2, tolerance).sum() for table, tolerance in pairs))
        x = np.unique(np.concatenate([samples(table, 2, tolerance)[0] for table, tolerance in pairs]))
        sampled = _Samples(tables, x, np.array([table(x) for table in tables]))
        if (best := _placed(sampled, tolerances, widths, math.inf)) is None:
            continue
        # Shorter pieces where the arches are highest often save a fold without taking another bit.
        while best.folds and 1 < len(best.knots) - 1 <= _CHEAP_PIECES:
            other = _placed(sampled, tolerances, widths, best.folds - 1)
            if other is None or other.folds >= best.folds or other.binaries >= best.binaries:
                break
            best = other
        return best
    raise LimitError("a part of the formula jumps, or is too steep to follow in float64")


def _require_few(pieces: float) -> None:
    if not pieces <= limits.MILP_PIECES:
        raise LimitError(f"a part of the formula needs more than the limit of {limits.MILP_PIECES:,} pieces")


def _placed(sampled: _Samples, tolerances: Floats, widths: Floats, folds: float) -> Parabolas | None:
    """Each piece is as long as the tolerances and the `folds` allow. None if the proof leaves no room for folds."""
    tables, x, y = sampled
    highest = (widths - 2.2 * tolerances) * 4 ** (folds + 1)
    stops, arches, length = [0], [], 32
    while (start := stops[-1]) < len(x) - 1:
        fits, fails, arch = 1, len(x) - start, np.zeros(len(y))
        while fails - fits > max(1, fits // 64) or fits < fails - 1 == len(x) - 1 - start:
            length = min(max(length, fits + 1), fails - 1)
            heights, misses = _arch(x[start : start + length + 1], y[:, start : start + length + 1])
            if np.all(misses <= tolerances) and np.all(np.abs(heights) <= highest):
                fits, arch = length, heights
            else:
                fails = length
            length = min((fits + fails) // 2, 2 * length)
        stops.append(start + fits)
        arches.append(arch)
        length = fits
        _require_few(len(arches))
    knots, values, heights = x[stops], y[:, stops], np.array(arches).T
    fitted = (_piecewise(knots, *each) for each in zip(values, heights, strict=True))
    errors = np.array(list(map(distance, fitted, tables)))
    if not np.all(errors <= widths / 3):
        return None
    ratio = (np.abs(heights).max(axis=1) / (widths - 2 * errors)).max()
    return Parabolas(knots, values, heights, errors, math.ceil(math.log(max(ratio / 4, 1), 4)))


def _arch(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """For each row of y the best height of an arch on its chord, and what that misses at the samples."""
    t = (x[1:-1] - x[0]) / (x[-1] - x[0])
    above_chord, shape = y[:, 1:-1] - y[:, :1] - t * (y[:, -1:] - y[:, :1]), t * (1 - t)
    heights = above_chord @ shape / max(shape @ shape, TINY)
    return heights, np.abs(above_chord - heights[:, None] * shape).max(axis=1)


def _piecewise(knots: Floats, values: Floats, arches: Floats) -> Piecewise:
    middle, half = (values[1:] + values[:-1]) / 2, (values[1:] - values[:-1]) / 2
    slack = 4 * UNIT_ROUNDOFF * (np.abs(middle) + np.abs(half) + np.abs(arches)) + TINY
    return Piecewise(knots, np.stack([middle + arches / 4, half, -arches / 4], axis=1), slack)
