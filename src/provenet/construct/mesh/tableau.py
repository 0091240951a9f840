"""The simplex method for the tiny programs of a pair of cells. It only proposes, so it need not be right.

With n corners, the rows of a table are n constraints, one more whose right-hand side is 1, and minus the objective.
The right-hand sides follow the first `columns` columns. `labels` names the variable of each column, then of each row.
"""

import numpy as np

from provenet.construct.mesh.jit import helper
from provenet.numerics.array_types import Floats, Integers


@helper
def start(table: Floats, columns: int, labels: Integers) -> None:
    """Complete a table that stands at the origin."""
    last = len(table) - 1
    table[last - 1, columns], table[last, columns] = 1.0, 0.0
    for k in range(columns + last):
        labels[k] = k


@helper
def maximise(table: Floats, columns: int, labels: Integers) -> float:
    last = len(table) - 1
    for _ in range(8 * last):
        enters = 0
        for k in range(1, columns):
            if table[last, k] < table[last, enters]:
                enters = k
        if not table[last, enters] < 0:
            break
        leaves, least = -1, np.inf
        for j in range(last):
            room = max(table[j, columns], 0.0)
            if table[j, enters] > 0 and room < least * table[j, enters]:
                leaves, least = j, room / table[j, enters]
        if leaves < 0:
            break
        _pivot(table, columns, labels, leaves, enters)
    return table[last, columns]


@helper
def basis(table: Floats, columns: int, labels: Integers) -> int:
    """The variables of the rows, as bits."""
    bits = 0
    for j in range(len(table) - 1):
        bits |= 1 << labels[columns + j]
    return bits


@helper
def move_to(table: Floats, columns: int, labels: Integers, wanted: int) -> None:
    """Go straight to a basis by the largest pivots, without the digits that small ones lost on the way there."""
    while True:
        leaves, enters, largest = 0, 0, 0.0
        for j in range(len(table) - 1):
            for k in range(columns):
                if wanted >> labels[k] & 1 > wanted >> labels[columns + j] & 1 and abs(table[j, k]) > largest:
                    leaves, enters, largest = j, k, abs(table[j, k])
        if largest == 0:
            return
        _pivot(table, columns, labels, leaves, enters)


@helper
def duals(table: Floats, columns: int, labels: Integers, y: Floats) -> None:
    for j in range(len(y)):
        y[j] = 0.0
    for k in range(columns):
        if columns <= labels[k] < columns + len(y):
            y[labels[k] - columns] = table[-1, k]


@helper
def _pivot(table: Floats, columns: int, labels: Integers, leaves: int, enters: int) -> None:
    inverse = 1 / table[leaves, enters]
    table[leaves, enters] = 1.0
    for k in range(columns + 1):
        table[leaves, k] *= inverse
    for j in range(len(table)):
        if j != leaves:
            factor, table[j, enters] = table[j, enters], 0.0
            for k in range(columns + 1):
                table[j, k] -= factor * table[leaves, k]
    labels[enters], labels[columns + leaves] = labels[columns + leaves], labels[enters]
