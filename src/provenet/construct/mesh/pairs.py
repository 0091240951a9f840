"""The tent of a cell t against a cell s near it, in compiled loops.

For any multipliers 0 <= y_j <= K_j, the affine function G - sum_j y_j P_j lies above the tent's argument, and on s it
is highest, relative to the interpolant, at a corner. A small linear program proposes y, and the proof
rests only on the range of y and on `_rise`.

Throughout, `p[j, k]` is P_j at corner k of s, and `gap[k]` is G less the height there.
"""

from typing import Any

import numpy as np

from provenet.construct.mesh import tableau
from provenet.construct.mesh.jit import compiled, helper
from provenet.construct.mesh.tents import Geometry
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.jit import inner
from provenet.numerics.rounding import SAFETY, UNIT_ROUNDOFF

SOUND, OVERLAP, JUMP = 0, 1, 2

# Cells overlap if one holds a point this deep inside the other, in barycentric coordinates. Less is put down to
# coordinates that were rounded; the proof covers it either way.
_DEPTH = 1e-5
_HEADROOM = 1.25
_ATTEMPTS = 3


def _seconds(g: Geometry, cells: Integers, starts: Integers, *_: Floats) -> float:
    return 4e-6 * g.cells.shape[1] ** 3 * g.heights.shape[1] * int(starts[len(cells)])


@compiled(_seconds)
def steepen(
    g: Geometry, cells: Integers, starts: Integers, others: Integers, noise: Floats, allowed: Floats, blur: Floats
) -> tuple[int, int, int, float]:
    """Raise the slopes until no tent rises over another cell by more than rounding.

    Returns a verdict with its two cells and the size of the jump. A jump up to `allowed` passes, and `blur` is how
    far each cell's barycentric coordinates move when the nodes are rounded.
    """
    n = g.cells.shape[1]
    p, gap, work = _scratch(n)
    y = work[0]
    verdict = (SOUND, 0, 0, 0.0)
    for i in range(len(cells)):
        t = cells[i]
        errors = g.facet_errors[t]
        for s in others[starts[i] : starts[i + 1]]:
            _facets_at(g, t, s, p)
            # The smaller cell, which has the greater blur, is the one to measure depth in.
            smaller = blur[t] > blur[s] or (blur[t] == blur[s] and t < s)
            if smaller and _overlap(p, _DEPTH + blur[t], errors, work):
                return OVERLAP, t, s, 0.0
            for c in range(g.heights.shape[1]):
                slopes = g.slopes[t, c]
                _gaps_at(g, t, s, c, gap)
                _outer_facets(p, slopes, errors, y)
                if _rise(p, gap, y) <= noise[t, c]:
                    continue
                rounding = noise[t, c]
                rise = _multipliers(p, gap, slopes, errors, False, rounding, work)
                for j in range(n):
                    slopes[j] = max(slopes[j], _HEADROOM * y[j])
                    rounding += y[j] * errors[j]
                if rise > allowed[c] + 4 * rounding and verdict[0] == SOUND:
                    verdict = (JUMP, t, s, rise)
    return verdict


@compiled(_seconds)
def excess(g: Geometry, cells: Integers, starts: Integers, others: Integers, noise: Floats, bounds: Floats) -> None:
    """Raise `bounds` to the most by which each computed tent can exceed the interpolant on a cell near it."""
    n = g.cells.shape[1]
    p, gap, work = _scratch(n)
    y = work[0]
    for i in range(len(cells)):
        t = cells[i]
        errors = g.facet_errors[t]
        for s in others[starts[i] : starts[i + 1]]:
            _facets_at(g, t, s, p)
            for c in range(g.heights.shape[1]):
                slopes = g.slopes[t, c]
                _gaps_at(g, t, s, c, gap)
                _outer_facets(p, slopes, errors, y)
                rise = _rise(p, gap, y)
                if rise > noise[t, c]:
                    rise = _multipliers(p, gap, slopes, errors, True, noise[t, c], work)
                # Each error counts twice: once for the network's arithmetic, once for ours.
                rise += 2 * g.piece_errors[t, c]
                for j in range(n):
                    rise += 2 * y[j] * errors[j]
                bounds[t, c] = max(bounds[t, c], rise)


