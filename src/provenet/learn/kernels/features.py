"""Kernels as inner products of explicit features (Petersen and Zech, Exercises 11.33 to 11.35)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import not_negative, positive, whole_number
from provenet.learn.arguments import finite_rows
from provenet.learn.kernels.tiles import MEMORY, spare_values
from provenet.numerics.array_types import Floats

MOST_DEGREE = 1000


def indicator_features(x: ArrayLike, points: ArrayLike) -> Floats:
    """Feature j is 1 at point j and 0 elsewhere, so the labels are the normal of a plane that separates them.

    That is Exercise 11.33, which needs distinct points.

    >>> indicator_features([2, 0, 7], points=[0, 1, 2]) @ [1, -1, 1]
    array([1., 1., 0.])
    """
    known = finite_rows(points, "points")
    rows = finite_rows(x, "x", known.shape[1])
    spare_values(2 * len(rows) * len(known), MEMORY, f"{len(known):,} features of {len(rows):,} points")
    kinds = np.unique(np.vstack([known, rows]), axis=0, return_inverse=True)[1].ravel()
    if len(set(kinds[: len(known)].tolist())) < len(known):
        raise ProvenetError("the points must be distinct, since no feature map separates a point from itself")
    return (kinds[len(known) :, None] == kinds[: len(known)]).astype(np.float64)


def polynomial_features(x: ArrayLike, degree: int, *, c: float = 1.0) -> Floats:
    """The C(d + degree, d) scaled monomials whose inner product is (x . z + c)^degree (Exercise 11.35).

    >>> (polynomial_features([3], degree=2) ** 2).round(12).tolist()
    [[1.0, 18.0, 81.0]]
    """
    rows, r = finite_rows(x, "x"), whole_number(degree, "degree", 1, MOST_DEGREE)
    # With sqrt(c) as one more coordinate, the kernel is r! times the term of order r in the series of exp(x . z).
    extended = np.column_stack([np.full(len(rows), math.sqrt(not_negative(c, "c"))), rows])
    _require_room(rows, r)
    return _finite(_orders(extended, np.ones(len(rows)), np.sqrt(np.arange(1, r + 1)), keep=False))


def rbf_features(x: ArrayLike, degree: int, *, c: float = 1.0) -> Floats:
    """The features exp(-c |x|^2) sqrt((2c)^|a| / a!) x^a of exp(-c |x - z|^2), for |a| <= `degree` (Exercise 11.34).

    All of them together have norm 1. So the inner product of these misses the kernel by at most sqrt(t(x) t(z)),
    where t is 1 less their squared norm. It is small once the degree is well above 2c |x|^2: centre the points.

    >>> x, z = rbf_features([0.5, -0.5], degree=20)
    >>> round(float(x @ z), 12) == round(math.exp(-1), 12)
    True
    """
    rows, r = finite_rows(x, "x"), whole_number(degree, "degree", 0, MOST_DEGREE)
    _require_room(rows, r)
    with np.errstate(all="ignore"):
        scaled = rows * math.sqrt(2) * math.sqrt(positive(c, "c"))
        return _finite(_orders(scaled, np.exp(-np.sum(scaled**2, axis=1) / 2), np.ones(r), keep=True))


def _orders(x: Floats, start: Floats, gains: Floats, *, keep: bool) -> Floats:
    """start x^a / sqrt(a!), times a gain for each order: for the last order, or with `keep` for all up to it."""
    values, last, power = start[:, None], np.zeros(1, int), np.zeros(1, int)  # each monomial's last axis, and its power
    kept = [values] * keep
    for gain in gains:
        parent = np.repeat(np.arange(len(last)), x.shape[1] - last)
        axis = last[parent] + np.arange(len(parent)) - np.searchsorted(parent, parent)
        last, power = axis, np.where(axis == last[parent], power[parent] + 1, 1)
        with np.errstate(all="ignore"):
            values = values[:, parent] * x[:, axis] * (gain / np.sqrt(power))
        kept += [values] * keep
    return np.hstack(kept) if keep else values


def _require_room(rows: Floats, degree: int) -> None:
    if (count := math.comb(rows.shape[1] + degree, degree)) > 10**8:
        raise LimitError("that degree gives more than the limit of 1e8 features; use the kernel itself")
    spare_values(4 * count * (len(rows) + 2), MEMORY, f"{count:,} features of {len(rows):,} points", "lower the degree")


def _finite(features: Floats) -> Floats:
    if not np.isfinite(features).all():
        raise ProvenetError("the features overflow float64; scale down the points or lower the degree")
    return features
