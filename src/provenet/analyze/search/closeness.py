"""The points that miss a goal by less than a runtime's rounding. One of them shows that no proof can be found."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.propagation import propagate
from provenet.analyze.bounds.relaxation import Relaxation
from provenet.analyze.bounds.tuning import tune
from provenet.analyze.search.goal import least_on_ranges
from provenet.core.deadline import Deadline
from provenet.graph.operations import SmoothOperation
from provenet.numerics.array_types import Floats

if TYPE_CHECKING:
    from provenet.analyze.search.question import Question

_TIME_SHARE = 0.01
# A point that is nearer than any before is always tested, unless it misses by so many of the allowances seen.
_FAR = 4
_STEPS = 10
# With so many neurons even a point takes long to bound, so one that misses by so many estimates is passed over.
_WIDE, _SURELY_FAR = 2048, 4


class TooClose(Exception):
    """At some point a `clause` is missed by `margin` in exact arithmetic, and rounding may make up `allowance`.

    That is infinite if the runtime may overflow there. Unless it is the `point`'s own, it is that of the whole domain.
    """

    def __init__(self, clause: int, margin: float, allowance: float, *, point: bool = True) -> None:
        self.clause, self.margin, self.allowance, self.point = clause, margin, allowance, point

    @classmethod
    def of_overflow(cls) -> "TooClose":
        return cls(0, math.nan, math.inf)


class Closeness:
    """Bounds a search's best points now and then. However small its parts get, they cannot do better than a point.

    `slack` has each node's, if the search does not work that out again for its parts.
    """

    def __init__(self, slack: list[Floats] | None = None) -> None:
        self._slack = slack
        self._nearest, self._largest_allowance, self._spent = math.inf, 0.0, 0.0
        self._clock = Deadline()

    def check(self, question: "Question", point: Floats, excess: float) -> None:
        """Raises `TooClose`."""
        promising = excess < 0.9 * self._nearest and excess <= _FAR * self._largest_allowance
        if not (promising or self._spent <= _TIME_SHARE * self._clock.elapsed):
            return
        start, graph, here = self._clock.elapsed, question.graph, Domains(point[None], point[None])
        clause = question.goal.misses(here.lower, graph(here.lower)).argmin(axis=1)
        estimate = _first_order(question, here, clause, self._slack) if graph.neurons > _WIDE else math.nan
        if excess > _SURELY_FAR * estimate:
            self._spent += self._clock.elapsed - start
            self._largest_allowance = max(self._largest_allowance, estimate)
            return
        layers = propagate(graph, here, deadline=question.deadline)
        bound = _least(question, here, clause, layers)
        if not bound > 0:
            raise TooClose(int(clause[0]), excess, _allowance(excess, bound))
        if self._slack is not None:
            layers = [replace(layer, slack=slack) for layer, slack in zip(layers, self._slack, strict=True)]
            if not (bound := _least(question, here, clause, layers, by_ranges=False)) > 0:
                raise TooClose(int(clause[0]), excess, _allowance(excess, bound), point=False)
        self._nearest = min(self._nearest, excess)
        self._largest_allowance = max(self._largest_allowance, excess - bound)
        self._spent += self._clock.elapsed - start


def _first_order(question: "Question", here: Domains, clause: NDArray[np.intp], slack: list[Floats] | None) -> float:
    """An estimate of the allowance at the point, from the gradient there. It is NaN where that would not do."""
    graph, sums, errors, total = question.graph, [], [], 0.0
    if any(node.jumps or isinstance(node, SmoothOperation) for node in graph.nodes):
        return math.nan

    def values(index: int, read: Floats) -> Floats:
        node = graph.nodes[index]
        sums.append(node.sums(read))
        result, of_sums, of_values = node.values(sums[-1]), np.zeros(1), np.zeros(1)
        if node.errors is not None:
            scale = node.magnitudes.apply(abs(read)) + abs(node.bias)
            of_sums = node.errors.of_sums(abs(read), scale, abs(sums[-1]))
            of_sums = np.where(node.errors.may_overflow(abs(read), 2 * scale), math.nan, of_sums)
            if node.errors.values is not None:
                of_values = node.errors.of_values(abs(result), node.by_value(abs(sums[-1])))
        errors.append((of_sums if slack is None else np.maximum(of_sums, slack[index]), of_values))
        return result

    def gradient(index: int, rows: Floats) -> Floats:
        nonlocal total
        on_sums = graph.nodes[index].spread(rows) * graph.nodes[index].slope(sums[index])
        total += float((abs(on_sums) * errors[index][0]).sum() + (abs(rows) * errors[index][1]).sum())
        return graph.nodes[index].pull_back(on_sums)

    objective = question.goal.clauses[clause]
    graph.backward(objective.values[:, objective.at(here.lower, graph.forward(here.lower, values)).argmax()], gradient)
    return total


def _least(
    question: "Question", here: Domains, clause: NDArray[np.intp], layers: list[Relaxation], *, by_ranges: bool = True
) -> float:
    """A lower bound on the clause at the point, with no more effort than it takes to make it positive."""
    graph, first = question.graph, np.zeros(1, np.intp)
    objective = question.goal.objective(clause, first, layers[-1], here, graph.gamma)
    bound = float(least_on_ranges(objective, first, layers[-1], here, graph.gamma)[0]) if by_ranges else -math.inf
    # The inequality that is missed most leads the mixture.
    mixture = np.eye(objective.constants.shape[1])[objective.at(here.lower, graph(here.lower)).argmax(axis=1)]
    for steps in (0, _STEPS):
        bound = max(bound, float(tune(graph, layers, here, objective, first, steps=steps, mixture=mixture).bound[0]))
        if bound > 0:
            break
    return bound


def _allowance(excess: float, bound: float) -> float:
    return excess - bound if math.isfinite(bound) else math.inf
