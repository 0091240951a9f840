"""Branch and bound on the host for a ReLU network with many unstable neurons, a clause at a time, after probing.

A part has a "phase" for each of those neurons: 1 if it is taken to be active, -1 if dead, and 0 if it is not split.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.condensed import TooLarge
from provenet.analyze.bounds.confirmation import confirmable
from provenet.analyze.bounds.dual_ascent import Ascent, Effort
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.search.attack import offer
from provenet.analyze.search.probing import probed
from provenet.analyze.search.question import Question
from provenet.analyze.search.steering import Steering, Sums
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, select

BATCH = 128
_FEWEST_NEURONS, _MOST_INEQUALITIES = 64, 256
_EFFORT = Effort(steps=6, first_rate=0.3, last_rate=0.1)
# Probing goes on while a round closes this share of the gap.
_WORTHWHILE_GAIN = 0.05

# It runs a search from the first parts, with a step.
Branch = Callable[[Parts, Callable[[Parts], Parts]], None]


class _Linear(Exception):
    """A part has nothing left to split."""


def applies(question: Question, root: Sequence[Relaxation], clauses: NDArray[Any]) -> bool:
    goal = question.goal
    plain = goal.rounded and goal.clauses.inputs is None and question.domain.centre is None
    few = 0 < len(clauses) * goal.clauses.constants.shape[1] <= _MOST_INEQUALITIES
    many = sum(layer.unstable.sum() for layer in root) >= _FEWEST_NEURONS
    return bool(plain and few and many and np.isfinite(root[-1].slack).all() and confirmable(question.graph))


def left_open(
    question: Question, root: Sequence[Relaxation], clauses: NDArray[Any], threads: int, branch: Branch
) -> NDArray[np.bool_]:
    """The clauses that it cannot rule out. They need linear programs, or the network is too large."""
    question.deadline.progress("Condensing the network")
    try:
        steering = Steering(question, root, clauses)
    except TooLarge:
        return np.ones(len(clauses), bool)
    sums, mixtures = steering.sums, steering.mixtures
    found, bounds = steering.bound(sums, mixtures)
    if (is_open := ~(bounds > 0)).sum() > 1:
        sums = probed(steering, sums, found.of(is_open), np.zeros(mixtures.shape[1]), threads)
        bounds = np.maximum(bounds, steering.bound(sums, mixtures)[1])
    is_open = ~(bounds > 0)
    # The worst is the likeliest to have a witness.
    with suppress(_Linear):
        for index in np.argsort(bounds)[: is_open.sum()]:
            question.goal.ruled_out.update(clauses[~is_open].tolist())
            _rule_out_one(steering, sums, mixtures[[index]], threads, branch)
            is_open[index] = False
    return is_open


def _rule_out_one(steering: Steering, sums: Sums, mixture: Floats, threads: int, branch: Branch) -> None:
    (found, bound), before = steering.bound(sums, mixture), -np.inf
    while (1 - _WORTHWHILE_GAIN) * before < bound[0] <= 0:
        _offer(steering.question, found)
        sums, before = probed(steering, sums, found, 0.7 * found.mixture[0], threads), bound[0]
        if (sums.lower > sums.upper).any():
            return
        found, bound = steering.bound(sums, mixture)
    if not bound[0] > 0:
        whole: Parts = {"phases": np.zeros(found.parameters.shape, np.int8), "shortfall": _shortfall(found, bound)}
        branch(whole | _settings(found), partial(_step, steering, sums))


def _step(steering: Steering, whole: Sums, parts: Parts) -> Parts:
    steering.question.branches += len(parts["depth"])
    sums = Sums(np.where(parts["phases"] > 0, 0.0, whole.lower), np.where(parts["phases"] < 0, 0.0, whole.upper))
    found = steering.propose(sums, parts["parameters"], parts["mixture"], _EFFORT)
    parts, is_open = (
        parts | _settings(found) | {"shortfall": parts["shortfall"].copy()},
        np.ones(len(found.bound), bool),
    )
    if len(hopeful := np.flatnonzero(found.bound > parts["shortfall"])):
        bounds = steering.confirm(Sums(sums.lower[hopeful], sums.upper[hopeful]), found.of(hopeful))
        is_open[hopeful], parts["shortfall"][hopeful] = ~(bounds > 0), _shortfall(found.of(hopeful), bounds)
    if not is_open.any():
        return select(parts, is_open)
    found = found.of(is_open)
    _offer(steering.question, found)
    ends: list[Any] = [end[is_open].astype(np.float32) for end in sums]
    return _halves(select(parts, is_open), found, _scores(Sums(*ends), found))


def _settings(found: Ascent) -> Parts:
    return {"parameters": found.parameters, "mixture": found.mixture, "priority": found.bound.astype(float)}


def _shortfall(found: Ascent, bounds: Floats) -> Floats:
    """By how much a proposal must exceed zero to be worth a proof, which also has to cover rounding."""
    return 1.1 * np.maximum(np.where(np.isfinite(bounds), found.bound - bounds, 0), 0)


def _offer(question: Question, found: Ascent) -> None:
    corner = found.corner[[found.bound.argmin()]]
    offer(question, np.where(corner > 0, question.domain.upper, question.domain.lower))


def _scores(sums: Sums, found: Ascent) -> Floats:
    """The geometric mean of the rates at which the two halves' bounds rise; negative for a stable neuron.

    Where the bound takes the chord's value h for relu(z), the dead half takes h away, and the active half h - z.
    """
    (lower, upper), z = sums, np.clip(found.sums, *sums)
    h, height = upper * (z - lower) / (upper - lower), lower * upper / (lower - upper)
    scores = np.maximum(-found.weights, 0) * np.sqrt(abs(h * (h - z))) + 1e-3 * height * abs(found.weights)
    return np.where(sums.unstable, np.fmax(scores, 0), -1)


def _halves(parts: Parts, found: Ascent, scores: Floats) -> Parts:
    every, neurons = np.arange(len(scores)), scores.argmax(axis=1)
    if (scores[every, neurons] < 0).any():
        raise _Linear
    # With these multipliers, a neuron's sum keeps the weight that its lower line gave it.
    weight, slope = np.maximum(found.weights[every, neurons], 0), found.parameters[every, neurons]
    halves = select(parts, every.repeat(2))
    for half, phase, share in ((2 * every, -1, slope), (2 * every + 1, 1, 1 - slope)):
        halves["phases"][half, neurons], halves["parameters"][half, neurons] = phase, weight * share
    halves["depth"] += 1
    return halves
