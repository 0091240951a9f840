"""The roots of equations at many points, in plain floats, as samples to fit. Nothing here is proved."""

from collections.abc import Sequence

import numpy as np

from provenet.core.box import Box
from provenet.formula.expression import Expr
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats

_STARTS, _NEWTON_STEPS = 6, 40


def roots_at(equations: Sequence[Expr], points: Floats, unknowns: Box) -> Floats:
    """A column for each unknown, which the equations read after the inputs. NaN stands where no root was found."""
    with np.errstate(all="ignore"):
        return (_bisect if len(unknowns) == 1 else _newton)(equations, points, unknowns)


def _bisect(equations: Sequence[Expr], points: Floats, unknowns: Box) -> Floats:
    """It halves the number of floats in the range, so some 60 steps find a root of any size to its last digit."""

    def signs(ranks: np.ndarray) -> Floats:
        return np.sign(sample(equations, np.hstack([points, _unranked(ranks)])))

    first, last = _ranked(np.array([unknowns.lower[0], unknowns.upper[0]], float))
    low, high = np.full((len(points), 1), first), np.full((len(points), 1), last)
    at_low, at_high = signs(low), signs(high)
    # One end may have no value in floats, or be a root.
    rising = np.where(np.isnan(at_high) | (at_high == 0), -at_low, at_high)
    for _ in range((int(last) - int(first)).bit_length() + 1):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        found = signs(middle)
        past = np.where(np.isnan(found), np.isnan(at_high), found * rising >= 0)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return np.where(at_low * at_high > 0, np.nan, _unranked(high))


def _ranked(values: Floats) -> np.ndarray:
    return np.sign(values).astype(np.int64) * abs(values).view(np.int64)


def _unranked(ranks: np.ndarray) -> Floats:
    return np.asarray(np.sign(ranks) * abs(ranks).view(np.float64))


def _newton(equations: Sequence[Expr], points: Floats, unknowns: Box) -> Floats:
    lower, upper = np.array(unknowns.lower), np.array(unknowns.upper)
    roots, rng = np.full((len(points), len(unknowns)), np.nan), np.random.default_rng(0)
    for start in range(_STARTS):
        rows = np.flatnonzero(np.isnan(roots[:, 0]))
        y = lower + (upper - lower) * (rng.random((len(rows), len(lower))) if start else np.full((len(rows), 1), 0.5))
        for _ in range(_NEWTON_STEPS):
            if not len(rows):
                break
            step = _newton_step(equations, points[rows], y, upper - lower)
            # A step out of the range stops short of its end.
            y = np.clip(y - step, lower + (y - lower) / 10, upper - (upper - y) / 10)
            done = (abs(step) <= 1e-11 * abs(y) + 1e-14 * (upper - lower)).all(axis=1)
            roots[rows[done]] = y[done]
            rows, y = rows[~done], y[~done]
    return roots


def _newton_step(equations: Sequence[Expr], points: Floats, y: Floats, widths: Floats) -> Floats:
    residuals = sample(equations, np.hstack([points, y]))
    nudges = 1e-7 * abs(y) + 1e-10 * widths
    moved = [sample(equations, np.hstack([points, y + nudges * unit])) for unit in np.eye(len(widths))]
    jacobians = np.stack([each - residuals for each in moved], axis=2) / nudges[:, None]
    usable = np.isfinite(determinants := np.linalg.det(jacobians)) & (determinants != 0)
    steps = np.full(y.shape, np.nan)
    steps[usable] = np.linalg.solve(jacobians[usable], residuals[usable, :, None])[..., 0]
    return steps
