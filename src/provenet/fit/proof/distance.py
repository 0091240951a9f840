"""The largest error of a smooth network against a formula, enclosed by Taylor models."""

from contextlib import suppress

import numpy as np
from threadpoolctl import threadpool_limits

from provenet.core.box import Box
from provenet.core.deadline import Deadline, TimeUp
from provenet.core.printing import format_outward
from provenet.fit.proof.comparison import Comparison, Goal
from provenet.fit.proof.graph_models import GraphRounding, has_models
from provenet.fit.proof.partition import Judgement, Partition, Stuck, scattered
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.rounding import RoundingErrors
from provenet.formula.parser import Formula
from provenet.graph.graph import Graph
from provenet.graph.operations import Operation
from provenet.network import Network
from provenet.network.rounding import FLOAT64, Rounding
from provenet.numerics.array_types import Floats

# Past these, linear bounds are the cheaper.
_MOST_INPUTS, _MOST_NEURONS = 10, 2048
_SAMPLES, _PROBES, _CANDIDATES = 2048, 64, 4


def suits_taylor_models(graph: Graph) -> bool:
    return graph.inputs <= _MOST_INPUTS and graph.neurons <= _MOST_NEURONS and all(map(has_models, graph.nodes))


def _comparison(problem: Problem, graph: Graph) -> Comparison:
    """A chain of layers has sharper rules for square roots near zero."""
    is_chain = all(sources == (index - 1,) for index, sources in enumerate(graph.sources))
    ends_affine = graph.nodes[-1].layer.activation.name == "identity"
    if not (is_chain and ends_affine) or any(isinstance(node, Operation) for node in graph.nodes):
        return Comparison(problem, graph, GraphRounding(graph) if graph.precisions else None)
    network = Network([node.layer for node in graph.nodes])
    steps = [node.rounding or Rounding(FLOAT64) for node in graph.nodes]
    return Comparison(problem, network, RoundingErrors(network, steps) if graph.precisions else None)


class SmoothDistance:
    """A search that ends when `upper <= (1 + gap) floor`, or when `tolerance` is no longer between `lower` and `upper`.

    At all times the exact network's error is at least `lower` at `witness`, a point of `inner`. It is at most `upper`
    on `outer`, with any rounding. `floor` is the largest bound on a single point, below which no cutting can get.
    """

    def __init__(
        self, graph: Graph, formula: Formula, outer: Box, inner: Box, gap: float, tolerance: float | None
    ) -> None:
        self._comparison = _comparison(Problem(formula, outer, precision=None), graph)
        self.assumptions = self._comparison.rounding.assumptions if self._comparison.rounding else ()
        self._partition, self._inner, self._gap, self._tolerance = Partition(outer), inner, gap, tolerance
        self.lower, self.floor, self.upper = 0.0, 0.0, np.inf
        self.witness = np.array(inner.lower)
        # The share of a bound that is the models' own rounding, and the largest error that floats have shown.
        self._noise, self._largest_seen = 0.0, -1.0

    @property
    def boxes(self) -> int:
        return self._partition.cells

    @property
    def decided(self) -> bool:
        if self._tolerance is not None:
            return not self.lower <= self._tolerance < self.upper
        return self.upper <= (1 + self._gap) * self.floor and self._noise <= self._gap * self.floor

    def run(self, deadline: Deadline) -> None:
        def status() -> str:
            return "The error lies between " + " and ".join(format_outward(self.lower, self._upper_so_far(), 3))

        self._try(points := scattered(self._inner, _SAMPLES))
        if not np.isfinite(self._comparison.on_cells(points[:_PROBES], points[:_PROBES], self._goal(0.0)).upper).all():
            return
        with suppress(Stuck, TimeUp), threadpool_limits(1, "blas"):
            self._partition.refine(self._judge, self._comparison.batch, deadline, status)
        self.upper = self._upper_so_far()

    def _upper_so_far(self) -> float:
        return max(0.0, -self._partition.least_priority)

    def _judge(self, lower: Floats, upper: Floats) -> Judgement:
        enough = max((1 + self._gap) * self.floor, self.floor + 8 * self._noise)
        if self._tolerance is not None and self.floor + 8 * self._noise < self._tolerance:
            enough = self._tolerance
        cells = self._comparison.on_cells(lower, upper, self._goal(enough))
        bound = cells.upper.max(axis=0)
        self._try(cells.suspects[:, ~(bound <= enough)].reshape(-1, len(self._inner)))
        is_refuted = self._tolerance is not None and self.lower > self._tolerance
        closed = (bound <= enough) | (is_refuted & np.isfinite(bound)) | (self.floor == np.inf)
        return Judgement(closed, cells.scores, -bound)

    def _goal(self, error: float) -> Goal:
        outputs = self._comparison.network.outputs
        return Goal(np.full(outputs, min(error, 1e300)), np.zeros(outputs))

    def _try(self, points: Floats) -> None:
        """Raise the lower bound and the floor, if one of the points has a larger error."""
        if not len(points):
            return
        points = np.clip(points, self._inner.lower, self._inner.upper)
        values, errors, rounding = self._comparison.measure(points)
        errors = np.where(np.isfinite(values), np.nan_to_num(np.abs(errors)), 0.0)
        if errors.max() > self._largest_seen:
            self._largest_seen, point = errors.max(), points[errors.max(axis=1).argmax()]
            if (attained := self._comparison.least_error(point)) >= self.lower:
                self.lower, self.witness = attained, point
        totals = (errors + rounding).max(axis=1)
        if totals.max() > self.floor or not self.floor:
            best = np.argsort(-totals)[:_CANDIDATES]
            found = self._comparison.on_cells(points[best], points[best], self._goal(0.0))
            usable = np.isfinite(bounds := found.upper.max(axis=0))
            self.floor = float(bounds[usable].max(initial=np.inf if np.isinf(rounding).any() else self.floor))
            if usable[0]:
                exact = (found.upper - found.rounding)[:, 0].max()
                self._noise = max(self._noise, exact - self._comparison.least_error(points[best[0]]))
