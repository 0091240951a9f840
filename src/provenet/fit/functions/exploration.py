"""Where a function is sampled: all over its domain, then where it is steepest, then where a network is worst."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.spatial import KDTree

from provenet.construct.tables.band import Band
from provenet.core.printing import format_down
from provenet.fit.functions.calls import Function
from provenet.fit.proof.problem import Problem
from provenet.fit.sampling import domain_points, points_around
from provenet.numerics.array_types import Floats, Integers

_CLIFFS, _BISECTIONS = 12, 48
_ROUNDS = 4
# Places that are followed up lie at least this share of the box apart.
_APART = 0.04
_CANDIDATES = 1000
_DECADES = 100  # the ratio of an input's ends from which distances along it are those of its logarithm

# From points and the function's values there to a network's errors, with a column for each output.
Errors: TypeAlias = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class Explorer:
    """`domain` serves for its box and its condition. `batch` is how many calls one look at the domain may take."""

    function: Function
    domain: Problem
    batch: int
    rng: np.random.Generator

    def scatter(self) -> None:
        self.function(domain_points(self.domain, self.batch, self.rng))

    def follow_cliffs(self, band: Band) -> None:
        """Halve the steps between neighbours where they are steepest. One that never shrinks is refused as a jump."""
        data = self.function.samples()
        x = data.inputs
        gaps, others = self._neighbours(x)
        slopes = _steps(data.targets, band, others) / (gaps + 1e-200)
        for row in self._peaks(x, slopes.max(axis=1), min(_CLIFFS, 1 + self.batch // 100)):
            self._bisect(x[row], x[others[row, slopes[row].argmax()]], band)

    def fill_steps(self, band: Band) -> None:
        """Sample where neighbours differ the most."""
        for _ in range(_ROUNDS):
            data = self.function.samples()
            others = self._neighbours(data.inputs)[1]
            self._around(data.inputs, others, _steps(data.targets, band, others).max(axis=1))

    def fill_in(self, errors: Errors) -> None:
        """Sample where the error would be largest if it changed as much again as it does between neighbours."""
        for _ in range(_ROUNDS):
            data = self.function.samples()
            others, own = self._neighbours(data.inputs)[1], errors(data.inputs, data.targets)
            self._around(
                data.inputs, others, (np.abs(own) + np.abs(own[others] - own[:, None]).max(axis=1)).max(axis=1)
            )

    def climb(self, errors: Errors) -> None:
        """Sample ever closer to the peaks of the error."""
        for _ in range(_ROUNDS):
            data = self.function.samples()
            heights = np.abs(errors(data.inputs, data.targets)).max(axis=1)
            peaks = self._peaks(data.inputs, heights, 2 + self.batch // 200)
            self.function(points_around(self.domain, data.inputs[peaks], self.rng))

    def _neighbours(self, points: Floats) -> tuple[Floats, Integers]:
        """The distances to some of each point's nearest ones, and their numbers. A lone point is its own neighbour."""
        scaled, inputs = self._scaled(points), points.shape[1]
        ranks = range(min(2, len(points)), min(2 * inputs + 4, len(points)) + 1)
        # With many inputs, the exact neighbours take long to find.
        gaps, others = KDTree(scaled).query(scaled, ranks, 0.0 if inputs <= 3 else 2.0)
        return np.asarray(gaps), np.asarray(others)

    def _around(self, points: Floats, others: Integers, promise: Floats) -> None:
        """A new point near each of the most promising, toward a neighbour or away from it."""
        rows = np.argsort(-promise, kind="stable")[: self.batch // 8]
        steps = points[others[rows, self.rng.integers(0, others.shape[1], len(rows))]] - points[rows]
        new = points[rows] + steps * self.rng.uniform(-1, 1, (len(rows), 1))
        new, where = np.clip(new, self.domain.box.lower, self.domain.box.upper), self.domain.where
        self.function(new if where is None else new[where.holds_at(new)])

    def _bisect(self, start: Floats, end: Floats, band: Band) -> None:
        for _ in range(_BISECTIONS):
            points = np.array([start, start / 2 + end / 2, end])
            if self.domain.where is not None and not self.domain.where.holds_at(points).all():
                return
            values = self.function(points)
            room = band.allowed(values) / (2 if band.side else 1)
            steps = np.abs(np.diff(values, axis=0))
            factors = steps / (room[1:] + room[:-1])
            half, output = np.unravel_index(factors.argmax(), factors.shape)
            if factors[half, output] <= 1:
                return
            start, end = points[half], points[half + 1]
        names = self.function.outputs
        raise band.widened(1.1 * float(factors.max())).offered(
            f"{names[output]} jumps by {format_down(steps[half, output])} at {self.function.place([*start], 6)}, "
            "or is noisy, and a network is continuous; leave a strip around a jump out with `where=`",
            names,
            "would also pass this place",
        )

    def _peaks(self, points: Floats, heights: Floats, count: int) -> Integers:
        """The highest point, then the highest of those that are not near it, and so on."""
        left, chosen = np.argsort(-np.nan_to_num(heights, nan=np.inf), kind="stable")[:_CANDIDATES], list[int]()
        scaled = self._scaled(points[left])
        while len(left) and len(chosen) < count:
            chosen.append(left[0])
            far = np.abs(scaled - scaled[0]).max(axis=1) > _APART
            left, scaled = left[far], scaled[far]
        return np.array(chosen)

    def _scaled(self, points: Floats) -> Floats:
        box = self.domain.box
        both = np.vstack([box.lower, box.upper, points])
        for column in both.T:
            near, far = sorted(np.abs(column[:2]))
            if (column[0] > 0 or column[1] < 0) and far > _DECADES * near:
                column[:] = np.log(np.abs(column))
        return np.asarray((both[2:] - both[0]) / np.where(both[0] != both[1], both[1] - both[0], 1.0))


def _steps(values: Floats, band: Band, others: Integers) -> Floats:
    """From each sample to each of its neighbours, as multiples of what the tolerance bridges."""
    allowed = band.allowed(values)
    return np.asarray((np.abs(values[others] - values[:, None]) / (allowed[others] + allowed[:, None])).max(axis=2))
