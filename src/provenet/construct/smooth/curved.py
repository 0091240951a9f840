"""What the proofs need of an activation that is not piecewise linear: its Taylor series, and bounds on derivatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flint import arb, arb_series

from provenet.network.activations import Activation
from provenet.numerics.environment import working_precision
from provenet.numerics.rounding import SAFETY
from provenet.numerics.spans import ALLOWANCE, ULPS


@dataclass(frozen=True)
class _Strip:
    """For k >= 2 and real z, |sigma^(k)(z)| <= k! `bound` / `radius`^k, by Cauchy's estimate on a disc.

    For a `gated` activation z g(z) that is a bound on the gate, and |z| + `radius` multiplies it. `straight` is a point
    with a good slope and little curvature.
    """

    series: Callable[[Any], Any]
    radius: float
    bound: float
    straight: float
    gated: bool = False


def _logistic(z: Any) -> Any:
    return 1 / (1 + (-z).exp())


def _mish(z: Any) -> Any:
    square = (1 + z.exp()) ** 2
    return z * (square - 1) / (square + 1)


_STRIPS = {
    # |tanh(x + iy)| <= tan(1.2) < 2.58 for |y| <= 1.2, and sigmoid(z) - 1/2 = tanh(z/2) / 2.
    "tanh": _Strip(lambda z: 2 * _logistic(2 * z) - 1, 1.2, 2.58, 0.0),
    "sigmoid": _Strip(_logistic, 2.4, 1.29, 0.0),
    # Its derivative is the sigmoid, and 1.29 * 2.4 / k < 1.55.
    "softplus": _Strip(lambda z: (1 + z.exp()).log(), 2.4, 1.55, 16.0),
    # |arctan^(k)| <= (k - 1)!
    "arctan": _Strip(lambda z: z.atan(), 1.0, 0.5, 0.0),
    "silu": _Strip(lambda z: z * _logistic(z), 2.4, 1.79, 2.3993572805154675, gated=True),
    # Up from the real axis the density grows by exp(y^2 / 2): 1 + 2 e^2 / sqrt(2 pi) < 6.9.
    "gelu": _Strip(lambda z: z * (1 + (z / arb(2).sqrt()).erf()) / 2, 2.0, 6.9, 1.4142135623730951, gated=True),
    # For |y| <= pi/4, (1 + e^z)^2 has a positive real part, so the gate lies in the unit disc.
    "mish": _Strip(_mish, 0.785, 1.0, 1.4905711794854284, gated=True),
}


def is_analytic(sigma: Activation) -> bool:
    return sigma.name in _STRIPS


def exponent(sigma: Activation) -> int:
    """q for relu(z)^q."""
    return int(sigma.parameter or 0)


def straight_point(sigma: Activation) -> float:
    return _STRIPS[sigma.name].straight if is_analytic(sigma) else 1.0


def taylor_coefficients(sigma: Activation, point: float, count: int) -> list[arb]:
    """Of relu(z)^q, only at a positive point."""
    with working_precision():
        if not is_analytic(sigma):
            return [math.comb(exponent(sigma), k) * arb(point) ** (exponent(sigma) - k) for k in range(count)]
        series = _STRIPS[sigma.name].series(arb_series([point, 1], prec=count))
        return [series[k] for k in range(count)]


def derivative_bound(sigma: Activation, k: int, reach: float) -> float:
    """A bound on |sigma| for k = 0, and otherwise a Lipschitz constant of sigma^(k - 1), on [-reach, reach]."""
    if not is_analytic(sigma):
        q = exponent(sigma)
        return math.perm(q, k) * min(reach, 1e15) ** (q - k) * SAFETY if k <= q and reach < 1e15 else math.inf
    strip = _STRIPS[sigma.name]
    if k == 0:
        return {"tanh": 1.0, "sigmoid": 1.0, "arctan": 1.571}.get(sigma.name, reach + 0.7)
    if k == 1:
        return sigma.lipschitz
    return math.factorial(k) * strip.bound / strip.radius**k * (reach + strip.radius if strip.gated else 1) * SAFETY


def allowance_caveat(name: str) -> str:
    return f"{name} is computed to within {ULPS} ulps of max(1, |value|)"
