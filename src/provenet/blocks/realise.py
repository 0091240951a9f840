"""From an exact circuit to float weights, with a bound on all that floating point can change.

A stored neuron computes the exact neuron's function of the computed layer before it, plus a local error: the
rounding of its weights, and of its sum in any order, with or without fused multiply-add (Higham, section 3.1).
Local errors reach the outputs through the Lipschitz constants of the signals.

Through the matrices |W| instead, they would grow exponentially with the depth.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import fmpq
from scipy.sparse import csr_array

from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import Form, Neuron, Signal
from provenet.blocks.value import Value
from provenet.core.proof import Precision
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import SAFETY, TINY, gamma, ratio_up, up


@dataclass(frozen=True)
class FloatFormat:
    dtype: type[np.floating]
    unit: float
    smallest: float  # whatever lies below may be flushed to zero
    largest: float

    def round(self, value: fmpq) -> tuple[float, float]:
        """A float of this format near `value`, and a bound on the difference."""
        p, q = int(value.p), int(value.q)
        try:
            near = p / q
        except OverflowError:
            return 0.0, math.inf
        if abs(near) > self.largest:
            return 0.0, math.inf
        if abs(near) < self.smallest:
            near = 0.0
        elif self.dtype is not np.float64:
            near = float(self.dtype(near))
        near_p, near_q = near.as_integer_ratio()
        missed = abs(p * near_q - near_p * q)
        return near, ratio_up(missed, q * near_q) if missed else 0.0


_DOUBLE = FloatFormat(np.float64, 2.0**-53, 2.0**-1022, 2.0**1020)
_SINGLE = FloatFormat(np.float32, 2.0**-24, 2.0**-126, 2.0**126)


def body_format(precision: Precision) -> FloatFormat:
    """That of the weights and the sums."""
    return _SINGLE if precision == "float32" else _DOUBLE


@dataclass(frozen=True, slots=True)
class _Row:
    """The rounded weights of a form, and what they amount to on the computed layer before them."""

    neurons: list[Neuron]
    weights: list[float]
    mass: float  # of sum |w| |a|
    residual: float  # of sum |w - exact w| |a|, and underflow
    exact_products: bool


class Layout(NamedTuple):
    """The outputs in the last layer, the inputs and the neurons that they need, and the exact weights of each sum."""

    outputs: list[Form]
    layers: list[list[Neuron]]
    rows: dict[Form, dict[Neuron, fmpq]]


def lay_out(circuit: Circuit, outputs: Sequence[Value]) -> Layout:
    depth = max(value.form.layer for value in outputs)
    forms = [circuit.align(value.form, depth) for value in outputs]
    rows: dict[Form, dict[Neuron, fmpq]] = {}
    pending = list(forms)
    while pending:
        if (form := pending.pop()) not in rows:
            rows[form] = form.row()
            pending.extend(neuron.source for neuron in rows[form])
    used = set[Neuron]().union(*rows.values())
    layers: list[list[Neuron]] = [circuit.input_neurons, *([] for _ in range(depth))]
    for part in circuit.parts:
        if isinstance(part, Neuron) and part.layer and part in used:
            layers[part.layer].append(part)
    return Layout(forms, [layer for layer in layers if layer], rows)


def realise(circuit: Circuit, outputs: Sequence[Value], precision: Precision) -> tuple[Network, list[float]]:
    """The network, and for each output a bound on its distance from the exact circuit. A bound may be infinite."""
    forms, layers, rows = lay_out(circuit, outputs)
    rounding = _Rounding(body_format(precision), rows)
    for part in circuit.parts:
        rounding.visit(part)

    column = {neuron: index for layer in layers for index, neuron in enumerate(layer)}
    is_curve = len(layers) == 2 and len(layers[0]) == 1
    arrays = [
        (
            _matrix([(rounding.rows[neuron.source], neuron.sign) for neuron in layer], column, len(before), is_curve),
            [rounding.biases[neuron] for neuron in layer],
        )
        for before, layer in pairwise(layers)
    ]

    biases, bounds = [], []
    for form, value in zip(forms, outputs, strict=True):
        bias, local = rounding.local_error(form, form.constant, up(value.magnitude))
        bound = _total([rounding.inherited(form), local])
        if precision == "float32-io":
            reach = up(value.magnitude) + bound
            bound = _total([bound, _SINGLE.unit * reach, _SINGLE.smallest]) if reach < _SINGLE.largest else math.inf
        biases.append(bias)
        bounds.append(bound)
    arrays.append((_matrix([(rounding.rows[form], 1) for form in forms], column, len(layers[-1]), is_curve), biases))
    return Network.from_arrays(arrays), bounds


def _matrix(rows: list[tuple[_Row, int]], column: dict[Neuron, int], width: int, is_curve: bool) -> Floats | csr_array:
    """Those of a curve, which has one input and one hidden layer, are dense if they hold no zero."""
    weights = np.array([sign * weight for row, sign in rows for weight in row.weights], dtype=np.float64)
    columns = np.array([column[neuron] for row, _ in rows for neuron in row.neurons], dtype=np.int64)
    if is_curve and len(weights) == len(rows) * width:
        matrix = np.empty((len(rows), width))
        matrix[np.arange(len(weights)) // width, columns] = weights
        return matrix
    starts = np.cumsum([0, *(len(row.weights) for row, _ in rows)])
    return csr_array((weights, columns, starts), shape=(len(rows), width))


def _total(terms: list[float]) -> float:
    """An upper bound on a sum of nonnegative terms, each of which took a few roundings itself."""
    try:
        total = math.fsum(terms) * SAFETY + TINY
    except OverflowError:
        return math.inf
    return math.inf if math.isnan(total) else total


class _Rounding:
    def __init__(self, number_format: FloatFormat, exact_rows: dict[Form, dict[Neuron, fmpq]]) -> None:
        self.format, self.exact_rows = number_format, exact_rows
        self.used = set[Neuron]().union(*exact_rows.values())
        self.rows: dict[Form, _Row] = {}
        self.biases: dict[Neuron, float] = {}
        self.local: dict[Neuron, float] = {}
        self.reach: dict[Neuron, float] = {}
        self.propagated: dict[Signal | Form, float] = {}

    def visit(self, part: Neuron | Signal) -> None:
        if isinstance(part, Signal):
            # A neuron that no output needs is not stored, and counts as computed without error.
            own = [
                up(abs(weight)) * self.local[neuron] for neuron, weight in part.neurons.items() if neuron in self.local
            ]
            self.propagated[part] = _total(own + [up(factor) * self.inherited(form) for form, factor in part.lipschitz])
        elif part.layer == 0:
            self.reach[part] = up(part.top)
        elif part in self.used:
            source, top = part.source, up(part.top)
            bias = source.constant - part.threshold
            self.biases[part], local = self.local_error(source, bias if part.sign > 0 else -bias, top)
            self.local[part], self.reach[part] = local, _total([top, self.inherited(source), local])

    def inherited(self, form: Form) -> float:
        """How far the exact form of the computed neurons can be from that of the exact neurons."""
        if form not in self.propagated:
            self.propagated[form] = _total(
                [up(abs(weight)) * self.propagated[signal] for signal, weight in form.terms.items()]
            )
        return self.propagated[form]

    def local_error(self, form: Form, exact_bias: fmpq, top: float) -> tuple[float, float]:
        """The rounded bias and the local error of a row whose exact result is at most `top` where it matters."""
        row = self._row(form)
        bias, bias_residual = self.format.round(exact_bias)
        mass, residual = row.mass + abs(bias), row.residual + bias_residual
        if not mass < self.format.largest:
            return bias, math.inf
        additions = max(0, len(row.weights) + (bias != 0) - 1)
        if row.exact_products and additions <= 1:
            # A single rounding is relative to the result, and a ReLU hides it where that is negative.
            mass = min(mass, top + self.inherited(form) + residual)
        return bias, _total([gamma(additions + (not row.exact_products), self.format.unit) * mass, residual])

    def _row(self, form: Form) -> _Row:
        if form not in self.rows:
            neurons, weights, masses, residuals = [], [], [], []
            for neuron, exact_weight in self.exact_rows[form].items():
                weight, residual = self.format.round(exact_weight)
                residuals.append(residual * self.reach[neuron] + (abs(weight) + 4) * self.format.smallest)
                if weight:
                    neurons.append(neuron)
                    weights.append(weight)
                    masses.append(abs(weight) * self.reach[neuron])
            powers_of_two = all(abs(math.frexp(weight)[0]) == 0.5 for weight in weights)
            self.rows[form] = _Row(neurons, weights, _total(masses), _total(residuals), powers_of_two)
        return self.rows[form]
