"""The monomials of a Taylor model in t, which lies in [-1, 1]^d, and products of polynomials in them."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from ..outcome import expect

ORDERS = {2: 6, 3: 5, 7: 4, 12: 3, 24: 2, 127: 1}  # By the most variables. Any order is sound.


class Monomials:
    """They are listed by degree: 1, then each variable, and so on. A polynomial has its coefficients along axis 0."""

    def __init__(self, variables: int):
        expect(variables <= max(ORDERS), f"the network has more than {max(ORDERS)} inputs")
        self.order = next(order for most, order in ORDERS.items() if variables <= most)
        degrees = range(self.order + 1)
        factors = [term for k in degrees for term in combinations_with_replacement(range(variables), k)]
        position = {term: i for i, term in enumerate(factors)}
        self.count = len(factors)
        self.of_degree = np.array([[len(term) == k for term in factors] for k in degrees], float)
        # Where the product of each monomial with the others lies, as far as the order allows.
        self.places = [
            np.array([position[tuple(sorted(a + b))] for b in factors if len(a + b) <= self.order]) for a in factors
        ]
        # A monomial lies within 1 - middle of its middle: 1 is 1, a square is in [0, 1], and any other in [-1, 1].
        self.middles = np.array([1.0] + [0.5 * (term[::2] == term[1::2]) for term in factors[1:]])
        self.low = sum(2 * len(term) <= self.order for term in factors)

    def multiply(self, p: np.ndarray, q: np.ndarray) -> np.ndarray:
        """The product up to the order. Each coefficient is a sum of at most 2^order products."""
        result = p[0] * q
        for i in range(1, self.low):
            result[self.places[i]] += p[i] * q[: len(self.places[i])]
        result[self.low :] += q[0] * p[self.low :]
        for j in range(1, self.low):  # A kept term has a factor among the low ones.
            result[self.places[j][self.low :]] += q[j] * p[self.low : len(self.places[j])]
        return result


monomials = cache(Monomials)
