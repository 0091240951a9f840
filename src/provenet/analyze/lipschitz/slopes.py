"""The range of each input's slope on a box, and whether the outputs are monotone in it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import bound_rows, propagate
from provenet.analyze.bounds.relaxation import Range, Relaxation
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums, whole_box
from provenet.core.deadline import Deadline, TimeUp
from provenet.graph.graph import Graph
from provenet.graph.operations import Operation
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, batch_size, divisible, halve

Trend = Literal["rises", "falls", "constant", "neither", "undecided"]

# A box is closed once its bounds pass the slopes seen by no more than this share of the steepest.
_GAP = 0.05
_MOST_BOXES, _CUTS_EACH_INPUT = 50_000, 8
_MUTATIONS = 30
_STEPS = (1e-1, 1e-3, 1e-5)


@dataclass(frozen=True, eq=False)
class Slopes:
    """Arrays of the shape (rows, inputs). Every difference quotient along an input lies between `lower` and `upper`.

    `least` and `greatest` are slopes that were seen. Where it `turns`, pairs of points prove a rise and a fall.
    """

    lower: Floats
    upper: Floats
    least: Floats
    greatest: Floats
    turns: NDArray[np.bool_]

    def trend(self, row: int, axis: int) -> Trend:
        """All but "undecided" are proved. One that "rises" never falls, but may be level in places."""
        rises, falls = self.lower[row, axis] >= 0, self.upper[row, axis] <= 0
        if rises or falls:
            return "constant" if rises and falls else "rises" if rises else "falls"
        return "neither" if self.turns[row, axis] else "undecided"


def gradients_at(graph: Graph, rows: Floats, points: Floats) -> Floats:
    """In plain floats, with the shape (points, rows, inputs)."""
    sums = graph.evaluate(points)[1]
    return np.nan_to_num(np.stack([graph.gradient(sums, np.tile(row, (len(points), 1))) for row in rows], axis=1))


def enclose_slopes(
    graph: Graph,
    rows: Floats,
    outer: Domains,
    inner: Domains,
    points: Floats,
    deadline: Deadline,
    known: Range | None = None,
) -> Slopes:
    """Of `rows . outputs` in exact arithmetic. The search starts from `points`, and always makes one pass.

    `known` are bounds that hold on all of `outer`.
    """
    graph, points = graph.exact(), inner.project(points)
    seen = gradients_at(graph, rows, points)
    least, greatest, low_at, high_at = (
        seen.min(axis=0),
        seen.max(axis=0),
        points[seen.argmin(0)],
        points[seen.argmax(0)],
    )
    moving, signs = np.nextafter(outer.lower[0], np.inf) < outer.upper[0], _Signs(graph)
    low, high = _on_boxes(graph, propagate(graph, outer, steps=None), rows, signs)
    if known is not None:
        low, high = np.maximum(low, known[0]), np.minimum(high, known[1])
    search = BranchAndBound(whole_box(graph, outer) | {"low": low, "high": high})
    lower, upper = np.full_like(least, np.inf), np.full_like(least, -np.inf)

    def settle(low: Floats, high: Floats) -> None:
        np.minimum(lower, low.min(axis=0, initial=np.inf), out=lower)
        np.maximum(upper, high.max(axis=0, initial=-np.inf), out=upper)

    def look(points: Floats) -> None:
        seen = gradients_at(graph, rows, points)
        for best, places, sign in ((least, low_at, -1), (greatest, high_at, 1)):
            found, at = sign * (sign * seen).max(axis=0), (sign * seen).argmax(axis=0)
            better = sign * found > sign * best
            best[better], places[better] = found[better], points[at[better]]

    def step(parts: Parts) -> Parts:
        domains = Domains(parts["lower"], parts["upper"])
        layers = propagate(graph, domains, known=unpack_sums(graph, parts["sums"]), deadline=deadline)
        low, high = _on_boxes(graph, layers, rows, signs)
        low, high = np.maximum(low, parts["low"]), np.minimum(high, parts["high"])
        look(inner.project(domains.lower / 2 + domains.upper / 2))
        steepest = np.maximum(-least, greatest) + 1e-300
        excess = np.maximum(least - low, high - greatest) / steepest
        # A sign that may yet be proved is worth more than a narrower range.
        wrong = np.maximum(np.where(least >= 0, -low, 0), np.where(greatest <= 0, high, 0)) / steepest
        excess = np.minimum(np.where(wrong > 0, 1 + excess + wrong, excess)[:, :, moving].max(axis=(1, 2)), 1e300)
        closed = (excess <= _GAP) | (parts["depth"] >= _CUTS_EACH_INPUT * moving.sum()) | ~divisible(parts).any(axis=1)
        settle(low[closed], high[closed])
        found = {"sums": pack_sums(layers), "low": low, "high": high, "priority": -excess, "depth": parts["depth"] + 1}
        scores = np.minimum(np.maximum(-low, high), 1e200).sum(axis=1) * (domains.upper - domains.lower)
        return halve(search.close(parts | found, closed), scores[~closed])

    with suppress(TimeUp):
        # Among many inputs, splitting never gets to the extreme slopes, so their points move a few inputs at a time.
        rng = np.random.default_rng(0)
        for _ in range(_MUTATIONS):
            deadline.check()
            parents = np.stack([low_at, high_at])[:, :, moving].reshape(-1, graph.inputs)
            parents = parents[rng.integers(len(parents), size=min(len(points), 8 * len(parents)))]
            ends = np.where(rng.random(parents.shape) < 0.5, inner.lower, inner.upper)
            look(
                inner.project(
                    parents + (rng.random(parents.shape) < 0.25) * rng.random((len(ends), 1)) * (ends - parents)
                )
            )
        batch = batch_size(graph.neurons * len(rows))
        search.run(step, batch=batch, deadline=deadline, done=lambda: search.examined > _MOST_BOXES)
    while search.frontier.count:
        parts = search.frontier.pop(search.frontier.count)
        settle(parts["low"], parts["high"])
    turns = (least < 0) & (greatest > 0) & moving
    for sign, places in ((-1, low_at), (1, high_at)):
        for row, weights in enumerate(rows):
            if len(axes := np.flatnonzero(turns[row])):
                turns[row, axes] = _proved_to_rise(graph, sign * weights, inner, places[row, axes], axes)
    return Slopes(lower, upper, least, greatest, turns)


class _Signs:
    """Which signs a gradient can have, from those of the weights and slopes. Nothing is rounded, so zero stays zero."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._weights = [(1.0 * (each > 0), 1.0 * (each < 0)) for each in (n.weight.to_csr() for n in graph.nodes)]

    def possible(self, layers: Sequence[Relaxation], rows: Floats, domain_of: NDArray[np.intp]) -> list[Any]:
        """Whether each entry may be positive, and whether it may be negative."""

        def through(index: int, flags: Any) -> Any:
            node, (least, most) = self._graph.nodes[index], layers[index].slope_range(domain_of)
            # The enclosure of a saturated sigmoid's slope reaches below zero, though the function never falls.
            never_falls = not (node.kinked or isinstance(node, Operation))
            never_falls = never_falls and node.layer.activation.operator.shape.minimum == -np.inf
            rises, falls = ~(most <= 0), ~(least >= 0) & (not never_falls)
            plus, minus = np.split(node.spread(flags), 2)
            up, down = (plus > 0) | (minus < 0), (plus < 0) | (minus > 0)
            plus, minus = (np.where(each, 1.0, 0.0) for each in (up & rises | down & falls, up & falls | down & rises))
            above, below = self._weights[index]
            return 1.0 * (np.vstack([plus @ above + minus @ below, plus @ below + minus @ above]) > 0)

        return np.split(self._graph.backward(1.0 * np.vstack([rows > 0, rows < 0]), through) > 0, 2)


