"""A proved bound on a network's distance from an interpolant, on all its cells.

On a box, the network is within r of a polynomial P. An interpolant is a mean of corners, so P misses it by at most the
errors at the corners, plus r, plus a term in the curvature of P. Many small cells share one box; those whose bound is
too large get smaller boxes, and are then cut in halves, the worst first.
"""

from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from provenet.core.progress import Progress
from provenet.core.proof import Precision
from provenet.fit.tables.cells import Cells, Curvature, Part
from provenet.fit.tables.enclosure import Enclosure, evaluate
from provenet.network import Network
from provenet.network.rounding import FLOAT32
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma

# The bound may be this share above the distance that was found at a point.
_GAP = 0.1
_GROUPS = (2048, 256, 32, 6)
_ENTRIES = 2**21  # in one array of pieces
# The work of a proof, in the units of `Enclosure.cost`. It is the same on all machines, so that the result is too.
_WORK = 2.5e8
# No piece is halved more often than there are rounds, so its corners stay exact in t, and drift little in x.
_ROUNDS = 100
_DRIFT = gamma(_ROUNDS + 8)


class Distance(NamedTuple):
    """For each output: a proved bound, and about how large the distance is at some point."""

    upper: Floats
    found: Floats


def distance(
    network: Network, precision: Precision, cells: Cells[Part], goal: Floats, progress: Progress, *, effort: float = 1
) -> Distance:
    """The bound is refined until it is at most `goal` or close to what was found, or the work is used up."""
    with np.errstate(all="ignore"):
        return _Proof(network, precision, cells, goal, _GAP, progress, _WORK * effort).run()


def holds(
    network: Network, precision: Precision, cells: Cells[Part], goal: Floats, progress: Progress, *, effort: float
) -> Distance:
    """The bound is refined until it is at most `goal`, or a point is found that rules that out."""
    with np.errstate(all="ignore"):
        return _Proof(network, precision, cells, goal, None, progress, _WORK * effort).run()


