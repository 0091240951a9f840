"""Gradient descent on the networks a . sigma(B x) of the essay's section 3."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import provenet as pn
from provenet.experiments.experiment import Claim
from provenet.experiments.presentation import most, span, tally
from provenet.learn import Parameters, Risk, optimisers

Floats = NDArray[np.float64]

_MARKS = 40
_DIVERGED = 1e12
# Under any power law, the logarithm falls this much in the last quarter of a run for each unit in the second.
POWER_LAW = math.log(4 / 3) / math.log(2)


class Descent(NamedTuple):
    """A run at equally spaced `steps`, with NaN losses after a divergence. `peak` is the greatest loss of all."""

    steps: NDArray[np.int_]
    losses: Floats
    peak: float
    parameters: Parameters
    path: list[Floats]

    @property
    def rises(self) -> bool:
        return self.peak > self.losses[0]

    @property
    def rate(self) -> float:
        """The fall of the loss's logarithm in a step, over the second half."""
        return float(np.log(self.losses[_MARKS // 2] / self.losses[-1]) / self.steps[_MARKS // 2])

    @property
    def persistence(self) -> float:
        """The rate in the last quarter over that in the second: 1 for an exponential, `POWER_LAW` for a power."""
        falls = np.diff(np.log(self.losses[:: _MARKS // 4]))
        return float(falls[3] / falls[1])

    def networks(self) -> list[pn.Network]:
        return [self.parameters.network(w) for w in self.path]


def beats_powers(subject: str, runs: Sequence[Descent]) -> Claim:
    """A finite run cannot show that a loss falls exponentially, only that it slows down less than a power does."""
    kept = np.array([each.persistence for each in runs])
    return Claim(
        f"{subject} falls faster than any power of the steps, in most runs",
        most(kept > POWER_LAW),
        "exponentially",
        f"in {tally(kept > POWER_LAW)}; the last quarter keeps {span(kept)} of the second's rate, "
        f"where a power keeps {POWER_LAW:.2f} and an exponential 1",
    )


def stays_stable(subject: str, runs: Sequence[Descent]) -> Claim:
    calm = [not each.rises for each in runs]
    return Claim(
        f"At the printed step, {subject} never rises above its start",
        all(calm),
        "step 0.05; the width is ours",
        f"in {tally(calm)} runs; peaks of {span([each.peak for each in runs], '.1g')}",
    )


def uniform_points(random: np.random.Generator, count: int, dimension: int) -> Floats:
    """Points of [-1, 1]^d, each with a last entry 1 in place of the biases (equation 22)."""
    return np.column_stack([random.uniform(-1, 1, (count, dimension)), np.ones(count)])


def single_neuron(x: Floats) -> Floats:
    return np.maximum(x[:, 0], 0)


def first_network(random: np.random.Generator, dimension: int, width: int, activation: str = "relu") -> pn.Network:
    """Equation 39: a ~ N(0, 1 / n) and b ~ N(0, I / d)."""
    b, a = random.normal(0, dimension**-0.5, (width, dimension + 1)), random.normal(0, width**-0.5, (1, width))
    return pn.Network.from_arrays([(b, None), (a, None)], activation)


def descend(start: pn.Network, x: Floats, y: Floats, step: float, steps: int, frozen: Sequence[int] = ()) -> Descent:
    """Follow the true gradient of the risk of equation 21; equations 26 and 27 print half of it.

    That risk is half of `Risk`, so the step and the losses are halved. `steps` is a multiple of 40.
    """
    parameters = Parameters(start, biases=False, frozen=frozen)
    risk, rule = Risk(parameters, x, y), optimisers.GradientDescent(step / 2)
    state, losses, peak = rule.start(parameters.vector), np.full(_MARKS + 1, np.nan), 0.0
    path: list[Floats] = []
    while state.k <= steps and peak < _DIVERGED:
        value, gradient = risk.value_and_gradient(state.w)
        peak = max(peak, value / 2)
        if state.k % (steps // _MARKS) == 0:
            losses[len(path)] = value / 2
            path.append(state.w)
        state = rule.update(state, gradient)
    return Descent(np.arange(0, steps + 1, steps // _MARKS), losses, peak, parameters, path)
