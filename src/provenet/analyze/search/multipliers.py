"""The best multipliers for a part on which the network is affine, as a linear program proposes them.

Gradient steps approach these only slowly. The solver's word counts for nothing: the bound is worked out again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    splits: Sequence[NDArray[Any]],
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
    sides = [np.where(layer.lower[0] >= 0, 1.0, -1.0) * split[0] for layer, split in zip(layers, splits, strict=True)]
    for index, (layer, side) in enumerate(zip(layers, sides, strict=True)):
        if len(neurons := np.flatnonzero(side)):
            sums = affine(graph.before(index), layer.node.rows(neurons), layer.node.bias[neurons])
            forms.append(-side[neurons, None] * sums)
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
    multipliers = np.concatenate(sides)
    multipliers[multipliers != 0] *= duals
    return Proposal(mixture, multipliers, solution.x[:-1])
