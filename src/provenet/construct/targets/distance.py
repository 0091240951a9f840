"""The largest distance between a target and a smooth approximation of it, from values at Chebyshev points.

The points see the two functions cancel, and what can hide between them is of high order in the cell's size. So outer
weights of 1e6 with alternating signs cost little.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from provenet.construct.targets.target import StatedTarget, Target
from provenet.core.errors import LimitError
from provenet.numerics.array_types import Floats
from provenet.numerics.chebyshev import Samples, interpolation_error, lebesgue, steps_of, tensor_points
from provenet.numerics.rounding import SAFETY, TINY

_NODES = (2, 3, 4, 6, 8, 10)
_HIGHEST_ORDER = 5  # of a formula's derivatives, which grow long
_HIGHEST_STATED_ORDER = 20
_WORK, _MOST_POINTS, _POINTS_AT_ONCE = 1e8, 2**22, 2**16
_SHARE = 1 / 16  # of the error, for what the points do not see
_REFINEMENT = {1: 16, 2: 6, 3: 3}


@dataclass(frozen=True)
class Approximant:
    """`values` is within `noise` of a function whose pure derivatives are at most `derivative(axis, order)` in size."""

    values: Callable[[Floats], Floats]
    noise: float
    derivative: Callable[[int, int], float]
    cost: int

    def remainder(self, order: int, steps: list[float]) -> float:
        """Of its Taylor polynomial, along the one axis that has a step."""
        axis = steps.index(step := max(steps))
        return (self.derivative(axis, order + 1) + TINY) * (math.prod(step / j for j in range(1, order + 2)) + TINY)


class Enclosure(NamedTuple):
    lower: float
    upper: float
    witness: tuple[float, ...]


def sup_distance(f: Target, g: Approximant) -> Enclosure:
    """An enclosure of sup |g - f|. It is sharpened until what is not seen is a small share of the error."""
    d = len(f.box)
    probes = np.random.default_rng(0).uniform(f.inner.lower, f.inner.upper, (512, d))
    centres, radii = f.values(probes)
    errors = np.abs(g.values(probes) - centres)
    samples, hidden = _plan(f, g, max(_SHARE * float(errors.max()), g.noise + float(radii.max())))
    best, noise, points = _lower_bound(f, g, probes, errors - radii), 0.0, tensor_points(samples.axes())
    differences = np.empty(len(points))
    for start in range(0, len(points), _POINTS_AT_ONCE):
        x = points[start : start + _POINTS_AT_ONCE]
        centres, radii = f.values(x)
        e = differences[start : start + len(x)] = g.values(x) - centres
        if not np.isfinite(e).all():
            raise LimitError("the approximation overflows float64; rescale the target")
        noise, best = max(noise, float(radii.max())), max(best, _lower_bound(f, g, x, np.abs(e) - radii))
    upper = hidden + samples.interpolant_size(differences, _REFINEMENT.get(d, 1)) + samples.amplified(noise + g.noise)
    return Enclosure(best[0], float(upper * SAFETY + TINY), best[1])


def _plan(f: Target, g: Approximant, goal: float) -> tuple[Samples, float]:
    """Samples, and the error that can hide between them: the fewest that meet the goal, else the best affordable."""
    d, budget = len(f.box), min(_MOST_POINTS, _WORK / g.cost)
    stated = f.stated.order if isinstance(f, StatedTarget) and f.stated.radius is None else 0
    if stated > _HIGHEST_STATED_ORDER:
        raise LimitError(f"the stated order {stated} is past the limit of {_HIGHEST_STATED_ORDER}")

    def hidden(n: int, cells: int) -> float:
        steps = steps_of(f.box, [cells] * d)
        own = interpolation_error(g.remainder, lambda axis: True, steps, n)
        return (own + f.interpolation_error(steps, n, max(stated, _HIGHEST_ORDER))) * SAFETY + TINY

    plans = []
    for n in _NODES if stated < _NODES[-1] else (stated + 1,):
        most, cells, allowed = int(budget ** (1 / d) / n), 1, goal / (2 * lebesgue(n) ** d)
        while cells < most and not hidden(n, cells) <= allowed:
            cells = min(most, math.ceil(cells * 1.4))
        if most and (error := hidden(n, cells)) < math.inf:
            plans.append((error * (error > allowed), n * cells, n, cells, error))
            if error <= allowed and (n * cells) ** d * g.cost < _WORK / 100:
                break
    if not plans:
        raise LimitError(f"the error against {f.name} cannot be bounded on {budget:,.0f} points in {d} variables")
    for _, _, n, cells, error in sorted(plans):
        with suppress(LimitError):  # fewer points in a cell need fewer floats
            return Samples(f.box, (cells,) * d, n), error
    raise LimitError("the ranges are too narrow beside their distance from zero for float64; shift the variables")


def _lower_bound(f: Target, g: Approximant, x: Floats, errors: Floats) -> tuple[float, tuple[float, ...]]:
    errors = np.where(((x >= f.inner.lower) & (x <= f.inner.upper)).all(axis=1), errors, 0.0)
    worst = int(errors.argmax())
    # Twice the noise, so that the bound holds for the exact function and for any evaluation of it.
    lower = max(float(errors[worst]) * (1 - 2.0**-40) - 2 * g.noise * SAFETY, 0.0)
    return lower, tuple(np.clip(x[worst], f.inner.lower, f.inner.upper).tolist())
