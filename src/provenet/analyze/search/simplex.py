"""A point that meets linear inequalities within a box, by the simplex method in exact rationals."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq

from provenet.core.deadline import Deadline

_ZERO, _ONE = fmpq(0), fmpq(1)


class Inequality(NamedTuple):
    """`row . (x, 1) <= 0`, or `< 0` if strict."""

    row: Sequence[fmpq]
    strict: bool = False


def find_point(
    inequalities: Sequence[Inequality], lower: Sequence[fmpq | None], upper: Sequence[fmpq | None], deadline: Deadline
) -> list[fmpq] | None:
    """A solution, with room in every inequality if there is such a one; None if there is no solution.

    A variable is free if both its ends are None.

    >>> find_point([Inequality([fmpq(3), fmpq(-1)]), Inequality([fmpq(-3), fmpq(1)])], [fmpq(0)], [fmpq(1)], Deadline())
    [1/3]
    """
    rows = [inequality.row for inequality in inequalities]
    start = [_ZERO if end is None else end for end in lower]
    point, room = _most_room(rows, [True] * len(rows), start, lower, upper, deadline)
    strict = [inequality.strict for inequality in inequalities]
    if room == 0 and any(strict):
        point, room = _most_room(rows, strict, point, lower, upper, deadline)
        return point if room > 0 else None
    return point if room >= 0 else None


def value_at(row: Sequence[fmpq], point: Sequence[fmpq]) -> fmpq:
    return sum((a * x for a, x in zip(row, point, strict=False)), row[-1])


def _most_room(
    rows: Sequence[Sequence[fmpq]],
    roomy: list[bool],
    start: list[fmpq],
    lower: Sequence[fmpq | None],
    upper: Sequence[fmpq | None],
    deadline: Deadline,
) -> tuple[list[fmpq], fmpq]:
    """Maximise t <= 1 subject to row . (x, 1) + t <= 0 for the roomy rows; the others hold at `start` and stay so.

    The variables are x, then t, then a slack for each row. Bland's rule, always the lowest index, rules out cycles.
    """
    d = len(start)
    # Entry (i, j) of the table is the rate of basic variable i in free variable j. The last row is that of t.
    slacks, table = [], []
    for row, counts in zip(rows, roomy, strict=True):
        deadline.check()
        slacks.append(-value_at(row, start))
        table.append([*(-a for a in row[:-1]), -_ONE if counts else _ZERO])
    table.append([*[_ZERO] * d, _ONE])
    room = min([_ONE, *(slack for slack, counts in zip(slacks, roomy, strict=True) if counts)])
    values = [*start, room, *(slack - room if counts else slack for slack, counts in zip(slacks, roomy, strict=True))]
    least: list[fmpq | None] = [*lower, None, *[_ZERO] * len(rows)]
    most: list[fmpq | None] = [*upper, _ONE, *[None] * len(rows)]
    free, basic = list(range(d + 1)), list(range(d + 1, len(values)))

    def distance(variable: int, rate: fmpq) -> fmpq | None:
        end = most[variable] if rate > 0 else least[variable]
        return None if end is None else (end - values[variable]) / rate

    while True:
        deadline.check()
        improving = [(free[j], j) for j, gain in enumerate(table[-1]) if gain and distance(free[j], gain) != 0]
        if not improving:
            return values[:d], values[d]
        entering, j = min(improving)
        sign = _ONE if table[-1][j] > 0 else -_ONE
        stops = [(distance(entering, sign), entering, -1)]
        stops += [
            (distance(variable, sign * table[i][j]), variable, i) for i, variable in enumerate(basic) if table[i][j]
        ]
        length, _, pivot = min(stop for stop in stops if stop[0] is not None)
        values[entering] += sign * length
        for i, variable in enumerate(basic):
            values[variable] += sign * length * table[i][j]
        if pivot >= 0:
            _exchange(table, pivot, j, deadline)
            free[j], basic[pivot] = basic[pivot], entering


def _exchange(table: list[list[fmpq]], pivot: int, column: int, deadline: Deadline) -> None:
    inverse = 1 / table[pivot][column]
    solved = [-a * inverse for a in table[pivot]]
    solved[column] = inverse
    for i, row in enumerate(table):
        if i != pivot and (factor := row[column]):
            deadline.check()
            row[column] = _ZERO
            table[i] = [a + factor * b for a, b in zip(row, solved, strict=True)]
    table[pivot] = solved
