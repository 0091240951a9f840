"""Branch and bound on the inputs, for domains in which few of them vary.

The parts stay on the graph's device. The host sees points that may be witnesses, and parts for exact arithmetic.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from provenet.analyze.bounds import forward
from provenet.analyze.bounds.backward import back_substitute, conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import gradient_magnitudes
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.second_order import second_order
from provenet.analyze.bounds.tuning import Objective, Tuned, tune
from provenet.analyze.search.attack import offer
from provenet.analyze.search.exact import Part
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, batch_size, divisible, halve, select
from provenet.numerics.devices.device import host, minimum_at, namespace

_STEPS = 4
_RATES = (0.5, 0.2)
_HASTY_INPUTS, _HASTY_DEPTH_PER_INPUT = 2, 10

# Exact arithmetic takes a part whose bound is within so many rounding allowances of zero, one that has a point as
# close and few unstable neurons, and any part after every so many splits.
_NOISE = 4
_FEW_UNSTABLE = 8
_EXACT_EVERY = 60
# A GPU bounds so many boxes as fast as one. Fewer are halved up to so many times more, which saves whole steps.
_FREE_BOXES, _MORE_HALVINGS = 8192, 3


def first_parts(question: Question, layers: list[Relaxation], clauses: np.ndarray) -> Parts:
    is_open = np.zeros((1, len(question.goal)), bool)
    is_open[0, clauses] = True
    box = {"lower": question.domain.lower, "upper": question.domain.upper}
    return {**box, "sums": pack_sums(layers), "open": is_open, "priority": np.zeros(1), "depth": np.zeros(1, int)}


def hasty_depth(question: Question, root: list[Relaxation], clauses: np.ndarray) -> int:
    """Down to which depth more splits cost less than backward passes for the neurons.

    That takes very few inputs, and a forward pass that at least comes close at a point.
    """
    graph, domain, inputs = question.graph, question.domain, int(forward.varying(question.domain).sum())
    if inputs > _HASTY_INPUTS or not forward.pays(graph, domain, [(layer.lower, layer.upper) for layer in root]):
        return 0
    centre, domain_of = domain.lower / 2 + domain.upper / 2, np.zeros(len(clauses), np.intp)
    layers = propagate(graph, point := Domains(centre, centre), deadline=question.deadline, hasty=True)
    objective = question.goal.objective(clauses, domain_of, layers[-1], point, graph.gamma)
    values = objective.at(centre[domain_of], graph(centre)[domain_of]).max(axis=1)
    close = bound_each(graph, layers, point, objective, domain_of)[0].max(axis=1) > 0.9 * values
    return _HASTY_DEPTH_PER_INPUT * inputs * bool(close.all())


def step(question: Question, parts: Parts, hasty_depth: int = 0) -> Parts:
    """Bound the boxes, cut off what is proved of each, and halve the rest."""
    hasty = bool(parts["depth"].min() < hasty_depth)
    graph, count = question.graph, len(parts["depth"])
    question.branches += count
    xp, put, parts = graph.device.xp, graph.device.put, graph.device.put(parts)
    domains = replace(put(question.domain)[xp.zeros(count, int)], lower=parts["lower"], upper=parts["upper"])
    known = unpack_sums(graph, parts["sums"])
    layers = propagate(graph, domains, known=known, deadline=question.deadline, hasty=hasty)
    is_open = parts["open"]
    if domains.centre is not None:
        is_open = is_open & put(~host(domains).empty(graph.gamma)[:, None])

    domain_of, clauses = xp.nonzero(is_open)
    domain_of = xp.ascontiguousarray(domain_of)
    objective = question.goal.objective(clauses, domain_of, layers[-1], domains, graph.gamma)
    if (curved := second_order(graph, domains, layers)) is not None and len(domain_of):
        bounds, slopes = curved.bound_each(objective, domain_of)
    else:
        bounds, slopes = bound_each(graph, layers, domains, objective, domain_of)
    lower, upper = clipped_by(domains[domain_of], bounds, slopes, graph.gamma)
    alive = xp.flatnonzero(~(bounds > 0).any(axis=1) & (lower <= upper).all(axis=1))
    domain_of, clauses, objective, bounds = domain_of[alive], clauses[alive], objective[alive], bounds[alive]
    if not len(domain_of):
        return select(parts, slice(0))

    clipped = replace(domains[domain_of], lower=lower[alive], upper=upper[alive])
    mixture = 0.2 / bounds.shape[1] + xp.where(xp.arange(bounds.shape[1]) == bounds.argmax(axis=1)[:, None], 0.8, 0.0)
    options: dict[str, Any] = {"rates": _RATES, "mixture": mixture, "own_domains": True}
    tuned = tune(graph, layers, clipped, objective, domain_of, steps=0 if hasty else _STEPS, **options)
    bound, rows = tuned.bound, tuned.rows
    lower, upper = clipped_by(clipped, bound[:, None], rows[:, None], graph.gamma)
    alive = xp.flatnonzero(~(bound > 0) & (lower <= upper).all(axis=1))
    if not len(alive):
        return select(parts, slice(0))

    # What is left of a box is the hull of what its clauses leave.
    least, negated_most = xp.full((2, *domains.lower.shape), np.inf)
    minimum_at(least, domain_of[alive], lower[alive])
    minimum_at(negated_most, domain_of[alive], -upper[alive])
    left = {"lower": least, "upper": -negated_most, "open": xp.zeros_like(is_open), "depth": parts["depth"] + 1}
    left["open"][domain_of[alive], clauses[alive]] = True

    # The worst clause of each box leads the search for a witness and for an axis.
    order, first = alive[xp.argsort(bound[alive], stable=True)], xp.full(count, len(alive), int)
    minimum_at(first, domain_of[order], xp.arange(len(alive)))
    kept = xp.flatnonzero(first < len(alive))
    worst = order[first[kept]]
    sums, noise, unstable, gradients = _survey(graph, layers, tuned, kept, worst)
    left = select(left, kept) | {"sums": sums}
    corners = xp.where(rows[worst] >= 0, lower[worst], upper[worst])
    excess = _offer(question, xp.vstack([corners, left["lower"] / 2 + left["upper"] / 2]))
    left["priority"] = xp.minimum(*excess.reshape(2, -1))
    # A smaller box may keep a runtime from overflowing, or an operand in its domain.
    noise = xp.nan_to_num(noise, posinf=0.0) if graph.precisions or question.obstacle else noise
    stuck = (-bound[worst] <= _NOISE * noise) | ~divisible(left).any(axis=1)
    # However small a box across a jump, its bounds hold both sides.
    jumps = any(node.jumps for node in graph.nodes)
    close = (jumps | (left["priority"] < _NOISE * noise)) & (unstable <= _FEW_UNSTABLE)
    keep = _unsettled(question, left, stuck, close | (left["depth"] % _EXACT_EVERY == 0))

    left, slopes = select(left, keep), (gradients + abs(rows[worst]) / 100)[keep]
    # Without finite slopes, as across a jump or a pole, the sides take turns.
    widths = put(question.domain.upper - question.domain.lower)
    slopes = xp.where(xp.all(xp.isfinite(slopes), axis=1, keepdims=True), slopes, 1 / (widths + 2.0**-500))
    # Boxes that are nearly linear go to exact arithmetic one at a time, so there must not be more than need be.
    has_room = graph.device.accelerated and count < _FREE_BOXES and unstable.sum() > _FEW_UNSTABLE * len(kept)
    for _ in range(1 + _MORE_HALVINGS):
        left, slopes = halve(left, slopes * (left["upper"] - left["lower"])), xp.repeat(slopes, 2, axis=0)
        if not has_room or 2 * len(slopes) > min(_FREE_BOXES, batch_size(graph.neurons, graph.device)):
            break
    return left


def _offer(question: Question, points: Floats) -> Floats:
    """As `offer`. Of a device's points, the host gets only the best, and only if it may end the search."""
    if not (device := question.graph.device).uses_torch:
        return offer(question, points)
    xp, clauses = device.xp, device.put(question.goal.clauses)
    points = device.put(question.domain).project(points)
    each = xp.einsum("pn,ckn->pck", question.graph(points), clauses.values) + clauses.constants
    if clauses.inputs is not None:
        each += xp.einsum("pn,ckn->pck", points, clauses.inputs)
    excess = xp.nan_to_num(xp.min(xp.max(each, axis=2), axis=1), nan=np.inf)
    if excess.min() <= 0 or question.graph.precisions:
        offer(question, host(points[excess.argmin()][None]))
    return excess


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


