"""The best multipliers for a part with its usual lines, as a linear program proposes them.

Gradient steps approach these only slowly. The solver's word counts for nothing: the bound is worked out again.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.backward import back_substitute
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats


class Proposal(NamedTuple):
    mixture: Floats
    multipliers: Floats
    point: Floats


def propose(
    graph: Graph,
    layers: Sequence[Relaxation],
    root: Sequence[Relaxation],
    objective: Objective,
    box: Domains,
    seconds: float,
) -> Proposal | None:
    """Minimise the largest excess over the constraints and over the walls of the split neurons. There is one part."""
    from scipy.optimize import linprog

    def affine(head: Graph, rows: Floats, total: Floats) -> Floats:
        rows = back_substitute(head, layers, rows, np.zeros(len(rows), np.intp), total)
        return np.column_stack([rows, total])

    forms = [affine(graph, objective.values[0].copy(), objective.constants[0].copy())]
    if objective.inputs is not None:
        forms[0][:, :-1] += objective.inputs[0]
    # For each wall, its neuron among all, and 1 for a lower bound or -1 for an upper one.
    places, sides, first = [], [], 0
    for index, (layer, whole) in enumerate(zip(layers, root, strict=True)):
        for side, ends, before in ((1, layer.lower[0], whole.lower[0]), (-1, layer.upper[0], whole.upper[0])):
            if len(neurons := np.flatnonzero(side * ends > side * before)):
                rows, constants = layer.node.rows(neurons), layer.node.bias[neurons] - ends[neurons]
                forms.append(affine(graph.before(index), -side * rows, -side * constants))
                places += (first + neurons).tolist()
                sides += [side] * len(neurons)
        first += layer.node.width
    table = np.vstack(forms)
    if not np.isfinite(table).all():
        return None
    solution = linprog(
        np.append(np.zeros(table.shape[1] - 1), 1),
        np.column_stack([table[:, :-1], -np.ones(len(table))]),
        -table[:, -1],
        bounds=[*zip(box.lower[0], box.upper[0], strict=True), (None, None)],
        options={"time_limit": min(max(seconds, 0.01), 1e6)},
    )
    if not solution.success:
        return None
    mixture, duals = np.split(np.maximum(-solution.ineqlin.marginals, 0), [len(forms[0])])
    multipliers = np.bincount(np.array(places, int), sides * duals, minlength=graph.neurons).astype(float)
    return Proposal(mixture, multipliers, solution.x[:-1])
