"""A property as a proof file names its parts: closed, scaled, without repeats, and sorted."""

import re
from fractions import Fraction
from typing import NamedTuple

from provenet.core.errors import ProvenetError
from provenet.core.property import Case, Constraint, Property

# Clauses times the longest one's inequalities. A step of the search takes all those of a box at once.
_MOST_INEQUALITIES = 2**12
_MOST_BYTES, _MOST_COEFFICIENTS = 2**24, 2**24
# Half of what a checker takes. It also counts the bounds that tighter ones replace, and those are gone by now.
_MOST_COMPARISONS = 5_000_000
_COMMENT = re.compile(r";[^\r\n]*")
_WORD = re.compile(r"\(\s*([^\s()]+)|(\btrue\b|\bfalse\b|[|\"])")
_HEADS = {"declare-const", "assert", "and", "or", "<=", "<", ">=", ">", "=", "+", "-", "*", "/"}
_SKIPPED = {"set-logic", "check-sat", "get-model", "exit"}

_Inequality = tuple[Fraction, ...]


def require_plain_syntax(text: str) -> None:
    """A checker reads only the core of VNN-LIB 1.0."""
    if len(text.encode(errors="replace")) > _MOST_BYTES:
        raise ProvenetError(f"it has more than the limit of {_MOST_BYTES:,} bytes")
    words = {head or other for head, other in set(_WORD.findall(_COMMENT.sub("", text).lower()))}
    if others := words - _HEADS - _SKIPPED:
        raise ProvenetError(f"it uses {min(others)!r}, and proofs cover VNN-LIB 1.0 with 'and', 'or' and comparisons")


class SortedCase(NamedTuple):
    """A proof rules out `closed`. A witness must meet the case as `stated`, whose inequalities may be strict."""

    closed: Case
    stated: Case


def sorted_cases(prop: Property) -> list[SortedCase]:
    """In the order of their roots.

    >>> found = sorted_cases(Property.from_arrays([0], [1], weight=[[0, 2], [-4, 1], [0, 1]], bound=[2, 0, 1]))
    >>> [[(index, str(weight)) for index, weight in each.outputs] for each in found[0].closed.clauses[0]]
    [[(0, '-1'), (1, '1/4')], [(1, '1')]]
    """
    _require_within_limits(prop)
    cases = []
    for case in sorted(prop.cases, key=lambda case: (case.lower, case.upper)):
        clauses = {tuple(sorted(_inequalities(clause, prop.outputs))) for clause in case.clauses}
        closed = tuple(tuple(map(_constraint, each)) for each in sorted(clauses))
        cases.append(SortedCase(Case(case.lower, case.upper, closed), case))
    return cases


def _require_within_limits(prop: Property) -> None:
    sizes = [len(case.clauses) * max(1, *map(len, case.clauses)) for case in prop.cases]
    alternatives = prop.empty_boxes + sum(len(case.clauses) for case in prop.cases)
    for count, most, what in (
        (max(sizes, default=0), _MOST_INEQUALITIES, "inequalities on one box"),
        (sum(sizes) * (prop.outputs + 1), _MOST_COEFFICIENTS, "coefficients"),
        (sum(sizes) + 2 * prop.inputs * alternatives, _MOST_COMPARISONS, "comparisons"),
    ):
        if count > most:
            raise ProvenetError(f"multiplied out, it has more than the limit of {most:,} {what}")


def _inequalities(clause: tuple[Constraint, ...], outputs: int) -> set[_Inequality]:
    found = set()
    for each in clause:
        if len(each.inputs) > (not each.outputs):
            raise ProvenetError("it relates an input to other variables, and proofs cover only bounds on inputs")
        if each.outputs:
            scale, row = max(abs(weight) for _, weight in each.outputs), [Fraction(0)] * outputs
            for index, weight in each.outputs:
                row[index] = weight / scale
            found.add((*row, each.constant / scale))
    return found


def _constraint(row: _Inequality) -> Constraint:
    return Constraint((), tuple((index, weight) for index, weight in enumerate(row[:-1]) if weight), row[-1])
