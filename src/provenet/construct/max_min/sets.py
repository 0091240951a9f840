"""The sets s_j of f = max_j min_{i in s_j} g_i (Proposition 5.8), and how far that form is from f, in exact arithmetic.

Piece P is the function g_P on a convex region. Each point x gives the set {i: g_i(x) >= f(x)}, whose minimum equals f
at x and, on a convex domain, is nowhere above f. One set for each piece is not enough, so regions are cut up until
each part has its set. Saved proofs replay `cover`, so the choices that it makes must not change.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from provenet.construct.max_min.polytopes import Polytope, Vector, cut, inner_point, values_at
from provenet.core.errors import CheckError, LimitError, ProvenetError
from provenet.core.mesh import numbered
from provenet.core.progress import Progress
from provenet.numerics.rounding import exact, up

PARTS = 50_000

Members = tuple[int, ...]


class Piece(NamedTuple):
    number: int  # as the caller counts
    function: Vector
    region: Polytope


class Lattice:
    """The functions g_i and their regions. Differences up to `slack` are let pass, and show in the bounds."""

    def __init__(self, pieces: Sequence[Piece], slack: float, progress: Progress) -> None:
        self.pieces, self.slack, self.progress = pieces, slack, progress
        self._matrix = fmpq_mat([list(piece.function) for piece in pieces])
        # Entry (P, i) bounds g_i - g_P on the region of P.
        self._highest = np.empty((len(pieces), len(pieces)))
        for p, piece in enumerate(pieces):
            progress(f"Comparing piece {p:,} of {len(pieces):,}")
            self._highest[p] = [up(max(row)) for row in self._differences(p, piece.region.corners)]

    def find_sets(self) -> list[Members]:
        sets: list[Members] = []
        while True:
            count = len(sets)
            _, used = self.cover(sets, grow=True)
            # With no new set the pass made the choices that a replay will make.
            if len(sets) == count:
                return [sets[j] for j in sorted(used)]

    def cover(self, sets: list[Members], *, grow: bool = False) -> tuple[float, set[int]]:
        """The most by which the form lies below f, and the sets that show it. With `grow`, missing sets are added."""
        floor, lowest, used, parts = -exact(self.slack), fmpq(0), set(), 0
        masks = [_mask(members) for members in sets]
        for p, piece in enumerate(self.pieces):
            self.progress(f"Covering piece {p:,} of {len(self.pieces):,} with {len(sets):,} sets")
            waiting = [piece.region]
            while waiting:
                if (parts := parts + 1) > PARTS:
                    raise LimitError(f"the pieces fall into more than the limit of {PARTS:,} parts; use a mesh")
                part = waiting.pop()
                rows = self._differences(p, (inner_point(part), *part.corners))
                least = [min(row) for row in rows]
                safe = _mask(i for i, value in enumerate(least) if value >= floor)
                allowed = safe | _mask(i for i, row in enumerate(rows) if row[0] > 0)
                fitting = [((mask & ~safe).bit_count(), j) for j, mask in enumerate(masks) if not mask & ~allowed]
                if not fitting:
                    if not grow:
                        raise CheckError(f"no minimum of the network reaches piece {piece.number} all over its region")
                    sets.append(self._few_of([i for i in range(len(rows)) if allowed >> i & 1], p))
                    masks.append(_mask(sets[-1]))
                j = min(fitting)[1] if fitting else len(sets) - 1
                used.add(j)
                for i in sets[j]:
                    if safe >> i & 1:
                        lowest = min(lowest, least[i])
                        continue
                    if beyond := cut(part, self._difference(p, i)):
                        waiting.append(beyond)
                    # The inner point stays, so something is left.
                    part = cut(part, self._difference(i, p)) or part
        return up(-lowest), used

    def excess(self, members: Members) -> float:
        """The most by which the minimum of a set lies above f."""
        bounds = self._highest[:, members].min(axis=1)
        for p in np.flatnonzero(bounds > 0).tolist():
            bounds[p] = self._above(members, p)[0]
        return max(float(bounds.max()), 0.0)

    def _above(self, members: Iterable[int], p: int) -> tuple[float, Polytope | None]:
        """A bound on min g_i - g_P over the region of P, and the part of the region where that is positive."""
        differences = [self._difference(i, p) for i in members]
        part = self.pieces[p].region
        for difference in differences:
            if (smaller := cut(part, difference)) is None:
                return 0.0, None
            part = smaller
        return up(min(max(values_at(part.corners, difference)) for difference in differences)), part

    def _few_of(self, candidates: list[int], own: int) -> Members:
        """A small subset whose minimum is still nowhere above f."""
        below = self._highest[:, candidates] <= self.slack
        chosen, left = [own], self._highest[:, own] > self.slack
        while (gains := below[left].sum(axis=0)).any():
            chosen.append(candidates[gains.argmax()])
            left &= ~below[:, gains.argmax()]
        for p in np.flatnonzero(left).tolist():
            bound, part = self._above(chosen, p)
            while part is not None and bound > self.slack:
                rows = self._differences(p, [inner_point(part)])
                options = [(rows[i][0], i) for i in candidates if i not in chosen]
                if not options:
                    pair = numbered("piece", [self.pieces[own].number, self.pieces[p].number])
                    raise ProvenetError(
                        f"{pair} do not belong to one continuous function on a convex domain: the values jump, "
                        "regions overlap, or there is a gap between them. Raise tol if the pieces were rounded"
                    )
                chosen.append(min(options)[1])
                bound, part = self._above(chosen, p)
        return tuple(sorted(chosen))

    def _difference(self, i: int, p: int) -> Vector:
        return tuple(a - b for a, b in zip(self.pieces[i].function, self.pieces[p].function, strict=True))

    def _differences(self, p: int, points: Sequence[Vector]) -> list[list[fmpq]]:
        """g_i - g_P, with a row for each i and a column for each point."""
        own = fmpq_mat(len(self.pieces), 1, [1] * len(self.pieces)) * fmpq_mat([list(self.pieces[p].function)])
        return ((self._matrix - own) * fmpq_mat([list(point) for point in points]).transpose()).tolist()


def _mask(members: Iterable[int]) -> int:
    return sum(1 << i for i in set(members))
