"""Ridge functions with a table for a profile, as one layer of ReLU, leaky ReLU or step neurons."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenet.core.box import Box
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import ALLOWANCE

_PROBES = 2048


class Profile(NamedTuple):
    """The function of t = `direction` . x with these values at these knots, which span all t of the box."""

    direction: Floats
    knots: Floats
    values: Floats

    @property
    def step(self) -> float:
        return float(np.diff(self.knots).max()) * SAFETY

    def drift(self, box: Box) -> float:
        """Of the sum t - knot, also for a knot that is a rounded midpoint."""
        sizes, weights = np.maximum(np.abs(box.lower), np.abs(box.upper)), np.abs(self.direction)
        underflow = TINY * (len(box) + sizes.sum() + weights.sum())
        return float(gamma(len(box) + 3) * (weights @ sizes + np.abs(self.knots).max()) + underflow)


class Hidden(NamedTuple):
    """One hidden layer and the output's row, with a bound on the rounding of the whole."""

    inner: Floats
    biases: Floats
    outer: Floats
    constant: float
    rounding: float


class Waves(NamedTuple):
    """The profile g(t) = sum of a cos(frequency t + phase)."""

    amplitudes: Floats
    frequencies: Floats
    phases: Floats

    def at(self, t: Floats, k: int = 0) -> tuple[Floats, float]:
        """The k-th derivative up to its sign, and a bound on the error."""
        wave, weights = np.sin if k % 2 else np.cos, self.amplitudes * self.frequencies**k
        parts = np.array_split(t, 1 + len(t) * len(weights) // 2**18)
        values = np.concatenate([wave(np.outer(part, self.frequencies) + self.phases) @ weights for part in parts])
        angles = gamma(2) * (np.abs(t).max() * np.abs(self.frequencies) + np.abs(self.phases))
        return values, float(np.abs(weights) @ (angles + ALLOWANCE + gamma(len(weights) + 8))) * SAFETY + TINY

    def largest(self, k: int, low: float, high: float) -> float:
        """A bound on the k-th derivative: its values at probes, plus the most that it can rise between them."""
        probes = np.linspace(low, high, _PROBES)
        values, error = self.at(probes, k)
        rise = np.diff(probes).max() ** 2 / 8 * (np.abs(self.amplitudes) @ np.abs(self.frequencies) ** (k + 2))
        return float(np.abs(values).max() + error + rise) * SAFETY


def hinge_layer(profiles: Sequence[Profile], sigma: Activation, box: Box, constant: float) -> Hidden:
    """The sum of the profiles: linear between knots, or for a step activation constant around each knot."""
    thresholds, weights, constants = [], [], [constant]
    mass, error = abs(constant), 0.0
    for profile in profiles:
        knots, rises, drift = profile.knots, np.diff(profile.values), profile.drift(box)
        constants.append(profile.values[0])
        mass += abs(profile.values[0])
        if sigma.negative_slope is None:
            # With this little drift the steps switch in their order. Where they do is part of the approximation.
            if not 4 * drift < np.diff(knots).min():
                error = math.inf
            thresholds.append(knots[:-1] / 2 + knots[1:] / 2)
            weights.append(rises)
            mass += np.abs(rises).sum()
            continue
        # A leaky neuron is alpha z + (1 - alpha) relu(z). The first has z >= 0, and takes back the others' linear part.
        alpha, length = sigma.negative_slope, knots[-1] - knots[0]
        bends = np.diff(rises / np.diff(knots), prepend=0.0)
        scaled = bends[1:] / (1 - alpha)
        thresholds.append(knots[:-1])
        weights.append(np.append(bends[0] - alpha * math.fsum(scaled), scaled))
        constants.append(alpha * math.fsum(scaled * (knots[1:-1] - knots[0])))
        slopes = (abs(bends[0]) + (1 + 2 * abs(alpha)) * np.abs(scaled).sum()) * max(1, abs(alpha))
        mass += slopes * (length + drift)
        error += gamma(3) * np.abs(rises).sum() + slopes * drift + TINY * len(knots) * (1 + length) * (1 + abs(alpha))
    outer = np.concatenate(weights)
    inner = np.vstack([np.tile(p.direction, (len(p.knots) - 1, 1)) for p in profiles])
    rounding = (error + gamma(len(outer) + 12) * mass + TINY * len(outer)) * (1 + 2.0**-20)
    return Hidden(inner, -np.concatenate(thresholds), outer, math.fsum(constants), float(rounding))
