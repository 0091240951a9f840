"""The proof of what `dual_ascent` proposes: one backward pass through the graph itself, with all its rounding."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import loops
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.dual_ascent import Probes
from provenet.analyze.bounds.patches import Patches
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.graph.graph import Graph
from provenet.network.evaluate.program import LANES
from provenet.numerics.array_types import Floats

_EVERY, _FIRST = np.arange(LANES), np.zeros(LANES, np.intp)


def confirmable(graph: Graph) -> bool:
    """Whether all kinks are ReLUs whose values do not round. A node here adds one more term to a bound's sum."""
    return len(graph.nodes) <= graph.widest and all(
        node.negative_slope is not None
        and np.isin(node.negative_slope, (0, 1)).all()
        and (node.errors is None or node.errors.values is None)
        for node in graph.nodes
    )


class Confirmation:
    """For the neurons `chosen` of a `confirmable` graph, bounded as in `root`. One thread may use it at a time."""

    def __init__(self, graph: Graph, root: Sequence[Relaxation], box: Domains, chosen: list[NDArray[np.intp]]) -> None:
        self._root, self._box, self._gamma = root, box, graph.gamma
        self._patches, self._starts = Patches(graph, root[:-1], chosen), list(accumulate(map(len, chosen), initial=0))
        self._constants = [
            (layer.node.bias[neurons], np.tile(layer.slack[0, neurons], (LANES, 1)))
            for layer, neurons in zip(root, chosen, strict=True)
        ]

    def bounds(
        self,
        rows: Floats,
        constants: Floats,
        lower: Floats,
        upper: Floats,
        parameters: NDArray[Any],
        probes: Probes | None = None,
    ) -> Floats:
        """Lower bounds on `rows . outputs + constants`, each where the chosen sums keep to its own bounds.

        With `probes` they are on that plus the sign times the sum of the neuron. Each has a row in all arrays.
        """
        stable, own = (lower >= 0) | (upper <= 0), np.maximum(parameters, 0)
        settings = np.empty((len(rows), 3, lower.shape[1]), np.float32)
        settings[:, :2], settings[:, 2] = np.minimum(own, 1)[:, None], np.where(lower >= 0, own, -own) * stable
        if probes is not None:
            # As a multiplier, the sign also brings in the neuron's other bound.
            places, signs = (np.arange(len(rows)), probes.neurons), probes.signs
            settings[places[0], 2, places[1]] = -signs
        least = np.empty(len(rows))
        for start in range(0, len(rows), LANES):
            lanes = np.minimum(start + _EVERY, len(rows) - 1)
            least[lanes] = self._walk(rows[lanes], constants[lanes], lower[lanes], upper[lanes], settings[lanes])
        if probes is None:
            return least
        return np.nextafter(least + np.where(signs > 0, upper[places], -lower[places]), -np.inf)

    def _walk(self, rows: Floats, total: Floats, lower: Floats, upper: Floats, settings: NDArray[Any]) -> Floats:
        def substitute(index: int, weights: Floats) -> Floats:
            own = slice(*self._starts[index : index + 2])
            low, high, chosen = (np.ascontiguousarray(each[..., own]) for each in (lower, upper, settings))
            lines, on_sums = np.empty((LANES, 2, 3, 2, len(weights))), np.empty(low.shape)
            loops.kink_lines(low, high, np.zeros(len(weights)), self._gamma, lines)
            on_terms, constants = np.ascontiguousarray(weights.T), self._constants[index]
            loops.substitute_chosen(on_terms, _EVERY, lines, *constants, low, high, chosen, on_sums, total)
            return on_sums.T

        rows = self._root[-1].substitute(rows, _FIRST, total)
        outputs = np.flatnonzero(rows.any(axis=0))
        walked = self._patches.walk(0, outputs, rows[:, outputs].T, total, substitute)
        return self._patches.least(self._box, 0, *walked, total)
