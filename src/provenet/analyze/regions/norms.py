"""The norm of a Jacobian J on a domain with x = origin + B u: the greatest |J v| / |B v| over all directions v."""

import math
import struct
from abc import ABC, abstractmethod
from bisect import bisect_left
from itertools import product

import numpy as np
from flint import arb, fmpq, fmpq_mat, fmpq_poly

from provenet.analyze.regions.domain import Domain, convex_hull
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, down, exact, gamma, nearest, up


class OperatorNorm(ABC):
    """Each norm is a function of J V, for a matrix V of directions with B v of length 1."""

    def __init__(self, directions: fmpq_mat) -> None:
        self.directions = np.array([[nearest(x) for x in row] for row in directions.tolist()])

    def bounds(self, jacobians: Floats, errors: Floats) -> Floats:
        """Upper bounds for a stack of matrices whose entries are known to within `errors`."""
        count, outputs, d = jacobians.shape
        with np.errstate(all="ignore"):
            images = jacobians.reshape(-1, d) @ self.directions
            errors = (errors + gamma(d + 2) * np.abs(jacobians) + TINY).reshape(-1, d)
            # The term beside |V| covers entries that underflowed when V was rounded.
            errors = errors @ (np.abs(self.directions) + 2.0**-900) * SAFETY + TINY
            bounds = self._bounds(images.reshape(count, outputs, -1), errors.reshape(count, outputs, -1))
            return np.where(np.isnan(bounds), np.inf, bounds * (1 + gamma(outputs * d + 8)) + TINY)

    @abstractmethod
    def _bounds(self, images: Floats, errors: Floats) -> Floats: ...

    @abstractmethod
    def enclose(self, jacobian: fmpq_mat) -> tuple[float, float]:
        """The nearest floats below and above the norm."""


def operator_norm(domain: Domain, norm: float) -> OperatorNorm:
    return _Spectral(domain) if norm == 2 else _Polyhedral(domain, norm)


class _Polyhedral(OperatorNorm):
    """The 1 and max norms. The unit ball is a polytope, and the convex |J v| is greatest at one of its corners."""

    def __init__(self, domain: Domain, norm: float) -> None:
        self._is_sum = norm == 1
        corners = _corners(domain, self._is_sum)
        lengths = self._lengths(domain.basis * fmpq_mat(corners).transpose())
        self._exact = fmpq_mat([[x / size for x in v] for v, size in zip(corners, lengths, strict=True)]).transpose()
        super().__init__(self._exact)

    def _lengths(self, columns: fmpq_mat) -> list[fmpq]:
        combine = sum if self._is_sum else max
        return [combine(map(abs, column)) for column in columns.transpose().tolist()]

    def _bounds(self, images: Floats, errors: Floats) -> Floats:
        entries = np.abs(images) + errors
        return (entries.sum(axis=1) if self._is_sum else entries.max(axis=1)).max(axis=1)

    def enclose(self, jacobian: fmpq_mat) -> tuple[float, float]:
        norm = max(self._lengths(jacobian * self._exact))
        return down(norm), up(norm)


def _corners(domain: Domain, is_sum: bool) -> list[list[fmpq]]:
    """Directions that include, up to sign and length, all corners of the set |B v| <= 1."""
    d = domain.dimension
    if domain.kind != "slice":
        signs = [(1, *rest) for rest in product((1, -1), repeat=d - 1)]
        return [[fmpq(x) for x in v] for v in (np.eye(d, dtype=int).tolist() if is_sum else signs)]
    rows = [(a, b) for a, b in domain.basis.tolist() if a or b]
    if not is_sum:
        # The set is the polar of the hull of the rows and their opposites: it has a corner for each edge of that.
        hull = convex_hull(rows + [(-a, -b) for a, b in rows])
        rows = [(a - c, b - e) for (a, b), (c, e) in zip(hull, hull[1:] + hull[:1], strict=True)]
    # The sum of |row . v| has its kinks where v is perpendicular to a row.
    return [list(v) for v in dict.fromkeys((-b / a, fmpq(1)) if a else (fmpq(1), fmpq(0)) for a, b in rows)]


class _Spectral(OperatorNorm):
    """The Euclidean norm: its square is the greatest eigenvalue of G^-1 J^T J, where G = B^T B."""

    def __init__(self, domain: Domain) -> None:
        gram, d = domain.gram, domain.dimension
        self._inverse = gram.inv()
        directions = fmpq_mat(np.eye(d, dtype=int).tolist())
        if domain.kind == "slice":
            directions[0, 1] = -gram[0, 1] / gram[0, 0]
        # The directions are now orthogonal. Making them a little too long can only raise the bounds.
        squares = directions.transpose() * gram * directions
        scales = fmpq_mat(d, d)
        for k in range(d):
            mantissa, exponent = arb(squares[k, k]).rsqrt().upper().man_exp()
            scales[k, k] = mantissa * fmpq(2) ** int(exponent)
        super().__init__(directions * scales)

    def _bounds(self, images: Floats, errors: Floats) -> Floats:
        _, outputs, d = images.shape
        # Scaled by a power of two to entries below 1, the squares neither overflow nor lose what matters.
        largest = np.abs(images).max(axis=(1, 2))
        finite, powers = np.isfinite(largest), np.frexp(largest)[1]
        m = np.where(finite[:, None, None], np.ldexp(images, -powers[:, None, None]), 0.0)
        square = trace = (m * m).sum(axis=(1, 2))
        if min(outputs, d) > 1:
            # Gershgorin's discs, in a basis that nearly diagonalises M^T M and is nearly orthonormal.
            s = m.transpose(0, 2, 1) @ m
            v = np.linalg.eigh(s)[1].clip(-1, 1)
            slack = d * d * gamma(outputs + 2 * d + 4)
            disc = np.abs(v.transpose(0, 2, 1) @ s @ v).sum(axis=2).max(axis=1) + slack * trace
            skew = np.abs(v.transpose(0, 2, 1) @ v - np.eye(d)).sum(axis=2).max(axis=1) + slack
            square = np.where(skew < 0.5, disc / (1 - skew), trace)
        return np.where(finite, np.ldexp(np.sqrt(square), powers), np.inf) + errors.sum(axis=(1, 2))

    def enclose(self, jacobian: fmpq_mat) -> tuple[float, float]:
        polynomial = (self._inverse * jacobian.transpose() * jacobian).charpoly()

        def shifted(bits: int) -> fmpq_poly:
            return polynomial(fmpq_poly([exact(_float(bits)) ** 2, 1]))

        # All roots are real, so none lies above t just if p(t + x) has no negative coefficient. Floats that are not
        # negative are ordered as their bits are.
        bits = bisect_left(range(_INFINITY), True, key=lambda bits: min(shifted(bits).coeffs()) >= 0)
        return _float(bits if bits < _INFINITY and shifted(bits)[0] == 0 else bits - 1), _float(bits)


_INFINITY: int = struct.unpack("q", struct.pack("d", math.inf))[0]


def _float(bits: int) -> float:
    return struct.unpack("d", struct.pack("q", bits))[0]
