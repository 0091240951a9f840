"""Lower bounds with optimised lines (Xu et al. 2021) and multipliers for split neurons (Wang et al. 2021).

Each row has three knobs for each neuron: its places among the lines below and above, and a multiplier on the
neuron's lower bound (if positive) or upper bound (if negative). Every setting gives a proved bound, so the gradient
steps only propose. The gradient is read off the relaxed network at the input that attains the bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.array_loops import loops_for
from provenet.analyze.bounds.domains import Domains
from provenet.analyze.bounds.relaxation import Relaxation, conclude
from provenet.core.deadline import NEVER, Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Movable, namespace

# NumPy keeps them in float32, which halves the memory of a search.
Knobs = list[NDArray[Any]]
_DECAY = 0.9


@dataclass(frozen=True)
class Objective(Movable):
    """For each row, the largest of k affine functions of the last layer's values and of the inputs.

    The shapes are (rows, k, neurons), (rows, k) and (rows, k, inputs).
    """

    values: Floats
    constants: Floats
    inputs: Floats | None = None

    def __getitem__(self, chosen: Any) -> "Objective":
        return Objective(
            self.values[chosen], self.constants[chosen], None if self.inputs is None else self.inputs[chosen]
        )

    def at(self, x: Floats, y: Floats) -> Floats:
        """All k functions, in plain floats."""
        xp = namespace(y)
        result = xp.einsum("rkn,rn->rk", self.values, y) + self.constants
        return result if self.inputs is None else result + xp.einsum("rkn,rn->rk", self.inputs, x)


@dataclass
class Tuned(Movable):
    """The best bound of each row, with the weights on the inputs that gave it, and the last setting of the knobs.

    `weights` holds each layer's weights on its values, and `mixture` those on the k functions.
    """

    bound: Floats
    rows: Floats
    weights: list[Floats]
    knobs: Knobs
    mixture: Floats


def usual_knobs(layers: Sequence[Relaxation], owners: NDArray[Any]) -> Knobs:
    xp = namespace(owners)
    knobs = [xp.zeros((len(owners), 3, layer.stage.width), np.float32 if xp is np else float) for layer in layers]
    for setting, layer in zip(knobs, layers, strict=True):
        setting[:, :2] = layer.usual_places(owners)
    return knobs


def tune(
    layers: Sequence[Relaxation],
    domains: Domains,
    objective: Objective,
    owners: NDArray[Any],
    gamma: float,
    *,
    steps: int,
    rates: tuple[float, float] = (0.5, 0.05),
    knobs: Knobs | None = None,
    mixture: Floats | None = None,
    splits: Sequence[NDArray[np.bool_]] | None = None,
    own_domains: bool = False,
    deadline: Deadline = NEVER,
) -> Tuned:
    """Take `steps` steps, at a rate that falls from the first of `rates` to the second. `knobs` is overwritten.

    With `own_domains`, each row has its own domain, within that of its owner. The constants must allow for their
    rounding, and with k > 1 for that of the mixture; the bound is then one on a positive multiple of the objective.
    """
    xp, (count, k) = namespace(owners), objective.constants.shape
    knobs = usual_knobs(layers, owners) if knobs is None else knobs
    mixture = xp.full((count, k), 1 / k) if mixture is None else mixture
    splits = splits or [xp.zeros(layer.lower.shape, bool) for layer in layers]
    moments = [xp.zeros((count, 2, 3, layer.stage.width)) for layer in layers] if steps else []
    domain_of = xp.arange(count) if own_domains else owners if len(domains) > 1 else xp.zeros_like(owners)
    best, best_rows = xp.full(count, -np.inf), xp.zeros((count, domains.lower.shape[1]))
    for step in range(steps + 1):
        deadline.check()
        weights, rows, total = _backward(layers, objective, owners, knobs, mixture)
        bound = conclude(domains, rows, domain_of, total, gamma)
        better = bound > best
        best, best_rows = xp.where(better, bound, best), xp.where(better[:, None], rows, best_rows)
        if step == steps:
            break
        rate = rates[0] * (rates[1] / rates[0]) ** (step / max(1, steps - 1))
        unbiased = rate * (1 - _DECAY ** (step + 1)) ** 0.5 / (1 - 0.7 ** (step + 1))
        x = values = domains.minimiser(rows, domain_of)
        for layer, weight, split, setting, moment in zip(layers, weights, splits, knobs, moments, strict=True):
            values = layer.stage.sums(values)
            loops_for(rows).ascend(
                weight, owners, layer.lines, layer.lower, layer.upper, split, values, setting, moment, unbiased, _DECAY
            )
        if k > 1:
            mixture = _remixed(mixture, objective.at(x, values), rate)
    return Tuned(best, best_rows, weights, knobs, mixture)


def _backward(
    layers: Sequence[Relaxation], objective: Objective, owners: NDArray[Any], knobs: Knobs, mixture: Floats
) -> tuple[list[Floats], Floats, Floats]:
    xp = namespace(owners)
    rows, total = xp.einsum("rk,rkn->rn", mixture, objective.values), (mixture * objective.constants).sum(axis=1)
    weights = []
    for layer, setting in zip(layers[::-1], knobs[::-1], strict=True):
        weights.append(rows)
        on_sums, stage = xp.empty(rows.shape), layer.stage
        loops_for(rows).substitute_chosen(
            rows, owners, layer.lines, stage.bias, layer.slack, layer.lower, layer.upper, setting, on_sums, total
        )
        rows = stage.pull_back(on_sums)
    if objective.inputs is not None:
        rows = rows + xp.einsum("rk,rkn->rn", mixture, objective.inputs)
    return weights[::-1], rows, total


def _remixed(mixture: Floats, values: Floats, rate: float) -> Floats:
    """A step of exponentiated gradient towards the functions that are largest."""
    xp = namespace(values)
    lead = values - xp.max(values, axis=1, keepdims=True)
    lead = xp.nan_to_num(lead / (xp.max(abs(lead), axis=1, keepdims=True) + 1e-300))
    mixture = xp.maximum(mixture * xp.exp(3 * rate * lead), 1e-6)
    return mixture / mixture.sum(axis=1, keepdims=True)
