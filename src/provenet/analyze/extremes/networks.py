"""The ends of a network's outputs, or of weighted sums of them, by linear bounds.

Taylor models are not used: on smooth networks they save up to two thirds of the boxes, but little of the time.
"""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.backward import conclude
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.forward import varying
from provenet.analyze.bounds.jacobian import enclose_gradients
from provenet.analyze.bounds.propagation import bound_outputs, bound_rows, propagate
from provenet.analyze.bounds.tuning import Objective, tune
from provenet.analyze.difference.paired import relax_pairs
from provenet.analyze.difference.pairs import Twins, twins_of
from provenet.analyze.extremes.ends import Bounded, Ends, samples
from provenet.analyze.extremes.halving import halve_boxes
from provenet.analyze.extremes.thresholds import raise_thresholds
from provenet.analyze.search.descent import descend, falling_rates
from provenet.analyze.search.input_split import clipped_by
from provenet.analyze.search.packed_sums import pack_sums, unpack_sums, whole_box
from provenet.core.deadline import Deadline, TimeUp
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts, batch_size

# Without a gap, each end is found to this share of its output's range.
_SHARE = 0.01
_FEW_INPUTS = 10
_NUMBERS_AT_ONCE, _MOST_SAMPLES, _STARTS, _DESCENT_STEPS = 2**21, 4096, 64, 60
_STEPS, _RATES = 2, (0.5, 0.2)


class NetworkFunction:
    def __init__(self, graph: Graph, rows: Floats, twins: Twins | None) -> None:
        self._twins, self.rounds = twins, bool(graph.precisions)
        self.graph, self.rows, self._exact = graph, np.vstack([rows, -rows]), graph.exact()
        self.batch = batch_size(graph.neurons + self.rows.size)

    def __call__(self, points: Floats) -> Floats:
        return self.graph(points) @ self.rows.T

    def at_most(self, points: Floats) -> Floats:
        return -_at_points(self._exact, -self.rows, points)

    def at_least(self, points: Floats) -> Floats:
        return _at_points(self.graph, self.rows, points)

    def on_boxes(
        self, parts: Parts, box_of: NDArray[np.intp], end_of: NDArray[np.intp], enough: Floats, deadline: Deadline
    ) -> Bounded:
        graph, domains, rows = self.graph, Domains(parts["lower"], parts["upper"]), self.rows[end_of]
        layers = propagate(graph, domains, known=unpack_sums(graph, parts["sums"]), deadline=deadline)
        objective = Objective(rows[:, None], np.zeros((len(rows), 1)))
        tuned = tune(graph, layers, domains, objective, box_of, steps=_STEPS, rates=_RATES, deadline=deadline)
        bound, planes = tuned.bound, tuned.rows
        if self._twins:
            paired = relax_pairs(self._twins, domains, layers, deadline).bound_rows(rows, box_of, np.zeros(len(rows)))
            bound, planes = np.maximum(bound, paired[0]), np.where((paired[0] > bound)[:, None], paired[1], planes)
        # After a clip or a maximum, the outputs' intervals may beat lines.
        on_ranges = conclude(
            Domains(layers[-1].lower, layers[-1].upper), rows, box_of, np.zeros(len(rows)), graph.gamma
        )
        own, excess = domains[box_of], np.nextafter(bound - enough, -np.inf)
        lower, upper = clipped_by(own, excess[:, None], planes[:, None], graph.gamma)
        rest = np.where(((lower > own.lower) | (upper < own.upper)).any(axis=1), enough, np.inf)
        centre, spread = enclose_gradients(graph, layers, rows, box_of)
        slopes, corners = spread + np.abs(centre) / 4, domains.minimiser(planes, box_of)
        bound = np.maximum(bound, on_ranges)
        return Bounded(bound, lower, upper, rest, corners, slopes, {"sums": pack_sums(layers)})


def network_ends(
    graph: Graph, rows: Floats, gap: float | None, threads: int, outer: Domains, inner: Domains, deadline: Deadline
) -> tuple[Ends, int]:
    """With them comes the number of parts that were bounded. However short the time, they are as tight as CROWN's."""
    function = NetworkFunction(graph, rows, twins_of(graph, outer))
    ends = Ends(function, inner, gap, _SHARE)
    domain_of = np.zeros(len(ends), np.intp)
    deadline.progress("Bounding the outputs")
    ends.bound = bound_outputs(graph, outer, function.rows, domain_of, np.zeros(len(ends)), steps=0)
    _explore(ends, function, deadline.within(deadline.remaining / 4))
    if varying(outer).sum() <= _FEW_INPUTS:
        return ends, halve_boxes(ends, outer, deadline, threads, {"sums": whole_box(graph, outer)["sums"]})
    return ends, raise_thresholds(ends, graph, function.rows, outer, deadline, threads)


def _explore(ends: Ends, function: NetworkFunction, deadline: Deadline) -> None:
    """Samples, and gradient steps from the best of them for each end."""
    graph = function.graph
    most = int(np.clip(_NUMBERS_AT_ONCE // (graph.inputs + graph.neurons), 2, _MOST_SAMPLES))
    points = samples(ends.inner, most)
    best = points[np.argsort(function(points), axis=0)[: np.clip(most // (8 * len(ends)), 1, _STARTS)].ravel()]
    rows, least = np.tile(function.rows, (len(best) // len(ends), 1)), np.full(len(best), np.inf)
    objective, rates = Objective(rows[:, None], np.zeros((len(rows), 1))), falling_rates(0.3, 0.002, _DESCENT_STEPS)
    with suppress(TimeUp):
        for visit in descend(graph, ends.inner, objective, best.copy(), rates):
            better = visit.values < least
            least[better], best[better] = visit.values[better], visit.points[better]
            deadline.check()
    ends.offer(best)
    # The best may lie on a jump, and then be proved to attain little.
    ends.offer(points[1::2])


def _at_points(graph: Graph, rows: Floats, points: Floats) -> Floats:
    """Lower bounds on each row at each point."""
    domains, domain_of = Domains(points, points), np.arange(len(points)).repeat(len(rows))
    layers = propagate(graph, domains, steps=0 if graph.precisions else None)
    rows, total = np.tile(rows, (len(points), 1)), np.zeros(len(domain_of))
    on_ranges = conclude(Domains(layers[-1].lower, layers[-1].upper), rows, domain_of, total, graph.gamma)
    return np.maximum(bound_rows(graph, layers, domains, rows, domain_of, total)[0], on_ranges).reshape(len(points), -1)
