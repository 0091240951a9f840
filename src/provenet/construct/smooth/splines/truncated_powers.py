"""Tensor-product splines as networks of rectified power units (Petersen and Zech, Propositions 4.7 and 4.8).

Along an axis scaled to y in [-1, 1], the basis is 1, y, ..., y^p and a truncated power for each knot t, which opens
away from 0 to keep it small. For p >= q these are exact products of one neuron and polynomials. The book's difference
quotients, which lose half the digits or more, are needed only for p < q.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from flint import fmpq

from provenet.construct.smooth.recipe import Proved
from provenet.construct.smooth.splines.power_circuit import POWER_ULPS, PowerCircuit, Sum, combine
from provenet.core.box import Box
from provenet.numerics.rounding import SAFETY, exact, up

_ONE = fmpq(1)


def predicted_size(counts: Sequence[int], p: int, q: int) -> float:
    """An estimate for `counts` basis functions along each axis."""
    pieces, fan_in = -(-p // q), 1 + max(q - p, 0)
    each = 2.0 * fan_in
    while pieces > 1:
        joined = min(pieces, q)
        each += -(-pieces // q) * 2 ** (joined - 1) * q * (fan_in + (joined - 1) * max(q, fan_in) + 1)
        pieces, fan_in = -(-pieces // q), 2 ** (joined - 1) * q
    sizes = [float(min(count, 1e100)) for count in counts]
    per_term = fan_in if len(sizes) == 1 else 2 * q * (fan_in if len(sizes) == 2 else 2 * q)
    return each * sum(sizes) + per_term * math.prod(sizes)


def spline_sum(box: Box, knots: Sequence[Sequence[fmpq]], weights: Any, p: int, q: int, description: str) -> Proved:
    """The network for the sum of weights[j] times the product of relu(y_i - knots[i][j_i])^p, with rational weights."""
    for along in knots:
        weights = np.moveaxis(_opened_outward(weights, along, p), 0, -1)
    knots = [[knot for knot in along if abs(knot) < 1] for along in knots]
    circuit = PowerCircuit(box, q)
    ranges = [(exact(low), exact(high)) for low, high in zip(box.lower, box.upper, strict=True)]
    ys = [
        combine([(2 / (b - a), x)], (a + b) / (a - b), _ONE) for x, (a, b) in zip(circuit.inputs, ranges, strict=True)
    ]
    depth = next(layers for layers in range(1, p + 2) if q**layers >= p)

    @cache
    def basis(axes: tuple[int, ...], index: tuple[int, ...]) -> Sum:
        if len(axes) > 1:
            half = (len(axes) + 1) // 2
            value = circuit.product([basis(axes[:half], index[:half]), basis(axes[half:], index[half:])])
        elif index[0] <= p:
            value = _power(circuit, ys[axes[0]], fmpq(0), index[0], truncated=False)
        else:
            value = _power(circuit, ys[axes[0]], knots[axes[0]][index[0] - p - 1], p, truncated=True)
        return circuit.lifted(value, depth + (len(axes) - 1).bit_length())

    def total(axes: tuple[int, ...], table: Any) -> Sum:
        return combine((weight, basis(axes, index)) for index, weight in np.ndenumerate(table) if weight)

    axes, half = tuple(range(len(box))), len(box) // 2
    if half:  # summing over the later axes first leaves one product for each basis function of the earlier ones
        rows = ((index, total(axes[half:], weights[index])) for index in np.ndindex(weights.shape[:half]))
        terms = [circuit.product([basis(axes[:half], index), row]) for index, row in rows if row.bound]
        output = combine((_ONE, circuit.lifted(term, depth + (len(axes) - 1).bit_length())) for term in terms)
    else:
        output = total(axes, weights)
    network, rounding = circuit.realise(output)
    caveat = f"the powers relu(z)^{q} are computed to within {POWER_ULPS} ulps"
    return Proved(network, _smoothing_error(knots, weights, p, q), rounding, description, (caveat,))


def _opened_outward(weights: Any, knots: Sequence[fmpq], p: int) -> Any:
    """The weights of the basis along the first axis: relu(y - t)^p = (y - t)^p - (-1)^p relu(t - y)^p for t < 0."""
    t = np.array(knots, dtype=object)
    left, inside = np.array([knot < 0 for knot in knots]), np.array([abs(knot) < 1 for knot in knots])
    expansion = np.array([math.comb(p, j) * (-t[left]) ** (p - j) for j in range(p + 1)], dtype=object)
    polynomial = np.tensordot(expansion, weights[left], 1) + fmpq(0)
    return np.concatenate([polynomial, weights[left & inside] * (-1) ** (p + 1), weights[~left & inside]])


def _power(circuit: PowerCircuit, y: Sum, knot: fmpq, p: int, truncated: bool) -> Sum:
    """y^p, or the truncated power at a knot, from factors of degree q at most, multiplied q at a time."""
    q, sign, reach = circuit.q, -1 if knot < 0 else 1, 1 - abs(knot)
    z = combine([(sign * _ONE, y)], -abs(knot), reach)  # a neuron needs a bound on the positive part alone
    if truncated and p < q:
        m, step = q - p, _step(p, q)
        scale = fmpq(math.factorial(p), math.factorial(q)) / step**m
        shifted = (circuit.rectified(combine([(_ONE, z)], step * (2 * j - m) / 2)) for j in range(m + 1))
        parts = ((scale * (-1) ** (m - j) * math.comb(m, j), neuron) for j, neuron in enumerate(shifted))
        return combine(parts, bound=(reach + m * step / 2) ** p)
    factors = [circuit.rectified(z)] if truncated else []
    for start in range(q if truncated else 0, p, q):
        k = min(q, p - start)
        expansion = ((math.comb(k, j) * sign**j * (-abs(knot)) ** (k - j), circuit.power(y, j)) for j in range(k + 1))
        factors.append(combine(expansion, bound=(1 + abs(knot)) ** k))
    while len(factors) > 1:
        factors = [circuit.product(factors[start : start + q]) for start in range(0, len(factors), q)]
    return factors[0] if factors else combine([], _ONE)


def _step(p: int, q: int) -> fmpq:
    """Where the error of a difference quotient about equals its rounding."""
    return fmpq(1, 2 ** (44 // (q - p + min(p, 2))))


def _smoothing_error(knots: Sequence[Sequence[fmpq]], weights: Any, p: int, q: int) -> float:
    """A central difference quotient is the mean of relu(z + e)^p over a symmetric e with |e| <= w."""
    if p >= q:
        return 0.0
    w = (q - p) * _step(p, q) / 2
    true = smoothed = np.abs(weights)
    for along in reversed(knots):
        reaches = [1 - abs(knot) for knot in along]
        errors = [w if p == 1 else math.comb(p, 2) * w**2 * (reach + w) ** (p - 2) for reach in reaches]
        sizes = np.array([_ONE] * (p + 1) + [reach**p for reach in reaches], dtype=object)
        true = (true * sizes).sum(axis=-1)
        smoothed = (smoothed * (sizes + np.array([fmpq(0)] * (p + 1) + errors, dtype=object))).sum(axis=-1)
    return up(smoothed - true) * SAFETY
