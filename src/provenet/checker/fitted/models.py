"""Arrays of Taylor models (Berz and Makino 1998), whose last axis counts cells.

A cell is mapped into [-1, 1]^d. At each of its points t, a quantity is within `remainder` of a polynomial in t, and
lies in `span`. Each operation adds its own rounding to the remainder.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..rounding import UNIT
from .monomials import Monomials, Terms, monomials
from .spans import Span, padded

EVERYTHING = Span(-np.inf, np.inf)


class Model:
    """The right operand may be a `Span`, or floats."""

    def __init__(self, basis: Monomials, terms: Terms, remainder: np.ndarray, span: Span = EVERYTHING):
        sums = basis.norms(terms)
        self.norms = padded(sums)
        self.norm = padded(self.norms.sum(axis=0))
        # A square is in [0, 1], which is 1/2 give or take 1/2, and any other monomial but 1 is in [-1, 1].
        halves = [terms[i] / 2 for i in basis.squares & terms.keys()]
        radius = padded(sums[1:].sum(axis=0) - sum(map(abs, halves)) + (basis.count + 1) * UNIT * self.norm + remainder)
        own = Span.of(terms[0] + sum(halves)).widened(radius)
        span &= own.where(np.isfinite(radius + 2 * self.norm), EVERYTHING)
        self.basis, self.terms, self.remainder, self.span = basis, terms, remainder, span
        middle, radius = span.ball()
        if (poor := ~(remainder <= radius) | ~np.isfinite(self.norm)).any():  # The span alone says more.
            self.terms = {i: np.where(poor, 0.0 if i else middle, c) for i, c in terms.items()}
            self.remainder = np.where(poor, radius, remainder)
            self.norms, self.norm = np.where(poor, 0.0, self.norms), np.where(poor, abs(middle), self.norm)
            self.norms[0] = np.where(poor, self.norm, self.norms[0])

    @staticmethod
    def inputs(lower: np.ndarray, upper: np.ndarray, quick: bool = False, most_order: int = 6) -> "Model":
        """The variables, as (variables, cells), on the cells whose corners are the rows."""
        span, basis = Span(lower.T, upper.T), monomials(lower.shape[1], quick, most_order)
        (middle, radius), each = span.ball(), np.arange(lower.shape[1])
        terms = {0: middle} | {i + 1: np.where(each[:, None] == i, radius, 0.0) for i in each.tolist()}
        return Model(basis, terms, np.zeros(lower.T.shape), span)

    def constant(self, span: Span) -> "Model":
        """A quantity of which only the span is known, on the same cells."""
        shape = np.broadcast_shapes(np.shape(span.low), self.remainder.shape[-1:])
        middle, radius = (np.broadcast_to(part, shape) for part in span.ball())
        return Model(self.basis, {0: middle}, radius, span)

    def __getitem__(self, place: Any) -> "Model":
        return Model(self.basis, self._each(lambda c: c[place]), self.remainder[place], self.span[place])

    def where(self, chosen: np.ndarray, other: "Model") -> "Model":
        terms = self._paired(other, lambda a, b: np.where(chosen, a, b))
        remainder = np.where(chosen, self.remainder, other.remainder)
        return Model(self.basis, terms, remainder, self.span.where(chosen, other.span))

    def _each(self, rule: Callable[[np.ndarray], np.ndarray]) -> Terms:
        return {i: rule(c) for i, c in self.terms.items()}

    def _paired(self, other: "Model", rule: Callable[[Any, Any], np.ndarray]) -> Terms:
        return {i: rule(self.terms.get(i, 0.0), other.terms.get(i, 0.0)) for i in self.terms | other.terms}

    def __and__(self, span: Span) -> "Model":
        return Model(self.basis, self.terms, self.remainder, self.span & span)

    def __neg__(self) -> "Model":
        return Model(self.basis, self._each(np.negative), self.remainder, -self.span)

    def __add__(self, other: Any) -> "Model":
        if isinstance(other, Model):
            remainder = self.remainder + other.remainder + UNIT * (self.norm + other.norm)
            return Model(self.basis, self._paired(other, np.add), padded(remainder), self.span + other.span)
        middle, radius = Span.of(other).ball()
        terms = self.terms | {0: self.terms[0] + middle}
        return Model(self.basis, terms, padded(self.remainder + radius + UNIT * abs(terms[0])), self.span + other)

    def __sub__(self, other: Any) -> "Model":
        return self + -other

    def __mul__(self, other: Any) -> "Model":
        if not isinstance(other, Model):
            middle, radius = Span.of(other).ball()
            remainder = self.remainder * Span.of(other).size + self.norm * padded(radius + UNIT * abs(middle))
            return Model(self.basis, self._each(lambda c: c * middle), padded(remainder), self.span * other)
        span = self.span.square() if other is self else self.span * other.span
        return Model(self.basis, *self._times(other.terms, other.norms, other.remainder), span)

    def _times(self, terms: Terms, norms: np.ndarray, remainder: np.ndarray) -> tuple[Terms, np.ndarray]:
        """The terms and the remainder of a product."""
        tails = np.cumsum(norms[::-1], axis=0)
        dropped = (self.norms[1:] * tails[:-1]).sum(axis=0)  # Degree k, times the degrees above order - k.
        rounding = (2**self.basis.order + 1) * UNIT * (self.norm * tails[-1])
        carried = self.remainder * (tails[-1] + remainder) + remainder * self.norm
        return self.basis.multiply(self.terms, terms), padded(dropped + rounding + carried)

    def square(self) -> "Model":
        return self * self

    def polynomial(self, coefficients: np.ndarray, error: np.ndarray, span: Span) -> "Model":
        """A quantity that is within `error` of a polynomial in this one, by Horner's scheme."""
        *others, last = coefficients
        terms = self._each(lambda c: c * last)
        remainder = padded(abs(last) * padded(self.remainder + UNIT * self.norm))
        for k in reversed(range(len(others))):
            terms[0] += others[k]
            remainder = padded(remainder + UNIT * abs(terms[0]))
            if k:
                terms, remainder = self._times(terms, padded(self.basis.norms(terms)), remainder)
        return Model(self.basis, terms, padded(remainder + error), span)

    def mapped(self, matrix: np.ndarray) -> "Model":
        """The matrix times this column of quantities, all of which have values."""
        remainder = abs(matrix) @ padded(self.remainder + (matrix.shape[1] + 1) * UNIT * self.norm)
        return Model(self.basis, self._each(lambda c: matrix @ c), padded(remainder), self.span.mapped(matrix))


def maximum(a: Model, b: Model) -> Model:
    """For any share s in [0, 1], max(a, b) is s a + (1 - s) b + max((1 - s) d, -s d), where d = a - b."""
    d = (a - b).span
    share = np.round(np.clip(np.nan_to_num(d.high / (d.high - d.low)), 0, 1) * 1024) / 1024
    gap = np.maximum((d * (1 - share)).high, (d * -share).high)
    span = Span(np.maximum(a.span.low, b.span.low), np.maximum(a.span.high, b.span.high))
    return (a * share + b * (1 - share) + Span(0.0, gap)) & span
