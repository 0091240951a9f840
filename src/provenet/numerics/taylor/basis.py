"""The monomials of a Taylor model, sorted by degree, and the product of two polynomials in them."""

from functools import cache, cached_property
from itertools import combinations_with_replacement

import numpy as np

from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import gamma

# Up to so many variables, this order.
_ORDERS = ((2, 6), (3, 5), (7, 4), (12, 3), (24, 2))


class Basis:
    """A polynomial of a lower degree has only the first coefficients. Monomial 1 + i is the variable i."""

    def __init__(self, variables: int, order: int) -> None:
        self.variables, self.order = variables, order
        factors = [each for n in range(order + 1) for each in combinations_with_replacement(range(variables), n)]
        self.exponents = np.array([[each.count(axis) for axis in range(variables)] for each in factors])
        self.degrees = self.exponents.sum(axis=1)
        # Those of degree n are the monomials starts[n] to starts[n + 1].
        self.starts: list[int] = np.searchsorted(self.degrees, np.arange(order + 2)).tolist()
        places = {each: place for place, each in enumerate(factors)}
        # For each monomial up to half the order, where its product with each other one goes.
        self._targets = [
            np.array([places[tuple(sorted(one + other))] for other in factors[: self.starts[order - len(one) + 1]]])
            for one in factors[: self.starts[order // 2 + 1]]
        ]
        # A share of the coefficients' magnitudes that covers the rounding in any one operation on models.
        self.rounding = gamma(order * (min(2**order, len(factors)) + 8) + 16)

    def __len__(self) -> int:
        return len(self.degrees)

    def degree_of(self, coefficients: Floats) -> int:
        return int(self.degrees[len(coefficients) - 1])

    @cached_property
    def is_even(self) -> Floats:
        """1 for the monomials but the constant that are never negative."""
        return 1.0 * ((self.exponents % 2 == 0).all(axis=1) & (self.degrees > 0))

    @cached_property
    def _by_degree(self) -> Floats:
        return 1.0 * (self.degrees == np.arange(self.order + 1)[:, None])

    def norms(self, magnitudes: Floats) -> Floats:
        """Their sum for each degree from 0 to the order."""
        return weighted(self._by_degree, magnitudes)

    def product(self, a: Floats, b: Floats, least: tuple[int, int] = (0, 0)) -> Floats:
        """The terms of a b up to the order. `least` has the lowest degree that occurs in each."""
        starts, tops = self.starts, (self.degree_of(a), self.degree_of(b))
        shape = np.broadcast_shapes(a.shape[1:], b.shape[1:])
        result = np.zeros((starts[min(sum(tops), self.order) + 1], *shape))
        # Python loops over the factor of the lower degree, which has the fewer monomials.
        for side, (one, other) in enumerate(((a, b), (b, a))):
            for degree in range(least[side], min(tops[side], self.order // 2) + 1):
                first, last = max(degree + side, least[1 - side]), min(tops[1 - side], self.order - degree)
                if first <= last:
                    partners = slice(starts[first], starts[last + 1])
                    for place in range(starts[degree], starts[degree + 1]):
                        targets = self._targets[place][partners] if degree else partners
                        result[targets] += one[place] * other[partners]
        return result

    def truncated(self, a: Floats, b: Floats) -> Floats:
        """A bound on the terms that `product` leaves out, from the `norms` of its factors."""
        beyond = np.cumsum(b[:0:-1], axis=0)
        return np.einsum("i...,i...->...", a[1:], beyond)


def weighted(weights: Floats, coefficients: Floats) -> Floats:
    """`weights` times the coefficients along their first axis, which may be the shorter."""
    flat = weights[..., : len(coefficients)] @ coefficients.reshape(len(coefficients), -1)
    return flat.reshape(weights.shape[:-1] + coefficients.shape[1:])


@cache
def basis_for(variables: int, order: int | None = None) -> Basis:
    """By default the order at which proofs were measured to take the least time."""
    if order is None:
        order = next((order for most, order in _ORDERS if variables <= most), 1)
    return Basis(variables, order)
