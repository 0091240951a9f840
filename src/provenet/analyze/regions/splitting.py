"""Cutting a convex cell along a neuron's zeros, by one step of the double description method.

A cell is its vertices, its facets and which lie on which. Only exact signs enter that, so it stays consistent
however degenerate the network is.
"""

from provenet.analyze.regions.digits import WORK, sign
from provenet.analyze.regions.forms import make_exact
from provenet.analyze.regions.jit import OutOfRoom, compiled, short_loops
from provenet.analyze.regions.program import Program
from provenet.analyze.regions.vertices import bit_count, exact_value, locate, locate_exactly, value_at
from provenet.analyze.regions.workspace import (
    CUT,
    KEY,
    POINTS,
    SIDE,
    SLOTS,
    UNDECIDED,
    VERTICES,
    WORD,
    Forms,
    Points,
    Stack,
)
from provenet.numerics.array_types import Integers


@compiled
def list_facets(incidence: Integers, planes: Integers, through: Integers) -> int:
    """Write the neurons of a set of slots into `through`, and count them."""
    short_loops()
    count = 0
    for word in range(len(incidence)):
        rest = incidence[word]
        while rest:
            through[count] = planes[WORD * word + bit_count((rest - 1) & ~rest)]
            rest &= rest - 1
            count += 1
    return count


@compiled
def find_signs(program: Program, forms: Forms, points: Points, stack: Stack, cell: int, neuron: int) -> None:
    """Put the neuron's exact sign at each vertex into `stack.signs`."""
    short_loops()
    for a in range(stack.headers[cell, VERTICES]):
        point = stack.vertices[cell, a]
        value, error = value_at(forms.rounded, neuron, points.rounded, point)
        if abs(value) > error:
            stack.signs[0, a] = 1 if value > 0 else -1
            continue
        if not forms.exact[neuron, 0]:
            make_exact(program, forms, neuron)
        if not points.exact[point, 0]:
            count = list_facets(stack.incidence[cell, a], stack.planes[cell], points.through)
            locate_exactly(program, forms, points, point, count)
        stack.signs[0, a] = sign(forms.arena, exact_value(forms, neuron, points.exact[point]))


@compiled
def settle(program: Program, forms: Forms, points: Points, stack: Stack, cell: int) -> None:
    """Record the sign of each undecided neuron that keeps one on the cell. Those that remain cut it."""
    short_loops()
    header, undecided = stack.headers[cell], stack.undecided[cell]
    vertices = stack.vertices[cell, : header[VERTICES]]
    forms.arena[WORK] += 8 * (header[UNDECIDED] + 8) * header[VERTICES]
    i = 0
    while i < header[UNDECIDED]:
        neuron = undecided[i]
        above = below = doubt = False
        for a in range(len(vertices)):
            value, error = value_at(forms.rounded, neuron, points.rounded, vertices[a])
            above, below, doubt = above | (value > error), below | (value < -error), doubt | (not abs(value) > error)
        if doubt and not (above and below):
            find_signs(program, forms, points, stack, cell, neuron)
            for a in range(header[VERTICES]):
                above, below = above | (stack.signs[0, a] > 0), below | (stack.signs[0, a] < 0)
        if above and below:
            i += 1
            continue
        forms.active[neuron] = above
        if above or below:
            code = program.codes[neuron, int(above)]
            header[KEY] ^= code
            if doubt:
                _tally(stack, cell, code)
        header[UNDECIDED] -= 1
        undecided[i] = undecided[header[UNDECIDED]]


@compiled
def _tally(stack: Stack, cell: int, code: int) -> None:
    """Note a neuron on the facets at whose vertices all its signs are zero."""
    short_loops()
    slots = stack.headers[cell, SLOTS]
    for word in range(stack.incidence.shape[2]):
        spoiled = 0
        for a in range(stack.headers[cell, VERTICES]):
            if stack.signs[0, a]:
                spoiled |= stack.incidence[cell, a, word]
        for slot in range(WORD * word, min(slots, WORD * (word + 1))):
            if not spoiled >> slot - WORD * word & 1:
                stack.tallies[cell, slot] ^= code


