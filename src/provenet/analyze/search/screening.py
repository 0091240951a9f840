"""Linear bounds on many boxes at once, before anything is spent on each of them alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.loops import HUGE
from provenet.analyze.bounds.propagation import last_inputs, propagate
from provenet.analyze.search.goal import Goal, goal_of, least_on_ranges, rounded
from provenet.analyze.search.input_split import bound_each
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError
from provenet.core.property import Case, Constraint
from provenet.graph.graph import Graph
from provenet.numerics.branch_and_bound import batch_size

# Clauses times the longest one's inequalities. A step of a search takes them all at once, and cannot be stopped.
_INEQUALITIES_AT_ONCE = 2**11


def pieces_of(case: Case) -> Iterator[Case]:
    """The same case, as several if it has very many clauses."""
    size = max(1, _INEQUALITIES_AT_ONCE // max(1, *map(len, case.clauses)))
    for start in range(0, len(case.clauses), size):
        yield replace(case, clauses=case.clauses[start : start + size])


def domains_of(cases: Sequence[Case]) -> Domains:
    domains = boxes([rounded(case.lower)[0] for case in cases], [rounded(case.upper)[1] for case in cases])
    if not np.abs([domains.lower, domains.upper]).max() <= HUGE:
        raise LimitError(f"a bound on an input is past the limit of {HUGE:.1e}")
    return domains


def screened(graph: Graph, cases: Sequence[Case], deadline: Deadline) -> list[Case]:
    """The cases without the clauses that linear bounds rule out by the deadline."""
    left, done = [], 0
    with suppress(TimeUp):
        for batch in _batches(cases, batch_size(graph.inputs + graph.neurons, graph.device)):
            deadline.progress(f"Bounding case {done + 1:,} of {len(cases):,}")
            clauses = [clause for case in batch for clause in case.clauses]
            goal = goal_of(clauses, graph.inputs, graph.outputs, deadline)
            domain_of = np.arange(len(batch)).repeat([len(case.clauses) for case in batch])
            is_open = iter(graph.device.run(_open, graph, domains_of(batch), goal, domain_of, deadline))
            for case in batch:
                if kept := tuple(clause for clause in case.clauses if next(is_open)):
                    left.append(replace(case, clauses=kept))
            done += len(batch)
    return [*left, *cases[done:]]


def without_limits(graph: Graph, cases: Sequence[Case], deadline: Deadline) -> list[Case]:
    """The cases without the clauses that need an output strictly beyond the limit of a final clip or ReLU.

    No runtime rounds past such a limit, but bounds in floats leave no room to show it, so this is in rationals.
    """
    last, left = graph.nodes[-1], []
    copies = last.rounding is None and last.inputs == last.width == last.layer.size and not last.bias.any()
    if not copies or not (last.weight.to_csr().diagonal() == 1).all():
        return list(cases)
    for case in cases:
        if any(each.strict and each.outputs for clause in case.clauses for each in clause):
            ends = last_inputs(graph, domains_of([case]), deadline)
            clauses = (clause for clause in case.clauses if not any(_beyond(each, ends) for each in clause))
            case = replace(case, clauses=tuple(clauses))
        left += [case] * bool(case.clauses)
    return left


def _beyond(constraint: Constraint, outputs: Domains) -> bool:
    ends = [(weight, (outputs.lower if weight > 0 else outputs.upper)[0, i]) for i, weight in constraint.outputs]
    if constraint.inputs or not np.isfinite([end for _, end in ends]).all():
        return False
    return not constraint.admits(sum((weight * Fraction(end) for weight, end in ends), constraint.constant))


def _batches(cases: Sequence[Case], most: int) -> Iterator[list[Case]]:
    batch: list[Case] = []
    clauses = longest = 0
    for case in cases:
        own = max(1, *map(len, case.clauses))
        clauses, longest = clauses + len(case.clauses), max(longest, own)
        if batch and (len(batch) == most or clauses * longest > _INEQUALITIES_AT_ONCE):
            yield batch
            batch, clauses, longest = [], len(case.clauses), own
        batch.append(case)
    yield batch


def _open(graph: Graph, domains: Domains, goal: Goal, domain_of: NDArray[Any], deadline: Deadline) -> NDArray[np.bool_]:
    layers, xp = propagate(graph, domains, deadline=deadline), graph.device.xp
    objective = goal.objective(xp.arange(len(domain_of)), domain_of, layers[-1], domains, graph.gamma)
    bounds, _ = bound_each(graph, layers, domains, objective, domain_of)
    return ~(xp.any(bounds > 0, axis=1) | (least_on_ranges(objective, domain_of, layers[-1], domains, graph.gamma) > 0))