@dataclass
class _Proof(Generic[Part]):
    network: Network
    precision: Precision
    cells: Cells[Part]
    goal: Floats
    gap: float | None
    progress: Progress
    work: float

    def __post_init__(self) -> None:
        self.enclosure = Enclosure(self.network, self.precision)
        self.errors = self._evaluate(self.cells.points) - self.cells.values
        self.closed, self.found = np.zeros(len(self.goal)), np.zeros(len(self.goal))
        self._note(np.abs(self.errors))
        self._ends = self.cells.points.min(axis=0), self.cells.points.max(axis=0)
        self._value_drift = _DRIFT * np.abs(self.cells.values).max(axis=0) + TINY
        # A mean of numbers of one sign errs by a share of itself, which matters for an input that spans decades.
        self._cancelled = np.where((self._ends[0] < 0) & (self._ends[1] > 0), np.abs(self._ends).max(axis=0), 0)

    def run(self) -> Distance:
        order, corners = self.cells.in_order(), self.cells.pieces(np.zeros(1, np.intp), self.errors).values.shape[1]
        room = max(_ENTRIES // ((corners + self.network.inputs**2) * max(self.network.outputs, self.network.inputs)), 8)
        chunks = np.array_split(order, -(-len(order) // room))
        for chunk in chunks:
            self._note(self.cells.at_centres(self.cells.pieces(chunk, self.errors), self._evaluate))
        pieces, bounds = self.cells.pieces(order[:1], self.errors)[:0], np.empty((0, len(self.goal)))
        for index, chunk in enumerate(chunks):
            if self._is_refuted:
                return Distance(np.full(len(self.goal), np.inf), self.found)
            self.progress(f"Proving the distance between the rows, {100 * index // len(chunks)}%")
            left, theirs = self._screened(self.cells.pieces(chunk, self.errors))
            pieces, bounds = self._worst(pieces.joined(left), np.vstack([bounds, theirs]), 4 * room)
        self._refine(pieces, bounds, room)
        return Distance(self.closed, self.found)

    @property
    def _is_refuted(self) -> bool:
        return self.gap is None and bool((self.found > self.goal).any())

    def _evaluate(self, points: Floats) -> Floats:
        return evaluate(self.network, points)

    def _note(self, distances: Floats) -> None:
        self.found = np.fmax(self.found, np.fmax.reduce(distances, axis=0))
        if self.gap is not None:
            self.goal = np.maximum(self.goal, (1 + self.gap) * self.found)

    def _screened(self, pieces: Part) -> tuple[Part, Floats]:
        """The pieces that stay open when they are bounded in ever smaller groups."""
        bounds = np.full((len(pieces), len(self.goal)), np.inf)
        for size in (*(size for size in _GROUPS if len(pieces) >= 8 * size), 1):
            if len(pieces) and (self.work > 0 or not np.isfinite(bounds).all()):
                pieces, bounds = self._open(pieces, np.fmin(bounds, self._bounds(pieces, size)))
        return pieces, bounds

    def _refine(self, pieces: Part, bounds: Floats, room: int) -> None:
        batch = int(np.clip(_WORK / self.enclosure.cost / _ROUNDS, 8, room))
        for _ in range(_ROUNDS):
            pieces, bounds = self._worst(pieces, bounds, 8 * room)
            if not len(pieces) or self.work <= 0 or self._is_refuted:
                break
            self.progress(f"Proving the distance between the rows, on {len(pieces):,} parts of cells")
            halves = self.cells.halves(pieces[:batch], self._evaluate)
            theirs = np.fmin(np.tile(bounds[:batch], (2, 1)), self._bounds(halves, 1))
            pieces, bounds = self._open(pieces[batch:].joined(halves), np.vstack([bounds[batch:], theirs]))
        self._close(bounds)

    def _open(self, pieces: Part, bounds: Floats) -> tuple[Part, Floats]:
        done = np.asarray((bounds <= self.goal).all(axis=1))
        self._close(bounds[done])
        return pieces[~done], bounds[~done]

    def _worst(self, pieces: Part, bounds: Floats, most: int) -> tuple[Part, Floats]:
        """In order, the worst first. The bounds of those past `most` are taken as they are."""
        order = np.argsort(-(bounds / self.goal).max(axis=1), kind="stable")
        self._close(bounds[order[most:]])
        return pieces[order[:most]], bounds[order[:most]]

    def _close(self, bounds: Floats) -> None:
        self.closed = np.maximum(self.closed, bounds.max(axis=0, initial=0))

    def _bounds(self, pieces: Part, size: int) -> Floats:
        """With one box around each `size` pieces. NaN means that nothing is known."""
        starts, group = np.arange(0, len(pieces), size), np.arange(len(pieces)) // size
        lower, upper = self.cells.boxes(pieces)
        lower, upper = np.minimum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)
        # A point that is given to the network lies this close to the mean of the corners as they were rounded.
        magnitude = np.maximum(-lower, upper)
        shift = _DRIFT * np.maximum(magnitude, self._cancelled) + TINY
        if self.precision != "float64":
            shift = (shift + FLOAT32.unit * magnitude + FLOAT32.tiny) * (1 + 2 * FLOAT32.unit)
        lower, upper = np.nextafter(lower - shift, -np.inf), np.nextafter(upper + shift, np.inf)
        # A root's argument may start at 0, and neither a rounded mean nor a cast is below that.
        lower = np.where(self._ends[0] >= 0, np.maximum(lower, 0), lower)
        upper = np.where(self._ends[1] <= 0, np.minimum(upper, 0), upper)
        self.work -= len(starts) * self.enclosure.cost

        curvature, remainder, ours, theirs = self.enclosure.on(lower, upper)
        moved = (curvature.slopes * np.minimum(shift / curvature.radius, 2)[:, None]).sum(axis=2)
        floor = ours + theirs + moved + self._value_drift
        if size == 1:
            self._note(self.cells.at_centres(pieces, self._evaluate) + np.where(remainder < self.goal / 50, floor, 0))
        reach = self.cells.reach(pieces, Curvature(*(part[group] for part in curvature)))
        return (reach + (2 * remainder + floor)[group]) * SAFETY + TINY