@inner()
def _scratch(n: int) -> tuple[Floats, Floats, Any]:
    work = np.empty(n), np.empty(n), np.empty((n + 2, 2 * n + 1)), np.empty(3 * n + 1, np.int64)
    return np.empty((n, n)), np.empty(n), work


@helper
def _facets_at(g: Geometry, t: int, s: int, p: Floats) -> None:
    d = len(p) - 1
    for k in range(d + 1):
        node = g.cells[s, k]
        for j in range(d + 1):
            total = g.facets[t, j, d]
            for axis in range(d):
                total += g.facets[t, j, axis] * g.z[node, axis]
            p[j, k] = total


@helper
def _gaps_at(g: Geometry, t: int, s: int, c: int, gap: Floats) -> None:
    d = len(gap) - 1
    for k in range(d + 1):
        node = g.cells[s, k]
        total = g.pieces[t, c, d]
        for axis in range(d):
            total += g.pieces[t, c, axis] * g.z[node, axis]
        # The height was rounded; this is no more than the exact one.
        gap[k] = total - g.heights[node, c] * (1 - 4 * UNIT_ROUNDOFF)


@helper
def _rise(p: Floats, gap: Floats, y: Floats) -> float:
    """No less than 0, nor than gap - y p at any corner, whatever was rounded here or in the last step of `gap`."""
    n = len(gap)
    highest = 0.0
    for k in range(n):
        total, size = gap[k], abs(gap[k])
        for j in range(n):
            total -= y[j] * p[j, k]
            size += abs(y[j] * p[j, k])
        highest = max(highest, total + (n + 3) * UNIT_ROUNDOFF * size)
    return highest


@helper
def _outer_facets(p: Floats, slopes: Floats, errors: Floats, y: Floats) -> None:
    """The full slope on each facet that has all of s beyond it, which settles most pairs."""
    for j in range(len(y)):
        y[j] = slopes[j] / SAFETY
        for k in range(len(y)):
            if p[j, k] < -errors[j]:
                y[j] = 0.0


@helper
def _multipliers(
    p: Floats, gap: Floats, slopes: Floats, errors: Floats, capped: bool, enough: float, work: Any
) -> float:
    """Find the y >= 0 with the least rise plus rounding error, below the slopes if `capped`, and return its rise.

    The program is the dual one: how high is the gap at a point of s inside t, where leaving t costs the slopes?
    """
    y, best, table, labels = work
    n = len(gap)
    columns, reached, least = 2 * n if capped else n, 0, np.inf
    for attempt in range(_ATTEMPTS):
        for j in range(n):
            for k in range(n):
                table[j, k], table[j, n + k] = p[j, k], -1.0 if j == k else 0.0
            table[j, columns] = 2 * errors[j]
            table[n, j], table[n, n + j] = 1.0, 0.0
            table[n + 1, j], table[n + 1, n + j] = -gap[j], slopes[j]
        tableau.start(table, columns, labels)
        if attempt:
            tableau.move_to(table, columns, labels, reached)
        tableau.maximise(table, columns, labels)
        tableau.duals(table, columns, labels, y)
        reached = tableau.basis(table, columns, labels)
        for j in range(n):
            if not 0 < y[j] < 1e200:
                y[j] = 0.0
            if capped:
                y[j] = min(y[j], slopes[j] / SAFETY)
        rise = _rise(p, gap, y)
        if attempt == 0 or rise < least:
            least = rise
            for j in range(n):
                best[j] = y[j]
        if least <= enough:
            break
    for j in range(n):
        y[j] = best[j]
    return least


@helper
def _overlap(p: Floats, depth: float, errors: Floats, work: Any) -> bool:
    """Whether some point of s has all its barycentric coordinates in t above `depth`."""
    _, _, table, labels = work
    n = len(p)
    for j in range(n):
        lowest = np.inf
        for k in range(n):
            table[j, k] = p[j, k] + depth
            lowest = min(lowest, table[j, k])
        if lowest > 0:
            return False
        table[j, n], table[n, j], table[n + 1, j] = errors[j] / 8, 1.0, -1.0
    tableau.start(table, n, labels)
    return tableau.maximise(table, n, labels) > 0.5
