"""One wide layer of ReLUs or leaky ReLUs in two compiled passes over a tile, where array code takes thirty.

The formulas are those of `WideLimit._with_bias` and `TwoSlopes.pair`. Importing this loads Numba.
"""

import math

import numpy as np

from provenet.learn.kernels.points import Angles
from provenet.numerics.array_types import Floats
from provenet.numerics.jit import cached


def through_layer(
    angles: Angles,
    shares: tuple[Floats, Floats, Floats, Floats],
    bend: float,
    theta: Floats,
    gain: float,
    a: Floats,
    b: Floats,
    rate: float,
) -> Angles:
    """The angles after the layer, in the memory of those before. `shares` are p, q, beta and gamma of `_with_bias`.

    `theta` is multiplied by `gain` times the slopes' correlation, and gains a b cos + `rate`.
    """
    arrays = angles.haversine, angles.havercosine, np.empty_like(theta), np.empty_like(theta)
    _halves(*arrays, *shares)
    # NumPy's arc tangent is vectorised, and Numba's is not.
    _activate(*arrays, np.arctan2(*arrays[2:]), bend, theta, gain, a, b, rate)
    return Angles(*arrays[:2])


@cached(error_model="numpy")
def _halves(
    haversine: Floats, havercosine: Floats, half_sine: Floats, half_cosine: Floats,
    p: Floats, q: Floats, beta: Floats, gamma: Floats,
) -> None:  # fmt: skip
    for i in range(len(p)):
        hav, hvc, sine, cosine, p_i, beta_i = haversine[i], havercosine[i], half_sine[i], half_cosine[i], p[i], beta[i]
        for j in range(len(q)):
            unequal = (p_i / 2 - q[j] / 2) ** 2 + (beta_i / 2 - gamma[j] / 2) ** 2
            hav[j] = p_i * q[j] * hav[j] + unequal
            hvc[j] = p_i * q[j] * hvc[j] + unequal + beta_i * gamma[j]
        for j in range(len(q)):
            sine[j], cosine[j] = math.sqrt(hav[j]), math.sqrt(hvc[j])


@cached(error_model="numpy")
def _activate(
    haversine: Floats, havercosine: Floats, half_sine: Floats, half_cosine: Floats, half_angle: Floats,
    bend: float, theta: Floats, gain: float, a: Floats, b: Floats, rate: float,
) -> None:  # fmt: skip
    for i in range(len(a)):
        hav, hvc, sine, cosine, half = haversine[i], havercosine[i], half_sine[i], half_cosine[i], half_angle[i]
        row, a_i = theta[i], a[i]
        for j in range(len(b)):
            after = hav[j] - bend * (sine[j] * cosine[j] - half[j] * (hvc[j] - hav[j]))
            hav[j] = min(max(after, 0.0), 1.0)
        for j in range(len(b)):
            hvc[j] = 1 - hav[j]
            row[j] = row[j] * (gain * (1 - 2 * bend * half[j])) + (a_i * b[j] * (hvc[j] - hav[j]) + rate)
