"""Vertices as the meeting points of facets, and the signs of neurons there.

The error of a rounded vertex bounds |u_k - exact| / r_k for each k, with r as in `forms`, plus the rounding of a form's
value. So a form's computed value there is off by at most its own error plus its size times the error of the vertex.
"""

import numpy as np

from provenet.analyze.regions.digits import CONVERSION_ERROR, ONE, quotient, sign, total
from provenet.analyze.regions.forms import make_exact
from provenet.analyze.regions.jit import compiled, short_loops
from provenet.analyze.regions.program import Program
from provenet.analyze.regions.workspace import EVALUATION_ERROR, Forms, Points
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import SAFETY, TINY, gamma

_ELIMINATION_ERROR = gamma(4)

# A vertex known worse than this, outright or beside its facets, is computed exactly. This only serves the accuracy of
# the floats that are reported: signs are right either way.
_WORST_ERROR, _WORST_CONDITION = 2.0**-12, 2.0**20


@compiled
def value_at(forms: Floats, neuron: int, points: Floats, point: int) -> tuple[float, float]:
    """A rounded form's value at a rounded vertex, and a bound on its distance from the exact value."""
    short_loops()
    # Unsigned, an index is not tested for counting from the end.
    row, at = np.uint64(neuron), np.uint64(point)
    n, value = points.shape[1], forms[row, 0]
    for k in range(1, n):
        value += forms[row, k] * points[at, k]
    return value, forms[row, n] + forms[row, n + 1] * points[at, 0]


@compiled
def locate(program: Program, forms: Floats, points: Points, point: int, count: int) -> bool:
    """Solve in floats for the one point where `count` neurons of `points.through` vanish. False if that went badly.

    Each row of the system is a form whose value at the exact vertex is at most the row's error. Gaussian elimination
    keeps this true by charging its rounding to that error.
    """
    short_loops()
    system, extent, u = points.system, program.extent, points.rounded[point]
    n, given = len(u), 0.0
    for row in range(count):
        for k in range(n + 2):
            system[row, k] = forms[points.through[row], k]
        system[row, n + 1] += program.underflow
        given = max(given, system[row, n] / system[row, n + 1])
    for k in range(1, n):
        top = pivot = k - 1
        for row in range(top + 1, count):
            if abs(system[row, k]) * system[pivot, n] > abs(system[pivot, k]) * system[row, n]:
                pivot = row
        if not abs(system[pivot, k]) > 0:
            return False
        for column in range(n + 2):
            system[top, column], system[pivot, column] = system[pivot, column], system[top, column]
        for row in range(top + 1, count):
            if system[row, k] != 0:
                factor = system[row, k] / system[top, k]
                system[row, 0] -= factor * system[top, 0]
                for column in range(k + 1, n):
                    system[row, column] -= factor * system[top, column]
                system[row, n + 1] += abs(factor) * system[top, n + 1]
                rounding = _ELIMINATION_ERROR * system[row, n + 1] + TINY * system[top, n + 1] + program.underflow
                system[row, n] += abs(factor) * system[top, n] + rounding
    worst = 0.0
    for k in range(n - 1, 0, -1):
        row = k - 1
        value, error = system[row, 0], system[row, n] + EVALUATION_ERROR * system[row, n + 1] + program.underflow
        for column in range(k + 1, n):
            value += system[row, column] * u[column]
            error += abs(system[row, column]) * system[column - 1, n]
        value, error = -value / system[row, k], error / abs(system[row, k]) + TINY
        if not (error <= _WORST_ERROR * extent[2, k] and abs(value) <= 2 * extent[2, k]):
            return False
        # The row is done, and its error becomes that of its coordinate.
        u[k], system[row, n] = min(max(value, extent[0, k]), extent[1, k]), error
        worst = max(worst, error / extent[2, k])
    u[0] = (worst + EVALUATION_ERROR) * SAFETY
    return worst <= _WORST_CONDITION * given


@compiled
def locate_exactly(program: Program, forms: Forms, points: Points, point: int, count: int) -> None:
    """The same point by Cramer's rule, which replaces the rounded one too.

    The minors of the forms so far are indexed by their sets of columns, and are expanded along each new form. A form
    that leaves them all zero depends on the others, and is passed over.
    """
    short_loops()
    arena, terms, minors = forms.arena, forms.terms, points.minors
    n, rank = points.exact.shape[1], 0
    minors[0] = ONE
    for row in range(count):
        if rank == n - 1:
            break
        neuron, independent = points.through[row], False
        make_exact(program, forms, neuron)
        for columns in range(1, len(minors)):
            if bit_count(columns) == rank + 1:
                t = 0
                for k in range(n):
                    if columns >> k & 1:
                        terms[t, 0], terms[t, 1] = forms.exact[neuron, k], minors[columns ^ 1 << k]
                        terms[t, 2] = 1 - 2 * (t & 1)
                        t += 1
                minors[columns] = total(arena, terms, t)
                independent |= sign(arena, minors[columns]) != 0
        rank += independent
    full, exact, u = len(minors) - 1, points.exact[point], points.rounded[point]
    orientation = sign(arena, minors[full ^ 1])
    if rank < n - 1 or orientation == 0:
        raise AssertionError("the facets of a vertex do not meet in one point")
    for k in range(n - 1, -1, -1):
        terms[0, 0], terms[0, 1], terms[0, 2] = ONE, minors[full ^ 1 << k], orientation * (1 - 2 * (k & 1))
        exact[k] = total(arena, terms, 1)
    underflow = 0.0
    for k in range(1, n):
        u[k] = min(max(quotient(arena, exact[k], exact[0]), program.extent[0, k]), program.extent[1, k])
        underflow = max(underflow, TINY / program.extent[2, k])
    u[0] = (CONVERSION_ERROR + underflow + EVALUATION_ERROR) * SAFETY


@compiled
def exact_value(forms: Forms, neuron: int, exact_point: Integers) -> int:
    """The number w z, for the value z of an exact form at the exact vertex (w, w u)."""
    short_loops()
    for k in range(len(exact_point)):
        forms.terms[k, 0], forms.terms[k, 1], forms.terms[k, 2] = forms.exact[neuron, k], exact_point[k], 1
    return total(forms.arena, forms.terms, len(exact_point))


@compiled
def bit_count(word: int) -> int:
    short_loops()
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count
