"""Charts that cover a manifold, each with a polynomial in its tangent coordinates, and the proof that they do.

The charts are chosen on a sample of the manifold. The proof then bisects the box of parameters, whose dimension is
that of the manifold, so nothing here grows faster than linearly with the dimension of the space around it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq
from scipy.spatial import KDTree

from provenet.construct.claims.claim import pack, unpack
from provenet.construct.targets.target import Index, Target, indices
from provenet.construct.targets.variation import continuity
from provenet.core.errors import LimitError
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import ONE, Expr, add, multiply, number
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY, TINY, exact

MOST_CHARTS, MOST_SAMPLES, MOST_CELLS = 2_000, 2**20, 2_000_000

# The inner balls cover the manifold. A chart's polynomial must hold on its whole ball, which is larger.
INNER = 0.8
_CLAIMED, _FIT = 0.7, 0.6  # on the sample: the share of the radius that counts as covered, and of the error allowed


@dataclass(frozen=True, eq=False)
class Chart:
    """Where |x - centre|_1 <= radius, f is near a polynomial in u = projection (x - centre), and all |u_i| <= 1."""

    centre: Floats
    radius: float
    projection: Floats
    coefficients: dict[Index, float]

    def to_json(self) -> dict[str, Any]:
        terms = [[list(index), value] for index, value in self.coefficients.items()]
        return {"centre": pack(self.centre), "radius": self.radius, "projection": pack(self.projection), "terms": terms}

    @staticmethod
    def from_json(stored: dict[str, Any], inputs: int, parameters: int, degree: int) -> "Chart":
        """Raises ValueError unless it has these sizes, and its u stay within [-1, 1]."""
        projection, radius = unpack(stored["projection"]).reshape(parameters, inputs), float(stored["radius"])
        terms = {tuple(map(int, index)): float(value) for index, value in stored["terms"]}
        if not all(len(index) == parameters and min(index) >= 0 and sum(index) <= degree for index in terms):
            raise ValueError("no such monomial")
        if not (radius > 0 and exact(float(np.abs(projection).max())) * exact(radius) <= 1):
            raise ValueError("the projection is too long for the radius")
        return Chart(unpack(stored["centre"]).reshape(inputs), radius, projection, terms)


def choose_charts(embedding: list[Expr], f: Target, degree: int, goal: float, density: int) -> list[Chart] | None:
    """Cover `density` points along each axis greedily; None if they are too few to show the charts' errors."""
    m = len(f.box)
    axes = [np.linspace(low, high, density) for low, high in zip(f.inner.lower, f.inner.upper, strict=True)]
    t = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, m)
    x, y = sample(embedding, t), f.sample(t)
    powers = np.array([index for order in range(degree + 1) for index in indices(m, order)])
    tree, uncovered, charts = KDTree(x), np.ones(len(x), bool), []
    radius = whole = float(np.ptp(x, axis=0).sum()) or 1.0
    if whole < 1e-250:
        raise LimitError("the manifold is so small that the weights would overflow; rescale the embedding")

    def fitted(i: int, radius: float) -> tuple[Chart | None, int]:
        near = np.array(tree.query_ball_point(x[i], 1.05 * radius, p=1, return_sorted=True))
        count, near = len(near), near[np.random.default_rng(0).permutation(len(near))[:2000]]
        tangents = np.linalg.svd(x[near] - x[i], full_matrices=len(near) < m)[2][:m]
        projection = tangents / (np.abs(tangents).max(axis=1, keepdims=True) * radius * SAFETY)
        design = (((x[near] - x[i]) @ projection.T)[:, None] ** powers).prod(axis=2)
        c = np.linalg.lstsq(design, y[near], rcond=1e-9)[0]
        chart = Chart(x[i], radius, projection, dict(zip(map(tuple, powers.tolist()), c.tolist(), strict=True)))
        return (chart if np.abs(design @ c - y[near]).max() <= _FIT * goal else None), count

    while uncovered.any():
        first, radius = int(uncovered.argmax()), min(1.5 * radius, 2 * whole)
        while True:
            # Centre the chart as deep in what is uncovered as still reaches the first such point.
            reached = np.array(tree.query_ball_point(x[first], 0.9 * _CLAIMED * radius, p=1, return_sorted=True))
            reached = reached[uncovered[reached]]
            chart, count = fitted(int(reached[np.abs(x[reached] - x[first]).sum(axis=1).argmax()]), radius)
            if count < max(4 * len(powers), 8**m) or radius < 1e-9 * whole:
                return None
            if chart is not None:
                break
            radius /= 1.15
        charts.append(chart)
        uncovered[tree.query_ball_point(chart.centre, _CLAIMED * radius, p=1)] = False
        if len(charts) > MOST_CHARTS / 10 and (expected := len(charts) / (1 - uncovered.mean())) > MOST_CHARTS:
            raise LimitError(
                f"the manifold would need about {expected:,.0f} charts, past the limit of {MOST_CHARTS:,}; "
                "raise tol or the degree"
            )
    return charts


def densities(m: int) -> Iterator[int]:
    density = math.ceil(8192 ** (1 / m))
    while density**m <= MOST_SAMPLES:
        yield density
        density = math.ceil(density * 4 ** (1 / m))


