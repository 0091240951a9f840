"""Which scalings suit a task is found out by short trials with a small body."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from provenet.fit.search.body import random_body
from provenet.fit.search.candidate import Candidate
from provenet.fit.search.crew import Crew
from provenet.fit.search.pool import Pool
from provenet.fit.search.scaling import Axis, Scaling
from provenet.fit.search.starts import fits_depth, plain_scaling, rooted_scaling
from provenet.fit.search.task import Task

_SWITCHED = 6  # up to so many inputs, or outputs, each is tried with and without its roots
_RUNNER_UP = 20  # a second scaling goes on if it is within this factor of the best


def best_scalings(
    task: Task, pool_of: Callable[[Scaling], Pool], crew: Crew, rng: np.random.Generator
) -> list[Scaling]:
    """One or two: with or without squares, and with roots on all, none or some of the inputs."""
    plain, rooted = plain_scaling(task), rooted_scaling(task)
    if plain == rooted:
        return [plain]
    inputs, outputs = len(plain.inputs), len(plain.outputs)
    scores: dict[Scaling, float] = {}

    def trial(scaling: Scaling, own: np.random.Generator) -> Candidate:
        body = random_body(inputs, [inputs + 1, 2 + outputs], outputs, (task.activation,) * 2, 0, own)
        return Candidate(replace(pool_of(scaling), shapes=None), body, own, crew.watch)

    def ranked_with(scalings: list[Scaling]) -> list[Scaling]:
        new = [each for each in dict.fromkeys(scalings) if each not in scores and fits_depth(task, each, 1)]
        trials = [trial(each, own) for each in new for own in rng.spawn(2)]
        size = max((each.body.size for each in trials), default=0)
        crew.each(lambda each: each.train(1, 2, 25, 0.3), trials, size, lambda: "Choosing scales")
        for each in trials:
            scores[each.pool.scaling] = min(_score(each), scores.get(each.pool.scaling, math.inf))
        return sorted(scores, key=scores.__getitem__)

    ranked = ranked_with([Scaling(one.inputs, other.outputs) for one in (plain, rooted) for other in (plain, rooted)])
    if 1 < inputs <= _SWITCHED:
        ranked = ranked_with(
            [Scaling(axes, ranked[0].outputs) for axes in _switched(ranked[0].inputs, plain.inputs, rooted.inputs)]
        )
    if 1 < outputs <= _SWITCHED:
        ranked = ranked_with(
            [Scaling(ranked[0].inputs, axes) for axes in _switched(ranked[0].outputs, plain.outputs, rooted.outputs)]
        )
    return [each for each in ranked[:2] if scores[each] <= _RUNNER_UP * scores[ranked[0]]]


def _switched(axes: tuple[Axis, ...], plain: tuple[Axis, ...], rooted: tuple[Axis, ...]) -> list[tuple[Axis, ...]]:
    others = [one if axis == other else other for axis, one, other in zip(axes, plain, rooted, strict=True)]
    return [(*axes[:index], other, *axes[index + 1 :]) for index, other in enumerate(others)]


def _score(trial: Candidate) -> float:
    """The error falls about as the cube of the size, so this compares trials of different sizes."""
    typical = math.sqrt(math.sqrt(np.mean(trial.errors**2)) * trial.misfit) + trial.rounding
    return max(typical, 0.3) * trial.size**3
