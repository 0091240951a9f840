"""The clauses that no network can meet, because their inequalities contradict each other or their box.

The outputs count as free variables here, and everything is decided in exact rationals.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from flint import fmpq

from provenet.analyze.search.simplex import Inequality, find_point
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.property import Case, Clause, Constraint, Property
from provenet.numerics.rounding import exact

_ZERO = fmpq(0)
# Linear programs get this share of the time, so that they cannot keep a witness from being found.
_PROGRAMS_SHARE = 0.25

# The weight of each variable, inputs first and then outputs. The first weight is 1.
Form = tuple[tuple[int, fmpq], ...]


class Possible(NamedTuple):
    """The cases without their `impossible` clauses. For `unsettled` others, time ran out, and they are kept."""

    cases: list[Case]
    impossible: int
    unsettled: int


class _End(NamedTuple):
    """`sign * form + constant <= 0`. The `side` is twice the number of the form, and one more for a negative sign."""

    side: int
    constant: fmpq
    strict: bool
    constraint: Constraint


def possible_cases(prop: Property, deadline: Deadline) -> Possible:
    """A clause that stays is the same set of points, without the inequalities that a parallel one implies."""
    forms, programs = _Forms(prop.inputs), deadline.within(_PROGRAMS_SHARE * deadline.remaining)
    cases, impossible, unsettled = [], 0, 0
    for case in prop.cases:
        if any(low > high for low, high in zip(case.lower, case.upper, strict=True)):
            impossible += len(case.clauses)
            continue
        clauses: list[Clause] = []
        for clause in case.clauses:
            deadline.check()
            ends, solvable = forms.tightest(clause), None
            with suppress(TimeUp):
                solvable = ends is not None and _solvable(forms.entangled(ends, deadline), case, programs)
            impossible += solvable is False
            unsettled += solvable is None
            if ends is not None and solvable is not False:
                clauses.append(tuple(end.constraint for end in ends))
        if clauses:
            cases.append(replace(case, clauses=tuple(clauses)))
    return Possible(cases, impossible, unsettled)


class _Row(NamedTuple):
    weights: dict[int, fmpq]
    constant: fmpq
    strict: bool


class _Forms:
    """Inequalities as ends of linear forms. Multiplied out, a property has few of them in very many clauses."""

    def __init__(self, inputs: int) -> None:
        self._inputs = inputs
        self._forms: list[Form] = []
        self._numbers: dict[Form, int] = {}
        self._ends: dict[int, _End] = {}
        self._entangled: dict[frozenset[int], set[int]] = {}

    def tightest(self, clause: Clause) -> list[_End] | None:
        """At most two ends for each form, or None if two of them leave no room."""
        ends: dict[int, _End] = {}
        for constraint in clause:
            end = self._ends.get(id(constraint)) or self._end(constraint)
            if (other := ends.get(end.side ^ 1)) is not None:
                overlap = end.constant + other.constant
                if overlap > 0 or (overlap == 0 and (end.strict or other.strict)):
                    return None
            if (known := ends.get(end.side)) is None or (end.constant, end.strict) > (known.constant, known.strict):
                ends[end.side] = end
        return list(ends.values())

    def entangled(self, ends: list[_End], deadline: Deadline) -> list[_Row]:
        """The ends that may still conflict. A form with an output that no other form has can take any value."""
        numbers = frozenset([end.side // 2 for end in ends])
        if (left := self._entangled.get(numbers)) is None:
            left = self._entangled[numbers] = self._without_free(set(numbers), deadline)
        return [self._row(end) for end in ends if end.side // 2 in left] if left else []

    def _without_free(self, left: set[int], deadline: Deadline) -> set[int]:
        users = defaultdict(set)
        for number in left:
            for variable, _ in self._forms[number]:
                if variable >= self._inputs:
                    users[variable].add(number)
        pending = list(users)
        while pending:
            deadline.check()
            if len(alone := users[pending.pop()]) == 1:
                left.remove(number := alone.pop())
                for variable, _ in self._forms[number]:
                    users[variable].discard(number)
                    pending.append(variable)
        return left

    def _row(self, end: _End) -> _Row:
        sign = -1 if end.side % 2 else 1
        return _Row({j: sign * weight for j, weight in self._forms[end.side // 2]}, end.constant, end.strict)

    def _end(self, constraint: Constraint) -> _End:
        weights: dict[int, fmpq] = defaultdict(fmpq)
        for offset, terms in ((0, constraint.inputs), (self._inputs, constraint.outputs)):
            for index, weight in terms:
                weights[offset + index] += exact(weight)
        ordered = sorted((variable, weight) for variable, weight in weights.items() if weight)
        first = ordered[0][1] if ordered else fmpq(1)
        form = tuple((variable, weight / first) for variable, weight in ordered)
        if (number := self._numbers.setdefault(form, len(self._forms))) == len(self._forms):
            self._forms.append(form)
        end = _End(2 * number + (first < 0), exact(constraint.constant) / abs(first), constraint.strict, constraint)
        self._ends[id(constraint)] = end
        return end


def _solvable(rows: list[_Row], case: Case, deadline: Deadline) -> bool:
    """Whether the rows hold somewhere. Those that share no variable are asked apart, which keeps programs small."""
    return not rows or all(_has_point(group, case, deadline) for group in _connected(rows))


def _connected(rows: list[_Row]) -> Iterable[list[_Row]]:
    users, unseen = defaultdict(list), set(range(len(rows)))
    for number, row in enumerate(rows):
        for variable in row.weights:
            users[variable].append(number)
    while unseen:
        group = [unseen.pop()]
        for number in group:
            for variable in rows[number].weights:
                found = unseen.intersection(users.pop(variable, ()))
                unseen -= found
                group += found
        yield [rows[number] for number in group]


def _has_point(rows: list[_Row], case: Case, deadline: Deadline) -> bool:
    variables = sorted({variable for row in rows for variable in row.weights})
    lower, upper = ([exact(end[j]) if j < len(end) else None for j in variables] for end in (case.lower, case.upper))
    inequalities = []
    for row in rows:
        deadline.check()
        inequalities.append(Inequality([*(row.weights.get(j, _ZERO) for j in variables), row.constant], row.strict))
    return find_point(inequalities, lower, upper, deadline) is not None
