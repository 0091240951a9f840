"""The monomials of a Taylor model in t, which lies in [-1, 1]^d, and products of polynomials in them."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from ..outcome import expect

ORDERS = {2: 6, 3: 5, 7: 4, 12: 3, 24: 2, 127: 1}  # By the most variables. Any order is sound.
# Coefficients of one shape, by the number of their monomial. That of 1 is always there, and a missing one is zero.
Terms = dict[int, np.ndarray]


class Monomials:
    """They are numbered by degree: 1, then each variable, and so on. `quick` is a choice for `composed`."""

    def __init__(self, variables: int, quick: bool = False, most_order: int = 6):
        expect(variables <= max(ORDERS), f"the network has more than {max(ORDERS)} inputs")
        self.order = min(most_order, next(order for most, order in ORDERS.items() if variables <= most))
        self.quick = quick
        factors = [term for k in range(self.order + 1) for term in combinations_with_replacement(range(variables), k)]
        position = {term: i for i, term in enumerate(factors)}
        self.count, self.degrees = len(factors), [len(term) for term in factors]
        self.squares = {i for i, term in enumerate(factors) if i and term[::2] == term[1::2]}
        # Where the product of each monomial with the others lies, as far as the order allows.
        self.places = [[position[tuple(sorted(a + b))] for b in factors if len(a + b) <= self.order] for a in factors]

    def multiply(self, p: Terms, q: Terms) -> Terms:
        """The product up to the order. Each coefficient is a sum of at most 2^order products."""
        result: Terms = {}
        for i, a in p.items():
            for j, place in enumerate(self.places[i]):
                if j in q and place in result:
                    result[place] += a * q[j]
                elif j in q:
                    result[place] = a * q[j]
        return {i: c for i, c in result.items() if i == 0 or c.flat[0] or c.any()}

    def norms(self, terms: Terms) -> np.ndarray:
        """For each degree, the sum of the coefficients' sizes, which is still to be `padded`."""
        sums = np.zeros((self.order + 1, *terms[0].shape))
        for i, c in terms.items():
            sums[self.degrees[i]] += abs(c)
        return sums


monomials = cache(Monomials)
