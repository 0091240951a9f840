"""Evaluation of a circuit in rationals, and of a network in a chosen order of summation."""

from functools import reduce
from operator import add

import numpy as np
from flint import fmpq

from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import Signal
from provenet.numerics.rounding import exact


def rational(number):
    return exact(number) if isinstance(number, float) else fmpq(number)


def circuit_on(*sides):
    return Circuit([tuple(map(rational, side)) for side in sides])


def run_circuit(circuit, point, *values):
    """The exact results. On the way, every range that the rounding analysis relies on is asserted."""
    known = dict(zip(circuit.input_neurons, map(rational, point), strict=True))

    def of(form):
        return sum((weight * known[signal] for signal, weight in form.terms.items()), form.constant)

    for part in circuit.parts:
        if isinstance(part, Signal):
            known[part] = sum((weight * known[neuron] for neuron, weight in part.neurons.items()), fmpq(0))
            assert part.low <= known[part] <= part.high
        else:
            if part.layer:
                assert all(signal.layer == part.layer - 1 for signal in part.source.terms)
                known[part] = max(part.sign * (of(part.source) - part.threshold), fmpq(0))
            assert abs(known[part]) <= part.top
    assert all(value.low <= of(value.form) <= value.high for value in values)
    return [of(value.form) for value in values]


# Each takes the terms of a sum, one row for each term and one column for each point.
ORDERS = {
    "forward": lambda terms: reduce(add, terms),
    "backward": lambda terms: reduce(add, terms[::-1]),
    "like signs first": lambda terms: reduce(add, np.sort(terms, axis=0)),
}


def run_in_order(network, points, dtype, order):
    """With one rounding to `dtype` for each product and each addition."""
    x = np.array(points, dtype=dtype).T
    for layer in network.layers:
        matrix, sums = layer.weight.to_csr(), []
        for bias, start, stop in zip(layer.bias, matrix.indptr, matrix.indptr[1:], strict=False):
            products = matrix.data[start:stop, None].astype(dtype) * x[matrix.indices[start:stop]]
            sums.append(ORDERS[order](np.vstack([np.full(len(points), bias, dtype), products])))
        x = np.maximum(sums, 0)
    return np.array(sums).T.tolist()
