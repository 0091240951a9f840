"""Candidates of several kinds grow side by side, and the worse ones drop out, until one meets the tolerance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from provenet.fit.search.body import Body, random_body
from provenet.fit.search.candidate import Candidate
from provenet.fit.search.crew import Crew
from provenet.fit.search.growth import grow
from provenet.fit.search.pool import Pool
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.starts import first_bodies, fits_depth
from provenet.fit.search.task import Task

_GROWTH, _FAST_GROWTH = 1.25, 1.45
_FAR = 30  # from this multiple of the tolerance on, growth is fast
_LARGEST = 1200
_FIELD = 500  # the weights of all runners together, once the worse ones drop out
_PATIENCE = 200  # the size up to which a hard function may gain nothing from more weights


class Lap(NamedTuple):
    size: float
    least_error: float  # up to this lap
    rounding: float  # of the runner that led


class Race:
    """`runners` are in order, the best first."""

    def __init__(self, task: Task, pool_of: Callable[[Scaling], Pool], crew: Crew, rng: np.random.Generator) -> None:
        self.task, self.pool_of, self.crew, self.rng = task, pool_of, crew, rng
        self.runners: list[Candidate] = []
        self.laps: list[Lap] = []
        self.size = self.work = 0.0

    @property
    def least_error(self) -> float:
        return self.laps[-1].least_error if self.laps else math.inf

    def start(self, scalings: list[Scaling]) -> None:
        """Afresh, with the smallest bodies."""
        self.runners, self.laps = [], []
        for scaling in scalings:
            bodies = first_bodies(self.task, self.rng)
            pool = self.pool_of(scaling)
            self.runners += [
                self._runner(pool, body) for body in bodies if fits_depth(self.task, scaling, len(body.widths))
            ]
        self.size = min(runner.size for runner in self.runners)

    def affine(self, scaling: Scaling, aim: float) -> Candidate:
        """The best body without a hidden layer, which is all that a line or a power needs."""
        runner = self._runner(
            self.pool_of(scaling), random_body(len(scaling.inputs), [], len(scaling.outputs), (), 0, self.rng)
        )
        runner.damping = 1e-12
        runner.train(1, 2, 6, aim / 100)
        runner.polish(aim)
        return runner

    def _runner(self, pool: Pool, body: Body) -> Candidate:
        return Candidate(pool, body, self.rng.spawn(1)[0], self.crew.watch)

    def advance(self, aim: float) -> None:
        """One lap of growth."""
        if self.laps:
            self._cull()
        growth = _FAST_GROWTH if self.least_error > _FAR else _GROWTH
        self.size = max(self.size * growth, min(runner.size for runner in self.runners) + 1)
        behind = [runner for runner in self.runners if runner.size < self.size]
        for runner in behind:
            runner.work = 0.0
        closest = f"; so far the error is {self.least_error:.3g} times the tolerance" if self.laps else ""
        activity = f"Fitting {self.size:.0f} weights{closest}"
        self.crew.each(lambda runner: grow(runner, self.size, aim), behind, self.size, lambda: activity)
        self.work += sum(runner.work for runner in behind)
        self.runners.sort(key=lambda runner: runner.demerit * (runner.size / self.size) ** 2)
        least = min(self.least_error, *(runner.demerit for runner in self.runners))
        self.laps.append(Lap(self.size, least, self.runners[0].rounding))

    def restate(self) -> None:
        """New samples may show that the errors were larger than they seemed."""
        least = min(runner.demerit for runner in self.runners)
        self.laps = [lap._replace(least_error=max(lap.least_error, least)) for lap in self.laps]

    def _cull(self) -> None:
        """A lap costs about the cube of the size, so fewer and fewer go on."""
        body = self.size - self.runners[0].pool.scaling.size
        if body < 6 * (len(self.task.box) + 2):
            return
        places = int(np.clip(_FIELD / body, 2, 8))
        leaders = [each for each in self.runners[:places] if each.demerit <= 5 * self.runners[0].demerit]
        self.runners = leaders + [leaders[0].fork() for _ in range(min(places, 3) - len(leaders))]

    def stalled(self) -> str | None:
        """Why more growth is not worth it, if it is not."""
        if self.size >= _LARGEST:
            return f"{_LARGEST:,} weights are not enough"
        if not (halves := [lap for lap in self.laps if lap.size <= self.size / 2]):
            return None
        now, half = self.laps[-1], halves[-1]
        gain = half.least_error / now.least_error
        if min(now.rounding, half.rounding) > max(0.8, 0.3 * now.least_error) and gain < 1.5:
            return f"{self.task.precision} rounding takes up too much of it"
        if self.size > min(_PATIENCE, 2 * self.task.samples.values.size + 20) and gain < 1.3:
            return "more weights no longer help"
        # Even if each further doubling gained four times as much as the last.
        if self.size > _PATIENCE and now.least_error > (4 * gain) ** math.log2(_LARGEST / self.size):
            return f"{_LARGEST:,} weights would not be enough"
        return None
