"""Many boxes at once: linear bounds, some splits and a short attack, before anything is spent on each alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.domains import Domains, boxes
from provenet.analyze.bounds.forward import varying
from provenet.analyze.bounds.loops import HUGE
from provenet.analyze.bounds.propagation import last_inputs, propagate
from provenet.analyze.search.descent import descend, falling_rates
from provenet.analyze.search.goal import goal_of, least_on_ranges, rounded
from provenet.analyze.search.input_split import bound_each, clipped_by
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.core.property import Case, Constraint
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats, Integers, Marks
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, batch_size, halve, select

# Clauses times the longest one's inequalities. A step of a search takes them all at once, and cannot be stopped.
_INEQUALITIES_AT_ONCE = 2**11
# A box in which so few inputs vary may be split into so many parts for each, and is then left to a search of its own.
_FEW_INPUTS, _PARTS_PER_INPUT = 3, 48
_FIRST_GROUP, _ATTACK_STEPS = 16, 15


class Screened(NamedTuple):
    """A group's cases with the clauses that are left; those of them that seem to be met; and the parts of splits."""

    left: list[Case]
    suspects: list[Case]
    branches: int


def pieces_of(case: Case) -> Iterator[Case]:
    """The same case, as several if it has very many clauses."""
    size = max(1, _INEQUALITIES_AT_ONCE // max(1, *map(len, case.clauses)))
    for start in range(0, len(case.clauses), size):
        yield replace(case, clauses=case.clauses[start : start + size])


def domains_of(cases: Sequence[Case]) -> Domains:
    # Many boxes share most of their ends, and it is far quicker to tell numbers apart by identity than by value.
    ends = [*chain.from_iterable(case.lower + case.upper for case in cases)]
    _, firsts, places = np.unique(np.fromiter(map(id, ends), np.uint64), return_index=True, return_inverse=True)
    (below, above), places = rounded([ends[first] for first in firsts]), places.reshape(len(cases), 2, -1)
    domains = boxes(below[places[:, 0]], above[places[:, 1]])
    if not np.abs([domains.lower, domains.upper]).max() <= HUGE:
        raise LimitError(f"a bound on an input is past the limit of {HUGE:.1e}")
    return domains


def screened(graph: Graph, cases: Sequence[Case], deadline: Deadline, threads: int) -> Iterator[Screened]:
    """It goes through the cases in growing groups, and stops splitting once that has failed for most of a group."""
    done, splits = 0, True
    for group in _groups(cases, 32 * batch_size(graph.inputs + graph.neurons, graph.device)):
        deadline.progress(f"Bounding case {done + 1:,} of {len(cases):,}")
        yield (found := _Group(graph, group, deadline, splits).screened(threads))
        done, splits = done + len(group), splits and 2 * len(found.left) <= len(group)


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


def _groups(cases: Sequence[Case], most: int) -> Iterator[list[Case]]:
    group: list[Case] = []
    clauses, longest, size = 0, 0, _FIRST_GROUP
    for case in cases:
        own = max(1, *map(len, case.clauses))
        clauses, longest = clauses + len(case.clauses), max(longest, own)
        if group and (len(group) >= min(size, most) or clauses * longest > _INEQUALITIES_AT_ONCE):
            yield group
            group, clauses, longest, size = [], len(case.clauses), own, 4 * size
        group.append(case)
    yield group


@dataclass
class _Group:
    """A part is a box of one "case", in which some of that case's clauses are "open"."""

    graph: Graph
    cases: list[Case]
    deadline: Deadline
    splits: bool

    def __post_init__(self) -> None:
        graph, clauses = self.graph, [clause for case in self.cases for clause in case.clauses]
        self._goal, self._domains = goal_of(clauses, graph.inputs, graph.outputs, self.deadline), domains_of(self.cases)
        counts, inputs = np.array([len(case.clauses) for case in self.cases]), varying(self._domains).sum(axis=1)
        self._firsts, self._present = counts.cumsum() - counts, np.arange(counts.max()) < counts[:, None]
        self._budget = np.where(self.splits & (inputs <= _FEW_INPUTS), _PARTS_PER_INPUT * inputs, 0)
        self._hasty, self._left = bool(self._budget.all()), np.zeros_like(self._present)

    def screened(self, threads: int) -> Screened:
        graph, count = self.graph, len(self.cases)
        boxes = {"lower": self._domains.lower, "upper": self._domains.upper}
        search = BranchAndBound(boxes | {"case": np.arange(count), "open": self._present})
        # Without backward passes for the neurons, the cache matters less than the interpreter.
        batch = batch_size((graph.inputs + graph.neurons) // (3 if self._hasty else 1) + 1, graph.device)
        search.run(self._step, batch=batch, threads=threads, deadline=self.deadline)
        left = {
            index: replace(case, clauses=tuple(case.clauses[k] for k in np.flatnonzero(self._left[index])))
            for index, case in enumerate(self.cases)
            if self._left[index].any()
        }
        suspects = [left[index] for index in self._suspects(batch)]
        return Screened(list(left.values()), suspects, search.examined - count)

    def _step(self, parts: Parts) -> Parts:
        domain_of, places = np.nonzero(parts["open"])
        domain_of, cases = np.ascontiguousarray(domain_of), parts["case"]
        domains, clauses = Domains(parts["lower"], parts["upper"]), self._firsts[cases[domain_of]] + places
        is_open, lower, upper = self.graph.device.run(self._remnants, domains, clauses, domain_of)
        domain_of, places = domain_of[is_open], places[is_open]
        # What is left of a box is the hull of what its clauses leave.
        least, negated_most = np.full((2, *domains.lower.shape), np.inf)
        np.minimum.at(least, domain_of, lower[is_open])
        np.minimum.at(negated_most, domain_of, -upper[is_open])
        left = parts | {"lower": least, "upper": -negated_most, "open": np.zeros_like(parts["open"])}
        left["open"][domain_of, places] = True
        left = select(left | {"depth": parts["depth"] + 1}, left["open"].any(axis=1))

        # A race between threads can only change how far a box is split.
        np.subtract.at(self._budget, left["case"], 2)
        stops = (self._budget[left["case"]] < 0) | ~varying(Domains(left["lower"], left["upper"])).any(axis=1)
        rows, places = np.nonzero(left["open"] & stops[:, None])
        self._left[left["case"][rows], places] = True
        left = select(left, ~stops)
        whole = self._domains[left["case"]]
        return halve(left, np.where(varying(whole), (left["upper"] - left["lower"]) / (whole.upper - whole.lower), 0))

    def _remnants(self, domains: Domains, clauses: Integers, domain_of: Integers) -> tuple[Marks, Floats, Floats]:
        """For each clause whether it is still open in its box, and a smaller box to which it keeps."""
        graph, xp = self.graph, self.graph.device.xp
        layers = propagate(graph, domains, deadline=self.deadline, hasty=self._hasty)
        objective = self._goal.objective(clauses, domain_of, layers[-1], domains, graph.gamma)
        bounds, slopes = bound_each(graph, layers, domains, objective, domain_of)
        lower, upper = clipped_by(domains[domain_of], bounds, slopes, graph.gamma)
        closed = xp.any(bounds > 0, axis=1) | (
            least_on_ranges(objective, domain_of, layers[-1], domains, graph.gamma) > 0
        )
        return ~closed & (lower <= upper).all(axis=1), lower, upper

    def _suspects(self, batch: int) -> list[int]:
        """The cases in which gradient steps from the centre seem to meet a clause that is left."""
        (all_cases, places), found = np.nonzero(self._left), set()
        for start in range(0, len(places), batch):
            self.deadline.check()
            cases = all_cases[start : start + batch]
            domains, clauses = (
                self._domains[cases],
                self._goal.clauses[self._firsts[cases] + places[start : start + batch]],
            )
            centres, rates = domains.lower / 2 + domains.upper / 2, falling_rates(0.25, 0.02, _ATTACK_STEPS)
            least = reduce(np.fmin, (visit.values for visit in descend(self.graph, domains, clauses, centres, rates)))
            found.update(cases[least <= 0].tolist())
        return sorted(found)
