"""Rule a goal out on a domain, by ever dearer means, while the search for a witness goes on beside them.

Zonotopes come first for attention, then linear bounds, and exact arithmetic for a very small network. Where few inputs
vary, the box is halved. Otherwise the bounds are tuned, and operands or neurons are split. If a short search of the
neurons fails, their bounds are refined and it starts again, with four times the effort while some layer gains a tenth.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.pruning import prune
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import tune
from provenet.analyze.difference import search as twin_search
from provenet.analyze.difference.pairs import twins_of
from provenet.analyze.search import input_split, linearised, neuron_split, operand_split, relu_split, undefined
from provenet.analyze.search.attack import attack, offer
from provenet.analyze.search.closeness import Closeness, TooClose
from provenet.analyze.search.exact import Part
from provenet.analyze.search.goal import least_on_ranges
from provenet.analyze.search.question import Question
from provenet.analyze.search.refine import looseness, refinable, refine
from provenet.core.deadline import TimeUp
from provenet.numerics.branch_and_bound import (
    BranchAndBound,
    Parts,
    batch_size,
    joined,
    select,
)

# Inputs are split if there are few, or some more of them and so many unstable neurons for each.
_FEW_INPUTS, _SOME_INPUTS, _NEURONS_PER_INPUT = 10, 24, 50
_ATTACK_SHARE = 0.08
_ATTACK_EFFORT = 2e9
_SHORTEST_SEARCH = 1.0
_FIRST_REFINEMENT = 1500
_REFINING_SHARE, _MOST_REFINED = 0.75, 2048
# Refinement goes on while it takes some layer's looseness below this share of what it was.
_WORTHWHILE_GAIN = 0.9


def prove(question: Question, threads: int) -> str:
    """The method that ruled the goal out, unless `question.undecided`. Raises `Found`, `TooClose` or `TimeUp`."""
    graph, domain, deadline = question.graph, question.domain, question.deadline
    if linearised.ruled_out(question, partial(prove, threads=threads)):
        return "zonotopes, and bounds on the ReLU network that they leave"
    deadline.progress("Bounding the neurons")
    root = _first_bounds(question, threads)
    # Only smaller boxes can show that an operand keeps to its domain.
    if (fault := undefined.first_undefined(root)) is not None:
        question.obstacle = undefined.obstacle(question, fault)
        if undefined.seen_undefined(question, fault):
            attack(question, np.random.default_rng(1), _ATTACK_EFFORT)
            question.undecided = True
            return "samples"
    clauses = _open_clauses(question, root, np.arange(len(question.goal)), 0)["clause"]
    if not len(clauses):
        return "linear bounds"
    root = _pruned(question, root)
    graph = question.graph
    twins = twins_of(graph, domain) if fault is None else None
    if twins:
        clauses, twins = twin_search.open_clauses(question, twins, root, clauses)
        if not len(clauses):
            return "bounds on the differences between twin neurons"

    unstable = sum(layer.unstable.sum() for layer in root)
    if unstable <= 8 or (graph.size < 500 and not twins):
        whole = Part(domain.lower[0], domain.upper[0], [(layer.lower[0], layer.upper[0]) for layer in root])
        with suppress(TimeUp):
            if question.settle(graph, whole, clauses, deadline.within(min(0.5, deadline.remaining / 10))):
                return "exact arithmetic"

    if splits_inputs(domain, unstable) or fault is not None:
        step = partial(input_split.step, question, hasty_depth=input_split.hasty_depth(question, root, clauses))
        if twins and domain.centre is None:
            step = partial(twin_search.step, question, twins)
        if fault is None and operand_split.has_staircases(graph):
            step = operand_split.until_stalled(step, question, _varying(domain))
        with suppress(operand_split.Stalled):
            branch(question, input_split.first_parts(question, root, clauses), step, threads)
            return "branch and bound on the inputs"
        question.undecided = False

    left = _open_clauses(question, root, clauses, 30)
    tunings = [8] if operand_split.applies(graph) else [8, 30]
    if is_wide := graph.neurons > _MOST_REFINED and relu_split.applies(question, root, left["clause"]):
        # Probing does better than tuning and refining, which take whole rows through the graph.
        attack_briefly(question, 8)
        tunings = []
    for steps in tunings:
        if len(left["clause"]):
            attack_briefly(question, steps)
            deadline.progress("Tuning the neurons' bounds")
            known = [(layer.lower, layer.upper) for layer in root]
            root = graph.device.run(propagate, question.graph, domain, steps=steps, known=known, deadline=deadline)
            root = _pruned(question, root)
            left = _open_clauses(question, root, left["clause"], 100)
    if not len(left["clause"]):
        return "optimised linear bounds"
    if graph.precisions and not np.isfinite(root[-1].slack).all():
        raise TooClose.of_overflow()
    if operand_split.applies(graph):
        split = operand_split.OperandSplit(question, root)
        branch(question, split.first_parts(left), split.step, threads)
        return "branch and bound on the operands and neurons"
    branches = question.branches
    _split_neurons(question, root, left, threads, refines=not is_wide)
    return "branch and bound on the neurons" if question.branches > branches else "optimised linear bounds"


def splits_inputs(domain: Domains, unstable: int) -> bool:
    """Whether inputs are better split than neurons."""
    return bool(_varying(domain) <= np.clip(unstable // _NEURONS_PER_INPUT, _FEW_INPUTS, _SOME_INPUTS))


def _varying(domain: Domains) -> int:
    """An input fixed at a decimal has a float on either side."""
    return int((np.nextafter(domain.lower, np.inf) < domain.upper).sum())


def _first_bounds(question: Question, threads: int) -> list[Relaxation]:
    """Neurons that the goal does not depend on keep their intervals, unless a runtime may then seem to overflow."""
    graph = question.graph
    bounds = partial(graph.device.run, propagate, graph, question.domain, deadline=question.deadline, threads=threads)
    if graph.piecewise_linear and not all(map(np.all, needed := question.needed)):
        root = bounds(needed=needed)
        if np.isfinite(root[-1].slack).all():
            return root
    return bounds()


def attack_briefly(question: Question, size: int) -> None:
    with suppress(TimeUp):
        briefly = replace(question, deadline=question.deadline.within(question.deadline.remaining / 8))
        attack(briefly, np.random.default_rng(size), _ATTACK_EFFORT * size / 4)


def _split_neurons(question: Question, root: list[Relaxation], left: Parts, threads: int, refines: bool) -> None:
    """Short searches take turns with ever dearer refinement, while that pays. The last search gets all time left."""
    deadline, effort = question.deadline, _FIRST_REFINEMENT
    refining = deadline.within(_REFINING_SHARE * deadline.remaining)
    worthwhile = refines and any(refinable(root, index) for index in range(len(root)))
    while len(left["clause"]):
        seconds = max(_SHORTEST_SEARCH, refining.elapsed / 4) if worthwhile else math.inf
        # Split neurons keep the whole domain's allowances, so those decide whether a point is too close.
        closeness = Closeness(None if worthwhile else [layer.slack for layer in root])
        trial = replace(question, deadline=deadline.within(seconds), closeness=closeness)
        try:
            if relu_split.applies(trial, root, left["clause"]):
                search = partial(branch, trial, threads=threads, batch=relu_split.BATCH)
                left = select(left, relu_split.left_open(trial, root, left["clause"], threads, search))
            if len(left["clause"]):
                branch(trial, neuron_split.first_parts(root, left), partial(neuron_split.step, trial, root), threads)
            question.undecided = trial.undecided
            return
        except TimeUp:
            deadline.check()
        finally:
            question.branches = trial.branches
        worthwhile = False
        try:
            for index in range(len(root)):
                if refinable(root, index):
                    deadline.progress(f"Refining layer {index + 1} with {effort:,} parts")
                    before = looseness(root[index])
                    root = _pruned(question, refine(replace(question, deadline=refining), root, index, effort, threads))
                    worthwhile |= looseness(root[index]) < _WORTHWHILE_GAIN * before
        except TimeUp:
            worthwhile = False
        left, effort = _open_clauses(question, root, left["clause"], 100), 4 * effort


def _pruned(question: Question, root: list[Relaxation]) -> list[Relaxation]:
    question.graph, root = prune(question.graph, root)
    return root


def _open_clauses(question: Question, root: list[Relaxation], clauses: NDArray[Any], steps: int) -> Parts:
    """The clauses that tuned bounds do not rule out, each with its parameters."""
    domain, gamma, left = question.domain, question.graph.gamma, []
    device = question.graph.device
    size = batch_size(question.graph.neurons, device)
    for start in range(0, len(clauses), size):
        chosen = clauses[start : start + size]
        domain_of = np.zeros(len(chosen), np.intp)
        objective = question.goal.objective(chosen, domain_of, root[-1], domain, gamma)
        tuned = device.run(
            tune,
            question.graph,
            root,
            domain,
            objective,
            domain_of,
            steps=steps,
            rates=(0.5, 0.01),
            deadline=question.deadline,
        )
        is_open = ~(tuned.bound > 0) & ~(least_on_ranges(objective, domain_of, root[-1], domain, gamma) > 0)
        question.goal.ruled_out.update(chosen[~is_open].tolist())
        offer(question, domain.minimiser(tuned.rows[is_open], domain_of[is_open]))
        left.append(select({"clause": chosen, **neuron_split.settings(tuned)}, is_open))
    return joined(left)


def branch(question: Question, parts: Parts, step: Callable[[Parts], Parts], threads: int, batch: int = 0) -> None:
    """Take steps until no part is left, with attacks between them."""
    deadline, search, attacking = question.deadline, BranchAndBound(parts, question.graph.device), Lock()
    rng, attacked = np.random.default_rng(1 + question.branches), 0.02

    def step_and_attack(parts: Parts) -> Parts:
        nonlocal attacked
        if attacked < _ATTACK_SHARE * threads * deadline.elapsed and attacking.acquire(blocking=False):
            try:
                start = deadline.elapsed
                attack(question, rng, _ATTACK_EFFORT / 4)
                attacked += deadline.elapsed - start
            finally:
                attacking.release()
        deadline.progress(f"Branching: {question.branches:,} parts bounded, {search.frontier.count:,} open")
        return step(parts)

    numbers = question.graph.neurons + question.goal.clauses.constants.size
    search.run(
        step_and_attack, batch=batch or batch_size(numbers, question.graph.device), threads=threads, deadline=deadline
    )
