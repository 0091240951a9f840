"""How many labellings the ReLU networks of one architecture give a set of points (Definition 14.16, Theorem 14.23)."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np
from flint import fmpq, fmpq_mat
from numpy.typing import ArrayLike, NDArray

from provenet.analyze.generalisation.arguments import finite_array
from provenet.analyze.generalisation.vc import dimension_bound
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import whole_number
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, down, exact, gamma, up

MOST_POINTS, MOST_SEARCHED, MOST_WEIGHTS = 1000, 12, 500

_ROUNDS, _STEPS, _FEWEST_TRIALS = 6, 250, 256
_Layers = list[tuple[Floats, Floats]]  # weights (networks, inputs, outputs) and biases (networks, 1, outputs)


@proof_arithmetic()
def count_labellings(architecture: Iterable[int], points: ArrayLike, *, seed: int = 0) -> Certificate:
    """Enclose the number of ways in which the signs of ReLU networks with these sizes label the points.

    `architecture` lists the inputs, the hidden widths and 1. The m points are shattered if the lower end is 2^m, and
    are not if the upper end is less. The lower end comes from interpolation (Theorem 9.3). For up to 12 points and 500
    parameters, a network is also trained for each labelling, and its signs are proved. The upper end comes from the
    VC dimension, and on a line from the number of pieces (Theorem 6.3).

    >>> found = count_labellings((1, 2, 1), [0, 1, 2, 3])
    >>> found.lower, found.upper
    (14.0, 14.0)
    """
    sizes, x = _read_sizes(architecture), read_points(points)
    random = np.random.default_rng(whole_number(seed, "seed", least=0))
    if x.shape[1] != sizes[0]:
        raise ProvenetError(f"the architecture has {sizes[0]} inputs, and the points have {x.shape[1]} coordinates")
    if len(x) > MOST_POINTS:
        raise LimitError(f"{len(x):,} points are past the limit of {MOST_POINTS:,}")
    x = np.unique(x, axis=0)
    m, rank, parameters = len(x), affine_rank(x), [(a + 1) * b for a, b in pairwise(sizes)]
    # One layer interpolates, and a single neuron carries a bounded number through each of the others.
    free = min(m, max(rank, max(sizes[1:-1], default=0) + 1))
    least, most, method = 2**free, _most(sizes, parameters, m, rank), f"any values can be met at {free:,} of the points"
    if least < most and m <= MOST_SEARCHED and sum(parameters) <= MOST_WEIGHTS:
        least, method = max(least, _searched(sizes, x, most, random)), "a network was trained for each labelling"
    return Certificate(
        quantity=f"labellings of {m:,} distinct points by the signs of ReLU networks {sizes}",
        lower=down(fmpq(least)),
        upper=up(fmpq(most)),
        basis="proved",
        method=method,
    )


def read_points(points: ArrayLike) -> Floats:
    x = finite_array(points, "points")
    if x.ndim not in (1, 2):
        raise ProvenetError(f"points must be a list of numbers or of vectors, not an array of shape {x.shape}")
    return x.reshape(len(x), -1)


def affine_rank(rows: Floats) -> int:
    return int(fmpq_mat([[fmpq(1), *map(exact, row)] for row in rows.tolist()]).rank())


def _read_sizes(architecture: Iterable[int]) -> tuple[int, ...]:
    given = architecture if isinstance(architecture, Iterable) else ()
    sizes = tuple(whole_number(size, "each size of the architecture", least=1) for size in given)
    if len(sizes) < 2 or sizes[-1] != 1:
        raise ProvenetError("an architecture lists the inputs, the hidden widths and one output, such as (2, 8, 1)")
    return sizes


def _most(sizes: tuple[int, ...], parameters: list[int], m: int, rank: int) -> int:
    hidden, units = sizes[1:-1], sum(i * width for i, width in enumerate(sizes[1:], 1))
    dimension = dimension_bound(len(parameters), sum(accumulate(parameters)), units)
    if hidden in ((), (1,)):  # these labels are those of a half-space
        dimension = rank
    most = sum(math.comb(m, j) for j in range(min(dimension, m) + 1))  # Sauer's lemma
    if rank <= 2:
        # The label changes at most once on each piece. Three slopes from two neurons cannot alternate in sign.
        changes = hidden[0] if hidden in ((1,), (2,)) else math.prod(width + 1 for width in hidden)
        most = min(most, 2 * sum(math.comb(m - 1, j) for j in range(min(changes, m - 1) + 1)))
    return most


def _searched(sizes: tuple[int, ...], x: Floats, most: int, random: np.random.Generator) -> int:
    """The labellings that are found. A network's negative gives the opposite one, so the last label is always 0."""
    m = len(x)
    centre = x.min(axis=0) / 2 + x.max(axis=0) / 2
    reach = np.abs(x - centre).max(axis=0)
    reach[reach == 0] = 1
    missing = np.ones(2 ** (m - 1), bool)
    for _ in range(_ROUNDS):
        codes = np.resize(np.flatnonzero(missing), max(_FEWEST_TRIALS, int(missing.sum())))
        signs = 2.0 * (codes[:, None] >> np.arange(m) & 1) - 1
        (w, b), *rest = _trained(sizes, (x - centre) / reach, signs, random)
        with np.errstate(all="ignore"):
            w = w / reach[:, None]
            missing[codes[_has_signs([(w, b - centre[None] @ w), *rest], x, signs)]] = False
        if (found := 2 * int((~missing).sum())) >= most:
            break
    return found


