"""Deciding a clause on a box in exact rationals, one linear region at a time.

Floats cannot decide a property that holds with no margin, or one that their rounding swamps. This can, but it visits
every region, so it is for small networks and for the small parts that branch and bound leaves over.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import NDArray

from provenet.analyze.search.simplex import Inequality, find_point, value_at
from provenet.core.deadline import Deadline
from provenet.core.property import Case, Clause
from provenet.graph.graph import Graph
from provenet.graph.operations import Operation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import as_fraction, exact

Row = list[fmpq]
_ZERO, _ONE = fmpq(0), fmpq(1)

# Matrix entries times varying inputs: for a whole network, and for one product, which cannot be stopped.
_MOST_WORK = 20_000_000
_WORK_AT_ONCE = 200_000


class Part(NamedTuple):
    """A box, and for each node the bounds on its sums. Those marked in `imposed` define the part; the rest follow."""

    lower: Floats
    upper: Floats
    sums: Sequence[tuple[Floats, Floats]]
    imposed: Sequence[NDArray[np.bool_]] | None = None


class _Cell(NamedTuple):
    """`earlier` has the values of the nodes before `layer`, and last the inputs. `values` has its terms so far."""

    layer: int
    earlier: tuple[list[Row], ...]
    sums: list[Row]
    values: list[Row]
    walls: list[Inequality]
    point: list[fmpq]


class ExactSolver:
    def __init__(self, graph: Graph, case: Case) -> None:
        self._graph, self._case = graph, case
        self._varying = [j for j, (low, high) in enumerate(zip(case.lower, case.upper, strict=True)) if low < high]
        entries = sum(node.width * node.inputs for node in graph.nodes)
        linear = all(node.kinked or node.jumps for node in graph.nodes)
        self.work = entries * (len(self._varying) + 8)
        self.applies = linear and self.work <= _MOST_WORK
        self._blocks: dict[tuple[int, int], fmpq_mat] = {}

    def solve(self, part: Part, clauses: Sequence[Clause], deadline: Deadline) -> tuple[Fraction, ...] | None:
        """A point of the part that meets one of the clauses, or None if there is none."""
        lower = [max(exact(self._case.lower[j]), exact(float(part.lower[j]))) for j in self._varying]
        upper = [min(exact(self._case.upper[j]), exact(float(part.upper[j]))) for j in self._varying]
        if any(low > high for low, high in zip(lower, upper, strict=True)):
            return None
        inputs = [[*[_ZERO] * len(lower), exact(x)] for x in self._case.lower]
        for column, j in enumerate(self._varying):
            inputs[j][column], inputs[j][-1] = _ONE, _ZERO

        pending = [_Cell(0, (inputs,), self._sums(0, (inputs,), deadline), [], [], lower)]
        while pending:
            deadline.check()
            cell = pending.pop()
            if cell.layer == len(self._graph.nodes) - 1:
                for clause in clauses:
                    wanted = cell.walls + list(_inequalities(clause, inputs, cell.sums, deadline))
                    if (point := find_point(wanted, lower, upper, deadline)) is not None:
                        return tuple(as_fraction(value_at(row, point)) for row in inputs)
            elif len(cell.values) == len(cell.sums):
                node, values = self._graph.nodes[cell.layer], cell.values
                if isinstance(node, Operation):
                    values = node.gather(np.array(values, object).T).T.tolist()
                earlier = (*cell.earlier[:-1], values, inputs)
                sums = self._sums(cell.layer + 1, earlier, deadline)
                pending.append(_Cell(cell.layer + 1, earlier, sums, [], cell.walls, cell.point))
            else:
                pending += self._next_neuron(cell, part, lower, upper, deadline)
        return None

    def _sums(self, layer: int, earlier: tuple[list[Row], ...], deadline: Deadline) -> list[Row]:
        values = [row for source in self._graph.sources[layer] for row in earlier[source]]
        node, factor = self._graph.nodes[layer], fmpq_mat([*values, [*[_ZERO] * len(self._varying), _ONE]])
        size, sums = max(1, _WORK_AT_ONCE // (len(values) * (len(self._varying) + 8))), []
        for start in range(0, node.width, size):
            deadline.check()
            if (layer, start) not in self._blocks:
                neurons = np.arange(start, min(start + size, node.width))
                table = np.column_stack([node.rows(neurons), node.bias[neurons]])
                self._blocks[layer, start] = fmpq_mat(*table.shape, list(map(exact, table.ravel().tolist())))
            sums += (self._blocks[layer, start] * factor).tolist()
        return sums

    def _next_neuron(self, cell: _Cell, part: Part, lower: Row, upper: Row, deadline: Deadline) -> list[_Cell]:
        node, i = self._graph.nodes[cell.layer], len(cell.values)
        z, (least, most) = cell.sums[i], (float(bounds[i]) for bounds in part.sums[cell.layer])
        if not node.bends[i]:
            return [cell._replace(values=[*cell.values, z])]
        if node.negative_slope is None:
            on, off = [*[_ZERO] * len(lower), _ONE], [_ZERO] * len(z)
        else:
            on, off = z, [exact(float(node.negative_slope[i])) * a for a in z]
        rising, falling = Inequality([-a for a in z]), Inequality(z, strict=True)
        if least >= 0 or most < 0 or (most == 0 and node.kinked):
            sides = [(on, rising) if least >= 0 else (off, Inequality(z, strict=node.jumps))]
            if part.imposed is None or not part.imposed[cell.layer][i]:
                return [cell._replace(values=[*cell.values, sides[0][0]])]
        else:
            sides = [(on, rising), (off, falling)]

        cells = []
        for value, wall in sides:
            here = value_at(wall.row, cell.point)
            inside = here < 0 or (here == 0 and not wall.strict)
            point = cell.point if inside else find_point([*cell.walls, wall], lower, upper, deadline)
            if point is not None:
                cells.append(cell._replace(values=[*cell.values, value], walls=[*cell.walls, wall], point=point))
        # A wall that cuts nothing off would only slow the later steps.
        return [each._replace(walls=cell.walls) for each in cells] if len(cells) < len(sides) else cells


def _inequalities(clause: Clause, inputs: list[Row], outputs: list[Row], deadline: Deadline) -> Iterator[Inequality]:
    for constraint in clause:
        row = [*[_ZERO] * (len(inputs[0]) - 1), exact(constraint.constant)]
        for terms, values in ((constraint.inputs, inputs), (constraint.outputs, outputs)):
            for index, weight in terms:
                deadline.check()
                row = [a + exact(weight) * b for a, b in zip(row, values[index], strict=True)]
        yield Inequality(row, constraint.strict)