def clipped_by(domains: Domains, bounds: Floats, slopes: Floats, gamma: float) -> tuple[Floats, Floats]:
    """The box around the points at which no linear bound is positive.

    A bound grows from its least corner by |slope| for each unit along an axis, so it allows only so long a way.
    """
    lower, upper = domains.lower, domains.upper
    if domains.centre is not None:
        return lower, upper
    xp, low, high = namespace(lower), lower[:, None], upper[:, None]
    for _ in range(2 if bounds.shape[1] > 1 else 1):
        gained = (abs(slopes) * xp.where(slopes > 0, low - lower[:, None], upper[:, None] - high)).sum(axis=2)
        margin = xp.nextafter(-bounds - gained * (1 - gamma), np.inf) + 2.0**-500
        reach = xp.nextafter(margin[:, :, None] / abs(slopes), np.inf)
        rising, falling = xp.nextafter(low + reach, np.inf), xp.nextafter(high - reach, -np.inf)
        # An end that is NaN fails its comparison, and cuts nothing off.
        low = xp.max(xp.where((slopes < 0) & (falling > low), falling, low), axis=1, keepdims=True)
        high = xp.min(xp.where((slopes > 0) & (rising < high), rising, high), axis=1, keepdims=True)
    return low[:, 0], high[:, 0]


def _unsettled(question: Question, parts: Parts, stuck: np.ndarray, worth_a_try: np.ndarray) -> np.ndarray:
    """The parts to halve, after exact arithmetic has had those on which floats are stuck, or likely to be."""
    xp, keep = namespace(stuck), ~stuck
    if len(chosen := xp.flatnonzero(stuck | worth_a_try)):
        tried, stuck = host((select(parts, chosen), stuck[chosen]))
        for index in range(len(chosen)):
            part = Part(tried["lower"][index], tried["upper"][index], unpack_sums(question.graph, tried["sums"][index]))
            if question.settle(question.graph, part, np.flatnonzero(tried["open"][index]), question.deadline):
                keep[chosen[index]] = False
            elif stuck[index]:
                question.undecided = True
    return xp.flatnonzero(keep)
