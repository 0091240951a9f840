"""What is known of the ends of each output's range, and the functions whose ends can be sought."""

from threading import Lock
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.core.deadline import Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts

# No bound on a box comes closer to a point's than this share of the point's allowance, or of the outputs' size.
_SHARE_OF_ALLOWANCE, _SHARE_OF_SIZE = 0.5, 2.0**-44
_LEAST_GAP, _SLIGHT = 2.0**-400, 0.01


class Bounded(NamedTuple):
    """For each pair of a box and an end: a lower `bound`, and where in the box that end is still to be sought.

    On the rest of the box the function is above `rest`, or no lower than somewhere between `lower` and `upper`.
    `points` may have low values, and `slopes` say which side to halve. `handed_down` has a row for each box.
    """

    bound: Floats
    lower: Floats
    upper: Floats
    rest: Floats
    points: Floats
    slopes: Floats
    handed_down: Parts


class Function(Protocol):
    """A function with a value for each end: its outputs, and then their negatives. So each end is a minimum.

    If it `rounds`, its bounds cover a runtime's rounding.
    """

    batch: int
    rounds: bool

    def __call__(self, points: Floats) -> Floats:
        """About the values, with a row for each point."""

    def at_most(self, points: Floats) -> Floats:
        """Upper bounds on the exact values."""

    def at_least(self, points: Floats) -> Floats:
        """Lower bounds, with any rounding that the result is to cover."""

    def on_boxes(
        self, parts: Parts, box_of: NDArray[np.intp], end_of: NDArray[np.intp], enough: Floats, deadline: Deadline
    ) -> Bounded:
        """A bound need be no higher than `enough`."""


class Ends:
    """At all times `bound <= minimum <= attained` for each end, and its point in `inner` has no more than `attained`.

    The search is for a `gap` between the two or, without one, for a `share` of the range that the output has shown.
    `floor` is a bound on a single point. No splitting gets above it, so rounding may widen the gap.
    """

    def __init__(self, function: Function, inner: Domains, gap: float | None, share: float) -> None:
        self.function, self.inner, self._gap, self._share = function, inner, gap, share
        centre = inner.project(inner.lower / 2 + inner.upper / 2)
        count = function(centre).shape[1]
        self.points = centre.repeat(count, axis=0)
        self.bound = np.full(count, -np.inf)
        self.attained, self._at_point, self._probed = np.full((3, count), np.inf)
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self.bound)

    @property
    def floor(self) -> Floats:
        return np.minimum(self._at_point, self._probed)

    @property
    def gap(self) -> Floats:
        return self._share * self._width if self._gap is None else np.full(len(self), self._gap)

    @property
    def _width(self) -> Floats:
        width = np.tile(-self.attained.reshape(2, -1).sum(axis=0), 2)
        return np.where(np.isfinite(width) & (width > 0), width, 0.0)

    @property
    def enough(self) -> Floats:
        """The bounds that end the search."""
        with self._lock:
            size = np.tile(np.abs(self.attained).reshape(2, -1).max(axis=0), 2)
            margin = _SHARE_OF_ALLOWANCE * np.maximum(self.attained - self.floor, 0) + _SHARE_OF_SIZE * size
            wanted = np.minimum(self.attained - self.gap * (1 - 2.0**-10), self.floor - margin - _LEAST_GAP)
        return np.where(np.isfinite(wanted), wanted, -np.inf)

    @property
    def within_gap(self) -> bool:
        """Without a `gap`, it may be left open by rounding that is slight beside the range, or beside a constant."""
        left, finished = self.attained - self.bound, np.isfinite(self.bound) & (self.bound >= self.enough)
        size = np.where(self._width > 0, self._width, np.maximum(np.abs(self.attained), 1))
        slight = finished & (self._gap is None) & (left <= _SLIGHT * size)
        return bool(np.all((left <= self.gap) | slight))

    def offer(self, points: Floats) -> None:
        """Keep the points that are better than those in hand."""
        points = self.inner.project(points)
        values = np.nan_to_num(self.function(points), nan=np.inf, posinf=np.inf, neginf=np.inf)
        best, least = values.argmin(axis=0), values.min(axis=0)
        if not len(better := np.flatnonzero(least < self.attained)):
            return
        chosen = points[best[better]]
        most = self.function.at_most(chosen)[np.arange(len(better)), better]
        floor = np.fmax(self.function.at_least(chosen)[np.arange(len(better)), better], -np.inf)
        with self._lock:
            kept = most < self.attained[better]
            self.attained[better[kept]], self.points[better[kept]] = most[kept], chosen[kept]
            self._at_point[better[kept]] = floor[kept]

    def probe(self, points: Floats) -> None:
        """Lower the floor where these points have more rounding, or no bound. That of a point on a jump is no limit."""
        least = np.fmax(self.function.at_least(self.inner.project(points)), -np.inf).min(axis=0)
        with self._lock:
            self._probed = np.minimum(self._probed, np.where(self.function.rounds | (least == -np.inf), least, np.inf))


def samples(box: Domains, count: int) -> Floats:
    """The same points each time. Half of them lie on faces of all dimensions, where extremes are often found."""
    rng = np.random.default_rng(0)
    shares = rng.random((count, box.lower.shape[1]))
    faces = shares[::2]
    faces[:] = np.where(rng.random(faces.shape) < 1.2 * rng.random((len(faces), 1)), faces.round(), faces)
    return box.project(box.lower * (1 - shares) + box.upper * shares)
