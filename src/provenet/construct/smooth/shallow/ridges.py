"""Sums of ridge functions c + sum of a_j sigma(w_j x + b_j), and a proved bound on their distance from a target."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from provenet.construct.smooth.curved import derivative_bound
from provenet.construct.smooth.request import choose_cells, unknown_smoothness
from provenet.construct.targets.target import Target
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.core.progress import Progress
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import Samples, interpolation_error, steps_of, tensor_points
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import ALLOWANCE

_VALUES_AT_ONCE, _MOST_VALUES = 1 << 17, 2e9
POINTS_PER_CELL = 2, 4, 6


@dataclass(frozen=True)
class Ridges:
    """The sum on a box. Without an activation, sigma is the cosine."""

    box: Box
    sigma: Activation | None
    inner: Floats
    biases: Floats
    outer: Floats
    constant: float

    def __post_init__(self) -> None:
        if self.inner.shape != (len(self.outer), len(self.box)) or not self.outer.shape == self.biases.shape == (
            len(self.inner),
        ):
            raise ValueError("the weights do not fit together")

    def neurons(self, points: Floats) -> Floats:
        sums = points @ self.inner.T + self.biases
        return np.cos(sums) if self.sigma is None else self.sigma.value(sums)

    def __call__(self, points: Floats, progress: Progress | None = None) -> Floats:
        values, step = np.empty(len(points)), max(1, _VALUES_AT_ONCE // len(self.outer))
        for turn, start in enumerate(range(0, len(points), step)):
            if progress and turn % 256 == 0:
                progress(f"Proving the error, {start:,} of {len(points):,} samples")
            values[start : start + step] = self.neurons(points[start : start + step]) @ self.outer
        return values + self.constant

    @cached_property
    def _drift(self) -> Floats:
        """Of each neuron's sum, also if its weights are rounded products."""
        sizes = np.maximum(np.abs(self.box.lower), np.abs(self.box.upper))
        underflow = TINY * (len(sizes) + sizes.sum() + np.abs(self.inner).sum(axis=1))
        return gamma(len(sizes) + 3) * (np.abs(self.inner) @ sizes + np.abs(self.biases)) + underflow

    @cached_property
    def _reach(self) -> float:
        ends = self.inner * self.box.lower, self.inner * self.box.upper
        low, high = np.minimum(*ends).sum(axis=1) + self.biases, np.maximum(*ends).sum(axis=1) + self.biases
        return float((np.maximum(-low, high) + 2 * self._drift).max()) * SAFETY

    def derivative_bound(self, k: int) -> float:
        return 1.0 if self.sigma is None else derivative_bound(self.sigma, k, self._reach)

    @cached_property
    def rounding(self) -> float:
        """How far any evaluation in float64 is from the sum, also if each a_j is itself rounded."""
        size, weights = self.derivative_bound(0), np.abs(self.outer)
        errors = self.derivative_bound(1) * self._drift + ALLOWANCE * max(1, size)
        total = weights @ errors + gamma(len(weights) + 3) * (weights @ (size + errors) + abs(self.constant))
        return float(total + TINY * len(weights) * (1 + size)) * SAFETY

    def remainder(self, order: int, steps: list[float]) -> float:
        bound = self.derivative_bound(order + 1)
        moment = float(np.abs(self.outer) @ (np.abs(self.inner) @ steps) ** (order + 1))
        return bound * moment / math.factorial(order + 1) * SAFETY + TINY if math.isfinite(bound) else math.inf

    def interpolation_error(self, steps: list[float], n: int) -> float:
        return interpolation_error(self.remainder, lambda axis: True, steps, n)


class Distance(NamedTuple):
    approximation: float
    rounding: float
    size: float  # of the sum


def require_smoothness(f: Target) -> None:
    if math.isinf(f.interpolation_error(steps_of(f.box, [1] * len(f.box)), max(POINTS_PER_CELL))):
        raise unknown_smoothness(f, f"a Hölder constant of the derivatives of an order below {max(POINTS_PER_CELL)}")


def plan_samples(f: Target, ridges: Ridges | None, budget: float) -> Samples:
    """The fewest samples between which neither f nor the sum can hide more than the budget."""

    def cells(n: int) -> tuple[int, ...]:
        def hidden(steps: list[float]) -> float:
            return f.interpolation_error(steps, n) + (ridges.interpolation_error(steps, n) if ridges else 0.0)

        return choose_cells(hidden, f.box, budget)

    plans = [(cells(n), n) for n in POINTS_PER_CELL]
    plans.sort(key=lambda plan: math.prod(plan[1] * count for count in plan[0]))
    for plan in plans:
        with suppress(LimitError):  # fewer points in a cell need less room between floats
            return Samples(f.box, *plan)
    return Samples(f.box, *plans[0])


def distance(f: Target, ridges: Ridges, samples: Samples, progress: Progress) -> Distance:
    points = tensor_points(samples.axes())
    if (work := len(points) * len(ridges.outer)) > _MOST_VALUES:
        raise LimitError(
            f"the proof would evaluate {work:.1e} neurons, past the limit of {_MOST_VALUES:.0e}; "
            "ask for less accuracy or choose another method"
        )
    (true, radii), values = f.values(points), ridges(points, progress)
    own = ridges.interpolation_error(samples.steps, samples.n)
    hidden = f.interpolation_error(samples.steps, samples.n) + own
    return Distance(
        (hidden + samples.interpolant_size(true - values)) * SAFETY,
        samples.amplified(radii.max() + ridges.rounding),
        (own + samples.interpolant_size(values) + samples.amplified(ridges.rounding)) * SAFETY,
    )