class Prover:
    """Claims about every parameter in the box. They also hold for the points within `tube` of the manifold in l1."""

    def __init__(self, embedding: list[Expr], f: Target, tube: float) -> None:
        self.embedding, self.f, self.tube = embedding, f, tube
        with working_precision():
            self._coordinates = [BatchedFormula(each) for each in embedding]
        self._modulus = None if f.expression else continuity(f)
        self._cells = np.array([f.box.lower]), np.array([f.box.upper])
        for turn in range(10):
            self._cells = _halved(*self._cells, turn)
        self._places = self._enclose(*self._cells)

    def covers(self, charts: list[Chart]) -> bool:
        """Whether each point lies in the inner ball of some chart."""
        lower, upper = self._cells
        for turn in range(40 * len(self.f.box)):
            places = self._enclose(lower, upper)
            for chart in charts:
                outside = ~(self._distances(chart, *places)[1] <= INNER * chart.radius / SAFETY)
                lower, upper, places = lower[outside], upper[outside], (places[0][outside], places[1][outside])
            if not 0 < len(lower) <= MOST_CELLS // 16:
                break
            lower, upper = _halved(lower, upper, turn)
        return not len(lower)

    def error(self, chart: Chart, goal: float) -> float:
        """A bound on |polynomial - f| on the manifold within the chart's ball; infinite if it is not below `goal`."""
        with working_precision():
            difference = BatchedFormula(self._difference(chart))
        # Across the tube each u_i moves by this much, and may leave [-1, 1] by as much.
        step = self.tube / chart.radius
        shift = sum(abs(c) * sum(a) * step * (1 + step) ** sum(a) for a, c in chart.coefficients.items())
        (lower, upper), places, worst = self._cells, self._places, 0.0
        for turn in range(40 * len(self.f.box)):
            nearest, farthest = self._distances(chart, *places)
            near = ~(nearest > chart.radius)
            lower, upper = lower[near], upper[near]
            if len(lower) > MOST_CELLS:
                raise LimitError(f"the proof of one chart needs more than the limit of {MOST_CELLS:,} cells; raise tol")
            at_centre, bounds = self._bounds(difference, lower, upper)
            if (at_centre[farthest[near] <= chart.radius] > goal).any():
                break
            bounds = (bounds + shift) * SAFETY + TINY
            done = bounds <= goal
            worst = max(worst, float(bounds[done].max(initial=0)))
            if done.all():
                return worst
            lower, upper = _halved(lower[~done], upper[~done], turn)
            places = self._enclose(lower, upper)
        return math.inf

    def _difference(self, chart: Chart) -> Expr:
        """The polynomial along the manifold, less f if that is a formula."""
        centre = list(map(exact, chart.centre.tolist()))
        u = []
        for row in chart.projection.tolist():
            weights = list(map(exact, row))
            offset = sum((-w * c for w, c in zip(weights, centre, strict=True)), fmpq(0))
            u.append(add(zip(weights, self.embedding, strict=True), offset))
        terms = [
            (exact(c), multiply((base, power) for base, power in zip(u, index, strict=True) if power))
            for index, c in chart.coefficients.items()
        ]
        return add([*terms, (-ONE, self.f.expression or number(0))])

    def _bounds(self, difference: BatchedFormula, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The size of the error at each cell's centre, and a bound on the cell by the mean value form."""
        centre = np.clip(lower / 2 + upper / 2, lower, upper)
        reach = np.maximum(upper - centre, centre - lower) * SAFETY
        here, anywhere = difference.values(centre, centre), difference.values(lower, upper)
        rise = (abs(difference.gradients(lower, upper)).high * reach).sum(axis=1)
        value, uncertainty = np.zeros((2, len(centre)))
        if self._modulus is not None and len(centre):
            value, uncertainty = self.f.values(centre)
            uncertainty = uncertainty + self._modulus(reach.max(axis=0).tolist())
        at_centre = np.maximum(here.high - value, value - here.low)
        return at_centre, np.fmin(
            at_centre + rise, np.maximum(anywhere.high - value, value - anywhere.low)
        ) + uncertainty

    def _enclose(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        spans = [coordinate.values(lower, upper) for coordinate in self._coordinates]
        return np.column_stack([span.low for span in spans]), np.column_stack([span.high for span in spans])

    def _distances(self, chart: Chart, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest l1 distance from the centre to the tube around each of some boxes."""
        above, below = low - chart.centre, chart.centre - high
        nearest, farthest = np.maximum(np.maximum(above, below), 0), np.maximum(-above, -below)
        return nearest.sum(axis=1) / SAFETY - 2 * self.tube, (farthest.sum(axis=1) + self.tube) * SAFETY


def _halved(lower: Floats, upper: Floats, turn: int) -> tuple[Floats, Floats]:
    axis, count = turn % lower.shape[1], len(lower)
    middle = np.clip(lower[:, axis] / 2 + upper[:, axis] / 2, lower[:, axis], upper[:, axis])
    lower, upper = np.vstack([lower, lower]), np.vstack([upper, upper])
    upper[:count, axis] = lower[count:, axis] = middle
    return lower, upper
