"""Candidates of several kinds grow side by side, and the worse ones drop out, until one meets the tolerance."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from provenet.fit.search.body import random_body
from provenet.fit.search.candidate import Candidate
from provenet.fit.search.crew import Crew
from provenet.fit.search.growth import grow
from provenet.fit.search.pool import Pool
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.starts import first_bodies, plain_scaling, rooted_scaling
from provenet.fit.search.task import Task

_GROWTH = 1.25
_LARGEST = 1200
_LANES = 600


class Race:
    def __init__(self, task: Task, pool_of: Callable[[Scaling], Pool], crew: Crew, rng: np.random.Generator) -> None:
        self.task, self.pool_of, self.crew, self.rng = task, pool_of, crew, rng
        self.runners: list[Candidate] = []
        self.history: list[tuple[float, float]] = []  # the size, and the least error so far
        self.size = self.work = 0.0

    @property
    def least_error(self) -> float:
        return self.history[-1][1] if self.history else math.inf

    def start(self) -> None:
        for scaling in self._scalings():
            pool = self.pool_of(scaling)
            for body in first_bodies(self.task, self.rng):
                if self._fits_depth(scaling, len(body.activations)):
                    self.runners.append(Candidate(pool, body, self.rng.spawn(1)[0], self.crew.watch))
        self.size = min(runner.size for runner in self.runners)

    def _fits_depth(self, scaling: Scaling, depth: int) -> bool:
        return self.task.max_depth is None or scaling.leading + depth + scaling.trailing <= self.task.max_depth

    def _scalings(self) -> list[Scaling]:
        """The two that do best in a short trial: with or without squares, and with roots on all, none or some inputs."""
        plain, rooted = plain_scaling(self.task), rooted_scaling(self.task)
        scores: dict[Scaling, float] = {}

        def score(scalings: list[Scaling]) -> list[Scaling]:
            new = [each for each in dict.fromkeys(scalings) if each not in scores and self._fits_depth(each, 1)]
            inputs, outputs, names = len(plain.inputs), len(plain.outputs), (self.task.activation,) * 2
            trials = [
                Candidate(
                    self.pool_of(each),
                    random_body(inputs, [inputs + 1, 2 + outputs], outputs, names, 0, rng),
                    rng,
                    self.crew.watch,
                )
                for each in new
                for rng in self.rng.spawn(2)
            ]
            self.crew.each(lambda trial: trial.train(1, 2, 25, 0.3), trials, lambda: "Choosing scales")
            for trial in trials:
                typical = (
                    math.sqrt(float(np.mean(np.minimum(trial.errors, 1e100) ** 2)) * trial.misfit) + trial.rounding
                )
                # The error falls about as the cube of the size.
                merit = max(typical, 0.3) * trial.size**3
                scores[trial.pool.scaling] = min(merit, scores.get(trial.pool.scaling, math.inf))
            return sorted(scores, key=scores.__getitem__)

        if plain == rooted:
            return [plain]
        ranked = score([Scaling(one.inputs, other.outputs) for one in (plain, rooted) for other in (plain, rooted)])
        for side in ("inputs", "outputs"):
            pairs = list(zip(getattr(plain, side), getattr(rooted, side), strict=True))
            if 1 < len(pairs) <= 6:
                axes = getattr(ranked[0], side)
                switched = [(*axes[:i], pair[axes[i] == pair[0]], *axes[i + 1 :]) for i, pair in enumerate(pairs)]
                ranked = score([replace(ranked[0], **{side: each}) for each in switched])
        return (
            [each for each in ranked[:2] if scores[each] <= 20 * scores[ranked[0]]]
            if scores[ranked[0]] < math.inf
            else [plain]
        )

    def advance(self, aim: float) -> None:
        """One round of growth."""
        self.size = max(self.size * _GROWTH, min(runner.size for runner in self.runners) + 1)
        if self.history:
            self._cull()
        behind = [runner for runner in self.runners if runner.size < self.size]
        for runner in behind:
            runner.work = 0.0
        closest = f", error {self.least_error:.3g} times the tolerance" if self.history else ""
        self.crew.each(
            lambda runner: grow(runner, self.size, aim), behind, lambda: f"Fitting {self.size:.0f} weights{closest}"
        )
        self.work += sum(runner.work for runner in behind)
        self.runners.sort(key=lambda runner: runner.demerit * (runner.size / self.size) ** 2)
        self.history.append((self.size, min(self.least_error, *(runner.demerit for runner in self.runners))))

    def _cull(self) -> None:
        """A round costs about the cube of the size, so fewer and fewer go on."""
        body = self.size - self.runners[0].pool.scaling.size
        if body < 8 * (len(self.task.box) + 2):
            return
        places = int(np.clip(_LANES / body, 2, 8))
        leaders = [each for each in self.runners[:places] if each.demerit <= 5 * self.runners[0].demerit]
        self.runners = leaders + [leaders[0].fork() for _ in range(min(places, 4) - len(leaders))]

    def stalled(self) -> str | None:
        """Why more growth is not worth it, if it is not."""
        if not self.history:
            return None
        if self.size >= _LARGEST:
            return f"{_LARGEST:,} weights are not enough"
        half = [error for size, error in self.history if size <= self.size / 2]
        values = self.task.samples.values.size
        if half and self.size > min(150, 2 * values + 20) and self.least_error > 0.75 * half[-1]:
            return "more weights no longer help"
        return None