def _on_boxes(graph: Graph, layers: Sequence[Relaxation], rows: Floats, signs: _Signs) -> Range:
    """Bounds of the shape (boxes, rows, inputs)."""
    count = len(layers[0].lower)
    weights, domain_of = np.tile(rows, (count, 1)), np.arange(count).repeat(len(rows))
    centre, radius = enclose_gradients(graph, layers, weights, domain_of)
    radius = radius * (1 + graph.gamma)
    low, high = np.nextafter(centre - radius, -np.inf), np.nextafter(centre + radius, np.inf)
    low, high = np.fmax(low, -np.inf), np.fmin(high, np.inf)
    positive, negative = signs.possible(layers, weights, domain_of)
    low, high = np.where(negative, low, np.maximum(low, 0)), np.where(positive, high, np.minimum(high, 0))
    # Across a pole, a function that falls on either side still rises.
    defined = np.isfinite((layers[-1].upper - layers[-1].lower).max(axis=1))[domain_of, None]
    shape = count, len(rows), -1
    return np.where(defined, low, -np.inf).reshape(shape), np.where(defined, high, np.inf).reshape(shape)


def _proved_to_rise(
    graph: Graph, row: Floats, inner: Domains, points: Floats, axes: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Whether the row is proved to be greater after some step along each axis, near its point."""
    sides, count = (axes[:, None] == np.arange(graph.inputs)) * (inner.upper - inner.lower), len(points)
    weights, proved = np.vstack([np.tile(row, (count, 1)), np.tile(-row, (count, 1))]), np.zeros(count, bool)
    for share in _STEPS:
        ends = inner.project(np.vstack([points + share * sides, points - share * sides]))
        at = Domains(ends, ends)
        bounds = bound_rows(
            graph, propagate(graph, at, steps=None), at, weights, np.arange(2 * count), np.zeros(2 * count)
        )
        proved |= bounds[0][:count] > -bounds[0][count:]
    return proved
