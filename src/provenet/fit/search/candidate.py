"""A body in training: the points that it is trained on, and how far it is from the tolerance."""

import math
from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.typing import NDArray

from provenet.fit.search.body import Body
from provenet.fit.search.pool import Pool
from provenet.fit.search.training import Descent, Objective
from provenet.numerics.array_types import Floats

_POINTS_PER_WEIGHT = 4.0
_DECAY = 1e-5  # a weight w is worth this times w^2 / 2 of the error
_ROUNDING_POINTS = 64
_HOLDS = 0.96  # the shortfall up to which a shape counts as met
_KNEE = 0.5  # the share of the largest error at which the loss turns from a square to a higher power
_HOPELESS = 1e150
# Each order of the loss, and the multiple of the aim from which it may get there.
_POLISHING = ((4, 1.9), (8, 1.35), (16, 1.12))


class Candidate:
    """`error` is the largest share of the allowed error that is used: the `misfit`, and the estimated `rounding`.

    `work` counts what training has cost, in about seconds but by no clock, so that it is the same in every run.
    """

    def __init__(self, pool: Pool, body: Body, rng: np.random.Generator, watch: Callable[[], None]) -> None:
        self.pool, self.body, self.rng, self.watch = pool, body, rng, watch
        self.work, self.damping = 0.0, 1e-3
        self._hard = self._bent = np.zeros(0, np.int64)
        self.assess()

    def fork(self) -> "Candidate":
        """A copy that goes its own way."""
        other = copy(self)
        other.rng, other.work = self.rng.spawn(1)[0], 0.0
        return other

    @property
    def size(self) -> int:
        return self.body.size + self.pool.scaling.size

    @property
    def demerit(self) -> float:
        """The error, or what stands for it where a shape fails."""
        return (
            max(self.error, min(self.shortfall, 1 + math.sqrt(self.shortfall) / 2))
            if self.shortfall > _HOLDS
            else self.error
        )

    def meets(self, aim: float) -> bool:
        return self.error <= aim and self.shortfall <= _HOLDS

    def assess(self) -> None:
        """Measure the body on the whole pool, and take up the points at which it does worst."""
        pool, body = self.pool, self.body
        self.errors, misfit = (np.fmin(each, _HOPELESS) for each in pool.errors(body))
        self.work += 4e-4 + len(pool) * (body.size + 60) * 4e-10
        self._hard = self._worst(self.errors, self._hard)
        self.misfit, self.rounding, self.shortfall = float(misfit), 0.0, 0.0
        self._charge_slopes: Floats | float = 0.0
        if pool.rounding_matters:
            rows = np.concatenate([np.arange(min(len(pool), _ROUNDING_POINTS)), self._hard[:_ROUNDING_POINTS]])
            rounding, self._charge_slopes = pool.rough_rounding(body, rows)
            if self.misfit < max(1.2, 5 * rounding):
                rounding, self.work = pool.charged_rounding(body, rows), self.work + 2e-3
            self.rounding = float(np.fmin(rounding, _HOPELESS))
        self.error = self.misfit + self.rounding
        if pool.shapes:
            shortfalls = np.fmin(pool.shapes.shortfalls(body, body.weights), _HOPELESS)
            self.shortfall, self._bent = float(shortfalls.max()), self._worst(shortfalls, self._bent)
            self.work += 3 * len(shortfalls) * (body.size + 60) * 4e-10

    @property
    def _points(self) -> int:
        inputs, outputs = len(self.pool.features), len(self.pool.targets)
        return int((_POINTS_PER_WEIGHT * self.body.size + 60 * inputs) / math.sqrt(outputs))

    def _worst(self, errors: Floats, earlier: NDArray[np.int64]) -> NDArray[np.int64]:
        """Drawn by a power of their errors, as the very worst would all lie in one place; then the earlier ones."""
        most, worst = self._points // 2, errors.argmax()
        count, rows = most // 3 + 1, np.flatnonzero(errors > 0.4 * errors[worst])
        if len(rows) > count:
            keys = self.rng.standard_exponential(len(rows)) / np.square(
                np.square(np.square(errors[rows] / errors[worst]))
            )
            rows = rows[np.sort(np.argpartition(keys, count)[:count])]
        rows = np.concatenate([[worst], rows, earlier])
        return rows[np.sort(np.unique(rows, return_index=True)[1])][:most]

    def descent(self, order: int, pressure: Floats | float = 0.0) -> Descent:
        """`pressure` is further decay: a weight w is worth that times w^2 / 2 of the error."""
        pool, body, base = self.pool, self.body, min(len(self.pool), self._points)
        features, targets, units = pool.take(np.concatenate([np.arange(base), self._hard[self._hard >= base]]))
        targets, units, values, shapes = targets.ravel(), units.ravel(), body(features).ravel(), None
        if pool.shapes:
            rows = len(pool.shapes.outputs)
            shapes = pool.shapes.take(np.union1d(np.arange(0, rows, 1 + 2 * rows // base), self._bent))
            shortfalls = shapes.shortfalls(body, body.weights)
            # A shape that fails by far would otherwise make the errors count for nothing.
            weight = min(3 * max(self.misfit, 0.8) / max(self.shortfall, 1), 1)
            values, targets = np.concatenate([values, shortfalls]), np.concatenate([targets, 0 * shortfalls])
            units = np.concatenate([units, np.full(len(shortfalls), weight)])
        errors = (values - targets) * units
        knee = max(_KNEE * float(abs(errors).max()), 0.02)
        squares = (errors / knee) ** 2
        # What the loss gains when all errors grow by a small share, for each such share.
        worth = float(((1 + squares) ** (order - 1)).dot(squares)) + 1e-3
        charged = self._charge_slopes / (abs(body.weights) + 0.05) / max(self.error, 0.3)
        decay = worth * (_DECAY + charged + pressure)
        return Descent(body, Objective(features, targets, units / knee, order, decay, shapes), self.damping)

    def descend(self, descent: Descent, steps: int) -> None:
        taken, size = descent.run(steps, self.watch), self.body.size
        entries = descent.objective.targets.size
        overhead = 5e-4 if self.pool.shapes else 1.3e-4
        self.work += taken * (overhead + entries * size * (3e-9 + size * 3e-11) + size**3 * 3e-11)
        self.body, self.damping = self.body.with_weights(descent.weights), min(descent.damping * 3, 1e-3)
        if self.body.widths and (shapes := self.pool.task.hinge_shapes):
            self.body = self.body.with_output_signs({shape.output: shape.sign for shape in shapes})

    def train(self, order: int, stages: int, steps: int = 20, aim: float = 0.0) -> None:
        """Train in stages, between which the points are exchanged, and end with the best. Stop on meeting `aim`."""
        best = None
        for _ in range(stages):
            before = self.demerit
            self.descend(self.descent(order), steps)
            self.assess()
            if self.meets(aim):
                return
            if best is None or self.demerit <= best[0]:
                best = self.demerit, self.body
            if 0.99 * before < self.demerit < 1.01 * before:
                break
        if best is not None and best[1] is not self.body:
            self.body = best[1]
            self.assess()

    def polish(self, aim: float, patience: int = 1) -> bool:
        """Lean ever more on the largest errors, for as long as the aim seems within reach."""
        for order, reach in (*_POLISHING, *[(16, 1.05)] * patience):
            if self.meets(aim) or self.error > reach * aim or self.shortfall > reach**3:
                break
            before = self.body, self.demerit
            self.train(order, 2 * patience, 15, aim)
            if not self.meets(aim) and self.demerit > before[1]:
                self.body = before[0]
                self.assess()
        return self.meets(aim)
