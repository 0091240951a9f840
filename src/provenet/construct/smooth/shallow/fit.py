"""Least-squares fits of a target by ever more ridge functions. They only propose: nothing here is proved."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from provenet.construct.smooth.curved import exponent, is_analytic
from provenet.construct.smooth.shallow.ridges import Ridges
from provenet.construct.targets.target import Target
from provenet.core.progress import Progress
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats

MOST_NEURONS = 2000
_SPAN = 1.25  # the neurons reach past the box, where the fit is free


def fits(f: Target, sigma: Activation | None, tol: float, progress: Progress) -> Iterator[tuple[Ridges, Floats, float]]:
    """Each fit, its directions, and its largest error on fresh points. Neurons of one direction are consecutive."""
    lower, upper = np.array(f.box.lower), np.array(f.box.upper)
    middle, half = lower / 2 + upper / 2, (upper - lower) / 2
    generator = np.random.default_rng(0)

    def points(count: int) -> Floats:
        y = generator.uniform(-1, 1, (count, len(half)))
        if len(half) == 1:
            y = (np.arange(count)[:, None] + generator.random()) * 2 / count - 1
        y[::2] = np.clip(1.02 * np.sin(np.pi / 2 * y[::2]), -1, 1)  # errors gather at the faces
        return np.clip(middle + half * y, lower, upper)

    fresh = points(8000)
    true = f.sample(fresh)
    scale = max(float(np.ptp(true)), tol)
    count = 2
    while True:
        units = _directions(len(half), count, generator)
        slopes, offsets = _profiles(sigma, count, tol / scale)
        if len(units) * len(slopes) > MOST_NEURONS:
            return
        progress(f"Fitting {len(units) * len(slopes):,} ridge functions")
        directions = units / half
        inner = (directions[:, None] * slopes[:, None]).reshape(-1, len(half))
        biases = np.tile(offsets, len(units)) - inner @ middle
        blank = Ridges(f.box, sigma, inner, biases, np.zeros(len(biases)), 0.0)
        # Large weights cost rounding and samples; a cosine's also cost hinges, by the square of its frequency.
        penalties = np.tile(1e-2 * (1 + slopes**2 / 10) if sigma is None else np.full(len(slopes), 1e-3), len(units))
        if sigma is not None and not is_analytic(sigma):  # their weights are jumps of a high derivative
            penalties *= (slopes[0] / count) ** (exponent(sigma) - 1)
        where = points(4 * len(biases) + 400)
        outer, constant = _solve(blank.neurons(where), f.sample(where), np.maximum(penalties * tol / scale, 1e-15))
        ridges = replace(blank, outer=outer, constant=constant)
        yield ridges, directions, float(np.abs(ridges(fresh) - true).max())
        count = math.ceil(count * (1.3 if len(half) < 3 else 1.15))


def _directions(d: int, count: int, generator: np.random.Generator) -> Floats:
    """As many as span the polynomials of degree near `count`, scaled so that each ridge runs over [-1, 1]."""
    total = min(math.comb(math.ceil(0.7 * count) + d - 1, d - 1), MOST_NEURONS + 1)
    if d == 2:
        angles = np.pi * np.arange(total + total % 2) / (total + total % 2)
        units = np.column_stack([np.cos(angles), np.sin(angles)]).round(12)
    else:
        units = np.vstack([np.eye(d), generator.normal(size=(max(total - d, 0), d))])
    return units / np.abs(units).sum(axis=1, keepdims=True)


def _profiles(sigma: Activation | None, count: int, accuracy: float) -> tuple[Floats, Floats]:
    """Slopes and offsets of the neurons along one direction."""
    if sigma is None:
        frequencies = np.arange(1, count // 2 + 2) * np.pi / 1.6
        return frequencies.repeat(2), np.tile([0, np.pi / 2], len(frequencies))
    centres = np.linspace(-_SPAN, _SPAN, count + 2)
    if (strip := sigma.operator.strip) is None:  # the first ones are the polynomials
        centres = np.append(-1 - np.arange(exponent(sigma), 0, -1) / 2, np.linspace(-1, 1, count + 1)[:-1])
        return np.full(len(centres), 1 / (1 - centres[0])), -centres / (1 - centres[0])
    # Shifts a step h apart leave a ripple near exp(-2 pi width / (slope h)).
    slope = 2 * np.pi * strip.width / (centres[1] - centres[0]) / math.log(100 / accuracy)
    return np.full(len(centres), slope), -slope * centres


def _solve(columns: Floats, values: Floats, penalties: Floats) -> tuple[Floats, float]:
    """Ridge regression with a free constant, by QR."""
    means, mean, n = columns.mean(axis=0), values.mean(), len(penalties)
    rows = np.column_stack([columns - means, values - mean]) / math.sqrt(len(values))
    triangle = np.asarray(np.linalg.qr(np.vstack([rows, np.eye(n, n + 1) * penalties[:, None]]), mode="r"))
    outer = solve_triangular(triangle[:n, :n], triangle[:n, n])
    return outer, float(mean - means @ outer)
