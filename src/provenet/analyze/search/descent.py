"""Projected gradient steps with momentum (Dong et al. 2018), in plain floats on any device. They only propose."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provenet.analyze.bounds.domains import Domains, steepest_direction
from provenet.analyze.bounds.tuning import Objective
from provenet.graph.graph import Graph
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import namespace


class Visit(NamedTuple):
    points: Floats
    outputs: Floats
    values: Floats


def descend(
    graph: Graph, domains: Domains, objective: Objective, points: Floats, rates: Iterable[float]
) -> Iterator[Visit]:
    """Lower each row of the objective from its own point. It yields the start, and where each step ends.

    There is one domain, or one for each point. A rate is the length of a step, as a share of the domain's width.
    """
    xp, rates = namespace(points), iter(rates)
    every, momentum = xp.arange(len(points)), xp.zeros_like(points)
    widths = xp.nan_to_num(domains.upper - domains.lower)
    while True:
        outputs, sums = graph.evaluate(points)
        values = objective.at(points, outputs)
        largest = values.argmax(axis=1)
        yield Visit(points, outputs, values[every, largest])
        if (rate := next(rates, None)) is None:
            return
        gradient = graph.gradient(sums, objective.values[every, largest])
        if objective.inputs is not None:
            gradient = gradient + objective.inputs[every, largest]
        momentum = momentum / 2 + xp.nan_to_num(gradient / (abs(gradient).sum(axis=1, keepdims=True) + 1e-300))
        if domains.radius is None:
            move = widths * xp.sign(momentum)
        else:
            move = 2 * domains.radius[:, None] * steepest_direction(momentum, 2)
        points = domains.project(points - rate * move)


def falling_rates(first: float, share: float, visits: int) -> list[float]:
    """Rates that fall geometrically, towards this share of the first."""
    return [first * share ** (step / visits) for step in range(visits - 1)]
