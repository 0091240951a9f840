"""Ruling a goal out on a graph with twins: by their bounds on the whole box, and then on halves of it."""

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.difference.paired import relax_pairs
from provenet.analyze.difference.pairs import Twins, points_around
from provenet.analyze.search import input_split
from provenet.analyze.search.attack import offer
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums
from provenet.analyze.search.question import Question
from provenet.core.deadline import TimeUp
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, divisible, halve, joined, select

# Twins are worth their cost if they leave at most this share of what the usual bounds lack.
_WORTHWHILE = 0.8
# A bound that is within this share of the outputs' size of zero may need exact arithmetic, as may so deep a box.
_NOISE, _DEEP = 2.0**-30, 120


def open_clauses(
    question: Question, twins: Twins, root: list[Relaxation], clauses: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Twins | None]:
    """Those that the twins' bounds do not rule out on the whole domain, and the twins unless they do little."""
    question.deadline.progress("Bounding the differences between the networks")
    domain, domain_of = question.domain, np.zeros(len(clauses), np.intp)
    objective = question.goal.objective(clauses, domain_of, root[-1], domain, twins.graph.gamma)
    joint = _with_opposites(question, objective, clauses)
    try:
        paired = relax_pairs(twins, domain, root, question.deadline.within(question.deadline.remaining / 2))
    except TimeUp:
        return clauses, None
    bounds, _ = paired.bound_each(joint, domain_of)
    usual, _ = input_split.bound_each(twins.graph, root, domain, objective, domain_of)
    closed, worthwhile = (bounds > 0).any(axis=1), bounds.max(axis=1).min() > _WORTHWHILE * usual.max(axis=1).min()
    question.goal.ruled_out.update(clauses[closed].tolist())
    # Across a jump no box is small enough, and the usual search knows what to do there.
    return clauses[~closed], twins if worthwhile and not any(node.jumps for node in twins.graph.nodes) else None


def step(question: Question, twins: Twins, parts: Parts) -> Parts:
    """As `input_split.step`, which has exact arithmetic, and takes the boxes on which twins no longer help."""
    graph, domains = twins.graph, Domains(parts["lower"], parts["upper"])
    question.branches += len(domains)
    layers = propagate(graph, domains, known=unpack_sums(graph, parts["sums"]), deadline=question.deadline)
    domain_of, clauses = map(np.ascontiguousarray, np.nonzero(parts["open"]))
    objective = question.goal.objective(clauses, domain_of, layers[-1], domains, graph.gamma)
    objective = _with_opposites(question, objective, clauses)
    paired = relax_pairs(twins, domains, layers, question.deadline)
    bounds, slopes = paired.bound_each(objective, domain_of)
    lower, upper = input_split.clipped_by(domains[domain_of], bounds, slopes, graph.gamma)
    alive = np.flatnonzero(~(bounds > 0).any(axis=1) & (lower <= upper).all(axis=1))
    if not len(alive):
        return select(parts, slice(0))

    # What is left of a box is the hull of what its clauses leave. The worst of them leads.
    alive = alive[np.argsort(bounds[alive].max(axis=1))]
    left = {"sums": pack_sums(layers), "open": np.zeros_like(parts["open"]), "depth": parts["depth"] + 1}
    left["lower"], left["upper"] = (np.full(domains.lower.shape, end) for end in (np.inf, -np.inf))
    np.minimum.at(left["lower"], domain_of[alive], lower[alive])
    np.maximum.at(left["upper"], domain_of[alive], upper[alive])
    left["open"][domain_of[alive], clauses[alive]] = True
    kept, first = np.unique(domain_of[alive], return_index=True)
    left, worst = select(left, kept), (alive[first], bounds[alive[first]].argmax(axis=1))
    corners = np.where(slopes[worst] >= 0, lower[worst[0]], upper[worst[0]])
    excess = offer(question, np.vstack([corners, left["lower"] / 2 + left["upper"] / 2]))
    left["priority"] = np.minimum(*excess.reshape(2, -1))
    spread = enclose_gradients(graph, layers, objective.values[worst], kept)[1]
    widths = left["upper"] - left["lower"]
    telling = np.isfinite(spread).all(axis=1, keepdims=True)
    scores = np.where(telling, spread, 1 / (question.domain.upper - question.domain.lower)) * widths
    size = np.maximum(-layers[-1].lower, layers[-1].upper).max(axis=1)[kept]
    goes_on = paired.helps[kept] & (bounds[worst] < -_NOISE * size) & (left["depth"] < _DEEP) & divisible(left).any(1)
    halves = halve(select(left, goes_on), scores[goes_on])
    return halves if goes_on.all() else joined([halves, input_split.step(question, select(left, ~goes_on))])


def _with_opposites(question: Question, objective: Objective, clauses: NDArray[np.intp]) -> Objective:
    """Each clause with one more inequality: the mean of the two that come closest to cancelling.

    In "f >= 0.1 and g <= 0" neither speaks of a difference, but their mean does. The goal allows for its rounding.
    """
    if (k := objective.constants.shape[1]) == 1:
        return objective
    points, (distinct, among) = points_around(question.domain), np.unique(clauses, return_inverse=True)
    outputs, first, second = question.graph(points), *np.empty((2, len(distinct)), np.intp)
    for place, clause in enumerate(distinct):
        values = question.goal.clauses[[clause]].at(points, outputs)
        values = np.nan_to_num(values - values.mean(axis=0))
        products = values.T @ values
        variance = products.diagonal()[:, None] + products.diagonal()
        first[place], second[place] = divmod(np.nan_to_num(products / variance).argmin(), k)
    every = np.arange(len(clauses))

    def longer(rows: Floats) -> Floats:
        mean = rows[every, first[among]] / 2 + rows[every, second[among]] / 2
        return np.concatenate([rows, mean[:, None]], axis=1)

    inputs = None if objective.inputs is None else longer(objective.inputs)
    return Objective(longer(objective.values), longer(objective.constants), inputs)
