"""Values that no runtime rounds below zero, such as a sum of squares. Their roots are real, though bounds stray."""

from collections.abc import Sequence

import numpy as np

from provenet.graph.node import Node
from provenet.graph.operations import PiecewiseLinearOperation, SmoothOperation
from provenet.network.rounding import of_sums
from provenet.numerics.array_types import Marks
from provenet.operators.multivariate.curves import Power
from provenet.operators.multivariate.product import Product

_NEVER_NEGATIVE = ("relu", "relu_power", "square", "sqrt", "heaviside")


def never_negative(node: Node, read: Sequence[Marks]) -> Marks:
    """Which of a node's values are never negative, given that for each of its sources."""
    unknown = np.where(np.concatenate(read), 0.0, 1.0)
    if isinstance(node, PiecewiseLinearOperation | SmoothOperation):
        lower = node.blocks(np.where(node.operands.apply(unknown) == 0, 0.0, -np.inf))
        if isinstance(node, PiecewiseLinearOperation):
            return node.operator.range(lower, [np.full(node.outputs, np.inf)] * len(lower))[0] >= 0
        even = isinstance(node.operator, Power) and node.operator.image[0] == 0
        return (np.min(lower, axis=0) == 0) & isinstance(node.operator, Power | Product) | even
    rectified = node.bends & (node.layer.activation.name in _NEVER_NEGATIVE)
    return rectified | (~node.bends & keeps_sign(node) & (node.magnitudes.apply(unknown) == 0))


def keeps_sign(node: Node) -> Marks:
    """The sums that are not negative while their inputs are not."""
    layer, rounding, matrix = node.layer, node.rounding, node.weight.to_csr()
    keeps = ((matrix < 0).sum(axis=1) == 0) & (layer.bias >= 0)
    if rounding is None:
        return keeps
    # More error than flushing explains comes from terms that cancelled as the layer was folded.
    flushing = of_sums(layer.weight, layer.bias, rounding.precision, 1).offset
    cancels = rounding.gain is not None and rounding.gain.apply(np.ones(node.inputs)) > 0
    return keeps & ~np.asarray(cancels) & (rounding.factor < 1) & (rounding.offset <= 4 * flushing)
