"""For boxes in which many inputs vary: tuned rows at the root, and below it a tree of split neurons for each clause."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective, Parameters, tune, usual_parameters
from provenet.analyze.evidence.rules import Hints, NoRoom, bound_neurons
from provenet.analyze.evidence.task import Closing, Task
from provenet.analyze.search import neuron_split
from provenet.analyze.search.attack import offer
from provenet.analyze.search.closeness import Closeness
from provenet.analyze.search.multipliers import propose
from provenet.analyze.search.packed_sums import by_node
from provenet.analyze.search.prove import attack_briefly, branch
from provenet.formats.unsat_proof import RowKind, Rows, Split
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, batch_size, joined, select

_NEURON_STEPS, _CLAUSE_STEPS, _PART_STEPS = 20, 100, 8
# Tuning the neurons' bounds takes whole rows through the graph, which does not pay in a wider one.
_MOST_TUNED = 4096


def split_neurons(task: Task, is_open: NDArray[np.bool_]) -> None:
    question, model, clauses = task.question, task.model, np.flatnonzero(is_open)
    root = bound_neurons(model, question.domain, question.deadline).roomy
    left, closing = _tuned_clauses(task, root, clauses)
    if len(left["clause"]):
        attack_briefly(question, 8)
    if len(left["clause"]) and model.graph.neurons <= _MOST_TUNED:
        question.deadline.progress("Tuning the neurons' bounds")
        root = bound_neurons(model, question.domain, question.deadline, narrowing=partial(_narrow, task)).roomy
        # A checker sees only these bounds, on which even a clause that was closed may fare worse.
        left, closing = _tuned_clauses(task, root, np.arange(len(is_open)))
    for each in closing:
        task.close_at_root(each)
    if not len(clauses := left["clause"]):
        return
    attack_briefly(question, 30)
    question.goal.ruled_out.update(set(range(len(is_open))) - set(clauses.tolist()))
    question.closeness = Closeness([layer.slack for layer in root])
    nodes = [task.root]
    for clause in clauses[:-1]:
        nodes[-1:] = task.tree.split(np.array(nodes[-1:]), Split.CLAUSE, clause[None]).tolist()
    first = neuron_split.first_parts(root, left | {"node": np.array(nodes)})
    branch(question, first, partial(_step, task, root), task.threads)


def _tuned_clauses(task: Task, root: list[Relaxation], clauses: NDArray[Any]) -> tuple[Parts, list[Closing]]:
    """The clauses that stay open at the root, with their parameters; and the hints that close some of the others."""
    graph, box, left, closing = task.model.graph, task.question.domain, [], []
    if (task.lengths[clauses] > 1).any():
        closing.append(task.round_mixtures(root, clauses))
        clauses = np.setdiff1d(clauses, closing[0].closed)
    for start in range(0, len(clauses), size := batch_size(graph.neurons)):
        chosen = clauses[start : start + size]
        is_open, _, objective, _ = task.clipped_as_usual(root, box, chosen, np.zeros(len(chosen), np.intp))
        if not len(chosen := chosen[is_open]):
            continue
        problem = graph, root, box, objective[is_open], np.zeros(len(chosen), np.intp)
        tuned = tune(*problem, steps=_CLAUSE_STEPS, rates=(0.5, 0.01), keep_best=True, deadline=task.question.deadline)
        hints = Hints.of(*problem, tuned.parameters, task.without_repeats(tuned.mixture, chosen))
        closing.append(Closing(chosen, hints))
        is_open = ~(hints.tuned.bound > 0)
        offer(task.question, box.minimiser(tuned.rows[is_open], np.zeros(is_open.sum(), np.intp)))
        left.append(select({"clause": chosen, **neuron_split.settings(tuned)}, is_open))
    return joined(left) if left else {"clause": clauses[:0]}, closing


def _narrow(task: Task, before: list[Relaxation], lower: Floats, upper: Floats, slack: Floats) -> None:
    """Give each end of each unstable neuron a row of the root, if that helps it."""
    node, head = task.model.graph.nodes[len(before)], task.model.graph.before(len(before))
    unstable, names = np.flatnonzero(node.unstable(lower, upper)), task.model.layers[len(before)].names
    for start in range(0, len(unstable), size := batch_size(head.neurons)):
        neurons = unstable[start : start + size]
        first = np.zeros(len(neurons), np.intp)
        for kind, sign, ends in ((RowKind.LOWER, 1, lower[0]), (RowKind.UPPER, -1, upper[0])):
            constants = sign * node.bias[neurons] - slack[0, neurons]
            objective = Objective(sign * node.rows(neurons)[:, None], constants[:, None])
            problem = head, before, task.question.domain, objective, first
            tuned = tune(*problem, steps=_NEURON_STEPS, keep_best=True, deadline=task.question.deadline)
            hints = Hints.of(*problem, tuned.parameters, tuned.mixture)
            better = np.flatnonzero(hints.tuned.bound > sign * ends[neurons])
            ends[neurons[better]] = sign * hints.tuned.bound[better]
            slopes = {"slope": hints.tables(better, task.model.names)["slope"]}
            task.tree.add_rows(task.root, Rows(kind, names[neurons[better]], slopes))


def _step(task: Task, root: list[Relaxation], parts: Parts) -> Parts:
    question = task.question
    question.branches += len(parts["depth"])
    layers, tuned = neuron_split.bounded(question, root, parts, _PART_STEPS, keep_best=True)
    parts = parts | neuron_split.settings(tuned)
    is_open = ~_closed(task, layers, parts, np.flatnonzero(tuned.bound > 0), tuned.parameters)
    if not len(alive := np.flatnonzero(is_open)):
        return select(parts, alive)
    likeliest = alive[np.argsort(tuned.bound[alive])[:8]]
    offer(question, question.domain.minimiser(tuned.rows[likeliest], np.zeros(len(likeliest), int)))

    scores = np.hstack(list(map(neuron_split.split_scores, layers, tuned.weights)))
    linear = scores.max(axis=1) < 0
    for index in np.flatnonzero(is_open & linear):
        _close_by_program(task, root, select(parts, [index]))
    parts, scores = select(parts, is_open & ~linear), scores[is_open & ~linear]
    if not len(scores):
        return parts
    neurons = neuron_split.best_neurons(question, root, parts, scores)
    children = task.tree.split(parts["node"], Split.NEURON, task.model.names[neurons])
    return neuron_split.halves_at(question, parts, neurons) | {"node": children}


def _closed(task: Task, layers: list[Relaxation], parts: Parts, hopeful: Any, parameters: Parameters) -> Any:
    """Which parts become leaves, since their parameters still close them in the file's precision."""
    closed, box = np.zeros(len(parts["depth"]), bool), task.question.domain
    if len(hopeful):
        clauses = parts["clause"][hopeful]
        problem = task.model.graph, layers, box, task.objective(layers, box, clauses, hopeful), hopeful
        mixture = task.without_repeats(parts["mixture"][hopeful], clauses)
        hints = Hints.of(*problem, [each[hopeful] for each in parameters], mixture)
        closed[hopeful] = hints.tuned.bound > 0
        task.record(parts["node"][hopeful], clauses, hints, np.flatnonzero(closed[hopeful]))
    return closed


def _close_by_program(task: Task, root: list[Relaxation], part: Parts) -> None:
    """With nothing left to split, a linear program's multipliers must do."""
    question, first = task.question, np.zeros(1, np.intp)
    layers, _ = neuron_split.bounded(question, root, part, 0)
    objective = task.objective(layers, question.domain, part["clause"], first)
    proposal = propose(question.graph, layers, root, objective, question.domain, question.deadline.remaining)
    question.deadline.check()
    if proposal is None:
        raise NoRoom
    offer(question, proposal.point[None])
    parameters = np.concatenate(usual_parameters(layers, first), axis=2)
    parameters[0, 2] = proposal.multipliers
    part = part | {"mixture": proposal.mixture[None]}
    if not _closed(task, layers, part, first, by_node(question.graph, parameters))[0]:
        raise NoRoom
