"""Points of a problem's domain, and its function there in plain floats. Nothing here is proved."""

import numpy as np

from provenet.core.box import Box
from provenet.core.errors import DomainError
from provenet.fit.proof.problem import Problem
from provenet.fit.roots import roots_at
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats

_WIDE = 8  # the ratio of an input's ends from which half of its points are spread by their logarithm
_DRAWS, _BISECTIONS = 40, 40


def values_at(problem: Problem, points: Floats) -> Floats:
    """A column for each output. NaN stands where floats give no value."""
    if problem.unknowns is None:
        return sample(problem.formula.outputs, points)
    return roots_at(problem.formula.outputs, points, problem.unknowns)


def box_points(box: Box, count: int, rng: np.random.Generator) -> Floats:
    """Spread over the box, with more of them on and near its faces, where a fit's error is largest."""
    lower, upper, shape = np.array(box.lower), np.array(box.upper), (count, len(box))
    shares = rng.random(shape)
    kinds = rng.random((count, 1))
    # One point in seven leans to the corners, and one in seven comes close to a face.
    shares = np.where(kinds < 0.14, np.clip(2 * shares - 0.5, 0, 1) if len(box) > 1 else shares, shares)
    close = (kinds > 0.86) & (rng.random(shape) < 1 / len(box) + 0.2)
    shares = np.where(close, abs((shares > 0.5) - 10 ** rng.uniform(-4, -0.7, shape)), shares)
    shares[: min(count // 8, 2 ** len(box))] = (
        np.arange(min(count // 8, 2 ** len(box)))[:, None] >> np.arange(len(box)) & 1
    )
    points = lower + shares * (upper - lower)
    for index, (low, high) in enumerate(zip(lower, upper, strict=True)):
        near, far = sorted((abs(low), abs(high)))
        if (low > 0 or high < 0) and far > _WIDE * near:
            rows = rng.random(count) < (0.5 if far < 100 * near else 0.8)
            logarithms = np.log(abs(low)) + shares[rows, index] * (np.log(abs(high)) - np.log(abs(low)))
            points[rows, index] = np.copysign(np.exp(logarithms), low)
    return np.asarray(np.clip(points, lower, upper))


def domain_points(problem: Problem, count: int, rng: np.random.Generator) -> Floats:
    """About `count` points. Under a condition, a good part of them lie on its boundary."""
    box, where = problem.box, problem.where
    if where is None:
        return box_points(box, count, rng)
    inside = outside = np.empty((0, len(box)))
    for draw in range(_DRAWS):
        # A thin domain is filled from the points that have been found in it.
        spread = draw < 4 or not len(inside)
        points = box_points(box, 2 * count, rng) if spread else _among(inside, box, count, rng)
        holds = where.holds_at(points)
        inside, outside = np.vstack([inside, points[holds]]), np.vstack([points[~holds], outside])[:count]
        if len(inside) >= count:
            break
    if not len(inside):
        raise DomainError(f"no point of the box was found at which {where.text}; narrow the ranges around those points")
    inside = rng.permutation(inside)[:count]
    if not len(outside):
        return inside
    return np.vstack([inside, _boundary(where, inside[: count // 4 + 1], rng.choice(outside, count // 4 + 1), rng)])


def points_around(problem: Problem, centres: Floats, rng: np.random.Generator) -> Floats:
    """The centres, and points of the domain at many distances from them."""
    box, copies = problem.box, 8
    starts = np.repeat(centres, copies, axis=0)
    widths = np.subtract(box.upper, box.lower)
    one_sign = (np.array(box.lower) > 0) | (np.array(box.upper) < 0)
    reach = np.where(one_sign, np.minimum(widths, abs(starts)), widths) * 10 ** rng.uniform(-4, -1, (len(starts), 1))
    points = np.clip(starts + reach * rng.normal(size=starts.shape), box.lower, box.upper)
    if problem.where is not None:
        left = ~problem.where.holds_at(points)
        points[left] = _boundary(problem.where, starts[left], points[left], rng)
    return np.vstack([centres, points])


def _among(inside: Floats, box: Box, count: int, rng: np.random.Generator) -> Floats:
    first, second, third = (rng.choice(inside, count) for _ in range(3))
    jitter = np.subtract(box.upper, box.lower) * 10 ** rng.uniform(-6, -1, (count, 1)) * rng.normal(size=first.shape)
    return np.asarray(np.clip(first + rng.random((count, 1)) * (second - third) + jitter, box.lower, box.upper))


def _boundary(where: Predicate, inside: Floats, outside: Floats, rng: np.random.Generator) -> Floats:
    """Points of the domain between each pair: most on its boundary, and the others close to it."""
    outside, start = outside[: len(inside)], inside
    for _ in range(_BISECTIONS):
        middle = inside / 2 + outside / 2
        holds = where.holds_at(middle)[:, None]
        inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
    back = inside + (start - inside) * 10 ** rng.uniform(-5, -1, (len(inside), 1))
    return np.where(((rng.random(len(inside)) < 0.5) & where.holds_at(back))[:, None], back, inside)
