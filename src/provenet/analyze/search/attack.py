"""The search for a counterexample: samples, and projected gradient steps from the best of them."""

import math

import numpy as np

from provenet.analyze.bounds.domains import steepest_direction
from provenet.analyze.search.question import Found, Question
from provenet.numerics.array_types import Floats

_NUMBERS_AT_ONCE = 2**21
_MOST_PASSES = 50_000


def attack(question: Question, rng: np.random.Generator, effort: float) -> None:
    """Spend about `effort` multiplications, and raise `Found` if a witness turns up."""
    stages, domain = question.stages, question.domain
    neurons = stages.network.inputs + sum(stage.width for stage in stages.layers) + question.goal.clauses.constants.size
    passes = min(effort / (stages.network.size + 100 * neurons), _MOST_PASSES)
    most = max(2, _NUMBERS_AT_ONCE // neurons)

    shares = rng.random((int(np.clip(passes / 3, 2, most)), domain.lower.shape[1]))
    # Half of the points lie on faces of all dimensions, where extremes are often found.
    faces = shares[::2]
    faces[:] = np.where(rng.random(faces.shape) < rng.random((len(faces), 1)) * 1.2, faces.round(), faces)
    shares[0] = 0.5
    points = domain.project(domain.lower * (1 - shares) + domain.upper * shares)
    excess = question.goal.excess(points, stages.forward(points)[-1]).max(axis=2)

    steps = int(np.clip(passes / 60, 15, 60))
    starts = int(np.clip(passes / 3 / steps, min(len(question.goal), 9), len(points) * len(question.goal)))
    # Each clause gets its best samples, the likeliest clauses first.
    clauses = np.argsort(excess.min(axis=0))[np.arange(min(starts, most)) % len(question.goal)]
    ranks = np.arange(len(clauses)) // len(question.goal)
    descend(question, points[np.argsort(excess, axis=0)[ranks, clauses]], clauses, steps, 0.25)


def offer(question: Question, points: Floats) -> Floats:
    """Raise `Found` if one of the points leads to a witness. Returns their excesses."""
    points = question.domain.project(points)
    excess = question.excess(points)
    if len(excess) and excess.min() <= 0:
        best = points[[excess.argmin()]]
        clause = question.goal.excess(best, question.stages.forward(best)[-1]).max(axis=2).argmin(axis=1)
        descend(question, best, clause, 10, 0.01, "branch and bound")
    return excess


def descend(
    question: Question, points: Floats, clauses: np.ndarray, steps: int, rate: float, method: str = "gradient search"
) -> None:
    """Lower each point's worst constraint. It goes on past zero, since a witness with room survives float32."""
    stages, domain, objective = question.stages, question.domain, question.goal.clauses[clauses]
    every = np.arange(len(points))
    best, best_points, momentum = np.full(len(points), np.inf), points.copy(), np.zeros_like(points)
    for step in range(steps):
        question.deadline.check()
        sums = stages.forward(points)
        excess = objective.at(points, sums[-1])
        worst = excess.argmax(axis=1)
        better = excess[every, worst] < best
        best[better], best_points[better] = excess[every, worst][better], points[better]

        gradient = stages.gradient(sums, objective.values[every, worst])
        if objective.inputs is not None:
            gradient += objective.inputs[every, worst]
        gradient = np.nan_to_num(gradient / (np.abs(gradient).sum(axis=1, keepdims=True) + 1e-300))
        momentum = 0.5 * momentum + gradient
        if domain.radius is None:
            move = (domain.upper - domain.lower) * steepest_direction(momentum, math.inf)
        else:
            move = 2 * domain.radius[0] * steepest_direction(momentum, 2)
        points = domain.project(points - rate * 0.02 ** (step / steps) * move)
    for index in np.argsort(best)[:3]:
        if best[index] <= 0 and (witness := question.confirm(best_points[index])) is not None:
            raise Found(witness, method)
