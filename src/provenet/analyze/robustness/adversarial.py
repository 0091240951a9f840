"""Adversarial examples: near inputs at which a classifier is proved to choose otherwise."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from provenet.analyze.bounds.domains import DUAL_NORM, Domains, into_ball, steepest_direction
from provenet.analyze.bounds.propagation import bound_rows, propagate
from provenet.analyze.search.witness import enclose_outputs
from provenet.core.deadline import Deadline
from provenet.core.errors import ProvenetError
from provenet.core.options import positive
from provenet.graph.builder import graph_of
from provenet.graph.graph import Graph
from provenet.network import Network
from provenet.network.graph_model import refuse_graphs
from provenet.numerics.arguments import frozen_parameters
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic

_STEPS = 80
_RIVALS = 3
# An example wins by twice the allowance for rounding at its point, within these shares of the outputs' size.
_LEAST_LEAD, _MOST_LEAD = 2e-6, 0.01


@dataclass(frozen=True)
class Margins:
    """For each point, by how much its class beats each rival: `rows . outputs + offsets`, exactly.

    The shapes are (points, rivals, outputs) and (points, rivals).
    """

    rows: Floats
    offsets: Floats

    def __getitem__(self, chosen: np.ndarray) -> "Margins":
        return Margins(self.rows[chosen], self.offsets[chosen])

    def __neg__(self) -> "Margins":
        return Margins(-self.rows, -self.offsets)

    def at(self, outputs: Floats) -> Floats:
        return np.einsum("prn,pn->pr", self.rows, outputs) + self.offsets

    def flat(self, gamma: float) -> tuple[Floats, np.ndarray, Floats]:
        """Rows, their points' numbers and totals for `bound_rows`."""
        count, rivals, outputs = self.rows.shape
        offsets = self.offsets.ravel()
        return self.rows.reshape(-1, outputs), np.arange(count).repeat(rivals), offsets - gamma * np.abs(offsets)


@dataclass(frozen=True)
class Classes:
    """Each point's class. Margins are made for a few points at a time: one point's have outputs^2 entries.

    A lone output has a `threshold`, above which the class is 1.
    """

    labels: np.ndarray
    outputs: int
    threshold: float | None

    def __getitem__(self, chosen: np.ndarray) -> Margins:
        labels, width = self.labels[chosen, None], self.outputs
        if self.threshold is not None:
            signs = np.where(labels > 0, 1.0, -1.0)
            return Margins(signs[:, None], -signs * self.threshold)
        units = np.eye(width)
        return Margins(
            units[labels] - units[(labels + np.arange(1, width)) % width], np.zeros((len(labels), width - 1))
        )


def least_at(graph: Graph, points: Floats, margins: Margins) -> Floats:
    """Lower bounds on the margins at the points."""
    domains = Domains(points, points)
    # Intervals would multiply a runtime's rounding by the weights' magnitudes in every layer.
    layers = propagate(graph, domains, steps=0 if graph.precisions else None)
    return bound_rows(graph, layers, domains, *margins.flat(graph.gamma))[0].reshape(margins.offsets.shape)


def is_adversarial(graph: Graph, points: Floats, margins: Margins) -> np.ndarray:
    """Whether some margin is proved to be negative in exact arithmetic."""
    return np.asarray((least_at(graph.exact(), points, -margins) > 0).any(axis=1))


def nearest_examples(
    graph: Graph, points: Floats, margins: Margins, least: Floats, norm: float, within: Domains, deadline: Deadline
) -> Floats:
    """For each point the nearest example that was found, or NaN. It chases the rivals that seem nearest first.

    `least` are the margins' lower bounds at the points, which tell how much rounding an example has to survive.
    """
    rivals = margins.offsets.shape[1]
    outputs, sums = graph.evaluate(points)
    slopes, leads = [], 2 * (margins.at(outputs) - least).max(axis=1)
    for rival in range(rivals):
        deadline.check()
        slopes.append(np.linalg.norm(graph.gradient(sums, margins.rows[:, rival]), DUAL_NORM[norm], axis=1))
    ranking = np.argsort(margins.at(outputs) / np.stack(slopes, axis=1), axis=1)
    best = np.full_like(points, np.nan)
    for first in range(0, min(rivals, 3 * _RIVALS), _RIVALS):
        lacking = np.flatnonzero(np.isnan(best[:, 0]))
        if not len(lacking) or (first and deadline.remaining <= 0):
            break
        chased = ranking[lacking, first : first + _RIVALS]
        point_of = lacking.repeat(chased.shape[1])
        single = Margins(margins.rows[point_of, chased.ravel(), None], margins.offsets[point_of, chased.ravel(), None])
        found = _chase(graph, points[point_of], single, leads[point_of], norm, within, deadline)
        found = found.reshape(*chased.shape, -1)
        lengths = np.nan_to_num(np.linalg.norm(found - points[lacking, None], norm, axis=2), nan=np.inf)
        best[lacking] = found[np.arange(len(lacking)), lengths.argmin(axis=1)]
    usable = np.asarray(np.isfinite(best).all(axis=1))
    usable &= is_adversarial(graph, np.where(usable[:, None], best, points), margins)
    return np.where(usable[:, None], best, np.nan)


