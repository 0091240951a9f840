"""A circuit of neurons relu(z)^q with exact rational weights, in which polynomials are exact, and its rounding."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product as choices
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, exact, gamma, nearest, up

POWER_ULPS = 4
_ZERO, _ONE = fmpq(0), fmpq(1)


class Sum(NamedTuple):
    """`constant` plus a weighted sum of the neurons of one layer. On the box its size is at most `bound`."""

    terms: dict[int, fmpq]
    constant: fmpq
    layer: int
    bound: fmpq


def combine(parts: Iterable[tuple[fmpq, Sum]], constant: fmpq = _ZERO, bound: fmpq | None = None) -> Sum:
    """A linear combination of sums of one layer. Give `bound` where a better one than the triangle's is known."""
    terms: dict[int, fmpq] = {}
    layers, size = set(), abs(constant)
    for scale, part in parts:
        constant, size = constant + scale * part.constant, size + abs(scale) * part.bound
        if part.terms:
            layers.add(part.layer)
        for neuron, weight in part.terms.items():
            terms[neuron] = terms.get(neuron, _ZERO) + scale * weight
    (layer,) = layers or {0}
    return Sum(
        {neuron: weight for neuron, weight in terms.items() if weight},
        constant,
        layer,
        size if bound is None else bound,
    )


def _short(bound: fmpq) -> fmpq:
    _require_finite(up(bound))
    return exact(up(bound))


def _require_finite(*values: float | Floats) -> None:
    if not all(np.isfinite(each).all() for each in values):
        raise LimitError("the powers in this network would overflow float64; narrow the ranges or lower the order")


def _shifts(q: int) -> list[int]:
    return [(1 + k // 2) * (-1) ** k for k in range(q)]


@cache
def _powers_by_shifts(q: int) -> fmpq_mat:
    """Column p holds the weights of 1 and of the |z + s|^q that give z^p on [-1, 1]."""
    columns = [[int(j == 0) for j in range(q + 1)]]
    columns += [[math.comb(q, j) * abs(s) ** (q - j) * (s // abs(s)) ** j for j in range(q + 1)] for s in _shifts(q)]
    return fmpq_mat(columns).transpose().inv()


class PowerCircuit:
    def __init__(self, box: Box, q: int) -> None:
        self.q = q
        self._sizes = [max(-low, high) for low, high in zip(box.lower, box.upper, strict=True)]
        self.inputs = [Sum({axis: _ONE}, _ZERO, 0, exact(size)) for axis, size in enumerate(self._sizes)]
        self._layers: list[list[Sum]] = []
        self._shifted: dict[object, list[Sum]] = {}

    def rectified(self, z: Sum) -> Sum:
        """relu(z)^q, in one neuron."""
        if z.layer == len(self._layers):
            self._layers.append([])
        self._layers[z.layer].append(z)
        return Sum({len(self._layers[z.layer]) - 1: _ONE}, _ZERO, z.layer + 1, z.bound**self.q)

    def power(self, z: Sum, p: int) -> Sum:
        """z^p for p <= q, one layer later. Shifted to where it is positive, the activation is a polynomial."""
        if not z.terms or not p:
            return combine([], z.constant**p)
        scale = _short(z.bound)
        key = (
            z.layer,
            tuple((neuron, weight.p, weight.q) for neuron, weight in z.terms.items()),
            z.constant.str(),
            scale.str(),
        )
        if key not in self._shifted:
            shifted = (combine([(s // abs(s) / scale, z)], fmpq(abs(s))) for s in _shifts(self.q))
            self._shifted[key] = [self.rectified(each) for each in shifted]
        first, *weights = (_powers_by_shifts(self.q)[row, p] * scale**p for row in range(self.q + 1))
        return combine(zip(weights, self._shifted[key], strict=True), first, z.bound**p)

    def product(self, factors: Sequence[Sum]) -> Sum:
        """The product of up to q sums, one layer after the last of them, by polarisation."""
        varying = [factor for factor in factors if factor.terms]
        scale = math.prod((factor.constant for factor in factors if not factor.terms), start=_ONE)
        if not varying:
            return combine([], scale)
        m, layer = len(varying), max(factor.layer for factor in varying)
        varying, sizes = [self.lifted(factor, layer) for factor in varying], [_short(each.bound) for each in varying]
        total = math.prod(sizes, start=scale)
        parts = []
        for signs in choices([1], *[(1, -1)] * (m - 1)):
            mixed = combine((sign / size, factor) for sign, size, factor in zip(signs, sizes, varying, strict=True))
            parts.append((total * math.prod(signs) / (2 ** (m - 1) * math.factorial(m)), self.power(mixed, m)))
        return combine(parts, bound=abs(total))

    def lifted(self, z: Sum, layer: int) -> Sum:
        while z.terms and z.layer < layer:
            z = self.power(z, 1)
        return z

    def realise(self, output: Sum) -> tuple[Network, float]:
        """The network with rounded weights, and its distance from the exact circuit.

        There are few layers and the weights are moderate, so errors may simply travel through their sizes.
        """
        arrays, q = [], self.q
        reach, error = np.array(self._sizes), np.zeros(len(self._sizes))
        with np.errstate(all="ignore"):
            for rows in [*self._layers[: output.layer if output.terms else 0], [output]]:
                weight, bias = _rounded(rows, len(reach))
                _require_finite(weight.data, bias)
                arrays.append((weight, bias))
                counts = np.diff(weight.indptr)
                mass = abs(weight) @ (reach + error + TINY) + np.abs(bias)
                drift = abs(weight) @ error + gamma(1) * (counts + 3) * mass + TINY * (counts + 1) * (1 + reach.max())
                drift *= 1 + 2.0**-20  # for gamma(n) against n gamma(1), and for these long sums themselves
                top = np.array([up(row.bound) for row in rows]) + drift
                reach = top**q * SAFETY
                error = (q * top ** (q - 1) * drift + POWER_ULPS * 2.0**-52 * reach) * SAFETY + TINY
        return Network.from_arrays(arrays, Activation("relu_power", q)), float(drift[0])


def _rounded(rows: Sequence[Sum], width: int) -> tuple[sparse.csr_array, Floats]:
    weights = np.array([nearest(weight) for row in rows for weight in row.terms.values()], dtype=np.float64)
    columns = np.array([neuron for row in rows for neuron in row.terms], dtype=np.int64)
    starts = np.cumsum([0, *(len(row.terms) for row in rows)])
    matrix = sparse.csr_array((weights, columns, starts), shape=(len(rows), width))
    return matrix, np.array([nearest(row.constant) for row in rows])
