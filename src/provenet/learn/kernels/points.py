"""Distances and angles between rows, which keep their digits when two points nearly agree."""

from dataclasses import dataclass
from functools import cached_property

from provenet.numerics.devices.device import Array, namespace

# A squared distance below this share of the squared lengths has lost too many digits to cancellation.
_NEAR = 2.0**-12


def squared_distances(x: Array, z: Array) -> Array:
    """|x_i - z_j|^2, which is exactly zero for equal rows."""
    xp = namespace(x)
    lengths = xp.sum(x * x, axis=1)[:, None] + xp.sum(z * z, axis=1)[None, :]
    return _refined(lengths - 2 * (x @ z.T), lengths, x, z, sign=-1)


def _refined(estimate: Array, lengths: Array, x: Array, z: Array, sign: int) -> Array:
    """`estimate` of |x_i + sign z_j|^2, with its small entries computed again from the points themselves."""
    xp = namespace(x)
    near = estimate <= _NEAR * lengths
    if not xp.any(near):
        return estimate
    rows, columns = xp.nonzero(near)
    exact, step = [], max(*estimate.shape, estimate.shape[0] * estimate.shape[1] // x.shape[1])
    for start in range(0, rows.shape[0], step):
        part = slice(start, min(start + step, rows.shape[0]))
        difference = xp.take(x, rows[part], axis=0) + sign * xp.take(z, columns[part], axis=0)
        exact.append(xp.sum(difference * difference, axis=1))
    estimate[near] = xp.concat(exact)
    return estimate


def polar(x: Array) -> tuple[Array, Array]:
    """The length and the direction of each row, without overflow or underflow. A zero row has direction zero."""
    xp = namespace(x)
    largest = xp.max(xp.abs(x), axis=1)
    scaled = x / nonzero(largest)[:, None]
    length = xp.sqrt(xp.sum(scaled * scaled, axis=1))
    scaled /= nonzero(length)[:, None]
    return largest * length, scaled


def nonzero(divisor: Array) -> Array:
    """One in place of zero, for a quotient whose numerator vanishes there too."""
    xp = namespace(divisor)
    return xp.where(divisor == 0, xp.ones_like(divisor), divisor)


@dataclass(frozen=True)
class Angles:
    """Angles, kept as the squared sines and cosines of their halves.

    The arc cosine of a correlation loses half of its digits near 0 and pi, and these lose none.
    """

    haversine: Array
    havercosine: Array

    @classmethod
    def between(cls, x: Array, z: Array) -> "Angles":
        """Between unit rows. A zero row is at a right angle to every other."""
        xp = namespace(x)
        cosine = x @ z.T
        if max(cosine.max(), -cosine.min()) < 1 - _NEAR:
            cosine /= 2
            return cls(0.5 - cosine, 0.5 + cosine)
        apart, opposed = _refined(2 - 2 * cosine, 2, x, z, sign=-1), _refined(2 + 2 * cosine, 2, x, z, sign=1)
        return cls(xp.clip(apart / 4, 0.0, 1.0), xp.clip(opposed / 4, 0.0, 1.0))

    @cached_property
    def cosine(self) -> Array:
        return self.havercosine - self.haversine

    def radians_and_sine(self) -> tuple[Array, Array]:
        xp = namespace(self.haversine)
        half_sine, half_cosine = xp.sqrt(self.haversine), xp.sqrt(self.havercosine)
        return 2 * xp.atan2(half_sine, half_cosine), 2 * half_sine * half_cosine
