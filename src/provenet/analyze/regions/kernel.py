"""The compiled search: depth first through the layers, cutting each cell until no neuron changes sign on it.

Signs come from floats with proved error bounds, and from long integers where those leave them open. Built networks are
full of exact ties, which no threshold decides rightly.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.regions.digits import WORK
from provenet.analyze.regions.forms import enter_layer
from provenet.analyze.regions.jit import OutOfRoom, compiled, short_loops, source_digest
from provenet.analyze.regions.output import write_region
from provenet.analyze.regions.program import FIRST_HIDDEN, Program
from provenet.analyze.regions.splitting import cut_edges, find_signs, keep_side, settle
from provenet.analyze.regions.workspace import (
    CUT,
    FIRST,
    LAST,
    LAYER,
    SIDE,
    SLOTS,
    UNDECIDED,
    Forms,
    Output,
    Points,
    Stack,
)

Patterns = NDArray[np.uint8]


def search_function() -> Callable[..., None]:
    """The entry point, not yet compiled."""
    version = source_digest()

    def advance(
        program: Program, forms: Forms, points: Points, stack: Stack, output: Output,
        targets: Patterns, detail: int, work: int,
    ) -> None:  # fmt: skip
        """Do about so much work. If there are targets, the patterns of regions in the order found, visit only those."""
        short_loops()
        _ = version
        forms.arena[WORK] = 0
        while stack.height[0] and forms.arena[WORK] < work:
            cell = stack.height[0] - 1
            header = stack.headers[cell]
            if len(targets) and header[FIRST] == header[LAST]:
                stack.height[0] = cell
                continue
            if header[CUT] >= 0:
                forms.active[header[CUT]] = header[SIDE] > 0
            settle(program, forms, points, stack, cell)
            if header[UNDECIDED]:
                _split(program, forms, points, stack, cell, targets)
            elif header[LAYER] + 2 < len(program.layers):
                layer = header[LAYER] = header[LAYER] + 1
                enter_layer(program, forms, layer)
                for neuron in range(program.layers[layer], program.layers[layer + 1]):
                    if program.slopes[neuron] != 1:
                        stack.undecided[cell, header[UNDECIDED]] = neuron
                        header[UNDECIDED] += 1
            else:
                write_region(program, forms, points, stack, cell, output, detail)
                stack.height[0] = cell

    return advance


@compiled
def _split(program: Program, forms: Forms, points: Points, stack: Stack, cell: int, targets: Patterns) -> None:
    short_loops()
    header, undecided = stack.headers[cell], stack.undecided[cell]
    if cell + 3 > len(stack.headers):
        raise OutOfRoom("cells")
    if header[SLOTS] == stack.planes.shape[1]:
        raise OutOfRoom("slots")
    # Sorted knots are common, and the middle one halves them.
    middle = header[UNDECIDED] // 2
    neuron = undecided[middle]
    find_signs(program, forms, points, stack, cell, neuron)
    count = cut_edges(program, forms, points, stack, cell, neuron)
    header[UNDECIDED] -= 1
    for i in range(middle, header[UNDECIDED]):
        undecided[i] = undecided[i + 1]

    # The side of the first vertex goes first, so that a segment is walked from its start.
    side = 1 if stack.signs[0, 0] > 0 else -1
    bit, between = neuron - program.layers[FIRST_HIDDEN], header[FIRST]
    while between < header[LAST] and (targets[between, bit >> 3] >> (bit & 7) & 1) == (side > 0):
        between += 1
    for child in range(cell + 1, cell - 1, -1):
        keep_side(stack, cell, child, count, neuron, side, program.codes[neuron, int(side > 0)])
        side = -side
    stack.headers[cell + 1, LAST] = header[FIRST] = between
    stack.height[0] = cell + 2
