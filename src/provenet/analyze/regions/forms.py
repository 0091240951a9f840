"""The neurons as affine forms on a cell: in floats with an error bound, and exactly on demand.

Let r bound |(1, u)| on the domain. The size of a rounded form a is at least |a| . r, and its error at least
|a - exact| . r. After an overflow they are infinite or NaN, and no comparison with them succeeds.
"""

from provenet.analyze.regions.digits import (
    CONVERSION_ERROR,
    FLOAT_LENGTH,
    ONE,
    SCRATCH,
    WORK,
    put_float,
    quotient,
    total,
)
from provenet.analyze.regions.jit import compiled, short_loops, vectorised
from provenet.analyze.regions.program import VECTOR_LENGTH, Program
from provenet.analyze.regions.workspace import STALE, Forms
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY


@compiled
def enter_layer(program: Program, forms: Forms, layer: int) -> None:
    """Compute the rounded forms of a layer from those of the layer before, whose signs are all known."""
    short_loops()
    rounded, carried, gamma = forms.rounded, forms.carried, program.gammas[layer]
    n = rounded.shape[1] - 2
    first, last = program.layers[layer], program.layers[layer + 1]
    before = program.layers[layer - 1]
    active, carried_as = forms.active[before:first], forms.carried_as[before:first]
    # Few neurons have changed their sign since the last cell.
    for offset in range(len(active)):
        if carried_as[offset] != active[offset]:
            carried_as[offset], i = active[offset], before + offset
            slope = 1.0 if active[offset] else program.slopes[i]
            for k in range(n):
                carried[k, i] = slope * rounded[i, k] if slope else 0.0
            # The error so far, and this neuron's share of the rounding in any sum that it enters.
            error = abs(slope) * (rounded[i, n] + gamma * rounded[i, n + 1] + program.underflow) + program.underflow
            carried[-1, i] = error if slope else 0.0
    _multiply(program, carried, rounded, first, last)
    for j in range(first, last):
        rounded[j, 0] += program.biases[j]
        error = rounded[j, n] + gamma * abs(program.biases[j])
        rounded[j, n] = error * (1 + 2 * gamma) * SAFETY + program.underflow
        rounded[j, n + 1] = _size(rounded, j, program.extent)
        forms.exact[j, 0], forms.carried_as[j] = 0, STALE
    forms.arena[WORK] += program.starts[last] - program.starts[first] + 16 * (last - first)


@vectorised
def _multiply(program: Program, carried: Floats, rounded: Floats, first: int, last: int) -> None:
    """W times the coefficients, three at a time, and |W| times the errors."""
    n, errors = rounded.shape[1] - 2, carried[-1]
    for k in range(0, n, 3):
        xs, ys, zs = carried[k], carried[k + 1], carried[k + 2]
        for j in range(first, last):
            start, stop = program.starts[j], program.starts[j + 1]
            x = y = z = error = 0.0
            if stop - start >= VECTOR_LENGTH and program.sources[stop - 1] == program.sources[start] + stop - 1 - start:
                row, i = program.weights[start:stop], program.sources[start]
                row_x, row_y, row_z, row_errors = xs[i:], ys[i:], zs[i:], errors[i:]
                for t in range(len(row)):
                    w = row[t]
                    x, y, z = x + w * row_x[t], y + w * row_y[t], z + w * row_z[t]
                    error += abs(w) * row_errors[t]
            else:
                while start < stop:
                    w, i = program.weights[start], program.sources[start]
                    x, y, z, error = x + w * xs[i], y + w * ys[i], z + w * zs[i], error + abs(w) * errors[i]
                    start += 1
            rounded[j, k], rounded[j, n] = x, error
            if k + 1 < n:
                rounded[j, k + 1] = y
            if k + 2 < n:
                rounded[j, k + 2] = z


@compiled
def _size(rounded: Floats, neuron: int, extent: Floats) -> float:
    short_loops()
    size = 0.0
    for k in range(extent.shape[1]):
        size += abs(rounded[neuron, k]) * extent[2, k]
    return size * SAFETY


@compiled
def make_exact(program: Program, forms: Forms, neuron: int) -> None:
    """Compute the exact form of a neuron, and first those that it needs.

    Each replaces its rounded form too, so that error bounds which have grown over many layers start afresh.
    """
    short_loops()
    exact, rounded, waiting = forms.exact, forms.rounded, forms.waiting
    arena, terms, n = forms.arena, forms.terms, exact.shape[1]
    waiting[0], height = neuron, 1
    while height:
        j, before = waiting[height - 1], height
        if exact[j, 0]:
            height -= 1
            continue
        for entry in range(program.starts[j], program.starts[j + 1]):
            i = program.sources[entry]
            if not exact[i, 0] and program.weights[entry] and (forms.active[i] or program.slopes[i]):
                waiting[height] = i
                height += 1
        if height > before:
            continue

        # The sources are noted past the top of `waiting`, and the factors in the scratch part of the arena.
        count, free = 0, SCRATCH
        for entry in range(program.starts[j], program.starts[j + 1]):
            i = program.sources[entry]
            if program.weights[entry] and (forms.active[i] or program.slopes[i]):
                put_float(arena, free, program.weights[entry])
                factor = free
                if not forms.active[i]:
                    put_float(arena, free + FLOAT_LENGTH, program.slopes[i])
                    terms[count, 0], terms[count, 1], terms[count, 2] = free, free + FLOAT_LENGTH, 1
                    factor = total(arena, terms[count:], 1)
                terms[count, 0], terms[count, 2], waiting[height + count] = factor, 1, i
                count, free = count + 1, free + FLOAT_LENGTH
        put_float(arena, free, program.biases[j])
        terms[count, 0], terms[count, 1], terms[count, 2] = free, ONE, 1
        # The constant comes last, since it marks the form as known.
        for k in range(n - 1, -1, -1):
            for t in range(count):
                terms[t, 1] = exact[waiting[height + t], k]
            exact[j, k] = total(arena, terms, count + (k == 0))
        for k in range(n):
            rounded[j, k] = quotient(arena, exact[j, k], ONE)
        rounded[j, n + 1] = _size(rounded, j, program.extent)
        rounded[j, n] = CONVERSION_ERROR * rounded[j, n + 1] + program.underflow
        forms.carried_as[j] = STALE
