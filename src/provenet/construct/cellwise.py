"""The largest distance between a target and a smooth approximation of it, from values at Chebyshev points.

On a small cell the difference e is within some r of a polynomial P of degree below m in each variable: its
interpolant, axis by axis. The values of e at the nodes then bound P, and so e. The nodes see the two functions
cancel, and r is of order m in the cell's size, so outer weights of 1e6 with alternating signs cost little.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from provenet.construct.target import StatedTarget, Target
from provenet.core.errors import LimitError
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma

_NODES = (2, 3, 4, 6, 8, 10)
_HIGHEST_ORDER = 5  # of a formula's derivatives, which grow long
_HIGHEST_STATED_ORDER = 20
_WORK, _MOST_POINTS, _POINTS_AT_ONCE = 1e8, 2**22, 2**16
_SHARE = 1 / 16  # of the error, for the remainder


@dataclass(frozen=True)
class Approximant:
    """`values` is within `noise` of a function whose pure derivatives are at most `derivative(axis, order)` in size."""

    values: Callable[[Floats], Floats]
    noise: float
    derivative: Callable[[int, int], float]
    cost: int


class Enclosure(NamedTuple):
    lower: float
    upper: float
    witness: tuple[float, ...]


def cubic_grid(axis: Floats, d: int) -> Floats:
    """All points of d coordinates from `axis`."""
    return np.stack(np.meshgrid(*[axis] * d, indexing="ij"), axis=-1).reshape(-1, d)


def axis_remainder(f: Target, axis: int, order: int, step: float) -> float:
    """How far f can be from its Taylor polynomial along one axis, within `step` of its centre."""
    along = [int(i == axis) for i in range(len(f.box))]
    if (modulus := f.modulus(tuple(order * flag for flag in along))) is None:
        return math.inf
    total = 0.0
    for term in modulus.terms:
        if axis in term.axes:
            weight = math.prod(step / (j + term.exponent) for j in range(1, order + 1))
            total += term.at([step * flag for flag in along]) * (weight + TINY)
    return total * SAFETY + TINY


def sup_distance(f: Target, g: Approximant) -> Enclosure:
    """An enclosure of sup |g - f|. It is sharpened until what is not seen is a small share of the error."""
    d = len(f.box)
    probes = np.random.default_rng(0).uniform(f.inner.lower, f.inner.upper, (512, d))
    centres, radii = f.values(probes)
    errors = np.abs(g.values(probes) - centres)
    goal = max(_SHARE * float(errors.max()), g.noise + float(radii.max()))
    m, cells, r = _plan(f, g, goal)

    edges = [np.linspace(low, high, cells + 1) for low, high in zip(f.box.lower, f.box.upper, strict=True)]
    nodes = [np.clip((e[:-1] + e[1:])[:, None] / 2 + np.diff(e)[:, None] / 2 * chebpts1(m), e[0], e[-1]) for e in edges]
    # A stored node is a few roundings from the true one; by Markov's inequality that moves P by this share of its size.
    drift = sum(m**2 * (2.0**-46 * np.abs(e).max() + TINY) / max(np.diff(e).min(), TINY) for e in edges)
    lebesgue = _lebesgue(m) ** d
    if not lebesgue * drift < 0.01:
        raise LimitError("the ranges are too narrow beside their distance from zero for float64; shift the variables")

    best, seen, noise = _lower_bound(f, g, probes, errors - radii), 0.0, 0.0
    step = max(1, _POINTS_AT_ONCE // m**d)
    for start in range(0, cells**d, step):
        places = np.unravel_index(np.arange(start, min(start + step, cells**d)), (cells,) * d)
        grids = [nodes[i][places[i]].reshape(-1, *(m if j == i else 1 for j in range(d))) for i in range(d)]
        x = np.stack(np.broadcast_arrays(*grids), axis=-1).reshape(-1, d)
        centres, radii = f.values(x)
        e = g.values(x) - centres
        if not np.isfinite(e).all():
            raise LimitError("the approximation overflows float64; rescale the target")
        noise, best = max(noise, float(radii.max())), max(best, _lower_bound(f, g, x, np.abs(e) - radii))
        seen = _interpolant_bound(e.reshape(-1, *(m,) * d), seen)
    upper = (seen + lebesgue * (r + noise + g.noise)) / (1 - lebesgue * drift) + r
    return Enclosure(best[0], float(upper * SAFETY + TINY), best[1])


def _lebesgue(m: int) -> float:
    return 1.001 + 2 / math.pi * math.log(m)


def _plan(f: Target, g: Approximant, goal: float) -> tuple[int, int, float]:
    """The nodes and cells along an axis, and r: the cheapest that meet the goal, else the best that are affordable."""
    d, budget = len(f.box), min(_MOST_POINTS, _WORK / g.cost)
    stated = isinstance(f, StatedTarget) and f.stated.radius is None
    orders = [f.stated.order] if isinstance(f, StatedTarget) and stated else list(range(_HIGHEST_ORDER + 1))
    sizes = [max(abs(low), abs(high)) for low, high in zip(f.box.lower, f.box.upper, strict=True)]

    def remainder(m: int, cells: int) -> float:
        total = 0.0
        for axis, (low, high) in enumerate(zip(f.box.lower, f.box.upper, strict=True)):
            h = (high - low) / cells / 2 * SAFETY + gamma(8) * sizes[axis]
            own = 2 * (g.derivative(axis, m) + TINY) * (math.prod(h / (2 * j) for j in range(1, m + 1)) + TINY)
            best = min((axis_remainder(f, axis, k, h) for k in orders if k < m), default=math.inf)
            total += _lebesgue(m) ** axis * (own + (1 + _lebesgue(m)) * best)
        return total * SAFETY + TINY if total < math.inf else math.inf

    if orders[0] > _HIGHEST_STATED_ORDER:
        raise LimitError(f"the stated order {orders[0]} is past the limit of {_HIGHEST_STATED_ORDER}")
    plans = []
    for m in _NODES if not stated or orders[0] < _NODES[-1] else (orders[0] + 1,):
        most, cells = int(budget ** (1 / d) / m), 1
        while cells < most and _lebesgue(m) ** d * remainder(m, cells) > goal:
            cells = min(most, math.ceil(cells * 1.4))
        if most and (r := remainder(m, cells)) < math.inf:
            plans.append((max(_lebesgue(m) ** d * r, goal), m * cells, m, cells, r))
            if plans[-1][0] == goal and (m * cells) ** d * g.cost < _WORK / 100:
                break
    if not plans:
        raise LimitError(f"the error against {f.name} cannot be bounded on {budget:,.0f} points in {d} variables")
    return min(plans)[2:]


def _interpolant_bound(e: Floats, known: float) -> float:
    """The larger of `known` and a bound on the interpolants of the cells' values.

    On M Chebyshev points, a polynomial of degree n reaches at least cos(n pi / 2M) of its size (Ehlich and Zeller).
    """
    d, m = e.ndim - 1, e.shape[1]
    fine = m * (12 if d == 1 else 6 if d == 2 else 3 if d == 3 else 1)
    spread = chebvander(chebpts1(fine), m - 1) @ np.linalg.inv(chebvander(chebpts1(m), m - 1))
    # The margin covers the rounding of this well-conditioned matrix and of its products, many times over.
    factor = (1 + 1e-6) / math.cos((m - 1) * math.pi / (2 * fine)) ** d
    crude = np.abs(e).reshape(len(e), -1).max(axis=1) * _lebesgue(m) ** d
    order, step = np.argsort(-crude), max(1, 4 * _POINTS_AT_ONCE // fine**d)
    for start in range(0, len(e), step):
        if crude[order[start]] <= known:
            break
        part = e[order[start : start + step]]
        for _ in range(d):
            part = np.tensordot(part, spread, axes=(1, 1))
        known = max(known, min(float(np.abs(part).max()) * factor, float(crude[order[start]])))
    return known


def _lower_bound(f: Target, g: Approximant, x: Floats, errors: Floats) -> tuple[float, tuple[float, ...]]:
    errors = np.where(((x >= f.inner.lower) & (x <= f.inner.upper)).all(axis=1), errors, 0.0)
    worst = int(errors.argmax())
    # Twice the noise, so that the bound holds for the exact function and for any evaluation of it.
    lower = max(float(errors[worst]) * (1 - 2.0**-40) - 2 * g.noise * SAFETY, 0.0)
    return lower, tuple(np.clip(x[worst], f.inner.lower, f.inner.upper).tolist())
