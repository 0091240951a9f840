"""Writing a finished region to the output of the compiled search."""

import math

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.regions.digits import CONVERSION_ERROR, WORK, quotient, sign
from provenet.analyze.regions.forms import make_exact
from provenet.analyze.regions.jit import OutOfRoom, compiled, short_loops
from provenet.analyze.regions.program import FIRST_HIDDEN, Program
from provenet.analyze.regions.splitting import list_facets
from provenet.analyze.regions.vertices import exact_value, locate_exactly, value_at
from provenet.analyze.regions.workspace import (
    KEY,
    SLOTS,
    VERTICES,
    Forms,
    Output,
    Points,
    Stack,
)
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import TINY

# How much of a region is also given exactly.
ROUNDED, EXACT_MAPS, EXACT_VERTICES = range(3)

# The key of a facet that lies in a wall of the domain.
WALL = -1

# A map whose error bound is above this share of its size is computed exactly, for the sake of the reported floats.
_WORST_ERROR = 2.0**-12


@compiled
def write_region(
    program: Program, forms: Forms, points: Points, stack: Stack, cell: int, output: Output, detail: int
) -> None:
    used, count, slots = output.used, stack.headers[cell, VERTICES], stack.headers[cell, SLOTS]
    if used[0] == len(output.maps) or used[1] + count > len(output.vertices) or used[2] + slots > len(output.facets):
        raise OutOfRoom("output")
    digits = _sharpen(program, forms, points, stack, output, cell, detail)
    _write_maps(program, forms, points, stack.vertices[cell, :count], output, detail)
    _write_shape(program, forms, output, points.rounded, stack, cell, digits)


@compiled
def _sharpen(
    program: Program, forms: Forms, points: Points, stack: Stack, output: Output, cell: int, detail: int
) -> int:
    """Compute what is wanted exactly and append it to the digits: the maps, then the vertices. Return their end."""
    short_loops()
    n, end = forms.exact.shape[1], output.used[3]
    for j in range(program.layers[-2], program.layers[-1]):
        if detail >= EXACT_MAPS or not forms.rounded[j, n] < _WORST_ERROR * forms.rounded[j, n + 1]:
            make_exact(program, forms, j)
        if detail >= EXACT_MAPS:
            end = _append(forms.arena, forms.exact[j], output.digits, end)
    if detail >= EXACT_VERTICES:
        for a in range(stack.headers[cell, VERTICES]):
            point = stack.vertices[cell, a]
            if not points.exact[point, 0]:
                count = list_facets(stack.incidence[cell, a], stack.planes[cell], points.through)
                locate_exactly(program, forms, points, point, count)
            end = _append(forms.arena, points.exact[point], output.digits, end)
    return end


@compiled
def _write_maps(
    program: Program, forms: Forms, points: Points, vertices: Integers, output: Output, detail: int
) -> None:
    """The next region's maps, and bounds on their values at its vertices."""
    short_loops()
    region, arena = output.used[0], forms.arena
    for j in range(output.maps.shape[1]):
        neuron, low, high = program.layers[-2] + j, math.inf, -math.inf
        for k in range(output.maps.shape[2]):
            output.maps[region, j, k] = forms.rounded[neuron, k]
        for a in range(len(vertices)):
            if detail >= EXACT_VERTICES:
                scaled = exact_value(forms, neuron, points.exact[vertices[a]])
                value = quotient(arena, scaled, points.exact[vertices[a], 0])
                error = CONVERSION_ERROR * abs(value) + TINY * abs(sign(arena, scaled))
            else:
                value, error = value_at(forms.rounded, neuron, points.rounded, vertices[a])
            if not abs(value) + error < math.inf:
                value, error = 0.0, math.inf
            low, high = min(low, value - error), max(high, value + error)
        output.extremes[region, j, 0], output.extremes[region, j, 1] = low, high


@compiled
def _append(arena: Integers, numbers: Integers, digits: Integers, end: int) -> int:
    short_loops()
    for k in range(len(numbers)):
        number = numbers[k]
        if end + 2 + arena[number] > len(digits):
            raise OutOfRoom("digits")
        for i in range(number, number + 2 + arena[number]):
            digits[end] = arena[i]
            end += 1
    return end


@compiled
def _write_shape(
    program: Program, forms: Forms, output: Output, points: Floats, stack: Stack, cell: int, digits: int
) -> None:
    short_loops()
    header, used, rounded, n = stack.headers[cell], output.used, forms.rounded, points.shape[1]
    region, vertex, facet, count = used[0], used[1], used[2], header[VERTICES]
    first, last = program.layers[FIRST_HIDDEN], program.layers[-2]
    _copy(forms.active[first:last], output.patterns[region])
    for a in range(count):
        for k in range(1, n):
            output.vertices[vertex + a, k - 1] = points[stack.vertices[cell, a], k]
        for word in range(output.incidence.shape[1]):
            output.incidence[vertex + a, word] = stack.incidence[cell, a, word]
    for slot in range(header[SLOTS]):
        neuron = stack.planes[cell, slot]
        if neuron >= 0:
            output.facets[facet, 0] = slot
            output.facets[facet, 1] = WALL if neuron < first else header[KEY] ^ stack.tallies[cell, slot]
            for k in range(n):
                output.planes[facet, k] = rounded[neuron, k] if forms.active[neuron] else -rounded[neuron, k]
            facet += 1
    output.counts[region, 0], output.counts[region, 1], output.counts[region, 2] = (
        count,
        facet - used[2],
        digits - used[3],
    )
    used[0], used[1], used[2], used[3] = region + 1, vertex + count, facet, digits
    forms.arena[WORK] += last - first


@compiled
def _copy(source: NDArray[np.uint8], target: NDArray[np.uint8]) -> None:
    for i in range(len(target)):
        target[i] = source[i]