def _chase(
    graph: Graph, points: Floats, margins: Margins, leads: Floats, norm: float, within: Domains, deadline: Deadline
) -> Floats:
    """Projected gradient steps in a ball that grows until it holds an example, and then shrinks (Pintor et al. 2021).

    It first grows as far as Theorem 16.8 says: to where the present affine piece would change sign.
    """
    rng = np.random.default_rng(0)
    x, radius = points.copy(), np.zeros(len(points))
    best, shortest = np.full_like(points, np.nan), np.full(len(points), np.inf)

    def look(x: Floats) -> tuple[list[Floats], Floats]:
        outputs, sums = graph.evaluate(x)
        size = np.abs(outputs).max(axis=1)
        lead = margins.at(outputs)[:, 0] + np.clip(leads, _LEAST_LEAD * size, _MOST_LEAD * size)
        length = np.linalg.norm(x - points, norm, axis=1)
        better = (lead < 0) & (length < shortest)
        best[better], shortest[better] = x[better], length[better]
        return sums, lead

    extent = np.linalg.norm(np.minimum(within.upper - within.lower, 1 + np.abs(points)), norm, axis=1)
    for step in range(_STEPS):
        if step and deadline.remaining <= 0:
            break
        sums, lead = look(x)
        gradient = np.nan_to_num(graph.gradient(sums, margins.rows[:, 0]))
        gradient[((x <= within.lower) & (gradient > 0)) | ((x >= within.upper) & (gradient < 0))] = 0
        slope = np.linalg.norm(gradient, DUAL_NORM[norm], axis=1)
        flat = slope == 0
        gradient[flat] = rng.normal(size=gradient[flat].shape)
        pace = (1 + math.cos(math.pi * step / _STEPS)) / 2
        # A piece that is almost flat would send the point far away.
        wanted = np.minimum(radius + 1.02 * np.where(flat, np.inf, lead / slope), 1.5 * radius + extent / 200)
        change = 0.002 + 0.15 * pace
        grown = np.where(
            np.isfinite(shortest), np.minimum(radius * (1 + change), shortest), np.maximum(wanted, 1.05 * radius)
        )
        radius = np.nan_to_num(np.where(lead < 0, np.minimum(radius, shortest) * (1 - change), grown))
        stride = (radius * (0.02 + pace))[:, None] * steepest_direction(gradient, max(norm, 2))
        x = within.project(points + into_ball(x - stride - points, radius, norm))
    # Bisection along the ray to the best example.
    far, inside, outside = np.where(np.isnan(best), points, best), np.zeros(len(points)), np.ones(len(points))
    for _ in range(20):
        if deadline.remaining <= 0:
            break
        middle = (inside + outside) / 2
        crossed = look(within.project(points + middle[:, None] * (far - points)))[1] < 0
        inside, outside = np.where(crossed, inside, middle), np.where(crossed, middle, outside)
    return best


@proof_arithmetic()
@np.errstate(all="ignore")
def adversarial_example(
    classifier: Network, point: ArrayLike, epsilon: float, *, truth: Network | None = None
) -> Floats:
    """The point x' = x - h(x) (epsilon + |f(x)|) grad f(x) / |grad f(x)|^2, at which h = sign f has changed.

    This is the example of Theorem 16.4 and Proposition 16.5 for an affine f, and of Theorem 16.8 for a network that
    stays affine from x to x'. Their printed conditions do not all suffice, so the conclusion itself is proved:
    h(x') = -h(x) and, with a ground truth g = sign `truth`, g(x') = g(x) = h(x). A refusal says which part fails.

    >>> adversarial_example(Network.from_arrays([([[2, 0]], [-2])]), [3, 5], epsilon=1)
    array([0.5, 5. ])
    """
    refuse_graphs("an example by these theorems", classifier, truth)
    x = frozen_parameters(point, "the point").ravel()
    for network in (classifier, truth or classifier):
        if not isinstance(network, Network) or (network.inputs, network.outputs) != (len(x), 1):
            raise ProvenetError(f"a classifier here is a Network with one output and, like the point, {len(x)} inputs")
    positive(epsilon, "epsilon")
    graph = graph_of(classifier)
    outputs, sums = graph.evaluate(x[None])
    label, gradient = _sign(graph, x), graph.gradient(sums, np.ones((1, 1)))[0]
    if not label or not gradient.any():
        raise ProvenetError("the classifier or its gradient is zero at the point, so there is no direction to go in")
    example = x - label * (epsilon + abs(outputs[0, 0])) * gradient / (gradient @ gradient)
    if _sign(graph, example) != -label:
        raise ProvenetError(
            "the step leaves the point's affine piece, and the output keeps its sign; robustness searches further, "
            "and takes a threshold other than 0"
        )
    if truth is not None:
        if _sign(graph_of(truth), x) != label:
            raise ProvenetError("the classifier is already wrong at the point, so the step would correct it")
        if _sign(graph_of(truth), example) != label:
            raise ProvenetError("the step changes the true class too: the ground truth's margin is too small")
    return example


def _sign(graph: Graph, x: Floats) -> int:
    """Zero unless the sign is proved."""
    low, high = enclose_outputs(graph, x, x)
    return int(low[0] > 0) - int(high[0] < 0)
