"""The kernels of infinitely wide, fully connected networks (Petersen and Zech, sections 11.5 and 11.6)."""

import math
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from provenet.core import limits
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, whole_number
from provenet.core.progress import Progress, silent
from provenet.learn.arguments import finite_rows
from provenet.learn.kernels.moments import Moments, TwoSlopes, moments_of, uses_quadrature
from provenet.learn.kernels.points import Angles, polar
from provenet.learn.kernels.quadrature import TABLE_VALUES, VALUES_PER_POINT
from provenet.learn.kernels.tiles import ACCELERATOR_SIDE, MEMORY, fill, spare_values, tile_side
from provenet.network.activations import Activation
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU, Array, Device, DeviceName, namespace, read_device

Parameterisation: TypeAlias = Literal["ntk", "lecun"]

# Smaller tiles pay more for Python, and larger ones leave the cache.
_SIDE = 256
_TEMPORARIES = 20
# From so many entries times layers on, compiled loops repay the loading of Numba.
_FUSED_FROM = 10**7
# A deviation that shrinks with depth stops here: at zero, a point would sit on ReLU's kink.
_LEAST_DEVIATION = 1e-290


def ntk(
    x: ArrayLike,
    z: ArrayLike | None = None,
    *,
    depth: int = 1,
    activation: str | Activation = "relu",
    parameterisation: Parameterisation = "ntk",
    weight_variance: float = 1.0,
    bias_variance: float = 0.0,
    bias_scale: float = 1.0,
    memory: float = MEMORY,
    device: DeviceName | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The neural tangent kernel between the rows of x and of z (by default x), with `depth` hidden layers.

    A layer with n inputs starts with Gaussian weights of variance weight_variance / n and Gaussian biases of
    variance bias_variance. The parameterisation says which variables gradient descent moves.

    - "ntk": the layer is sqrt(weight_variance / n) W h + bias_scale b, and W and b move. The result is the limit of
      the empirical kernel as the widths grow. The defaults are those of (11.6.1), (11.6.2) and Theorem 11.30.
    - "lecun": the layer is W h + b. The result is the limit of the empirical kernel divided by the width, which all
      hidden layers have in common (Theorem 11.16). `bias_scale` has no effect on it.

    `activation` is any of a network's, or "erf". `memory` caps the bytes of the result and the work on it. With
    `device`, such as "cuda", the tiles are computed there, and the result is still a NumPy array.

    >>> ntk([[1.0, 1.0], [-1.0, -1.0]]).round(12).tolist()
    [[2.5, 1.0], [1.0, 2.5]]
    """
    limit = WideLimit.of(depth, activation, parameterisation, weight_variance, bias_variance, bias_scale)
    return limit.matrix(x, z, tangent=True, memory=memory, progress=progress or silent, device=read_device(device))


def nngp(
    x: ArrayLike,
    z: ArrayLike | None = None,
    *,
    depth: int = 1,
    activation: str | Activation = "relu",
    weight_variance: float = 1.0,
    bias_variance: float = 0.0,
    memory: float = MEMORY,
    device: DeviceName | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The covariance of an infinitely wide network's output before training (Proposition 11.28).

    The arguments are those of `ntk`. Both parameterisations start from the same functions, so neither is named.

    >>> nngp([[1.0, 1.0], [-1.0, -1.0]]).round(12).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    limit = WideLimit.of(depth, activation, "ntk", weight_variance, bias_variance, 1.0)
    return limit.matrix(x, z, tangent=False, memory=memory, progress=progress or silent, device=read_device(device))


@dataclass(frozen=True)
class WideLimit:
    """The walk over the layers. With h the inputs of a layer and S = E[h(x) h(z)] for one of them,

    covariance = weight_variance S + bias_variance,
    tangent kernel = weight_rate S + bias_rate + weight_variance E[sigma' sigma'] (that of the layer before).
    """

    depth: int
    rule: Moments
    weight_variance: float
    bias_variance: float
    lecun: bool
    bias_rate: float

    @classmethod
    def of(
        cls,
        depth: int,
        activation: str | Activation,
        parameterisation: str,
        weight_variance: float,
        bias_variance: float,
        bias_scale: float,
    ) -> "WideLimit":
        lecun = _is_lecun(parameterisation)
        if whole_number(depth, "depth", least=int(lecun)) > limits.NETWORK_DEPTH:
            raise LimitError(f"the depth is {depth:,}; the limit is {limits.NETWORK_DEPTH:,}")
        if finite_number(weight_variance, "weight_variance") <= 0 or finite_number(bias_variance, "bias_variance") < 0:
            raise ProvenetError("weight_variance must be positive, and bias_variance must not be negative")
        scale = finite_number(bias_scale, "bias_scale")
        rate = 0.0 if lecun else scale * scale
        return cls(int(depth), moments_of(activation), float(weight_variance), float(bias_variance), lecun, rate)

    def matrix(
        self,
        x: ArrayLike,
        z: ArrayLike | None,
        *,
        tangent: bool,
        memory: float,
        progress: Progress,
        device: Device = CPU,
        into: Device = CPU,
    ) -> Array:
        """The tiles are computed on `device`, and gathered on `into`."""
        left = finite_rows(x, "x")
        right = left if z is None else finite_rows(z, "z", left.shape[1])
        tables, per_point = (TABLE_VALUES, VALUES_PER_POINT) if uses_quadrature(self.rule) else (0, 0)
        held = len(left) * len(right) + 2 * (left.size + right.size) + tables
        spare = spare_values(held, memory, f"a kernel between {len(left):,} and {len(right):,} points")
        side = tile_side(
            spare, _TEMPORARIES, per_point + 2 * left.shape[1], ACCELERATOR_SIDE if device.accelerated else _SIDE
        )

        fused = not device.uses_torch and len(left) * len(right) * self.depth >= _FUSED_FROM

        def placed(points: Floats) -> tuple[Array, Array]:
            with np.errstate(all="ignore"):
                lengths, directions = polar(points)
            return device.put((lengths / math.sqrt(points.shape[1]), directions))

        def tile(rows: slice, columns: slice) -> Array:
            return self._tile(a[rows], b[columns], u[rows, :], v[columns, :], tangent, fused)

        with device.in_use():
            a, u = placed(left)
            b, v = (a, u) if z is None else placed(right)
            return fill(into.xp.empty((len(left), len(right))), tile, side, symmetric=z is None, progress=progress)

    def prior_variance(self, x: Floats) -> Floats:
        """The diagonal of `nngp`, without the rest."""
        norm = polar(x)[0] / math.sqrt(x.shape[1])
        for _ in range(self.depth):
            norm = self.rule.norm(self._deviation(norm))
        return self._deviation(norm) ** 2

    def _tile(self, a: Array, b: Array, u: Array, v: Array, tangent: bool, fused: bool) -> Array:
        """a and b are the root mean squares of a layer's inputs at the points, and u and v the points' directions."""
        xp, angles = namespace(a), Angles.between(u, v)
        weight_rate = 1.0 if self.lecun else self.weight_variance
        # Under "lecun" the first layer's share does not grow with the width, so the limit has none of it.
        theta = _products(a * (0.0 if self.lecun else weight_rate), b, angles) + self.bias_rate
        for _ in range(self.depth):
            s, t = self._deviation(a), self._deviation(b)
            if not (xp.all(xp.isfinite(s)) and xp.all(xp.isfinite(t))):
                return xp.full_like(theta, math.inf)
            if fused and isinstance(self.rule, TwoSlopes) and self.rule.slope >= 0 and s.all() and t.all():
                from provenet.learn.kernels.fused import through_layer

                shares, gain = self._shares(a, b, s, t), self.weight_variance * (1 + self.rule.slope**2) / 2
                a, b = self.rule.norm(s), self.rule.norm(t)
                angles = through_layer(angles, shares, self.rule.bend, theta, gain, a * weight_rate, b, self.bias_rate)
                continue
            haversine, slopes = self.rule.pair(s, t, self._with_bias(angles, a, b, s, t))
            haversine = xp.clip(haversine, 0.0, 1.0)
            a, b, angles = self.rule.norm(s), self.rule.norm(t), Angles(haversine, 1 - haversine)
            if tangent:
                theta *= self.weight_variance * slopes
                theta += _products(a * weight_rate, b, angles) + self.bias_rate
        return theta if tangent else _products(a * self.weight_variance, b, angles) + self.bias_variance

    def _deviation(self, norm: Array) -> Array:
        xp = namespace(norm)
        weighted = xp.where(norm == 0, norm, xp.maximum(math.sqrt(self.weight_variance) * norm, _LEAST_DEVIATION))
        return xp.hypot(weighted, xp.full_like(norm, math.sqrt(self.bias_variance)))

    def _shares(self, a: Array, b: Array, s: Array, t: Array) -> tuple[Array, Array, Array, Array]:
        """What the weights, and then the bias, give to the deviations s and t."""
        xp, weight, bias = namespace(a), math.sqrt(self.weight_variance), math.sqrt(self.bias_variance)
        if not bias:
            return xp.ones_like(s), xp.ones_like(t), xp.zeros_like(s), xp.zeros_like(t)
        return weight * a / s, weight * b / t, bias / s, bias / t

    def _with_bias(self, angles: Angles, a: Array, b: Array, s: Array, t: Array) -> Angles:
        """A bias is one more coordinate, common to both points. No term below is negative, so nothing cancels."""
        if not self.bias_variance:
            return angles
        p, q, beta, gamma = self._shares(a, b, s, t)
        p, beta = p[:, None], beta[:, None]
        shrink, unequal = p * q, (p / 2 - q / 2) ** 2 + (beta / 2 - gamma / 2) ** 2
        haversine, havercosine = shrink * angles.haversine, shrink * angles.havercosine
        haversine += unequal
        havercosine += unequal
        havercosine += beta * gamma
        return Angles(haversine, havercosine)


def wide_limit_of(kernel: Any) -> tuple[WideLimit, bool] | None:
    """The limit behind `ntk`, `nngp` or a `partial` of one, and whether it is the tangent kernel."""
    function = kernel.func if isinstance(kernel, partial) and not kernel.args else kernel
    if function is not ntk and function is not nngp:
        return None
    given = getattr(kernel, "keywords", {})
    if not given.keys() <= signature(function).parameters.keys() - {"x", "z"}:
        return None
    settings = (ntk.__kwdefaults__ or {}) | given
    return WideLimit.of(*(settings[name] for name in signature(WideLimit.of).parameters)), function is ntk


def _products(a: Array, b: Array, angles: Angles) -> Array:
    return a[:, None] * b[None, :] * angles.cosine


def _is_lecun(parameterisation: str) -> bool:
    if not isinstance(parameterisation, str) or parameterisation not in ("ntk", "lecun"):
        raise ProvenetError(f"parameterisation must be 'ntk' or 'lecun', not {parameterisation!r}")
    return parameterisation == "lecun"
