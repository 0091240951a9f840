"""Euclidean Lipschitz bounds from a multiplier for each neuron (LipSDP, Fazlyab et al. 2019), for a batch of boxes.

Between two points a chain acts as J = W_n D_(n-1) ... D_1 W_1, where each D is diagonal and keeps to its neurons'
slopes. A matrix P with J J^T <= P is carried from layer to layer (as by Xu and Sivaranjani 2024), and the last one's
largest eigenvalue bounds the constant's square. The multipliers and all factors only propose.

The multipliers come from a power method on the dual, so no solver is needed. A round costs two passes with a few dozen
vectors, and ten come within 1% of the optimum.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.loops import PAD
from provenet.analyze.bounds.relaxation import Range
from provenet.analyze.lipschitz.operator_norms import matrix_norms
from provenet.core.deadline import Deadline
from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, gamma

_WIDEST = 2560
_MOST_RANK = 48
# The shares by which a layer's multipliers may exceed the least that is feasible.
_MARGINS = np.geomspace(1e-5, 1e3, 120)


class Stage(NamedTuple):
    """Sums `weight @ values`, each of which then changes by a slope within `radius` of `centre`, a row for each box."""

    weight: Floats
    centre: Floats
    radius: Floats


class Tuned(NamedTuple):
    """`shares` says for each node how much of each box's bound is due to the open slope of each value."""

    bounds: Floats
    shares: list[Floats]


def work_of(graph: Graph) -> float:
    """About how many multiplications the proof takes on one box; infinite for a graph that it does not take."""
    is_chain = all(sources == (index - 1,) for index, sources in enumerate(graph.sources))
    if not is_chain or graph.widest > _WIDEST or not any(node.bends.any() for node in graph.nodes):
        return np.inf
    return float(sum(node.width * (20 * node.width**2 + 2 * node.inputs**2) for node in graph.nodes))


def by_multipliers(
    graph: Graph, slopes: Sequence[Range], moving: Floats, norm: float, rounds: int, deadline: Deadline
) -> Tuned:
    """A bound for each box, from the range of each node's slopes there. `moving` has a 1 for each input that varies.

    The multipliers are tuned for so many rounds, or for half of the time that is left. The other norms follow from
    the Euclidean lengths of the Jacobian's rows.
    """
    stages = [stage for node, ends in zip(graph.nodes, slopes, strict=True) for stage in _stages(node, *ends)]
    stages[0] = stages[0]._replace(weight=stages[0].weight[:, moving > 0])
    if not moving.any() or not all(np.isfinite(each).all() for stage in stages for each in stage):
        count = len(slopes[0][0])
        return Tuned(np.full(count, np.inf), [np.zeros((count, node.outputs)) for node in graph.nodes])
    proposals = _tuned(stages, rounds, deadline.within(deadline.remaining / 2))
    cover = None
    for stage, (multipliers, covectors) in zip(stages, proposals, strict=True):
        deadline.check()
        cover = _through_slopes(_through_weights(cover, stage.weight), stage, multipliers, covectors)
    assert cover is not None
    if norm == math.inf:
        squares = np.diagonal(cover, axis1=1, axis2=2).max(axis=1) * np.count_nonzero(moving)
    else:
        squares = matrix_norms(cover, 2) * (graph.outputs if norm == 1 else 1)
    costs, shares = (multipliers * (covectors**2).sum(axis=2) for multipliers, covectors in proposals), []
    for node in graph.nodes:
        cost = node.by_value(next(costs))
        shares.append(_finite(cost / cost.sum(axis=1, keepdims=True)))
        if node.outputs != node.width:
            next(costs)
    return Tuned(np.where(squares >= 0, np.sqrt(squares) * SAFETY, np.inf), shares)


def _stages(node: Node, least: Floats, most: Floats) -> list[Stage]:
    centre = least / 2 + most / 2
    radius = np.where(least == most, 0, np.nextafter(np.maximum(most - centre, centre - least), np.inf))
    stages = [Stage(node.weight.to_dense(), np.where(least == most, least, centre), radius)]
    if node.outputs != node.width:
        ones = np.ones((len(least), node.outputs))
        stages.append(Stage(node.spread(np.eye(node.outputs)), ones, 0 * ones))
    return stages


def _tuned(stages: list[Stage], rounds: int, deadline: Deadline) -> list[tuple[Floats, Floats]]:
    """For each stage its multipliers up to a factor, and the weights on its values for which they are best.

    The semidefinite program's dual gives each neuron a vector in place of a number (Burer and Monteiro 2003). The power
    method of Packard et al. (1988) ascends it, and at its optimum a multiplier is radius |sum| / |weight on the value|.
    """
    count, rng = len(stages[0].centre), np.random.default_rng(0)
    rank = min(_MOST_RANK, 2 + int(np.sqrt(sum((stage.radius > 0).sum(axis=1).max() for stage in stages))))
    # The vectors have the shape (rank, boxes, neurons), so that all boxes share one product of matrices.
    covectors = [rng.normal(size=(rank, count, len(stage.weight))) for stage in stages]
    x = rng.normal(size=(rank, count, stages[0].weight.shape[1]))
    weights = [_lengths(each) for each in covectors]
    for _ in range(rounds):
        sums, sizes = [], []
        for stage, covector, weight in zip(stages, covectors, weights, strict=True):
            sums.append(_product(x, stage.weight.T))
            sizes.append(_lengths(sums[-1]))
            x = stage.centre * sums[-1] + (stage.radius * sizes[-1] / weight) * covector
        x = _normalised(x)
        for k in reversed(range(len(stages))):
            covectors[k], weights[k], stage = x, _lengths(x), stages[k]
            x = _product(stage.centre * x + (stage.radius * weights[k] / sizes[k]) * sums[k], stage.weight)
        x = _normalised(x)
        if deadline.remaining <= 0:
            break
    return [
        (stage.radius * size / weight, covector.transpose(1, 2, 0))
        for stage, size, weight, covector in zip(stages, sizes, weights, covectors, strict=True)
    ]


