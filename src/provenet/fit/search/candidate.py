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
_ROUNDING_POINTS = 96
_HOLDS = 0.7  # the shortfall up to which a shape counts as met
_KNEE = 0.5
_SPARSE = 0.0


class Candidate:
    """`error` is the largest share of the allowed error that is used, with `rounding`, its estimated part.

    `work` counts what training has cost, in about seconds but by no clock, so that it is the same in every run.
    """

    def __init__(self, pool: Pool, body: Body, rng: np.random.Generator, watch: Callable[[], None]) -> None:
        self.pool, self.body, self.rng, self.watch = pool, body, rng, watch
        self.work, self.damping, self.strength = 0.0, 1e-3, 0.003
        self._hard = self._bent = np.zeros(0, np.int64)
        self.assess()

    def fork(self, body: Body | None = None) -> "Candidate":
        """A copy that goes its own way."""
        other = copy(self)
        other.rng, other.body, other.work = self.rng.spawn(1)[0], body or self.body, 0.0
        return other

    @property
    def size(self) -> int:
        first = self.body.matrices[0]
        return self.body.size + self.pool.scaling.size + int((first[:, 0] == 0).sum())

    def meets(self, aim: float) -> bool:
        return self.error <= aim and self.shortfall <= _HOLDS

    def assess(self) -> None:
        """Measure the body on the whole pool, and take up the points at which it does worst."""
        pool, body = self.pool, self.body
        self.errors = np.nan_to_num(pool.errors(body), nan=1e150, posinf=1e150)
        self.work += 3e-4 + len(pool) * (body.size + 60) * 4e-10
        self._hard = self._worst(self.errors, self._hard, self._points // 2)
        rows = np.concatenate([np.arange(min(len(pool), _ROUNDING_POINTS)), self._hard[:_ROUNDING_POINTS]])
        charges, self._charge_slopes = pool.rounding(body, rows)
        self.misfit, self.rounding = float(self.errors.max()), float(np.nan_to_num(charges.max(), nan=1e150))
        self.error, self.shortfall = self.misfit + self.rounding, 0.0
        if pool.shapes:
            shortfalls = pool.shapes.shortfalls(body, body.weights)
            self.shortfall = float(shortfalls.max())
            self._bent = self._worst(np.maximum(shortfalls, 0), self._bent, self._points // 2)

    @property
    def _points(self) -> int:
        return int(
            (_POINTS_PER_WEIGHT * self.body.size + 60 * len(self.pool.features)) / math.sqrt(len(self.pool.targets))
        )

    def _worst(self, errors: Floats, earlier: NDArray[np.int64], most: int) -> NDArray[np.int64]:
        """Drawn by a power of their errors: the very worst would all lie in one place."""
        count = min(most // 3 + 1, len(errors))
        shares = errors / max(errors.max(), 1e-300)
        rows = np.flatnonzero(shares > 0.4)
        if len(rows) > count:
            keys = self.rng.standard_exponential(len(rows)) / shares[rows] ** 8
            rows = rows[np.sort(np.argpartition(keys, count)[:count])]
        rows = np.concatenate([[errors.argmax()], rows, earlier])
        return rows[np.sort(np.unique(rows, return_index=True)[1])][:most]

    def descent(self, order: int, pressure: Floats | float = 0.0) -> Descent:
        """`pressure` is further decay: a weight w is worth that times w^2 / 2 of the error."""
        pool, weights = self.pool, self.body.weights
        rows = np.union1d(np.arange(min(len(pool), self._points)), self._hard)
        features, targets, units = pool.take(rows)
        errors = (self.body(features) - targets) * units
        knee = max(_KNEE * float(abs(errors).max()), 0.02)
        squares = (errors / knee) ** 2
        # What the loss gains when all errors grow by a small share, for each such share.
        worth = float(((1 + squares) ** (order - 1) * squares).sum()) + 1e-3
        charged = self._charge_slopes / (abs(weights) + 0.05) / max(self.error, 0.3)
        shapes = None
        if pool.shapes:
            places = self.rng.integers(len(pool.shapes.outputs), size=self._points // 3)
            strength = self.strength * math.sqrt(worth) / max(self.misfit, 1)
            shapes = pool.shapes.take(np.union1d(places, self._bent), strength)
        sparse = _SPARSE / (weights**2 + 1e-3)
        objective = Objective(
            features, targets, units / knee, order, worth * (_DECAY + charged + pressure + sparse), shapes
        )
        return Descent(self.body, objective, self.damping)

    def descend(self, descent: Descent, steps: int) -> None:
        taken, size = descent.run(steps, self.watch), self.body.size
        entries = descent.objective.targets.size
        self.work += taken * (1e-4 + entries * size * (2e-9 + size * 2.5e-11) + size**3 * 2e-11)
        self.body, self.damping = self.body.with_weights(descent.weights), min(descent.damping * 3, 1e-3)

    def train(self, order: int, stages: int, steps: int = 20, aim: float = 0.0) -> None:
        """Train in stages, between which the points are exchanged, and end with the best. Stop on meeting `aim`."""
        best = None
        for _ in range(stages):
            self.descend(self.descent(order), steps)
            self.assess()
            if self.shortfall > _HOLDS:
                self.strength = min(self.strength * 1.5, 1.0)
            if self.meets(aim):
                return
            if best is None or self.demerit <= best[0]:
                best = self.demerit, self.body
        if best is not None and best[1] is not self.body:
            self.body = best[1]
            self.assess()

    @property
    def demerit(self) -> float:
        """The error, with a surcharge where a shape fails."""
        return self.error * (1 + math.log1p(max(self.shortfall - _HOLDS, 0) / max(self.misfit, 1)) / 4)

    def polish(self, aim: float, patience: int = 1) -> bool:
        """Lean ever more on the largest errors, for as long as the aim seems within reach."""
        for order, reach in ((4, 1.9), (8, 1.35), (16, 1.12), *[(16, 1.05)] * patience):
            if self.meets(aim) or self.error > reach * aim:
                break
            before = self.body, self.demerit
            self.train(order, 2 * patience, 15, aim)
            if not self.meets(aim) and self.demerit > before[1]:
                self.body = before[0]
                self.assess()
        return self.meets(aim)
