"""Levenberg-Marquardt steps with geodesic acceleration (Transtrum and Sethna), on a loss near the largest error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from provenet.fit.search.body import Body, Sweep
from provenet.fit.search.shape_penalty import ShapePenalty
from provenet.numerics.array_types import Floats

_PROBE = 0.1  # the share of a step at which its curvature is measured
_LEAST_DAMPING, _MOST_DAMPING = 1e-20, 1e3
_LEAST_GAIN = 2e-3  # of the error, in six steps


class Objective(NamedTuple):
    """The sum of ((1 + t^2)^order - 1) / (2 order) for t = (values - targets) * units, and of `decay` w^2 / 2.

    So the loss is t^2 / 2 near 0, and a high power further out. The values are the outputs at the points, and then the
    shapes' shortfalls; `targets` and `units` are flat. `order` is a power of 2.
    """

    points: Floats
    targets: Floats
    units: Floats
    order: int
    decay: Floats
    shapes: ShapePenalty | None = None


class _Place(NamedTuple):
    """The objective at some weights. `errors` are its t, `bases` are 1 + t^2, and `powers` are those to its order."""

    weights: Floats
    loss: float
    values: Floats
    sweep: Sweep
    errors: Floats
    bases: Floats
    powers: Floats


class Descent:
    """The state of the descent. `damping` is a share of the mean curvature, so it carries over to a like objective."""

    def __init__(self, body: Body, objective: Objective, damping: float) -> None:
        self.body, self.objective, self.damping = body, objective, damping
        self._here = self._evaluate(body.weights)
        self._jacobian = np.empty((body.size, *self._here.sweep.outputs.shape))

    @property
    def weights(self) -> Floats:
        return self._here.weights

    def run(self, steps: int, watch: Callable[[], None]) -> int:
        """Take so many steps, or fewer if they gain next to nothing. Returns their number."""
        earlier = self._here.loss
        for step in range(1, steps + 1):
            watch()
            if not self._step():
                self.damping = 1e-6
                return step
            if step % 6 == 0:
                if self._here.loss > earlier * (1 - _LEAST_GAIN * self.objective.order):
                    return step
                earlier = self._here.loss
        return steps

    def curvature(self) -> Floats:
        """The Gauss-Newton matrix of the errors alone."""
        rows = self._linearised()[0]
        return rows @ rows.T

    def _linearised(self) -> tuple[Floats, Floats, Floats]:
        """The Jacobian times `scales`; `scales`, the roots of the loss's second derivatives by the values; and `pulls`,
        its first derivatives divided by those."""
        (weights, _, values, sweep, errors, bases, powers), (_, _, units, order, _, shapes) = self._here, self.objective
        scales, pulls, count = units, errors, sweep.outputs.size
        if order > 1:
            first = powers / bases
            roots = np.sqrt(first / bases * ((2 * order - 1) * bases - (2 * order - 2)))
            scales, pulls = roots * units, first * errors / roots
        sweep.fill_jacobian(scales[:count].reshape(sweep.outputs.shape), self._jacobian)
        rows = self._jacobian.reshape(-1, count)
        if shapes:
            scales = np.concatenate([scales[:count], scales[count:] * (values[count:] > 0)])
            rows = np.hstack([rows, shapes.jacobian(self.body, weights, scales[count:])])
        return rows, scales, pulls

    def _at(self, weights: Floats) -> tuple[Floats, Sweep]:
        sweep, shapes = self.body.sweep(self.objective.points, weights), self.objective.shapes
        values = sweep.outputs.ravel()
        return np.concatenate([values, shapes.shortfalls(self.body, weights)]) if shapes else values, sweep

    def _evaluate(self, weights: Floats) -> _Place:
        _, targets, units, order, decay, _ = self.objective
        values, sweep = self._at(weights)
        errors = (values - targets) * units
        powers = bases = errors * errors + 1.0
        for _ in range(order.bit_length() - 1):
            powers = powers * powers
        loss = ((np.add.reduce(powers) - len(powers)) / order + (decay * weights).dot(weights)) / 2
        return _Place(weights, loss, values, sweep, errors, bases, powers)

    def _step(self) -> bool:
        here, decay = self._here, self.objective.decay
        rows, scales, pulls = self._linearised()
        matrix, gradient = rows.dot(rows.T), rows.dot(pulls) + decay * here.weights
        diagonal = matrix.ravel()[:: len(matrix) + 1]
        undamped, mean = diagonal + decay, np.add.reduce(diagonal) / len(matrix)
        while self.damping < _MOST_DAMPING:
            np.add(undamped, self.damping * mean, out=diagonal)
            factor, failed = dpotrf(matrix.T, 1, 0)
            if not failed:
                probe = dpotrs(factor, gradient, 1)[0] * -_PROBE
                bend = (self._at(here.weights + probe)[0] - here.values) * scales - probe.dot(rows)
                correction = dpotrs(factor, rows.dot(bend), 1)[0] / _PROBE
                if correction.dot(correction) <= 0.5 * probe.dot(probe):
                    trial = self._evaluate(here.weights + (probe - correction) / _PROBE)
                    if trial.loss < here.loss:
                        self._here, self.damping = trial, max(self.damping / 2.5, _LEAST_DAMPING)
                        return True
            self.damping *= 4
        return False
