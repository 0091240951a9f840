"""Barron's minimum-complexity estimator (Faure and Draye, Theorem 1.8 and Definitions 4.4 and 4.5), made greedy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from provenet.analyze.generalisation.arguments import (
    INDEPENDENT,
    checked_box,
    checked_range,
    failure_probability,
    finite_array,
    range_text,
    with_confidence,
)
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, up

# A coefficient is a whole multiple of _STEP, in units of the labels' range, and one of _LEVELS.
_STEP, _LEVELS = 2.0**-8, 2**11
# The essay's lambda = 5 b^2 / 3, over b^2. It only steers the choice: no certificate rests on it.
_LAMBDA = 5 / 3
_MOST_VALUES = 2**27


@dataclass(frozen=True)
class MinimumComplexityFit:
    """The network with the best `width`, counted in sigmoidal neurons, of which each is two ReLUs.

    `scores[n]` is the penalised training error at width n. `risk` bounds the mean squared error on new data, and
    `resolvability` the index of resolvability of the regression function, on the same event.
    """

    network: Network
    width: int
    scores: tuple[float, ...]
    risk: Certificate
    resolvability: Certificate


@proof_arithmetic()
def minimum_complexity_estimator(
    x: ArrayLike,
    y: ArrayLike,
    *,
    on: Ranges,
    label_range: tuple[float, float],
    max_width: int = 32,
    dictionary: int = 512,
    confidence: float = 0.95,
    seed: int = 0,
) -> MinimumComplexityFit:
    """Fit a shallow network by training error + lambda L / N, and bound its risk with no held-out data.

    D = `dictionary` ramp neurons are drawn for the box `on`. The search adds them one by one, refits, rounds the
    coefficients to Q levels and clips to `label_range`, of length b. A network of n neurons then has a code of
    length L = n log D + (n + 1) log Q + log((n + 1)(n + 2)). With t = b^2 (L + log(1/delta)) / 2N, Chernoff's bound
    and a union over the codes give risk <= (sqrt(training error + t) + sqrt(t))^2. All arguments but x and y must be
    chosen without looking at them. The search is not exhaustive, so the rate of Theorem 1.8 is not claimed.

    >>> x = np.random.default_rng(0).uniform(-1, 1, (5000, 1))
    >>> fit = minimum_complexity_estimator(x, x[:, 0] ** 2, on=(-1, 1), label_range=(0, 1), max_width=6)
    >>> fit.width, fit.risk.upper < 0.03
    (2, True)
    """
    delta, (low, high) = failure_probability(confidence), checked_range(label_range, "label_range")
    points, labels = finite_array(x, "x"), finite_array(y, "y")
    if not points.ndim or labels.shape not in ((len(points),), (len(points), 1)):
        raise ProvenetError(
            f"y must hold one number for each row of x; their shapes are {labels.shape}, {points.shape}"
        )
    N, D = len(points), whole_number(dictionary, "dictionary", least=1)
    points, labels = points.reshape(N, -1), labels.ravel()
    if labels.min() < low or labels.max() > high:
        raise ProvenetError(f"y runs from {labels.min():g} to {labels.max():g}, outside label_range; widen the range")
    if max(N, points.shape[1]) * D > _MOST_VALUES:
        raise LimitError(f"samples times dictionary may be at most {_MOST_VALUES:,}; use a smaller dictionary")
    widest = min(whole_number(max_width, "max_width", least=0), D)
    W, c = _dictionary(checked_box(on, points.shape[1]), D, whole_number(seed, "seed", least=0))
    b = up(exact(high) - exact(low))

    fits = list(_greedy(np.clip(W @ points.T + c[:, None], 0, 1), (labels - low) / b, widest))
    scores = [error + _LAMBDA * float(_code_length(n, D)) / N for n, (_, _, error) in enumerate(fits)]
    width = int(np.argmin(scores))
    chosen, coefficients, _ = fits[width]
    network = _network(W[chosen], c[chosen], coefficients, low, b)

    L, span = _code_length(width, D), arb(b) * b
    t = span * (L - delta.log()) / (2 * N)
    upper = min(up(((_training_error(network, points, labels) + t).sqrt() + t.sqrt()) ** 2), up(span))
    risk = Certificate(
        quantity=f"mean squared error on new data, in exact arithmetic, {with_confidence(confidence)}",
        lower=0.0,
        upper=upper,
        basis="probabilistic",
        assumptions=(
            INDEPENDENT,
            f"every label lies in {range_text(low, high)}",
            "the box, the range, the dictionary and the seed were chosen without looking at the samples",
        ),
        method=f"Chernoff's bound and a union over codes; this one has {float(L):.0f} nats",
    )
    # The squared distance to the regression function is at most the risk, and the index is a minimum over the codes.
    resolvability = replace(
        risk,
        quantity=f"index of resolvability at lambda = 5 b^2 / 3, {with_confidence(confidence)}",
        upper=up(upper + 5 * span * L / (3 * N)),
    )
    return MinimumComplexityFit(network, width, tuple(score * b * b for score in scores), risk, resolvability)


def _code_length(n: int, D: int) -> arb:
    """The shares 1 / ((n + 1)(n + 2)) of the widths sum to 1, so that sum exp(-L) <= 1."""
    return n * arb(D).log() + (n + 1) * arb(_LEVELS).log() + arb((n + 1) * (n + 2)).log()


def _dictionary(box: Box, D: int, seed: int) -> tuple[Floats, Floats]:
    """Neurons clip(w.x + c, 0, 1) that are half way up at a random point of the box, of every steepness."""
    rng, lower, upper = np.random.default_rng(seed), np.array(box.lower), np.array(box.upper)
    # Half of the directions use few inputs, since a random one is nearly orthogonal to every axis.
    used = rng.random((D, len(box))) < np.where(np.arange(D) % 2, 1, 1 / len(box))[:, None]
    used[np.arange(D), rng.integers(len(box), size=D)] = True
    directions = rng.normal(size=used.shape) * used
    directions *= (2 ** rng.uniform(-1, 3, D) / np.linalg.norm(directions, axis=1))[:, None]
    with np.errstate(all="ignore"):
        W = np.where(upper > lower, directions / (upper - lower), 0)
        c = 0.5 - (W * (lower + (upper - lower) * rng.random(W.shape))).sum(axis=1)
    if not np.isfinite(c).all():
        raise ProvenetError("a side of the box is too long or too short for float64; rescale the inputs")
    return W, c


def _greedy(neurons: Floats, target: Floats, widest: int) -> Iterator[tuple[list[int], Floats, float]]:
    """For each width: the neurons chosen, the rounded coefficients with the constant first, and the clipped error."""
    rest = neurons - neurons.mean(axis=1, keepdims=True)
    chosen: list[int] = []
    while True:
        design = np.vstack([np.ones(len(target)), neurons[chosen]]).T
        # The ridge is the variance of the rounding, and keeps the coefficients within their levels.
        gram = design.T @ design / len(target) + _STEP**2 / 12 * np.eye(len(chosen) + 1)
        fitted = np.linalg.solve(gram, design.T @ target / len(target))
        coefficients = _STEP * np.clip(np.rint(fitted / _STEP), -_LEVELS // 2, _LEVELS // 2 - 1)
        yield chosen.copy(), coefficients, float(np.mean((np.clip(design @ coefficients, 0, 1) - target) ** 2))

        # `rest` holds what each neuron has that the chosen ones lack.
        squares = np.einsum("ij,ij->i", rest, rest)
        gains = np.where(squares > 1e-6 * len(target), (rest @ target) ** 2 / np.maximum(squares, TINY), 0)
        best = int(gains.argmax())
        if len(chosen) == widest or gains[best] == 0:
            return
        chosen.append(best)
        direction = rest[best] / math.sqrt(squares[best])
        for row, overlap in zip(rest, rest @ direction, strict=True):
            row -= overlap * direction


def _network(W: Floats, c: Floats, coefficients: Floats, low: float, b: float) -> Network:
    """low + b clip(u, 0, 1). The dyadic coefficients of u are stored exactly, so the range is [low, low + b]."""
    constant, a = coefficients[0], coefficients[1:]
    if not len(a):
        W, c, a = np.zeros((1, W.shape[1])), np.zeros(1), np.zeros(1)
    u = np.concatenate([a, -a])
    ramps = np.vstack([W, W]), np.concatenate([c, c - 1])
    return Network.from_arrays([ramps, (np.vstack([u, u]), [constant, constant - 1]), ([[b, -b]], [low])])


def _training_error(network: Network, points: Floats, labels: Floats) -> arb:
    """At least the mean squared error of a ReLU network in exact arithmetic."""
    values, error = points, np.zeros_like(points)
    with np.errstate(all="ignore"):
        for layer in network.layers:
            size, rounding = layer.weight.abs(), gamma(layer.inputs + 2)
            error = size.apply(error) + rounding * (size.apply(np.abs(values)) + np.abs(layer.bias))
            values, error = layer.apply(values), error * SAFETY * (1 + rounding) + TINY
        squares = (np.abs(values[:, 0] - labels) + error[:, 0]) ** 2
        return arb(float(squares.mean()) * (1 + gamma(len(labels))) * SAFETY + TINY)
