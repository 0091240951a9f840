"""Levenberg-Marquardt steps with geodesic acceleration (Transtrum and Sethna), on a loss near the largest error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from provenet.fit.search.body import Body
from provenet.fit.search.kernels import power_loss
from provenet.fit.search.shape_penalty import ShapePenalty
from provenet.numerics.array_types import Floats

_PROBE = 0.1  # the share of a step at which its curvature is measured
_LEAST_DAMPING, _MOST_DAMPING = 1e-17, 1e3


@dataclass(frozen=True)
class Objective:
    """The sum of `power_loss` over the points, of half of `decay` times each weight squared, and of the shapes' penalty."""

    points: Floats
    targets: Floats
    units: Floats
    order: int
    decay: Floats
    shapes: ShapePenalty | None = None


class Descent:
    """The state of the descent. `damping` is a share of the mean curvature, so it carries over to a like objective."""

    def __init__(self, body: Body, objective: Objective, damping: float) -> None:
        self.body, self.objective, self.damping = body, objective, damping
        self.weights = body.weights
        self.loss, self._outputs, self._scales, self._pulls = self._evaluate(self.weights)
        self._jacobian = np.empty((body.size, *objective.targets.shape))

    def run(self, steps: int, watch: Callable[[], None]) -> int:
        """Take so many steps, or fewer if they gain next to nothing. Returns their number."""
        earlier = self.loss
        for step in range(1, steps + 1):
            watch()
            if not self._step():
                self.damping = 1e-6
                return step
            if step % 6 == 0:
                if self.loss > earlier * (1 - 2e-3 * self.objective.order):
                    return step
                earlier = self.loss
        return steps

    def curvature(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton matrix and the gradient."""
        objective = self.objective
        rows = self.body.jacobian(objective.points, self._scales, self.weights, self._jacobian).reshape(
            self.body.size, -1
        )
        matrix = rows @ rows.T
        gradient = rows @ self._pulls.ravel() + objective.decay * self.weights
        if objective.shapes:
            self._shape_rows, shortfalls = objective.shapes.linearised(self.body, self.weights)
            matrix += self._shape_rows @ self._shape_rows.T
            gradient += self._shape_rows @ shortfalls
        matrix.ravel()[:: len(matrix) + 1] += objective.decay
        return matrix, gradient

    def _evaluate(self, weights: Floats) -> tuple[float, Floats, Floats, Floats]:
        objective = self.objective
        outputs = self.body(objective.points, weights)
        scales, pulls = np.empty(outputs.shape), np.empty(outputs.shape)
        loss = power_loss(outputs, objective.targets, objective.units, objective.order, scales, pulls)
        if objective.shapes:
            loss += objective.shapes.loss(self.body, weights)
        return loss + (objective.decay * weights) @ weights / 2, outputs, scales, pulls

    def _step(self) -> bool:
        matrix, gradient = self.curvature()
        rows, diagonal = self._jacobian.reshape(len(matrix), -1), matrix.diagonal().copy()
        mean = diagonal.sum() / len(diagonal)
        while self.damping < _MOST_DAMPING:
            matrix.ravel()[:: len(matrix) + 1] = diagonal + self.damping * mean
            factor, failed = dpotrf(matrix.T, lower=1, clean=0)
            if not failed:
                velocity = -dpotrs(factor, gradient, lower=1)[0]
                change = self.body(self.objective.points, self.weights + _PROBE * velocity) - self._outputs
                bend = (change * self._scales).ravel() - (_PROBE * velocity) @ rows
                correction = dpotrs(factor, rows @ bend, lower=1)[0] / _PROBE**2
                if correction @ correction <= 0.5 * (velocity @ velocity):
                    weights = self.weights + velocity - correction
                    trial = self._evaluate(weights)
                    if trial[0] < self.loss:
                        self.weights, (self.loss, self._outputs, self._scales, self._pulls) = weights, trial
                        self.damping = max(self.damping / 2.5, _LEAST_DAMPING)
                        return True
            self.damping *= 4
        return False
