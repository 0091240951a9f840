"""What assertions between two inputs imply: that they are one variable, or that one inherits the other's bound."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from provenet.core.property import Constraint
from provenet.formats.vnnlib.assertions import (
    Bound,
    Bounds,
    Condition,
    Junction,
    conjuncts,
    end_of,
    in_range,
    with_bound,
)


def common_variables(assertions: Iterable[Condition], inputs: int) -> tuple[int, ...]:
    """For each input the number of its variable, where inputs that are asserted equal share one.

    Floats would never hit such an equation, and bounds on two networks are far tighter on a common input.
    """
    from scipy.cluster.hierarchy import DisjointSet

    ordered = {(small, large) for small, large, gap, strict in _differences(assertions) if not gap and not strict}
    classes = DisjointSet(range(inputs))
    for small, large in ordered:
        if (large, small) in ordered:
            classes.merge(small, large)
    numbers: dict[int, int] = {}
    return tuple(numbers.setdefault(classes[i], len(numbers)) for i in range(inputs))


def renumbered(condition: Condition, variables: Sequence[int], line: int) -> Condition:
    if isinstance(condition, Junction):
        return Junction(condition.needs_all, [renumbered(part, variables, line) for part in condition.parts])
    if isinstance(condition, Bounds):
        return Bounds(each._replace(end=end_of(variables[each.position], each.is_upper)) for each in condition)
    weights: defaultdict[int, Fraction] = defaultdict(Fraction)
    for position, weight in condition.inputs:
        weights[variables[position]] += weight
    terms = tuple(sorted(term for term in weights.items() if term[1]))
    return with_bound(replace(condition, inputs=terms), line)


def inherited(assertions: Sequence[tuple[int, Condition]], known: dict[int, Bound]) -> dict[int, Bound]:
    """`known`, and the missing ends that follow from it by assertions of the form x <= y + c."""
    heirs = defaultdict(list)
    for line, assertion in assertions:
        for small, large, gap, _ in _differences([assertion]):
            heirs[end_of(large, True)].append((small, gap, line))
            heirs[end_of(small, False)].append((large, -gap, line))
    ends, pending = dict(known), [known[end] for end in heirs if end in known]
    while pending:
        bound = pending.pop()
        for position, shift, line in heirs[bound.end]:
            if (end := end_of(position, bound.is_upper)) not in ends:
                ends[end] = Bound.at(position, bound.is_upper, in_range(bound.value + shift, line))
                pending.append(ends[end])
    return ends


def _differences(assertions: Iterable[Condition]) -> Iterator[tuple[int, int, Fraction, bool]]:
    """(i, j, c, strict) for each x_i <= x_j + c that holds in every case."""
    for assertion in assertions:
        for part in conjuncts(assertion):
            if isinstance(part, Constraint) and not part.outputs and len(part.inputs) == 2:
                (large, negative), (small, positive) = sorted(part.inputs, key=lambda term: term[1])
                if positive == -negative:
                    yield small, large, -part.constant / positive, part.strict
