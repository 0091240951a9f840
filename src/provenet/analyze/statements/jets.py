"""Taylor models of a smooth graph's outputs and of their first and second derivatives, by the chain rule."""

from collections.abc import Sequence

import numpy as np

from provenet.analyze.bounds.network_models import bending, layer_values, on_bending_neurons
from provenet.graph.graph import Graph
from provenet.network import Layer
from provenet.numerics.taylor.composition import Derivative, compose
from provenet.numerics.taylor.model import TaylorModel

Jet = Sequence[TaylorModel]


def through_graph(graph: Graph, jet: Jet) -> TaylorModel:
    """The last entry of the outputs' jet, given that of the inputs. Its entries are in the order of a `Call`'s."""

    def rule(index: int, read: Jet) -> Jet:
        layer = graph.nodes[index].layer
        weight, none = layer.weight.to_dense(), np.zeros(layer.outputs)
        sums = [each.affine(weight, none if k else layer.bias) for k, each in enumerate(read)]
        return _activated(layer, sums) if graph.nodes[index].bends.any() else sums

    def join(parts: list[Jet]) -> Jet:
        return [TaylorModel.stack([row for part in parts for row in part[k].rows()]) for k in range(len(jet))]

    return graph.forward(jet, rule, join)[-1]


def _activated(layer: Layer, sums: Jet) -> Jet:
    values = layer_values(layer, sums[0])
    if len(sums) == 1:
        return [values]
    z, *others = (each[bending(layer)] for each in sums)
    first = Derivative(layer.activation.operator)
    slope = compose(first, z)
    changes = [slope * each for each in others]
    if len(others) == 3:
        changes[2] += compose(Derivative(first), z) * others[0] * others[1]
    return [values, *(on_bending_neurons(layer, *pair) for pair in zip(changes, sums[1:], strict=True))]
