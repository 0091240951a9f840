"""E[f(u) f(v)] for a smooth f and a centred Gaussian pair with standard deviations a and b.

Mehler's formula gives the sum of c_k(a) c_k(b) cos(theta)^k, where c_k(a) are the Hermite coefficients of f(a .).
That costs one quadrature for each point and none for a pair. A large deviation makes f(a .) nearly a step or a kink,
and the series too long if the points are also nearly parallel. Such pairs are integrated in polar coordinates.
Every rule here has nodes that crowd where an argument of f vanishes.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from provenet.learn.kernels.points import Angles, nonzero
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import Array, host, namespace

Function: TypeAlias = Callable[[Floats], Floats]

_TERMS = (64, 256, 1024, 4096)
# The share of E[f(u)^2] that the series may leave out.
_TAIL = 1e-15
# The values held for each point of a tile, and those held whatever its size.
VALUES_PER_POINT = 5 * _TERMS[-1]
TABLE_VALUES = 5_000_000


def gaussian_norm(f: Function, a: Array) -> Array:
    """The root of E[f(a g)^2] for a standard Gaussian g."""
    # Equal deviations must give equal bits, wherever they stand in an array, so there is no matrix product here.
    r, weights = _half_line(lowest=-60, step=0.125)
    weights = weights * np.exp(-r * r / 2) / math.sqrt(2 * math.pi)
    deviations, norms = host(a), []
    for start in range(0, len(deviations), 16):
        u = deviations[start : start + 16, None] * r
        above, below = f(u), f(-u)
        largest = nonzero(np.maximum(np.abs(above), np.abs(below)).max(axis=1, keepdims=True))
        norms.append(largest[:, 0] * np.sqrt((((above / largest) ** 2 + (below / largest) ** 2) * weights).sum(axis=1)))
    return namespace(a).asarray(np.concatenate(norms))


def gaussian_products(f: Function, a: Array, b: Array, angles: Angles) -> Array:
    """E[f(u_i) f(v_j)] for each pair, to about 1e-12 of the product of their norms."""
    xp, cosine, n = namespace(a), angles.cosine, a.shape[0]
    coefficients, slow = _coefficients(f, np.concatenate(host([a, b])))
    c, slow = xp.asarray(coefficients), xp.asarray(slow)
    # By Cauchy and Schwarz, the terms from k on give at most |cos|^k times the roots of the two tails.
    unfinished = (slow[:n, None] | slow[None, n:]) & (abs(cosine) > _TAIL ** (1 / _TERMS[-1]))
    terms, largest = len(coefficients), max(_TAIL, float(xp.where(unfinished, 0.0, abs(cosine)).max()))
    if largest < 1:
        terms = min(terms, 2 + int(math.log(_TAIL) / math.log(largest)))
    products = xp.zeros_like(cosine)
    for k in reversed(range(terms)):
        products *= cosine
        products += c[k, :n][:, None] * c[k, n:][None, :]
    if unfinished.any():
        rows, columns = xp.nonzero(unfinished)
        pairs = zip(*host([a[rows], b[columns], angles.radians_and_sine()[0][rows, columns]]), strict=True)
        products[rows, columns] = xp.asarray([_in_polar_coordinates(f, *map(float, pair)) for pair in pairs])
    return products


def _coefficients(f: Function, a: Floats) -> tuple[Floats, Array]:
    """c_k(a_i) at (k, i), and which points have a tail that is not negligible where the series stops."""
    for terms in _TERMS:
        r, table = _hermite_table(terms)
        above, below, c = f(r[:, None] * a), f(-r[:, None] * a), np.empty((terms, len(a)))
        c[0::2], c[1::2] = table[0::2] @ (above + below), table[1::2] @ (above - below)
        tails = np.cumsum((c[::-1] / nonzero(np.abs(c).max(axis=0))) ** 2, axis=0)[::-1]
        lengths = np.count_nonzero(tails > _TAIL * tails[0], axis=0)
        if not (slow := lengths > terms - terms // 8).any():
            break
    return c[: terms if slow.any() else max(lengths.max(), 1)], slow


@cache
def _hermite_table(terms: int) -> tuple[Floats, Floats]:
    """Nodes on the half-line, and the orthonormal Hermite polynomials there times the Gaussian weights."""
    r, weights = _half_line(lowest=-50, step=0.15, scale=min(1.0, 16 / math.sqrt(terms)), reach=13)
    table = np.empty((terms, len(r)))
    table[0] = weights * np.exp(-r * r / 2) / math.sqrt(2 * math.pi)
    table[1] = r * table[0]
    for k in range(1, terms - 1):
        table[k + 1] = (r * table[k] - math.sqrt(k) * table[k - 1]) / math.sqrt(k + 1)
    return r, table


@cache
def _half_line(lowest: int, step: float, scale: float = 1.0, reach: float = 9.5) -> tuple[Floats, Floats]:
    """The trapezoidal rule under r = scale log(1 + e^t): geometric steps near zero, and even ones in the bulk."""
    t = lowest + step * np.arange((reach / scale - lowest) / step)
    return scale * np.logaddexp(0, t), scale * step / (1 + np.exp(-t))


@cache
def _unit_interval(density: int) -> tuple[Floats, Floats]:
    """The tanh-sinh rule, whose nodes are symmetric about 1/2."""
    t = np.arange(-int(3.5 * density), int(3.5 * density) + 1) / density
    s = 1 / (1 + np.exp(-math.pi * np.sinh(t)))
    return s, math.pi / density * np.cosh(t) * s * s[::-1]


def _in_polar_coordinates(f: Function, a: float, b: float, theta: float) -> float:
    # f(a .) turns within 1 / a of zero.
    sharpness = min(math.ceil(math.log(max(a, b, 1.0))), 30)
    r, radial = _half_line(lowest=-16 - sharpness, step=0.18)
    s, angular = _unit_interval(density=max(20, 5 * sharpness))
    total = 0.0
    # On two opposite sectors of angle pi - theta, u and v have the same sign. On the other two they differ.
    for arc, sign in ((math.pi - theta, 1), (theta, -1)):
        if arc:
            u, v = a * r[:, None] * np.sin(arc * s), sign * b * r[:, None] * np.sin(arc * s[::-1])
            total += arc * float((radial * r * np.exp(-r * r / 2)) @ (f(u) * f(v) + f(-u) * f(-v)) @ angular)
    return total / (2 * math.pi)
