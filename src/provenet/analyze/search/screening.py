"""Linear bounds on many boxes at once, before anything is spent on each of them alone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.loops import HUGE
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.stages import Stages
from provenet.analyze.search.frontier import batch_size
from provenet.analyze.search.goal import Goal, goal_of, rounded
from provenet.analyze.search.input_split import bound_each
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.errors import LimitError
from provenet.core.property import Case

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


def screened(stages: Stages, cases: Sequence[Case], deadline: Deadline) -> list[Case]:
    """The cases without the clauses that linear bounds rule out by the deadline."""
    left, done = [], 0
    with suppress(TimeUp):
        for batch in _batches(cases, batch_size(stages.network.inputs + stages.neurons, stages.device)):
            deadline.progress(f"Bounding case {done + 1:,} of {len(cases):,}")
            clauses = [clause for case in batch for clause in case.clauses]
            goal = goal_of(clauses, stages.network.inputs, stages.network.outputs, deadline)
            owners = np.arange(len(batch)).repeat([len(case.clauses) for case in batch])
            is_open = iter(stages.device.run(_open, stages, domains_of(batch), goal, owners, deadline))
            for case in batch:
                if kept := tuple(clause for clause in case.clauses if next(is_open)):
                    left.append(replace(case, clauses=kept))
            done += len(batch)
    return [*left, *cases[done:]]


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


def _open(stages: Stages, domains: Domains, goal: Goal, owners: NDArray[Any], deadline: Deadline) -> NDArray[np.bool_]:
    layers, xp = propagate(stages, domains, deadline=deadline), stages.device.xp
    objective = goal.objective(xp.arange(len(owners)), owners, layers[-1], domains, stages.gamma)
    bounds, _ = bound_each(stages, layers, domains, objective, owners)
    return ~xp.any(bounds > 0, axis=1)
