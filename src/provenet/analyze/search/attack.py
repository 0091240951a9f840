"""The search for a counterexample: samples, and projected gradient steps from the best of them."""

from typing import Any

import numpy as np

from provenet.analyze.search.descent import descend, falling_rates
from provenet.analyze.search.question import Found, Question
from provenet.analyze.search.straight_through import attack_jumps
from provenet.numerics.array_types import Floats

_NUMBERS_AT_ONCE = 2**21
_MOST_PASSES = 50_000
_FEW_INPUTS = 30


def attack(question: Question, rng: np.random.Generator, effort: float) -> None:
    """Spend about `effort` multiplications, and raise `Found` if a witness turns up."""
    graph, domain = question.graph, question.domain
    neurons = graph.inputs + graph.neurons + question.goal.clauses.constants.size
    passes = min(effort / (graph.size + 100 * neurons), _MOST_PASSES)
    attack_jumps(question, rng, passes)
    most = max(2, _NUMBERS_AT_ONCE // neurons)

    shares = rng.random((int(np.clip(passes / 3, 2, most)), domain.lower.shape[1]))
    # Half of the points lie on faces of all dimensions, where extremes are often found.
    faces = shares[::2]
    faces[:] = np.where(rng.random(faces.shape) < rng.random((len(faces), 1)) * 1.2, faces.round(), faces)
    shares[0] = 0.5
    points = domain.project(domain.lower * (1 - shares) + domain.upper * shares)
    excess = question.goal.excess(points, graph(points)).max(axis=2)

    steps = int(np.clip(passes / 60, 15, 60))
    starts = int(np.clip(passes / 3 / steps, min(len(question.goal), 9), len(points) * len(question.goal)))
    # Each clause gets its best samples, the likeliest clauses first.
    clauses = np.argsort(excess.min(axis=0))[np.arange(min(starts, most)) % len(question.goal)]
    ranks = np.arange(len(clauses)) // len(question.goal)
    # Among many inputs, short steps all end in the same hollow, which a leap across the box may leave.
    leaps = (rng.random((len(clauses), 1)) < 0.5) & (graph.inputs > _FEW_INPUTS)
    _pursue(question, points[np.argsort(excess, axis=0)[ranks, clauses]], clauses, steps, np.where(leaps, 0.8, 0.25))


def offer(question: Question, points: Floats) -> Floats:
    """Raise `Found` if one of the points leads to a witness. Returns their excesses.

    If the best is within a runtime's rounding of the goal, that raises `TooClose`.
    """
    points = question.domain.project(points)
    excess = question.excess(points)
    if len(excess) and excess.min() <= 0:
        improve(question, points[[excess.argmin()]])
    if len(excess) and question.graph.precisions:
        question.closeness.check(question, points[excess.argmin()], float(excess.min()))
    return excess


def improve(question: Question, points: Floats) -> None:
    """Take short steps from points that seem to meet the goal, and raise `Found` if they lead to a witness."""
    clauses = question.goal.excess(points, question.graph(points)).max(axis=2).argmin(axis=1)
    _pursue(question, points, clauses, 10, 0.01, "branch and bound")


def _pursue(
    question: Question, points: Floats, clauses: np.ndarray, steps: int, rate: Any, method: str = "gradient search"
) -> None:
    """Lower each point's worst constraint. It goes on past zero, since a witness with room survives float32."""
    best, best_points = np.full(len(points), np.inf), points.copy()
    objective, rates = question.goal.clauses[clauses], falling_rates(rate, 0.02, steps)
    question.deadline.check()
    for visit in descend(question.graph, question.domain, objective, points, rates):
        better = visit.values < best
        best[better], best_points[better] = visit.values[better], visit.points[better]
        question.deadline.check()
    for index in np.argsort(best)[:3]:
        if best[index] <= 0 and (witness := question.confirm(best_points[index])) is not None:
            raise Found(witness, method)
