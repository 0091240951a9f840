"""Levenberg-Marquardt steps with geodesic acceleration (Transtrum and Sethna), on a loss near the largest error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from provenet.fit.search.body import Body
from provenet.fit.search.kernels import power_loss
from provenet.fit.search.shape_penalty import ShapePenalty
from provenet.numerics.array_types import Floats

_PROBE = 0.1  # the share of a step at which its curvature is measured
_LEAST_DAMPING, _MOST_DAMPING = 1e-20, 1e3
_LEAST_GAIN = 2e-3  # of the error, in six steps


class Objective(NamedTuple):
    """The sum of `power_loss` over the outputs at the points and the shapes' shortfalls, and `decay` w^2 / 2.

    `targets` and `units` are flat, with the shortfalls' entries last.
    """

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
        self.loss, self._values, self._scales, self._pulls = self._evaluate(self.weights)
        self._jacobian = np.empty((body.size, len(body.matrices[-1]), objective.points.shape[1]))

    def run(self, steps: int, watch: Callable[[], None]) -> int:
        """Take so many steps, or fewer if they gain next to nothing. Returns their number."""
        earlier = self.loss
        for step in range(1, steps + 1):
            watch()
            if not self._step():
                self.damping = 1e-6
                return step
            if step % 6 == 0:
                if self.loss > earlier * (1 - _LEAST_GAIN * self.objective.order):
                    return step
                earlier = self.loss
        return steps

    def curvature(self) -> tuple[Floats, Floats]:
        """The Gauss-Newton matrix of the errors alone, and the rows that it is the square of."""
        objective, body, count = self.objective, self.body, self._jacobian[0].size
        scales = self._scales[:count].reshape(self._jacobian.shape[1:])
        rows = body.jacobian(objective.points, scales, self.weights, self._jacobian).reshape(-1, count)
        if objective.shapes:
            self._scales[count:] *= self._values[count:] > 0
            rows = np.hstack([rows, objective.shapes.jacobian(body, self.weights, self._scales[count:])])
        return rows @ rows.T, rows

    def _at(self, weights: Floats) -> Floats:
        values, shapes = self.body(self.objective.points, weights).ravel(), self.objective.shapes
        return np.concatenate([values, shapes.shortfalls(self.body, weights)]) if shapes else values

    def _evaluate(self, weights: Floats) -> tuple[float, Floats, Floats, Floats]:
        _, targets, units, order, decay, _ = self.objective
        values = self._at(weights)
        scales, pulls = np.empty(len(values)), np.empty(len(values))
        return power_loss(values, targets, units, order, weights, decay, scales, pulls), values, scales, pulls

    def _step(self) -> bool:
        (matrix, rows), decay = self.curvature(), self.objective.decay
        gradient = rows.dot(self._pulls) + decay * self.weights
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        undamped, mean = diagonal + decay, matrix.trace() / len(matrix)
        while self.damping < _MOST_DAMPING:
            np.add(undamped, self.damping * mean, out=diagonal)
            factor, failed = dpotrf(matrix.T, 1, 0)
            if not failed:
                probe = dpotrs(factor, gradient, 1)[0] * -_PROBE
                bend = (self._at(self.weights + probe) - self._values) * self._scales - probe.dot(rows)
                correction = dpotrs(factor, rows.dot(bend), 1)[0] / _PROBE
                if correction.dot(correction) <= 0.5 * probe.dot(probe):
                    weights = self.weights + (probe - correction) / _PROBE
                    trial = self._evaluate(weights)
                    if trial[0] < self.loss:
                        self.weights, (self.loss, self._values, self._scales, self._pulls) = weights, trial
                        self.damping = max(self.damping / 2.5, _LEAST_DAMPING)
                        return True
            self.damping *= 4
        return False
