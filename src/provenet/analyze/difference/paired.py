"""Linear bounds that follow the differences between twin neurons (Paulsen, Wang and Wang 2020; Paulsen et al. 2020).

Twins with the sums z and z' = z + d have values that differ by d times a slope of their activation. So two lines in d
enclose that difference, and they are as close together as d is small, however wide the range of z. The backward pass
is the usual one, but where a row weighs twins with opposite signs, the common part of the weights takes these lines.
The bounds on d come from the same pass, level by level. Each network keeps its own weights and its own rounding.

A network of differences would round W' - W instead, and lose each model's own rounding.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds import curves
from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.loops import PAD, UNCOMPILED
from provenet.analyze.bounds.relaxation import Range, Relaxation
from provenet.analyze.bounds.tuning import Objective
from provenet.analyze.difference.pairs import Level, Pairs, Twins
from provenet.core.deadline import NEVER, Deadline
from provenet.graph.graph import INPUT
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached

_NUMBERS_AT_ONCE, _FEWEST_ROWS = 2**16, 64


@dataclass(frozen=True)
class _PairLines:
    """`lines` has the shape (domains, pairs, below or above, slope or intercept), and counts only where it is `used`.

    The others are for all neurons of the level: the slack of their sums, and a bound on the size of their values.
    """

    used: NDArray[np.bool_]
    lines: Floats
    bias: Floats
    slack: Floats
    size: Floats


@dataclass(frozen=True)
class Paired:
    """The twins of a graph on a batch of domains, whose nodes are relaxed in `layers`."""

    twins: Twins
    domains: Domains
    layers: Sequence[Relaxation]
    _lines: dict[int, _PairLines] = field(default_factory=dict)

    def bound_rows(self, rows: Floats, domain_of: NDArray[Any], total: Floats) -> tuple[Floats, Floats]:
        """Lower bounds on `rows . outputs + total`, and the weights on the inputs that gave them."""
        return self._bound(self._on_outputs(rows), len(self.twins.levels), domain_of, total.copy())

    def bound_each(self, objective: Objective, domain_of: NDArray[Any]) -> tuple[Floats, Floats]:
        """The same for each inequality of each clause."""
        count, k = objective.constants.shape
        held = self._on_outputs(objective.values.reshape(count * k, self.twins.graph.outputs))
        if objective.inputs is not None:
            held[INPUT] = objective.inputs.reshape(count * k, self.twins.graph.inputs)
        bounds, slopes = self._bound(held, len(self.twins.levels), domain_of.repeat(k), objective.constants.flatten())
        return bounds.reshape(count, k), slopes.reshape(count, k, slopes.shape[1])

    @property
    def helps(self) -> NDArray[np.bool_]:
        """The domains on which some pair has lines of its own."""
        return np.any([np.zeros(len(self.domains), bool), *(each.used.any(axis=1) for each in self._lines.values())], 0)

    def _on_outputs(self, rows: Floats) -> dict[int, Floats]:
        held: dict[int, Floats] = {}
        self._hand_out(held, rows.copy(), self.twins.graph.sinks)
        return held

    def _hand_out(self, held: dict[int, Floats], rows: Floats, sources: tuple[int, ...]) -> None:
        ends = accumulate(map(self.twins.graph.length, sources), initial=0)
        for source, (start, stop) in zip(sources, pairwise(ends), strict=True):
            held[source] = held[source] + rows[:, start:stop] if source in held else rows[:, start:stop]

    def _bound(self, held: dict[int, Floats], levels: int, domain_of: NDArray[Any], total: Floats) -> Range:
        """`held` has the weights on the values of nodes in the first so many levels."""
        graph, (gained, size) = self.twins.graph, np.zeros((2, len(total)))
        for place in reversed(range(levels)):
            nodes, pairs = self.twins.levels[place]
            if not any(index in held for index in nodes):
                continue
            terms = [
                graph.nodes[i].spread(held.pop(i)) if i in held else np.zeros((len(total), graph.nodes[i].width))
                for i in nodes
            ]
            of_pairs: list[Any] = [None] * len(nodes)
            if pairs is not None and (found := self._lines.get(place)) is not None:
                rows = np.hstack(terms)
                on_sums, about = np.zeros(rows.shape), (found.used, found.lines, found.bias, found.slack, found.size)
                _take_pairs(rows, domain_of, pairs.first, pairs.second, *about, on_sums, gained, size)
                terms, of_pairs = self._by_node(nodes, rows), self._by_node(nodes, on_sums)
            for index, rows, more in zip(nodes, terms, of_pairs, strict=True):
                rows = self.layers[index].substitute(np.ascontiguousarray(rows), domain_of, total)
                if more is not None:
                    rows += more
                self._hand_out(held, graph.nodes[index].pull_back(rows), graph.sources[index])
        slopes = np.ascontiguousarray(held[INPUT])
        total = np.nextafter(total + (gained - 4 * self._gamma * size - PAD), -np.inf)
        return conclude(self.domains, slopes, domain_of, total, graph.gamma), slopes

    @property
    def _gamma(self) -> float:
        """For a sum with a few terms for each neuron of a level."""
        return self.twins.graph.gamma * max(len(level.nodes) for level in self.twins.levels)

    def _by_node(self, nodes: tuple[int, ...], rows: Floats) -> list[Floats]:
        ends = accumulate((self.twins.graph.nodes[index].width for index in nodes), initial=0)
        return [rows[:, start:stop] for start, stop in pairwise(ends)]

    def _relax(self, place: int, level: Level, pairs: Pairs, deadline: Deadline) -> None:
        """A pair gets lines of its own where they are closer together than those of its two neurons."""
        layers, (_, first, second) = [self.layers[index] for index in level.nodes], pairs
        lower, upper, slack, size, errors, gaps = map(np.hstack, zip(*map(_about, layers), strict=True))
        domain_of, chosen = np.nonzero(gaps[:, first] + gaps[:, second] > 0)
        if not len(chosen):
            return
        one, other = (domain_of, first[chosen]), (domain_of, second[chosen])
        bias, (least, most) = np.concatenate([each.node.bias for each in layers]), np.empty((2, len(chosen)))
        constants = bias[other[1]] - bias[one[1]]
        # The slack covers the rounding of these.
        below, above = (sign * constants - (slack[one] + slack[other]) for sign in (1, -1))
        at_once = max(_FEWEST_ROWS, _NUMBERS_AT_ONCE // len(bias)) // 2
        for part in (slice(start, start + at_once) for start in range(0, len(chosen), at_once)):
            deadline.check()
            held = self._differences(level.nodes, one[1][part], other[1][part], len(bias))
            total = np.stack([below[part], above[part]], axis=1).ravel()
            bounds, _ = self._bound(held, place, domain_of[part].repeat(2), total)
            least[part], most[part] = bounds[::2], -bounds[1::2]
        slopes = _slopes(pairs.activation, np.minimum(lower[one], lower[other]), np.maximum(upper[one], upper[other]))
        found, gap = _lines(least, most, *slopes, errors[one] + errors[other], self._gamma)
        used, lines = np.zeros((len(lower), len(first)), bool), np.empty((len(lower), len(first), 2, 2))
        used[domain_of, chosen], lines[domain_of, chosen] = gap < gaps[one] + gaps[other], found
        if used.any():
            self._lines[place] = _PairLines(used, lines, bias, slack, size)

    def _differences(
        self, nodes: tuple[int, ...], first: NDArray[np.intp], second: NDArray[np.intp], width: int
    ) -> dict[int, Floats]:
        """The weights of z' - z and of z - z', for each pair in turn, on what the level reads."""
        rows, every = np.zeros((len(first), 2, width)), np.arange(len(first))
        rows[every, :, second], rows[every, :, first] = (1.0, -1.0), (-1.0, 1.0)
        held: dict[int, Floats] = {}
        for index, own in zip(nodes, self._by_node(nodes, rows.reshape(-1, width)), strict=True):
            self._hand_out(held, self.twins.graph.nodes[index].pull_back(own), self.twins.graph.sources[index])
        return held


def relax_pairs(twins: Twins, domains: Domains, layers: Sequence[Relaxation], deadline: Deadline = NEVER) -> Paired:
    """`layers` are those of `propagate` on the same domains."""
    paired = Paired(twins, domains, layers)
    for place, level in enumerate(twins.levels):
        if level.pairs is not None:
            paired._relax(place, level, level.pairs, deadline)
    return paired


def _about(layer: Relaxation) -> tuple[Floats, ...]:
    """For each neuron: its sums' ends and slack, its term's size and rounding, and the mean gap between its lines."""
    lines, reach = layer.lines[:, :, -1], np.maximum(np.abs(layer.lower), np.abs(layer.upper))
    size = (np.abs(lines[:, :, 0]) * reach[:, None] + np.abs(lines[:, :, 1])).max(axis=1)
    between, errors = lines[:, 1] - lines[:, 0], layer.value_errors()
    gaps = np.where(layer.unstable, between[:, 0] * (layer.lower / 2 + layer.upper / 2) + between[:, 1], 0.0)
    return layer.lower, layer.upper, layer.slack, size, np.zeros_like(size) if errors is None else errors, gaps


def _slopes(sigma: Activation, lower: Floats, upper: Floats) -> Range:
    if (slope := sigma.negative_slope) is None:
        return curves.slope_range(sigma, lower, upper)
    left, right = np.where(lower >= 0, 1.0, slope), np.where(upper <= 0, slope, 1.0)
    return np.minimum(left, right), np.maximum(left, right)


def _lines(least: Floats, most: Floats, flattest: Floats, steepest: Floats, errors: Floats, gamma: float) -> Range:
    """Lines around s d, for d and s in their ranges, and their mean gap. That is not finite after an overflow.

    The greatest s d is convex in d, so a line that is above it at both ends is above it between them. Likewise below.
    """
    ends, reach = np.stack([least, most]), np.maximum(np.abs(least), np.abs(most))
    share = np.clip(np.nan_to_num(most / (most - least)), 0, 1)
    pad = errors * (1 + gamma) + gamma * (np.abs(flattest) + np.abs(steepest)) * reach + PAD
    lines = np.empty((len(least), 2, 2))
    for side, (outer, sign, weight) in enumerate(((np.minimum, -1, 1 - share), (np.maximum, 1, share))):
        slope = flattest + weight * (steepest - flattest)
        heights = outer(flattest * ends, steepest * ends) - slope * ends
        lines[:, side, 0], lines[:, side, 1] = slope, outer(*heights) + sign * pad
    between = lines[:, 1] - lines[:, 0]
    return lines, between[:, 0] * (least / 2 + most / 2) + between[:, 1]


@cached(plain=lambda rows, *_: UNCOMPILED.covers(1e-6 * rows.size), error_model="numpy")
def _take_pairs(
    rows: Floats, domain_of: Any, first: Any, second: Any, used: Any, lines: Floats, bias: Floats, slack: Floats,
    sizes: Floats, on_sums: Floats, gained: Floats, size: Floats,
) -> None:  # fmt: skip
    """Move what twins' weights have in common from `rows`, through the pair's lines, to `on_sums`.

    `gained` takes the constant terms, and `size` the magnitudes of which their rounding is a share.
    """
    for r in range(rows.shape[0]):
        b, gain, magnitude = domain_of[r], 0.0, 0.0
        for p in range(len(first)):
            i, j = first[p], second[p]
            one, other = rows[r, i], rows[r, j]
            if used[b, p] and ((one < 0 < other) or (other < 0 < one)):
                common = other if abs(other) < abs(one) else -one
                rows[r, i], rows[r, j] = one + common, other - common
                side = int(common < 0)
                weight, constant = common * lines[b, p, side, 0], common * lines[b, p, side, 1]
                on_sums[r, i], on_sums[r, j] = -weight, weight
                error = abs(weight) * (slack[b, i] + slack[b, j])
                gain += constant + weight * (bias[j] - bias[i]) - error
                magnitude += abs(constant) + abs(weight) * (abs(bias[i]) + abs(bias[j])) + error
                magnitude += abs(rows[r, i]) * sizes[b, i] + abs(rows[r, j]) * sizes[b, j]
        gained[r] += gain
        size[r] += magnitude
