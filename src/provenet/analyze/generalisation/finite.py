"""Finite classes (Proposition 14.9). The networks of one architecture are one, because their weights are floats."""

import numpy as np
from flint import arb

from provenet.analyze.generalisation.architecture import FIXED, network_class
from provenet.analyze.generalisation.bound import Cover, GeneralisationBound
from provenet.analyze.generalisation.losses import Loss, bounded_loss
from provenet.core.options import whole_number
from provenet.network.graph_model import refuse_graphs
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic

_FORMATS = (np.float16, np.float32, np.float64)


@proof_arithmetic()
def finite_class_bound(hypotheses: int | Network, *, loss_range: tuple[float, float] = (0, 1)) -> GeneralisationBound:
    """The gap is at most C sqrt((log |H| + log(2/delta)) / 2m) for any loss whose range has length C.

    `hypotheses` is the size of a class that was fixed before the samples were drawn, or a trained network. The class
    is then every network of its architecture with weights in the same float format.

    >>> finite_class_bound(2**100).samples_needed(0.05)
    14601
    """
    loss = bounded_loss(loss_range)
    refuse_graphs("a generalisation bound", hypotheses)
    if isinstance(hypotheses, Network):
        return float_class_bound(hypotheses, loss)
    size = whole_number(hypotheses, "hypotheses, unless it is a Network,", least=1)
    fixed = "the class was fixed before the samples were drawn"
    return GeneralisationBound("finite class (Proposition 14.9)", loss, ((Cover(arb(size).log()), arb(0)),), (fixed,))


def float_class_bound(network: Network, loss: Loss) -> GeneralisationBound:
    layers, cost = network_class(network)
    bits = sum(layer.parameters * _bits(layer.values) for layer in layers)
    # Each layer's format was read off the network too.
    cost += len(layers) * arb(len(_FORMATS)).log()
    method = f"finite class (Proposition 14.9) of the networks stored in {bits:,} bits"
    return GeneralisationBound(method, loss, ((Cover(bits * arb(2).log()), cost),), (FIXED,))


def _bits(values: Floats) -> int:
    with np.errstate(over="ignore", under="ignore"):
        return next(np.finfo(kind).bits for kind in _FORMATS if (values.astype(kind) == values).all())