def _product(vectors: Floats, matrix: Floats) -> Floats:
    return (vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:2], -1)


def _lengths(vectors: Floats) -> Floats:
    """Kept off zero, since they divide."""
    lengths = np.sqrt(np.einsum("rbn,rbn->bn", vectors, vectors))
    return lengths + (1e-9 * lengths.max(axis=1, keepdims=True) + 1e-100)


def _normalised(vectors: Floats) -> Floats:
    return vectors / (np.abs(vectors).max(axis=0).max(axis=1, keepdims=True) + 1e-300)


def _through_weights(cover: Floats | None, weight: Floats) -> Floats:
    """A symmetric matrix above W P W^T. At the inputs, P is the identity."""
    if cover is None:
        product, size = (weight @ weight.T)[None], (abs(weight) @ abs(weight).T)[None]
    else:
        product, size = weight @ cover @ weight.T, abs(weight) @ (abs(cover) + PAD) @ abs(weight).T
    underflow = PAD * (1 + abs(weight).sum(axis=1))
    return _covering(product, gamma(2 * weight.shape[1] + 8) * size + underflow)


def _through_slopes(cover: Floats, stage: Stage, multipliers: Floats, covectors: Floats) -> Floats:
    """A matrix above D Z D for every D of the stage, where Z is `cover`.

    Write D g = C g + R w with |w| <= |g|. For any M >= 0 that is diagonal, and any L and G, put N = M - R Z R. Then
    (D g)' Z (D g) <= g' (C Z C + M + G' G) g + 2 w' (R Z C - L G) g + w' (L L' - N) w, and the last two terms are
    residuals, which go into the diagonal.
    """
    centre, radius = stage.centre, stage.radius
    result = centre[:, :, None] * cover * centre[:, None]
    reach = abs(centre) + radius
    rounding = gamma(cover.shape[-1] + 16)
    errors = 2 * rounding * reach[:, :, None] * (abs(cover) + PAD) * reach[:, None] + PAD * (1 + reach[:, None])
    if not radius.any():
        return _covering(result, errors)
    inner, cross = (radius[:, :, None] * cover * each[:, None] for each in (radius, centre))
    multipliers, left, right = _factors(inner, cross, multipliers, covectors)
    diagonal = multipliers[:, :, None] * np.eye(cover.shape[-1])
    errors += 2 * abs(cross - left @ right) + abs(left @ left.swapaxes(1, 2) - (diagonal - inner))
    # By Cauchy and Schwarz, this covers the rounding of all three products of the factors.
    sizes = np.linalg.norm(left, axis=2) + np.linalg.norm(right, axis=1) + PAD
    errors += rounding * (sizes[:, :, None] * sizes[:, None] + diagonal)
    return _covering(result + diagonal + right.swapaxes(1, 2) @ right, errors)


def _factors(inner: Floats, cross: Floats, multipliers: Floats, covectors: Floats) -> tuple[Floats, Floats, Floats]:
    """M, L and G. The multipliers get the factor that does best on the covectors, of those that keep N definite."""
    roots = np.sqrt(_finite(multipliers))
    inverse = _finite(1 / roots)[:, :, None]
    values, vectors = np.linalg.eigh(_finite(inverse * inner * inverse.swapaxes(1, 2)))
    rotated = vectors.swapaxes(1, 2) @ (inverse * cross)
    weights = (covectors**2).sum(axis=2)
    own = (roots**2 * weights).sum(axis=1)
    # Other directions count a little, or the next cover could grow without limit along them.
    shared = ((rotated @ covectors) ** 2).sum(axis=2) + 0.1 * (rotated**2 * weights[:, None]).sum(axis=2)
    factors = np.maximum(values[:, -1:], 0) * (1 + _MARGINS)
    costs = factors * own[:, None] + (shared[:, None] / (factors[:, :, None] - values[:, None])).sum(axis=2)
    factor = np.take_along_axis(factors, costs.argmin(axis=1)[:, None], axis=1)
    gaps = np.sqrt(factor - values)
    return factor * roots**2, _finite(roots[:, :, None] * vectors * gaps[:, None]), _finite(rotated / gaps[:, :, None])


def _finite(array: Floats) -> Floats:
    return np.where(np.isfinite(array), array, 0)


def _covering(matrices: Floats, errors: Floats) -> Floats:
    """A symmetric matrix whose quadratic form is above that of any within `errors` of the given one.

    For any s > 0, 2 |g_i g_j| <= g_i^2 s_i / s_j + g_j^2 s_j / s_i. With the diagonal's roots, units do not matter.
    """
    every = np.arange(matrices.shape[-1])
    scales = np.sqrt(abs(matrices[:, every, every]) + errors[:, every, every])
    scales += 1e-12 * scales.max(axis=1, keepdims=True) + PAD
    errors = errors + gamma(4) * abs(matrices)
    added = scales * ((errors + errors.swapaxes(1, 2)) @ (0.5 / scales)[:, :, None])[:, :, 0]
    result = (matrices + matrices.swapaxes(1, 2)) / 2
    result[:, every, every] += added * (SAFETY + gamma(len(every))) + PAD * (1 + scales)
    return result
