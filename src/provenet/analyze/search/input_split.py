"""Branch and bound on the inputs, for domains in which few of them vary.

What has a number for each neuron is worked out on the device, and what has one for each input on the host.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from provenet.analyze.bounds.backward import back_substitute, conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import gradient_magnitudes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective, Tuned, tune
from provenet.analyze.search.attack import offer
from provenet.analyze.search.exact import Part
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, divisible, halve, select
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
    graph, count = question.graph, len(parts["depth"])
    question.branches += count
    domains = replace(question.domain[np.zeros(count, int)], lower=parts["lower"], upper=parts["upper"])
    put, placed = graph.device.put, graph.device.put(domains)
    layers = propagate(graph, placed, known=unpack_sums(graph, put(parts["sums"])), deadline=question.deadline)
    is_open = parts["open"] & ~domains.empty(graph.gamma)[:, None]

    domain_of, clauses = np.nonzero(is_open)
    domain_of = np.ascontiguousarray(domain_of)
    objective = question.goal.objective(put(clauses), put(domain_of), layers[-1], placed, graph.gamma)
    bounds, slopes = host(bound_each(graph, layers, placed, objective, put(domain_of)))
    lower, upper = _clip(domains[domain_of], bounds, slopes, graph.gamma)
    alive = ~(bounds > 0).any(axis=1) & (lower <= upper).all(axis=1)
    domain_of, clauses, objective, bounds = domain_of[alive], clauses[alive], objective[put(alive)], bounds[alive]
    if not len(domain_of):
        return select(parts, slice(0))

    clipped = replace(domains[domain_of], lower=lower[alive], upper=upper[alive])
    mixture = 0.2 / bounds.shape[1] + 0.8 * (np.arange(bounds.shape[1]) == bounds.argmax(axis=1)[:, None])
    options: dict[str, Any] = {"steps": _STEPS, "rates": _RATES, "mixture": put(mixture), "own_domains": True}
    tuned = tune(graph, layers, put(clipped), objective, put(domain_of), **options)
    bound, rows = host((tuned.bound, tuned.rows))
    lower, upper = _clip(clipped, bound[:, None], rows[:, None], graph.gamma)
    alive = ~(bound > 0) & (lower <= upper).all(axis=1)
    if not alive.any():
        return select(parts, slice(0))

    # What is left of a box is the hull of what its clauses leave.
    left = {"lower": np.full_like(domains.lower, np.inf), "upper": np.full_like(domains.upper, -np.inf)}
    np.minimum.at(left["lower"], domain_of[alive], lower[alive])
    np.maximum.at(left["upper"], domain_of[alive], upper[alive])
    left |= {"open": np.zeros_like(is_open), "depth": parts["depth"] + 1}
    left["open"][domain_of[alive], clauses[alive]] = True

    # The worst clause of each box leads the search for a witness and for an axis.
    order = np.flatnonzero(alive)[np.argsort(bound[alive], kind="stable")]
    kept, first = np.unique(domain_of[order], return_index=True)
    worst = order[first]
    sums, noise, unstable, gradients = graph.device.run(_survey, graph, layers, tuned, kept, worst)
    left = select(left, kept) | {"sums": sums}
    corners = np.where(rows[worst] >= 0, lower[worst], upper[worst])
    excess = offer(question, np.vstack([corners, left["lower"] / 2 + left["upper"] / 2]))
    left["priority"] = excess.reshape(2, -1).min(axis=0)
    stuck = (-bound[worst] <= _NOISE * noise) | ~divisible(left).any(axis=1)
    # However small a box across a jump, its bounds hold both sides.
    jumps = any(node.jumps for node in graph.nodes)
    close = (jumps | (left["priority"] < _NOISE * noise)) & (unstable <= _FEW_UNSTABLE)
    keep = _unsettled(question, left, stuck, close | (left["depth"] % _EXACT_EVERY == 0))

    scores = (gradients + np.abs(rows[worst]) / 100) * (left["upper"] - left["lower"])
    return halve(select(left, keep), scores[keep])


def _survey(
    graph: Graph, layers: list[Relaxation], tuned: Tuned, kept: np.ndarray, worst: np.ndarray
) -> tuple[Floats, ...]:
    """For the kept boxes: their sums, the rounding and the gradient of their worst rows, and their unstable neurons."""
    noise: Any = sum(layer.noise(weight[worst], kept) for weight, layer in zip(tuned.weights, layers, strict=True))
    unstable: Any = sum(layer.node.unstable(layer.lower[kept], layer.upper[kept]).sum(axis=1) for layer in layers)
    return pack_sums(layers)[kept], noise, unstable, gradient_magnitudes(graph, layers, tuned.weights[-1][worst], kept)


def bound_each(
    graph: Graph, layers: list[Relaxation], domains: Domains, objective: Objective, domain_of: np.ndarray
) -> tuple[Floats, Floats]:
    """A lower bound on each inequality of each clause, and its weights on the inputs."""
    xp, (count, k) = namespace(domain_of), objective.constants.shape
    each, total = xp.repeat(domain_of, k), xp.copy(objective.constants.reshape(-1))
    rows = back_substitute(graph, layers, xp.copy(objective.values.reshape(count * k, graph.outputs)), each, total)
    if objective.inputs is not None:
        rows += objective.inputs.reshape(rows.shape)
    return conclude(domains, rows, each, total, graph.gamma).reshape(count, k), rows.reshape(count, k, rows.shape[1])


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
        margin = np.nextafter(-bounds - gained * (1 - gamma), np.inf) + 2.0**-500
        reach = np.nextafter(margin[:, :, None] / np.abs(slopes), np.inf)
        rising = np.where(slopes > 0, np.nextafter(low + reach, np.inf), np.inf)
        falling = np.where(slopes < 0, np.nextafter(high - reach, -np.inf), -np.inf)
        low = np.fmax(low, np.fmax.reduce(falling, axis=1, keepdims=True))
        high = np.fmin(high, np.fmin.reduce(rising, axis=1, keepdims=True))
    return low[:, 0], high[:, 0]


def _unsettled(question: Question, parts: Parts, stuck: np.ndarray, worth_a_try: np.ndarray) -> np.ndarray:
    """The parts to halve, after exact arithmetic has had those on which floats are stuck, or likely to be."""
    keep = ~stuck
    for index in np.flatnonzero(stuck | worth_a_try):
        part = Part(parts["lower"][index], parts["upper"][index], unpack_sums(question.graph, parts["sums"][index]))
        if question.settle(question.graph, part, np.flatnonzero(parts["open"][index]), question.deadline):
            keep[index] = False
        elif stuck[index]:
            question.undecided = True
    return keep
