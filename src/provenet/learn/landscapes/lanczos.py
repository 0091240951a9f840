"""The largest eigenvalues of a symmetric operator, by the Lanczos method with thick restarts (Wu and Simon).

SciPy's `eigsh` misses copies of a repeated eigenvalue: of the five largest for a linear model with ten outputs, which
are equal, it gives two. Followed by a search for copies, it takes 10 to 25% more products than this does.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from provenet.numerics.array_types import Floats

Operator: TypeAlias = Callable[[Floats], Floats]

# An eigenvalue below this share of the operator's norm is wanted only as accurately as one of that size.
_SMALL = 1e-3
# A new direction this much shorter than the norm is rounding: the subspace is invariant.
_BREAKDOWN = 1e-13
# The chance that a random start is too nearly orthogonal to a further copy of an eigenvalue to show it.
_MISS = 1e-3
# Ritz vectors beyond the wanted ones that a restart keeps.
_FURTHER = 12


def basis_size(count: int) -> int:
    return 2 * count + 26


def allowed_residuals(values: Floats, norm: float, tolerance: float) -> Floats:
    return np.maximum(tolerance * np.maximum(np.abs(values), _SMALL * norm), 10 * _BREAKDOWN * norm)


class Search:
    """`budget` counts the products that are left, and `norm` is the largest Ritz value met so far, in modulus."""

    def __init__(self, operator: Operator, size: int, tolerance: float, budget: int, random: np.random.Generator):
        self.operator, self.size, self.tolerance, self.budget, self.random = operator, size, tolerance, budget, random
        self.norm = 0.0

    def largest(self, count: int) -> tuple[Floats, bool]:
        """Orthonormal rows for the `count` largest eigenvalues, with multiplicity, and whether the search ended.

        One Krylov space holds one vector of each eigenspace, so the complement is searched for further copies.
        """
        values, vectors, residuals = self._converged(count, np.empty((0, self.size)))
        while self.budget > 0 and self._hides_a_copy(count, values, vectors, residuals) and self.budget > 0:
            more_values, more_vectors, _ = self._converged(count - 1, vectors[:count])
            values = np.concatenate([values[:count], more_values[: count - 1]])
            best = np.argsort(-values, kind="stable")[:count]
            values, vectors = values[best], np.concatenate([vectors[:count], more_vectors[: count - 1]])[best]
        return vectors[:count], self.budget > 0

    def _converged(self, count: int, locked: Floats) -> tuple[Floats, Floats, Floats]:
        """Ritz values, vectors and residuals on the complement of `locked`: `count` converged ones and a few more."""
        most = basis_size(count)
        store = np.empty((len(locked) + most + 1, self.size))
        store[: len(locked)] = locked
        V, T, j = store[len(locked) :], np.zeros((most + 1, most + 1)), 0
        V[0] = self._start(locked)
        while True:
            w = self.operator(V[j])
            self.budget -= 1
            T[j, j] = V[j] @ w
            # The known large terms go first, so that one sweep over the basis is enough for what remains.
            near = int(np.argmax(T[j, : j + 1] != 0))
            w -= T[j, near : j + 1] @ V[near : j + 1]
            j += 1
            beta = _orthogonalise(w, store[: len(locked) + j])
            values, S = np.linalg.eigh(T[:j, :j])
            values, S = values[::-1], S[:, ::-1]
            self.norm = max(self.norm, float(np.abs(values).max()))
            if beta <= _BREAKDOWN * self.norm:
                beta, V[j] = 0.0, self._start(store[: len(locked) + j])
            else:
                np.divide(w, beta, out=V[j])
            T[j, j - 1] = T[j - 1, j] = beta
            residuals, wanted = np.abs(beta * S[-1]), count + _FURTHER
            small = residuals[:count] <= 0.9 * allowed_residuals(values[:count], self.norm, self.tolerance)
            if j >= count and (small.all() or self.budget <= 0):
                return values[:wanted], S[:, :wanted].T @ V[:j], residuals[:wanted]
            if j == most:
                j = wanted
                V[:j], V[j] = S[:, :j].T @ V[:most], V[most]
                T[:] = 0
                T[range(j), range(j)] = values[:j]
                T[j, :j] = T[:j, j] = beta * S[-1, :j]

    def _hides_a_copy(self, count: int, values: Floats, vectors: Floats, residuals: Floats) -> bool:
        """Whether the complement of the first `count` vectors has a further copy of a value above the last one's.

        The Lanczos vectors are unit vectors p_j(A) v, so v has at most 1 / p_j(t) of any eigenvector at or above t,
        once t is above the roots of p_j. The search ends when a random v would hardly ever have so little.
        """
        bar = values[count - 1] + 2 * allowed_residuals(values, self.norm, self.tolerance)[count - 1]
        if values[0] <= bar:
            return False
        least = values[values > bar][-1]
        t = least - (least - bar) / 4
        # Taking out a further Ritz vector widens the gap below t, and lowers a copy by about residual^2 / distance.
        lowered = np.cumsum(residuals[count : len(values)] ** 2 / (least - values[count:]))
        vectors = vectors[: count + np.count_nonzero(lowered <= (least - t) / 2)]
        pivot, before, growth = 1.0, 0.0, 0.0
        for alpha, beta in coefficients(self.operator, self._start(vectors), vectors):
            self.budget -= 1
            # These pivots of t I - T stay positive while every Ritz value is below t.
            pivot = t - alpha - before * before / pivot
            if pivot <= 0 or self.budget <= 0:
                return True
            growth += math.log(pivot / beta) if beta else math.inf
            if growth >= math.log(math.sqrt(self.size) / _MISS):
                break
            before = beta
        return False

    def _start(self, basis: Floats) -> Floats:
        v = self.random.standard_normal(self.size)
        return v / _orthogonalise(v, basis)


def coefficients(operator: Operator, v: Floats, locked: Floats | None = None) -> Iterator[tuple[float, float]]:
    """The diagonal and the entries beside it of the Lanczos matrix from a unit v, until a subspace is invariant."""
    before, beta, norm = v, 0.0, 0.0
    while True:
        w = operator(v)
        w -= beta * before
        alpha = float(v @ w)
        w -= alpha * v
        beta = float(np.linalg.norm(w)) if locked is None else _orthogonalise(w, locked)
        norm = max(norm, abs(alpha), beta)
        if beta <= _BREAKDOWN * norm:
            yield alpha, 0.0
            return
        yield alpha, beta
        before, v = v, w / beta


def _orthogonalise(w: Floats, basis: Floats) -> float:
    """Make w orthogonal to the rows of `basis`, and give its length. A sweep that halves it is repeated."""
    length = float(np.linalg.norm(w))
    for _ in range(3):
        w -= (basis @ w) @ basis
        before, length = length, float(np.linalg.norm(w))
        if length >= before / 2:
            break
    return length
