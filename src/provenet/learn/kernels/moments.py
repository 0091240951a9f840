"""Second moments of an activation under a centred Gaussian: the rule that one wide layer brings.

Throughout, (u, v) is Gaussian with standard deviations a and b and correlation cos(theta).
"""

import math
from dataclasses import dataclass
from typing import Protocol

from provenet.core.errors import ProvenetError
from provenet.learn.kernels.points import Angles, nonzero
from provenet.learn.kernels.quadrature import gaussian_norm, gaussian_products
from provenet.network.activations import ACTIVATION_NAMES, Activation, as_activation
from provenet.numerics.devices.device import Array, namespace


class Moments(Protocol):
    def norm(self, a: Array) -> Array:
        """The root of E[sigma(u)^2]."""

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        """The haversine of the angle between sigma(u) and sigma(v) in L^2, and E[sigma'(u) sigma'(v)]."""


def moments_of(activation: str | Activation) -> Moments:
    if isinstance(activation, str) and activation == "erf":
        return _Erf()
    if not isinstance(activation, Activation) and not (isinstance(activation, str) and activation in ACTIVATION_NAMES):
        raise ProvenetError(f"unknown activation {activation!r}; choose from {', '.join(ACTIVATION_NAMES)}, erf")
    sigma = as_activation(activation)
    if sigma.negative_slope is not None:
        return TwoSlopes(sigma.negative_slope)
    if sigma.name == "heaviside":
        return _Step()
    return _Power(int(sigma.parameter or 0)) if sigma.name == "relu_power" else _Smooth(sigma)


def uses_quadrature(rule: Moments) -> bool:
    return isinstance(rule, _Smooth)


@dataclass(frozen=True)
class TwoSlopes:
    """ReLU, leaky ReLU and the identity: Examples 11.17 and 11.31, for sigma(u) = relu(u) - slope relu(-u)."""

    slope: float

    @property
    def bend(self) -> float:
        return ((1 - self.slope) / math.hypot(1, self.slope)) ** 2 / math.pi

    def norm(self, a: Array) -> Array:
        return a * (math.hypot(1, self.slope) / math.sqrt(2))

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        theta, sine = angles.radians_and_sine()
        length, bend = math.hypot(1, self.slope), self.bend
        haversine = angles.haversine - bend / 2 * (sine - theta * angles.cosine)
        if self.slope < 0:
            # Near the absolute value, opposite points come close. This is the same number, without that cancellation.
            xp, gap = namespace(a), ((1 + self.slope) / length) ** 2
            phi, _ = Angles(angles.havercosine, angles.haversine).radians_and_sine()
            opposed = gap / 2 + (1 - gap) * angles.havercosine - bend / 2 * (sine + phi * angles.cosine)
            haversine = xp.where(phi < theta, opposed, haversine)
        slopes = length * length / 2 * (1 - bend * theta)
        return haversine, _at_zero(slopes, a, b, value=self.slope, mean=(1 + self.slope) / 2)


class _Step:
    def norm(self, a: Array) -> Array:
        xp = namespace(a)
        return xp.where(a == 0, xp.ones_like(a), xp.full_like(a, math.sqrt(0.5)))

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        theta, _ = angles.radians_and_sine()
        haversine = theta / (2 * math.pi)
        xp = namespace(a)
        constant = (a == 0)[:, None] | (b == 0)[None, :]
        cosine = self.norm(a)[:, None] * self.norm(b)[None, :]
        return xp.where(constant, (1 - cosine) / 2, haversine), xp.zeros_like(theta)


@dataclass(frozen=True)
class _Power:
    """relu^q for q >= 2. With J_q = 2 pi E[relu(u)^q relu(v)^q] at a = b = 1,
    J_(k+1) = (2k + 1) cos J_k + k^2 sin^2 J_(k-1); each J_k is divided by its value at theta = 0."""

    q: int

    def norm(self, a: Array) -> Array:
        return a**self.q * _half_moment_root(self.q)

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        theta, sine = angles.radians_and_sine()
        before = 1 - theta / math.pi
        last = sine / math.pi + before * angles.cosine
        for k in range(1, self.q):
            before, last = last, angles.cosine * last + k * k / (4 * k * k - 1) * sine * sine * before
        lower = _Power(self.q - 1)
        return (1 - last) / 2, self.q**2 * lower.norm(a)[:, None] * lower.norm(b)[None, :] * before


def _half_moment_root(q: int) -> float:
    return math.prod(math.sqrt(2 * k - 1) for k in range(1, q + 1)) / math.sqrt(2)


class _Erf:
    """E[erf(u) erf(v)] = (2 / pi) arcsin(2ab cos / sqrt((1 + 2a^2)(1 + 2b^2))), as an arc tangent for large a, b."""

    def norm(self, a: Array) -> Array:
        xp = namespace(a)
        return xp.sqrt(2 / math.pi * xp.atan2(2 * a * a, xp.sqrt(1 + 4 * a * a)))

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        xp = namespace(a)
        ab = a[:, None] * b[None, :]
        spread = 1 + 2 * (a * a)[:, None] + 2 * (b * b)[None, :]
        root = xp.sqrt(spread + 16 * ab * ab * angles.haversine * angles.havercosine)
        product = 2 / math.pi * xp.atan2(2 * ab * angles.cosine, root)
        return _haversine(product, self, a, b, angles), 4 / math.pi / root


@dataclass(frozen=True)
class _Smooth:
    sigma: Activation

    def norm(self, a: Array) -> Array:
        return gaussian_norm(self.sigma.value, a)

    def pair(self, a: Array, b: Array, angles: Angles) -> tuple[Array, Array]:
        product = gaussian_products(self.sigma.value, a, b, angles)
        return _haversine(product, self, a, b, angles), gaussian_products(self.sigma.derivative, a, b, angles)


def _haversine(product: Array, rule: Moments, a: Array, b: Array, angles: Angles) -> Array:
    xp = namespace(a)
    cosine = product / nonzero(rule.norm(a))[:, None] / nonzero(rule.norm(b))[None, :]
    # Large weights would amplify a rounding error between equal points from one layer to the next.
    equal = (angles.haversine == 0) & (a[:, None] == b[None, :])
    return xp.where(equal, xp.zeros_like(cosine), (1 - cosine) / 2)


def _at_zero(products: Array, a: Array, b: Array, value: float, mean: float) -> Array:
    """A variable without variance sits on the kink, and is independent of the other."""
    xp = namespace(a)
    if not (xp.any(a == 0) or xp.any(b == 0)):
        return products
    left, right = (xp.where(s == 0, xp.full_like(s, value), xp.full_like(s, mean)) for s in (a, b))
    return xp.where((a == 0)[:, None] | (b == 0)[None, :], left[:, None] * right[None, :], products)
