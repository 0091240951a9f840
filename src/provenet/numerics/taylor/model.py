"""The arithmetic of Taylor models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import Basis, weighted

_MOST_BLAME = 1e200


@dataclass(frozen=True, eq=False)
class TaylorModel:
    """An array of functions of t in [-1, 1]^d, each within `remainder` of a polynomial.

    `coefficients` has a first axis for the monomials. The last axis of all arrays is that of the cells. Where the
    remainder is not finite, nothing is known. `blame` has a first axis for the variables, among which it shares out the
    remainder; it only guides the splitting. Callers silence NumPy's warnings.

    >>> from provenet.numerics.taylor.basis import basis_for
    >>> x = TaylorModel.of_cells(np.array([[0.0]]), np.array([[1.0]]), basis_for(1))[0]
    >>> span = (x * x - x).range
    >>> round(span.low.item(), 9), round(span.high.item(), 9)
    (-0.25, 0.0)
    """

    basis: Basis
    coefficients: Floats
    remainder: Floats
    blame: Floats

    @staticmethod
    def of_cells(lower: Floats, upper: Floats, basis: Basis) -> "TaylorModel":
        """The coordinates, of shape (variables, cells), for corners of shape (cells, variables)."""
        centre, radius = (each.T for each in centre_and_radius(lower, upper))
        coefficients, axes = np.zeros((1 + len(centre), *centre.shape)), np.arange(len(centre))
        coefficients[0], coefficients[1 + axes, axes] = centre, radius
        return TaylorModel(basis, coefficients, np.zeros(centre.shape), np.zeros((len(centre), *centre.shape)))

    @staticmethod
    def of_spans(span: Spans, basis: Basis, shares: Floats | None = None) -> "TaylorModel":
        """Any functions with these ranges. `shares` says which variables their widths are owed to."""
        centre, radius = centre_and_radius(span.low, span.high)
        blame = np.zeros((basis.variables, *radius.shape)) if shares is None else shares * capped(radius)
        return TaylorModel(basis, centre[None], radius, blame)

    @staticmethod
    def stack(models: Sequence["TaylorModel"]) -> "TaylorModel":
        count = max(len(each.coefficients) for each in models)
        coefficients = np.stack([each.padded(count) for each in models], axis=1)
        remainder, blame = np.stack([each.remainder for each in models]), np.stack([each.blame for each in models], 1)
        return TaylorModel(models[0].basis, coefficients, remainder, blame)

    def __getitem__(self, rows: int | slice | NDArray[np.intp] | NDArray[np.bool_]) -> "TaylorModel":
        return TaylorModel(self.basis, self.coefficients[:, rows], self.remainder[rows], self.blame[:, rows])

    def rows(self) -> list["TaylorModel"]:
        return [self[row] for row in range(len(self.remainder))]

    def padded(self, count: int) -> Floats:
        """So many coefficients."""
        if count == len(self.coefficients):
            return self.coefficients
        return np.concatenate([self.coefficients, np.zeros((count - len(self.coefficients), *self.remainder.shape))])

    @cached_property
    def magnitudes(self) -> Floats:
        return np.abs(self.coefficients)

    @cached_property
    def norms(self) -> Floats:
        return self.basis.norms(self.magnitudes)

    @cached_property
    def size(self) -> Floats:
        """A bound on the polynomial, but for the rounding of this sum."""
        return np.asarray(self.magnitudes.sum(axis=0))

    @cached_property
    def radius(self) -> Floats:
        """The functions are within this of their constant terms."""
        return outward(self.magnitudes[1:].sum(axis=0) + self.remainder)

    @cached_property
    def range(self) -> Spans:
        """Term by term. `ranges.least` is tighter, and dearer."""
        shift = weighted(self.basis.is_even, self.coefficients) / 2
        spread = weighted((self.basis.degrees > 0) - self.basis.is_even / 2, self.magnitudes)
        spread = outward(spread + self.remainder + gamma(len(self.basis) + 4) * self.size)
        centre = self.coefficients[0] + shift
        return Spans.hull(centre - spread, centre + spread)

    @cached_property
    def shares(self) -> Floats:
        """How much each variable makes the functions vary. They add up to 1 at most."""
        variation = capped(weighted(1.0 * self.basis.exponents.T, self.magnitudes) + self.blame)
        return np.asarray(variation / (variation.sum(axis=0) + TINY))

    def __neg__(self) -> "TaylorModel":
        return TaylorModel(self.basis, -self.coefficients, self.remainder, self.blame)

    def __add__(self, other: "TaylorModel | Floats | float") -> "TaylorModel":
        if not isinstance(other, TaylorModel):
            coefficients = self.coefficients.copy()
            coefficients[0] += other
            return self._with(coefficients, self.remainder + 2.0**-52 * np.abs(coefficients[0]), self.blame)
        short, long = sorted((self, other), key=lambda each: len(each.coefficients))
        coefficients = long.coefficients.copy()
        coefficients[: len(short.coefficients)] += short.coefficients
        lost = 2.0**-52 * (self.size + other.size)
        return self._with(coefficients, self.remainder + other.remainder + lost, self.blame + other.blame)

    def __sub__(self, other: "TaylorModel | Floats | float") -> "TaylorModel":
        return self + -other

    def __mul__(self, other: "TaylorModel") -> "TaylorModel":
        basis = self.basis
        dropped = basis.truncated(self.norms, other.norms)
        carried = self.remainder * (other.size + other.remainder) + other.remainder * self.size
        blame = self.blame * (other.size + other.remainder) + other.blame * self.size
        blame += capped(dropped / 2) * (self.shares + other.shares)
        remainder = dropped + carried + basis.rounding * self.size * other.size
        return self._with(basis.product(self.coefficients, other.coefficients), remainder, blame)

    def __pow__(self, exponent: int) -> "TaylorModel":
        """For an exponent of at least 1."""
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def scaled(self, factor: Floats | float) -> "TaylorModel":
        """Times any number that `factor` misses by at most four roundings."""
        size = np.abs(factor)
        remainder = size * (self.remainder + gamma(6) * self.size) + TINY * (self.size + self.remainder)
        return self._with(self.coefficients * factor, remainder, self.blame * size)

    def widened(self, error: Floats | float, shares: Floats | None = None) -> "TaylorModel":
        blame = self.blame if shares is None else self.blame + shares * capped(error)
        return self._with(self.coefficients, self.remainder + error, blame)

    def affine(self, weight: Floats, bias: Floats) -> "TaylorModel":
        """`weight` times a model of shape (inputs, cells), plus `bias`."""
        coefficients, size, rounding = weight @ self.coefficients, np.abs(weight), gamma(weight.shape[1] + 2)
        coefficients[0] += bias[:, None]
        remainder = size @ (self.remainder + rounding * self.size) + rounding * np.abs(bias)[:, None]
        return self._with(coefficients, remainder, size @ self.blame)

    def where(self, chosen: NDArray[np.bool_], other: "TaylorModel") -> "TaylorModel":
        """This model where `chosen`, and the other elsewhere."""
        count = max(len(self.coefficients), len(other.coefficients))
        return TaylorModel(
            self.basis,
            np.where(chosen, self.padded(count), other.padded(count)),
            np.where(chosen, self.remainder, other.remainder),
            np.where(chosen, self.blame, other.blame),
        )

    def or_sharper(self, other: "TaylorModel") -> "TaylorModel":
        """Of two models of the same functions, that with the smaller remainder."""
        return other.where((other.remainder < self.remainder) | np.isnan(self.remainder), self)

    def _with(self, coefficients: Floats, remainder: Floats, blame: Floats) -> "TaylorModel":
        return TaylorModel(self.basis, coefficients, outward(remainder), blame)


def outward(bound: Floats) -> Floats:
    """A sum of products of nonnegative numbers, raised by more than its rounding and any underflow."""
    return bound * SAFETY + TINY


def capped(blame: Floats | float) -> Floats:
    return np.asarray(np.fmin(blame, _MOST_BLAME))


def centre_and_radius(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """A ball that holds the interval. A point stays a point."""
    centre = np.where(low == high, low, low / 2 + high / 2)
    return centre, np.maximum(high - centre, centre - low) * (1 + 2.0**-51)