def _trained(sizes: tuple[int, ...], x: Floats, signs: Floats, random: np.random.Generator) -> _Layers:
    """One network for each row of signs, all at once, by Adam on the hinge loss. Each stops when it is right."""
    layers, values = [], np.broadcast_to(x, (len(signs), *x.shape))
    for inputs, outputs in pairwise(sizes):
        # Each kink starts between two of the points.
        w = random.normal(size=(len(signs), inputs, outputs))
        ends = np.take_along_axis(values @ w, random.integers(len(x), size=(len(signs), 2, outputs)), axis=1)
        layers.append((w, -ends.mean(axis=1, keepdims=True)))
        values = np.maximum(values @ w + layers[-1][1], 0)
    moments = [[np.zeros((2, *each.shape)) for each in layer] for layer in layers]
    for _ in range(_STEPS):
        inputs_of = [x]
        for w, b in layers[:-1]:
            inputs_of.append(np.maximum(inputs_of[-1] @ w + b, 0))
        margins = signs[..., None] * (inputs_of[-1] @ layers[-1][0] + layers[-1][1])
        if not (wrong := margins.min(axis=1, keepdims=True) < 1e-3).any():
            break
        delta = -signs[..., None] * (margins < 0.3)
        for (w, b), read, own in reversed(list(zip(layers, inputs_of, moments, strict=True))):
            gradients = read.swapaxes(-1, -2) @ delta, delta.sum(axis=1, keepdims=True)
            delta = delta @ w.swapaxes(1, 2) * (read > 0)
            for value, g, (mean, square) in zip((w, b), gradients, own, strict=True):
                mean += 0.1 * (g - mean)
                square += 0.02 * (g * g - square)
                value -= 0.08 * wrong * mean / np.sqrt(square + 1e-12)
    return layers


def _has_signs(layers: _Layers, x: Floats, signs: Floats) -> NDArray[np.bool_]:
    """Which networks have exactly these signs, in exact arithmetic."""
    values, error = x, np.zeros_like(x)
    for w, b in layers:
        sums = values @ w + b
        error = (error @ abs(w) + gamma(w.shape[1] + 2) * (abs(values) @ abs(w) + abs(b))) * SAFETY + TINY
        values = np.maximum(sums, 0)
    return np.asarray((signs * sums[..., 0] > error[..., 0]).all(axis=1))
