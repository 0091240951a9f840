"""The Lipschitz constant on ever smaller boxes. A constant on each of them is one on their union."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.lipschitz.enclosures import Steepest, by_jacobians
from provenet.analyze.lipschitz.multipliers import by_multipliers
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums, whole_box
from provenet.core.deadline import Deadline, TimeUp
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, batch_size, divisible, halve

# With more inputs that vary, it is not worth starting.
MOST_BRANCHING_INPUTS = 12
_ROUNDS = 3
# Boxes with multipliers hold a dozen matrices each, and so many entries of one stay near the cache.
_ENTRIES_AT_ONCE = 2**16
_NODES_TRIED = 4


def by_branching(
    graph: Graph,
    box: Domains,
    norm: float,
    steepest: Steepest,
    gap: float,
    deadline: Deadline,
    threads: int,
    tuned: float = math.inf,
) -> float:
    """The largest bound over the boxes, or else `tuned`, which is that of the multipliers on the whole box.

    Interval Jacobians cost a tenth as much, and go first. If a quarter of the time does not bring them below `tuned`,
    a new search gives each box multipliers, until interval Jacobians do better on it.
    """
    search = BranchAndBound(whole_box(graph, box) | {"tuned": np.array([False])})
    moving = 1.0 * (box.lower[0] < box.upper[0])

    def step(parts: Parts) -> Parts:
        domains = Domains(parts["lower"], parts["upper"])
        layers = propagate(graph, domains, known=unpack_sums(graph, parts["sums"]), deadline=deadline)
        bounds, weights = by_jacobians(graph, layers, domains, norm)
        still_tuned, scores = parts["tuned"].copy(), np.minimum(weights, 1e200) * (domains.upper - domains.lower)
        if len(chosen := np.flatnonzero(still_tuned)):
            slopes = [layer.slope_range(chosen) for layer in layers]
            found, shares = by_multipliers(graph, slopes, moving, norm, _ROUNDS, deadline)
            still_tuned[chosen], bounds[chosen] = found < bounds[chosen], np.minimum(found, bounds[chosen])
            gains = _gains(graph, domains, layers, chosen, shares, np.flatnonzero(moving), deadline)
            scores[chosen] = np.where(still_tuned[chosen, None], gains, scores[chosen])
        bounds = np.minimum(bounds, -parts["priority"])
        steepest.offer(domains.lower / 2 + domains.upper / 2)
        # Around a point where kinks meet, no box is small enough, so a bound that was reached once is not chased again.
        enough = max((1 + gap) * steepest.estimate, -search.closed_bound)
        closed = (bounds <= enough) | (parts["depth"] > 24 * box.lower.shape[1]) | ~divisible(parts).any(axis=1)
        deadline.progress(f"The Lipschitz constant lies between {steepest.estimate:.4g} and about {bounds.max():.4g}")
        known = {"sums": pack_sums(layers), "priority": -bounds, "depth": parts["depth"] + 1, "tuned": still_tuned}
        return halve(search.close(parts | known, closed), scores[~closed])

    batch = batch_size(graph.neurons * graph.outputs)
    with suppress(TimeUp):
        search.run(step, batch=batch, threads=threads, deadline=deadline.within(deadline.remaining / 4))
    if -search.bound > tuned:
        search = BranchAndBound(whole_box(graph, box) | {"tuned": np.array([True]), "priority": np.array([-tuned])})
        batch = int(np.clip(_ENTRIES_AT_ONCE // max(node.width for node in graph.nodes) ** 2, 1, batch))
    with suppress(TimeUp):
        search.run(step, batch=batch, threads=threads, deadline=deadline)
    return max(0.0, -search.bound)


def _gains(
    graph: Graph,
    domains: Domains,
    layers: Sequence[Relaxation],
    chosen: np.ndarray,
    shares: list[Floats],
    axes: np.ndarray,
    deadline: Deadline,
) -> Floats:
    """Try each cut of the chosen boxes on the first nodes, and see how it narrows the values that bear the bound."""
    head, of_cut = graph.before(min(_NODES_TRIED, len(graph.nodes) - 1)), chosen.repeat(len(axes))
    sides = np.tile(axes[:, None] == np.arange(graph.inputs), (len(chosen), 1))
    halves = halve({"lower": domains.lower[of_cut], "upper": domains.upper[of_cut]}, 1.0 * sides)
    known = [(layer.lower[of_cut.repeat(2)], layer.upper[of_cut.repeat(2)]) for layer in layers[: len(head.nodes)]]
    tried = propagate(head, Domains(halves["lower"], halves["upper"]), known=known, deadline=deadline, hasty=True)
    left = np.ones((len(chosen), 2 * len(axes)))
    for whole, half, share in zip(layers, tried, shares, strict=False):
        before, after = (most - least for least, most in (whole.range_from_sums(), half.range_from_sums()))
        ratios = np.nan_to_num(after.reshape(*left.shape, -1) / before[chosen, None], nan=1, posinf=1)
        left *= (share[:, None] * ratios).sum(axis=2) + 0.01
    gains = np.zeros((len(chosen), graph.inputs))
    gains[:, axes] = 1 / left.reshape(len(chosen), -1, 2).sum(axis=2)
    return gains
