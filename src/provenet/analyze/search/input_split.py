"""Branch and bound on the inputs, for domains in which few of them vary.

What has a number for each neuron is worked out on the device, and what has one for each input on the host.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import gradient_magnitudes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation, back_substitute, conclude
from provenet.analyze.bounds.stages import Stages
from provenet.analyze.bounds.tuning import Objective, Tuned, tune
from provenet.analyze.search.attack import offer
from provenet.analyze.search.exact import Part
from provenet.analyze.search.frontier import Parts, select
from provenet.analyze.search.halving import divisible, halve, pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import host, namespace

_STEPS = 4
_RATES = (0.5, 0.2)

# Exact arithmetic takes a part whose bound is within so many rounding allowances of zero, one that has a point as
# close and few unstable neurons, and any part after every so many splits.
_NOISE = 4
_FEW_UNSTABLE = 8
_EXACT_EVERY = 60


def first_parts(question: Question, layers: list[Relaxation], clauses: np.ndarray) -> Parts:
    is_open = np.zeros((1, len(question.goal)), bool)
    is_open[0, clauses] = True
    box = {"lower": question.domain.lower, "upper": question.domain.upper}
    return {**box, "sums": pack_sums(layers), "open": is_open, "priority": np.zeros(1), "depth": np.zeros(1, int)}


def step(question: Question, parts: Parts) -> Parts:
    """Bound the boxes, cut off what is proved of each, and halve the rest."""
    stages, count = question.stages, len(parts["depth"])
    question.branches += count
    domains = replace(question.domain[np.zeros(count, int)], lower=parts["lower"], upper=parts["upper"])
    put, placed = stages.device.put, stages.device.put(domains)
    layers = propagate(stages, placed, known=unpack_sums(stages, put(parts["sums"])), deadline=question.deadline)
    is_open = parts["open"] & ~domains.empty(stages.gamma)[:, None]

    owners, clauses = np.nonzero(is_open)
    owners = np.ascontiguousarray(owners)
    objective = question.goal.objective(put(clauses), put(owners), layers[-1], placed, stages.gamma)
    bounds, slopes = host(bound_each(stages, layers, placed, objective, put(owners)))
    lower, upper = _clip(domains[owners], bounds, slopes, stages.gamma)
    alive = ~(bounds > 0).any(axis=1) & (lower <= upper).all(axis=1)
    owners, clauses, objective, bounds = owners[alive], clauses[alive], objective[put(alive)], bounds[alive]
    if not len(owners):
        return select(parts, slice(0))

    clipped = replace(domains[owners], lower=lower[alive], upper=upper[alive])
    mixture = 0.2 / bounds.shape[1] + 0.8 * (np.arange(bounds.shape[1]) == bounds.argmax(axis=1)[:, None])
    options: dict[str, Any] = {"steps": _STEPS, "rates": _RATES, "mixture": put(mixture), "own_domains": True}
    tuned = tune(layers, put(clipped), objective, put(owners), stages.gamma, **options)
    bound, rows = host((tuned.bound, tuned.rows))
    lower, upper = _clip(clipped, bound[:, None], rows[:, None], stages.gamma)
    alive = ~(bound > 0) & (lower <= upper).all(axis=1)
    if not alive.any():
        return select(parts, slice(0))

    # What is left of a box is the hull of what its clauses leave.
    left = {"lower": np.full_like(domains.lower, np.inf), "upper": np.full_like(domains.upper, -np.inf)}
    np.minimum.at(left["lower"], owners[alive], lower[alive])
    np.maximum.at(left["upper"], owners[alive], upper[alive])
    left |= {"open": np.zeros_like(is_open), "depth": parts["depth"] + 1}
    left["open"][owners[alive], clauses[alive]] = True

    # The worst clause of each box leads the search for a witness and for an axis.
    order = np.flatnonzero(alive)[np.argsort(bound[alive], kind="stable")]
    kept, first = np.unique(owners[order], return_index=True)
    worst = order[first]
    sums, noise, unstable, gradients = stages.device.run(_survey, layers, tuned, kept, worst, stages.gamma)
    left = select(left, kept) | {"sums": sums}
    corners = np.where(rows[worst] >= 0, lower[worst], upper[worst])
    excess = offer(question, np.vstack([corners, left["lower"] / 2 + left["upper"] / 2]))
    left["priority"] = excess.reshape(2, -1).min(axis=0)
    stuck = (-bound[worst] <= _NOISE * noise) | ~divisible(left).any(axis=1)
    # However small a box across a jump, its bounds hold both sides.
    jumps = any(stage.jumps for stage in stages.layers)
    close = (jumps | (left["priority"] < _NOISE * noise)) & (unstable <= _FEW_UNSTABLE)
    keep = _unsettled(question, left, stuck, close | (left["depth"] % _EXACT_EVERY == 0))

    scores = (gradients + np.abs(rows[worst]) / 100) * (left["upper"] - left["lower"])
    return halve(select(left, keep), scores[keep])


def _survey(
    layers: list[Relaxation], tuned: Tuned, kept: np.ndarray, worst: np.ndarray, gamma: float
) -> tuple[Floats, ...]:
    """For the kept boxes: their sums, the rounding and the gradient of their worst rows, and their unstable neurons."""
    noise: Any = sum(layer.noise(weight[worst], kept) for weight, layer in zip(tuned.weights, layers, strict=True))
    unstable: Any = sum(layer.stage.unstable(layer.lower[kept], layer.upper[kept]).sum(axis=1) for layer in layers)
    return pack_sums(layers)[kept], noise, unstable, gradient_magnitudes(layers, tuned.weights[-1][worst], kept, gamma)


def bound_each(
    stages: Stages, layers: list[Relaxation], domains: Domains, objective: Objective, owners: np.ndarray
) -> tuple[Floats, Floats]:
    """A lower bound on each inequality of each clause, and its weights on the inputs."""
    xp, (count, k) = namespace(owners), objective.constants.shape
    each, total = xp.repeat(owners, k), xp.copy(objective.constants.reshape(-1))
    rows = back_substitute(layers, xp.copy(objective.values.reshape(count * k, stages.network.outputs)), each, total)
    if objective.inputs is not None:
        rows += objective.inputs.reshape(rows.shape)
    return conclude(domains, rows, each, total, stages.gamma).reshape(count, k), rows.reshape(count, k, rows.shape[1])


def _clip(domains: Domains, bounds: Floats, slopes: Floats, gamma: float) -> tuple[Floats, Floats]:
    """The box around the points at which no linear bound is positive.

    A bound grows from its least corner by |slope| for each unit along an axis, so it allows only so long a way.
    """
    lower, upper = domains.lower, domains.upper
    if domains.centre is not None:
        return lower, upper
    low, high = lower[:, None], upper[:, None]
    for _ in range(2 if bounds.shape[1] > 1 else 1):
        gained = (np.abs(slopes) * np.where(slopes > 0, low - lower[:, None], upper[:, None] - high)).sum(axis=2)
        room = np.nextafter(-bounds - gained * (1 - gamma), np.inf) + 2.0**-500
        way = np.nextafter(room[:, :, None] / np.abs(slopes), np.inf)
        rising = np.where(slopes > 0, np.nextafter(low + way, np.inf), np.inf)
        falling = np.where(slopes < 0, np.nextafter(high - way, -np.inf), -np.inf)
        low = np.fmax(low, np.fmax.reduce(falling, axis=1, keepdims=True))
        high = np.fmin(high, np.fmin.reduce(rising, axis=1, keepdims=True))
    return low[:, 0], high[:, 0]


def _unsettled(question: Question, parts: Parts, stuck: np.ndarray, worth_a_try: np.ndarray) -> np.ndarray:
    """The parts to halve, after exact arithmetic has had those on which floats are stuck, or likely to be."""
    keep = ~stuck
    for index in np.flatnonzero(stuck | worth_a_try):
        part = Part(parts["lower"][index], parts["upper"][index], unpack_sums(question.stages, parts["sums"][index]))
        if question.settle(question.stages, part, np.flatnonzero(parts["open"][index]), question.deadline):
            keep[index] = False
        elif stuck[index]:
            question.undecided = True
    return keep
