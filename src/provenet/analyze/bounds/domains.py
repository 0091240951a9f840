"""A batch of input sets: boxes, each of which may be cut down to a ball of the 1-norm or the 2-norm."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.array_loops import loops_for
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace

DUAL_NORM = {1: math.inf, 2: 2, math.inf: 1}


@dataclass(frozen=True)
class Domains(Movable):
    """Arrays of shape (domains, inputs), and radii of shape (domains,)."""

    lower: Floats
    upper: Floats
    centre: Floats | None = None
    radius: Floats | None = None
    norm: float = math.inf

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, chosen: Any) -> "Domains":
        if self.centre is None or self.radius is None:
            return Domains(self.lower[chosen], self.upper[chosen])
        return Domains(self.lower[chosen], self.upper[chosen], self.centre[chosen], self.radius[chosen], self.norm)

    def minimum(self, rows: Floats, domain_of: NDArray[Any], gamma: float) -> Floats:
        """A lower bound on rows . x over each row's domain."""
        least = self._on_box(rows, domain_of, gamma)
        return least if self.centre is None else namespace(rows).maximum(least, self._on_ball(rows, domain_of, gamma))

    def minimiser(self, rows: Floats, domain_of: NDArray[Any]) -> Floats:
        """The point at which that bound is attained: in the box or in the ball, but perhaps not in both."""
        xp = namespace(rows)
        corner = xp.where(rows >= 0, self.lower[domain_of], self.upper[domain_of])
        if self.centre is None or self.radius is None:
            return corner
        point = self.centre[domain_of] - self.radius[domain_of, None] * steepest_direction(rows, self.norm)
        return xp.where(
            (self._on_ball(rows, domain_of, 0.0) > self._on_box(rows, domain_of, 0.0))[:, None], point, corner
        )

    def project(self, points: Floats) -> Floats:
        """A nearby point of the domain for each point, up to rounding. There is one domain, or one for each."""
        xp = namespace(points)
        points = xp.clip(points, self.lower, self.upper)
        if self.centre is None or self.radius is None:
            return points
        return xp.clip(self.centre + into_ball(points - self.centre, self.radius, self.norm), self.lower, self.upper)

    def empty(self, gamma: float) -> NDArray[np.bool_]:
        """The boxes that are proved to miss their ball."""
        if self.centre is None or self.radius is None:
            return np.zeros(len(self), bool)
        offset = np.clip(self.centre, self.lower, self.upper) - self.centre
        return np.linalg.norm(offset, self.norm, axis=1) * (1 - gamma) - loops.PAD > self.radius

    def _on_box(self, rows: Floats, domain_of: NDArray[Any], gamma: float) -> Floats:
        least = namespace(rows).empty(len(rows))
        loops_for(rows).box_minimum(rows, domain_of, self.lower, self.upper, gamma, least)
        return least

    def _on_ball(self, rows: Floats, domain_of: NDArray[Any], gamma: float) -> Floats:
        assert self.centre is not None and self.radius is not None
        terms = rows * self.centre[domain_of]
        # The pad stands for squares that underflow.
        reach = self.radius[domain_of] * (_lengths(rows, DUAL_NORM[self.norm]) + loops.PAD)
        return terms.sum(axis=1) - reach - gamma * (abs(terms).sum(axis=1) + reach)


def boxes(lower: Any, upper: Any) -> Domains:
    return Domains(np.array(lower, np.float64, ndmin=2, order="C"), np.array(upper, np.float64, ndmin=2, order="C"))


def balls(centre: Floats, radius: Floats, norm: float, within: Domains | None = None) -> Domains:
    """The closed balls, less what lies outside the box `within`."""
    reach = radius[:, None]
    lower = np.where(reach > 0, np.nextafter(centre - reach, -np.inf), centre)
    upper = np.where(reach > 0, np.nextafter(centre + reach, np.inf), centre)
    if within is not None:
        lower, upper = np.maximum(lower, within.lower), np.minimum(upper, within.upper)
    around = boxes(lower, upper)
    return around if norm == math.inf else Domains(around.lower, around.upper, centre, radius, norm)


def steepest_direction(gradient: Floats, norm: float) -> Floats:
    """For each row, the unit vector of the norm along which it gains most."""
    xp = namespace(gradient)
    if norm == math.inf:
        return xp.sign(gradient)
    if norm == 2:
        return gradient / xp.maximum(_lengths(gradient, 2), 1e-300)[:, None]
    return xp.sign(gradient) * (xp.arange(gradient.shape[1]) == abs(gradient).argmax(axis=1)[:, None])


def _lengths(rows: Floats, norm: float) -> Floats:
    """Spelled out, so that their rounding is the same in every library."""
    xp = namespace(rows)
    if norm == 2:
        return xp.sqrt((rows * rows).sum(axis=1))
    return abs(rows).sum(axis=1) if norm == 1 else xp.max(abs(rows), axis=1)


def into_ball(offset: Floats, radius: Floats, norm: float) -> Floats:
    """The Euclidean projection of each row on the ball around zero."""
    xp, reach = namespace(offset), radius[:, None]
    if norm == math.inf:
        return xp.clip(offset, -reach, reach)
    if norm == 2:
        return offset * xp.minimum(1, reach / xp.maximum(_lengths(offset, 2)[:, None], 1e-300))
    ordered = -xp.sort(-xp.abs(offset), axis=1)
    threshold = xp.max((ordered.cumsum(axis=1) - reach) / xp.arange(1, offset.shape[1] + 1), axis=1, keepdims=True)
    return xp.sign(offset) * xp.maximum(xp.abs(offset) - xp.maximum(threshold, 0), 0)
