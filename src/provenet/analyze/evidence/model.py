"""A chain as a graph, with the errors that the proof format charges and the numbers that it gives to neurons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from provenet.graph.graph import Graph
from provenet.graph.node import Node
from provenet.network import Layer
from provenet.network.chain import Chain, ChainLayer
from provenet.network.rounding import FLOAT32, Precision, Rounding
from provenet.numerics.array_types import Floats
from provenet.numerics.devices.device import CPU
from provenet.numerics.rounding import SAFETY, gamma

# A proof holds by this share of the magnitudes of all terms, so that a checker's own rounding does not undo it.
ROOM = 2.0**-27
_LARGEST = 2.0**72


class Charged(NamedTuple):
    """A layer's sums err by at most `factor` (|W| m + `constants`) + `floor`, while m stays within `largest`.

    `names` are its neurons' numbers in the file.
    """

    layer: Layer
    factor: Floats
    constants: Floats
    floor: float
    largest: float
    names: NDArray[np.intp]

    def restricted(self, inputs: NDArray[np.intp], neurons: NDArray[np.intp]) -> "Charged":
        weight = self.layer.weight
        matrix = weight.to_dense() if 2 * weight.size > np.prod(weight.shape) else weight.to_csr()
        layer = Layer(matrix[neurons][:, inputs], self.layer.bias[neurons], self.layer.activation)
        return self._replace(
            layer=layer, factor=self.factor[neurons], constants=self.constants[neurons], names=self.names[neurons]
        )


@dataclass(frozen=True)
class ChargedModel:
    layers: tuple[Charged, ...]
    precision: Precision

    @classmethod
    def of(cls, chain: Chain, rounding: bool) -> "ChargedModel":
        layers, first = [], 0
        for each in chain.layers:
            narrow = chain.precision is FLOAT32 or each.droppable
            unit, floor = (2.0**-24 + 2.0**-52, 2.0**-47) if narrow else (2.0**-52, 2.0**-900)
            layers.append(_charged(each, unit * rounding, floor * rounding, first))
            first += len(each.bias)
        if chain.layers[-1].relu:
            # A graph ends in an affine node. The file has no such neurons, and no row or split ever names them.
            size = len(chain.layers[-1].bias)
            copies = Layer(sparse.eye_array(size), None, "identity")
            layers.append(Charged(copies, np.zeros(size), np.zeros(size), 0.0, np.inf, np.full(size, -1)))
        return cls(tuple(layers), chain.precision)

    @cached_property
    def graph(self) -> Graph:
        """Its rounding only tells a search when a point is too close for any proof, and so includes the room."""
        nodes = []
        for each in self.layers:
            factor = each.factor + 2 * ROOM
            offset = factor * np.maximum(each.constants - abs(each.layer.bias), 0) + each.floor
            nodes.append(Node(each.layer).rounded_as(Rounding(self.precision, factor, None, offset)))
        return Graph.of(nodes[0].inputs, nodes, [(index - 1,) for index in range(len(nodes))], (), CPU)

    @cached_property
    def names(self) -> NDArray[np.intp]:
        return np.concatenate([each.names for each in self.layers])

    def restricted(self, kept: Sequence[NDArray[np.intp]]) -> "ChargedModel":
        """With only these neurons of each layer. The others must be zero."""
        reads = [np.arange(self.graph.inputs), *kept]
        return ChargedModel(tuple(map(Charged.restricted, self.layers, reads, kept)), self.precision)


def _charged(each: ChainLayer, unit: float, floor: float, first: int) -> Charged:
    layer = Layer(each.weight, each.bias, "relu" if each.relu else "identity")
    roundings = each.products + 2 * each.entrywise + 1
    # W and b were themselves worked out in float64, by no more roundings than a runtime's.
    composed = gamma(2 * each.entrywise + (layer.inputs if each.shifts else 0) + 1)
    factor = (roundings * unit / (1 - roundings * unit) + composed) * SAFETY
    largest = _LARGEST / ((layer.inputs + 1) * (each.entrywise + 1) * each.gain)
    return Charged(layer, factor, each.constants, floor, largest, first + np.arange(layer.outputs))
