"""A tight lower bound on a Taylor model, from the Bernstein coefficients of its polynomial."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import gamma
from provenet.numerics.taylor.basis import Basis, weighted
from provenet.numerics.taylor.model import TaylorModel, outward

_MOST_NODES = 1024
_BISECTIONS = 8


class Least(NamedTuple):
    """A lower bound for each cell, and a point t of shape (cells, variables) near which the least value may lie."""

    bound: Floats
    place: Floats


def least(model: TaylorModel, given: TaylorModel | None = None) -> Least:
    """For a model of shape (cells,). With `given`, only the points at which that is not negative count."""
    matrix, costs, nodes = _bernstein(model.basis)
    values = _at_nodes(matrix, model)
    if given is not None:
        # Where g >= 0, f >= f - multiplier g for every multiplier >= 0.
        multiplier = _multiplier(values, _at_nodes(matrix, given) + weighted(costs, given.magnitudes)[:, None])
        model = (model - given.scaled(multiplier)).where(multiplier > 0, model)
        values = _at_nodes(matrix, model)
    lowest = values.argmin(axis=1)
    slack = outward(weighted(costs, model.magnitudes) + model.remainder)
    return Least(np.nextafter(values[np.arange(len(lowest)), lowest] - slack, -np.inf), nodes[lowest])


def _at_nodes(matrix: Floats, model: TaylorModel) -> Floats:
    """A row for each cell."""
    return model.coefficients.T @ matrix[:, : len(model.coefficients)].T


def _multiplier(values: Floats, constraint: Floats) -> Floats:
    """About the one that makes the least of values - multiplier constraint greatest."""
    cells = np.arange(len(values))
    low, high = np.zeros(len(cells)), np.nan_to_num(2 * np.ptp(values, axis=1) / np.ptp(constraint, axis=1), posinf=0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        rises = constraint[cells, (values - middle[:, None] * constraint).argmin(axis=1)] < 0
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    return low


@cache
def _bernstein(basis: Basis) -> tuple[Floats, Floats, Floats]:
    """The Bernstein coefficients of each monomial, a bound on how far those miss it, and their nodes.

    With many variables, the degree in each is held down by cutting the Chebyshev series of its higher powers short.
    """
    degree = max(n for n in range(basis.order + 3) if (n + 1) ** basis.variables <= _MOST_NODES)
    single, lost = np.zeros((degree + 1, basis.order + 1)), np.zeros(basis.order + 1)
    for power in range(basis.order + 1):
        series = np.polynomial.chebyshev.poly2cheb([0] * power + [1])
        lost[power] = np.abs(series[degree + 1 :]).sum()
        for k, weight in enumerate(np.polynomial.chebyshev.cheb2poly(series[: degree + 1])):
            single[:, power] += [weight * _blossom(k, degree, ones) for ones in range(degree + 1)]
    grid = np.indices((degree + 1,) * basis.variables).reshape(basis.variables, -1).T
    matrix = np.ones((len(grid), len(basis)))
    for axis in range(basis.variables):
        matrix *= single[grid[:, axis]][:, basis.exponents[:, axis]]
    # A power's Chebyshev coefficients are positive and add up to 1, so the kept ones of a monomial add up to a product.
    costs = 1 - np.prod(1 - lost[basis.exponents], axis=1) + gamma(len(basis) + 64 * basis.order) * np.abs(matrix).max()
    return matrix, costs, np.asarray(2 * grid / degree - 1 if degree else 0 * grid, float)


def _blossom(power: int, degree: int, ones: int) -> float:
    """The mean product of `power` of `degree` signs, of which `ones` are positive."""
    total = sum((-1) ** k * math.comb(degree - ones, k) * math.comb(ones, power - k) for k in range(power + 1))
    return total / math.comb(degree, power)
