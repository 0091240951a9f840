"""The stored neurons: how far a run of each can be from its ideal neuron. All bounds are Arb's balls."""

import math
from typing import Any

import numpy as np
from flint import arb, fmpq

from ..formula.intervals import Interval, exact
from ..networks.fields import whole
from ..networks.layers import Network
from ..outcome import require
from .forms import Affine


class Neurons:
    """Neurons are numbered through the layers, from the inputs to the outputs."""

    def __init__(self, network: Network, box: list[Interval]):
        *hidden, last = network.layers
        plain = all(layer.activation == "relu" and not layer.skips.any() for layer in hidden)
        require(plain and last.activation == "identity", "the layers are not relu layers and then an identity layer")
        self.network = network
        self.stored: list[tuple[dict[int, float], float]] = [({}, 0.0)] * network.inputs  # Weights and bias.
        for layer in network.layers:
            sizes = abs(np.concatenate([layer.values, layer.bias]))
            require(np.all((sizes == 0) | (sizes >= network.inner.least)), "a weight or a bias is subnormal")
            first = len(self.stored) - layer.inputs
            for terms, bias in zip(layer.terms, layer.bias.tolist(), strict=True):
                self.stored.append(({first + column: weight for column, weight in terms.items()}, bias))
        self.first_output = len(self.stored) - network.outputs
        self.sizes = {i: arb(side.size) for i, side in enumerate(box)}  # Bounds in any run, of the neurons so far.
        self.absent = 0

    def hidden(self, name: Any, row: Affine, top: fmpq, drift: arb) -> tuple[int, arb]:
        """Pair the ideal neuron relu(row) with a stored one, and return its number and its local error.

        The ideal sum is at most `top`, and the row on a run's neurons is within `drift` of it. An ideal neuron that is
        not stored gets a negative number. We may imagine that a run computes it exactly, as no stored neuron reads it.
        """
        if name is None:
            self.absent -= 1
            return self.absent, arb(0)
        neuron = whole(name, "a hidden neuron", self.network.inputs, self.first_output - 1)
        require(neuron not in self.sizes, f"neuron {neuron} is named twice")
        reach = arb(max(top, 0)) + drift
        local = self._local_error(neuron, row, reach)
        self.sizes[neuron] = reach + local
        return neuron, local

    def output(self, k: int, row: Affine, top: fmpq, drift: arb) -> fmpq:
        """How far output k, in a run or exactly, can be from the ideal signal of this row, of size at most `top`."""
        require(len(self.sizes) == self.first_output, "a hidden neuron is in no group")
        rounding = drift + self._local_error(self.first_output + k, row, arb(top) + drift)
        if (outer := self.network.outer) != self.network.inner:
            require(arb(top) + rounding < outer.limit, f"an output may overflow in {outer.name}")
            rounding += (arb(top) + rounding) * outer.unit + outer.least
        return Interval.around(rounding).high

    def _local_error(self, neuron: int, row: Affine, reach: arb) -> arb:
        """`reach` bounds the row on a run's neurons: from above for a hidden neuron, and in size for an output."""
        (weights, bias), real = self.stored[neuron], self.network.inner
        read = weights.keys() | row.weights.keys()
        require(all(i in self.sizes for i in read), f"neuron {neuron} reads one that is in no earlier group")
        mass = sum((self.sizes[i] * abs(w) for i, w in weights.items()), arb(abs(bias)))
        require(mass < real.limit, f"the sum of neuron {neuron} may overflow")

        residual = arb(abs(exact(bias) - row.constant))
        residual += sum(self.sizes[i] * abs(exact(weights.get(i, 0.0)) - row.weights.get(i, 0)) for i in read)
        residual += sum(arb(abs(w)) + 4 for w in weights.values()) * arb(real.least)  # Underflow, and flushing to zero.

        exact_products = all(abs(math.frexp(w)[0]) == 0.5 for w in weights.values())
        roundings = max(len(weights) + (bias != 0) - 1, 0) + (not exact_products)
        if exact_products and roundings <= 1:
            mass = mass.min(reach + residual)  # One rounding is relative to the result, and relu hides it below 0.
        share = arb(real.unit) * roundings
        require(share < 0.5, f"neuron {neuron} has too many terms")
        return share / (1 - share) * mass + residual