@compiled
def _adjacent(incidence: Integers, count: int, a: int, b: int, d: int) -> bool:
    """Whether two vertices share an edge: no third vertex lies on all the facets that they share."""
    short_loops()
    shared = at_a = at_b = 0
    for word in range(incidence.shape[1]):
        shared += bit_count(incidence[a, word] & incidence[b, word])
        at_a, at_b = at_a + bit_count(incidence[a, word]), at_b + bit_count(incidence[b, word])
    if shared < d - 1 or at_a == d or at_b == d:
        return shared >= d - 1
    for c in range(count):
        missed = 0
        for word in range(incidence.shape[1]):
            missed |= incidence[a, word] & incidence[b, word] & ~incidence[c, word]
        if not missed and c != a and c != b:
            return False
    return True


@compiled
def cut_edges(program: Program, forms: Forms, points: Points, stack: Stack, cell: int, neuron: int) -> int:
    """List the cell's vertices and the new ones on its edges two places up the stack, and count them.

    Their signs go to the second row of `stack.signs`. A polygon stays in order.
    """
    short_loops()
    old, free, d = stack.headers[cell, VERTICES], stack.headers[cell, POINTS], points.rounded.shape[1] - 1
    signs, incidence, merged = stack.signs, stack.incidence[cell], stack.incidence[cell + 2]
    count = 0
    for a in range(old):
        # The first pass, with b = a, copies the vertex.
        for other in range(a, a + 2 if d == 2 else old):
            b = other if other < old else 0
            if b != a and not (signs[0, a] * signs[0, b] < 0 and (d == 2 or _adjacent(incidence, old, a, b, d))):
                continue
            if count == len(merged):
                raise OutOfRoom("vertices")
            for word in range(merged.shape[1]):
                merged[count, word] = incidence[a, word] & incidence[b, word]
            if b == a:
                stack.vertices[cell + 2, count], signs[1, count] = stack.vertices[cell, a], signs[0, a]
            else:
                if free == len(points.rounded):
                    raise OutOfRoom("points")
                facets = list_facets(merged[count], stack.planes[cell], points.through)
                points.through[facets], points.exact[free, 0] = neuron, 0
                if not locate(program, forms.rounded, points, free, facets + 1):
                    locate_exactly(program, forms, points, free, facets + 1)
                stack.vertices[cell + 2, count], signs[1, count] = free, 0
                free += 1
            count += 1
    stack.headers[cell, POINTS] = free
    forms.arena[WORK] += old * old + 32 * d * d * count
    return count


@compiled
def keep_side(stack: Stack, cell: int, child: int, count: int, neuron: int, side: int, code: int) -> None:
    """Write the part of the cell where the neuron has the sign `side`. The child may take the cell's place."""
    short_loops()
    header, merged, signs = stack.headers[child], stack.incidence[cell + 2], stack.signs[1]
    for field in range(len(header)):
        header[field] = stack.headers[cell, field]
    for i in range(header[UNDECIDED]):
        stack.undecided[child, i] = stack.undecided[cell, i]
    slots = new = header[SLOTS]
    kept = 0
    for word in range(merged.shape[1]):
        # A facet survives if it has a vertex strictly on this side.
        surviving = 0
        for a in range(count):
            if signs[a] == side:
                surviving |= merged[a, word]
        for slot in range(WORD * word, min(slots, WORD * (word + 1))):
            if surviving >> slot - WORD * word & 1:
                stack.planes[child, slot], stack.tallies[child, slot] = (
                    stack.planes[cell, slot],
                    stack.tallies[cell, slot],
                )
            else:
                stack.planes[child, slot], new = -1, min(new, slot)
        kept = 0
        for a in range(count):
            if signs[a] != -side:
                stack.vertices[child, kept] = stack.vertices[cell + 2, a]
                stack.incidence[child, kept, word] = merged[a, word] & surviving
                kept += 1
    kept = 0
    for a in range(count):
        if signs[a] == 0:
            stack.incidence[child, kept, new // WORD] |= 1 << new % WORD
        kept += signs[a] != -side
    stack.planes[child, new], stack.tallies[child, new] = neuron, code
    header[VERTICES], header[SLOTS], header[CUT], header[SIDE] = kept, max(slots, new + 1), neuron, side
    header[KEY] ^= code
