"""The monomials of a Taylor model in t, which lies in [-1, 1]^d, and products of polynomials in them."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from ..outcome import expect
from .spans import padded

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
        result = np.zeros(np.broadcast_shapes(p.shape, q.shape))
        # Each term that is kept has a low factor: from p, or else from q. Rows of zeros are left out, for speed.
        used_p, used_q = (np.flatnonzero(terms.reshape(self.count, -1).any(axis=1)) for terms in (p, q))
        for a, rows, b, others in ((p, used_p, q, used_q), (q, used_q, p, used_p[used_p >= self.low])):
            for i in rows[rows < self.low] if len(others) else ():
                part = slice(others[0], min(others[-1] + 1, len(self.places[i])))
                result[self.places[i][part] if i else part] += a[i] * b[part]
        return result

    def norms(self, sizes: np.ndarray) -> np.ndarray:
        """For each degree, a bound on the sum of those sizes of coefficients."""
        return padded(weighted(self.of_degree, sizes))


def weighted(weights: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Sums over the monomials."""
    return (weights @ terms.reshape(len(terms), -1)).reshape(weights.shape[:-1] + terms.shape[1:])


monomials = cache(Monomials)
