"""Tighter bounds on the hidden neurons, each end by a small branch and bound of its own.

The slack of one layer's lines widens the next layer's bounds, so in a deep network it compounds, until neurons that
never fire seem unstable. Splitting for the outputs alone cannot undo that.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.analyze.search import neuron_split
from provenet.analyze.search.descent import descend, falling_rates
from provenet.analyze.search.goal import Goal
from provenet.analyze.search.question import Question
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import (
    BranchAndBound,
    Parts,
    batch_size,
    joined,
    select,
)
from provenet.numerics.devices.device import namespace

# An end is left alone once it is within this share of the neuron's range of a value that the neuron takes.
_CLOSE = 0.02
# Of the parts that a layer is given, each end gets at least the first and at most this share.
_FEWEST_PARTS, _LARGEST_SHARE = 8, 1 / 32
_PARTS_AT_ONCE = 4
_MEMORY_BYTES = 2**27


def refinable(root: list[Relaxation], index: int) -> bool:
    """Whether the layer has unstable kinks, and an earlier one has some to split."""
    unstable = [each.node.kinked and each.unstable.any() for each in root]
    return bool(unstable[index]) and any(unstable[:index])


def looseness(layer: Relaxation) -> float:
    """The sum of the chords' heights above the unstable kinks."""
    lower, upper = layer.lower, layer.upper
    return float(np.where(layer.unstable, lower * upper / (lower - upper), 0).sum())


def refine(question: Question, root: list[Relaxation], index: int, effort: int, threads: int) -> list[Relaxation]:
    """Spend about `effort` parts on each side of one layer, and carry the gain to the later layers."""
    graph, layer = question.graph, root[index]
    head = replace(question, graph=graph.before(index))
    lower, upper = layer.lower.copy(), layer.upper.copy()
    for sign in (-1, 1):
        neurons = np.flatnonzero(layer.node.unstable(lower, upper)[0])
        if not len(neurons):
            break
        ends, width = (lower if sign > 0 else upper)[0], (upper - lower)[0, neurons]
        parts_each = max(_FEWEST_PARTS, int(effort * min(_LARGEST_SHARE, 1 / len(neurons))))
        least = _least_sums(head, root[:index], layer, neurons, sign, width, parts_each, threads)
        ends[neurons] = sign * np.maximum(sign * ends[neurons], least)
    known = [(lower, upper) if each is layer else (each.lower, each.upper) for each in root]
    return graph.device.run(propagate, graph, question.domain, known=known, deadline=question.deadline)


def _least_sums(
    head: Question,
    before: list[Relaxation],
    layer: Relaxation,
    neurons: np.ndarray,
    sign: int,
    width: Floats,
    parts_each: int,
    threads: int,
) -> Floats:
    """Lower bounds on `sign` times the neurons' sums. The threads take a group of neurons each."""
    graph, domain, least = head.graph, head.domain, np.full(len(neurons), -np.inf)

    def bound_group(group: Parts) -> Parts:
        chosen, domain_of = neurons[group["place"]], np.zeros(len(group["place"]), np.intp)
        rows, constants = sign * layer.node.rows(chosen), sign * layer.node.bias[chosen] - layer.slack[0, chosen]
        objective = Objective(rows[:, None], constants[:, None])
        tuned = graph.device.run(tune, graph, before, domain, objective, domain_of, steps=20, deadline=head.deadline)
        taken = graph.device.run(_low_values, graph, domain, objective, domain.minimiser(tuned.rows, domain_of))
        enough = np.where(taken > 0, 0, taken - _CLOSE * width[group["place"]])
        whole = neuron_split.first_parts(before, {"clause": np.arange(len(chosen)), **neuron_split.settings(tuned)})
        least[group["place"]] = _search(
            replace(head, goal=Goal(objective, rounded=False)), before, whole, enough, parts_each
        )
        return select(group, slice(0))

    places = np.arange(len(neurons))
    # A part holds 28 bytes for each neuron, and each one that is bounded may add one to those that are open.
    fitting = _MEMORY_BYTES // (28 * graph.neurons * parts_each)
    size = max(1, min(batch_size(graph.neurons, graph.device) // (2 * _PARTS_AT_ONCE), fitting))
    everything = BranchAndBound({"place": places, "priority": places}, graph.device)
    everything.run(bound_group, batch=size, threads=threads, deadline=head.deadline)
    return least


def _search(head: Question, before: list[Relaxation], parts: Parts, enough: Floats, parts_each: int) -> Floats:
    """Split each clause's worst parts. The closed and the open ones cover the domain, so their least bound holds."""
    least, spent = np.full(len(enough), np.inf), np.zeros(len(enough), int)
    batch = batch_size(head.graph.neurons, head.graph.device)
    while True:
        order = np.lexsort((parts["priority"], parts["clause"]))
        clauses = parts["clause"][order]
        rank = np.arange(len(order)) - np.searchsorted(clauses, clauses)
        at_once = np.clip(batch // max(1, (rank == 0).sum()), 1, max(_PARTS_AT_ONCE, parts_each // 16))
        due = (rank < at_once) & (spent[clauses] < parts_each) & (parts["priority"][order] < enough[clauses])
        if not due.any():
            np.minimum.at(least, parts["clause"], parts["priority"])
            return least
        np.add.at(spent, clauses[due], 1)
        closed, halves = neuron_split.step_towards(head, before, select(parts, order[due]), enough)
        np.minimum.at(least, closed["clause"], closed["priority"])
        parts = joined([select(parts, order[~due]), halves])


def _low_values(graph: Graph, domain: Domains, objective: Objective, points: Floats) -> Floats:
    """Values that the rows take. They only say when to stop."""
    visits = descend(graph, domain, objective, domain.project(points), falling_rates(0.5, 0.05, 20))
    return reduce(namespace(points).minimum, (visit.values for visit in visits))
