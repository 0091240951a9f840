"""Covering numbers of networks with bounded weights (Theorems 14.11 to 14.15)."""

from collections.abc import Sequence

import numpy as np
from flint import arb

from provenet.analyze.generalisation.architecture import EXACT, FIXED, INSIDE, LayerClass, network_class
from provenet.analyze.generalisation.arguments import checked_box, checked_network
from provenet.analyze.generalisation.bound import GeneralisationBound, covers, next_power_of_two
from provenet.analyze.generalisation.losses import lipschitz_loss
from provenet.core.box import Ranges
from provenet.core.errors import ProvenetError
from provenet.network.activations import Activation
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.numerics.environment import proof_arithmetic


@proof_arithmetic()
def covering_bound(
    network: Network, *, on: Ranges, task: str, label_range: tuple[float, float] | None = None
) -> GeneralisationBound:
    """The bound of Theorem 14.15, corrected, for the networks with this one's architecture and no larger weights.

    With n parameters in [-B, B], on which the outputs depend with Lipschitz constant K, log G(eps) is at most
    n log ceil(B K / eps) (Lemma 14.12, Proposition 14.13). B is read off the network and pays a union bound. The
    inputs must lie in the box `on`, and the activations be continuous. `task` is "regression", for the squared error
    of predictions clipped to `label_range`, or "classification", for the ramp loss at margin 1.

    >>> net = Network.from_arrays([([[1], [-1]], [0, 0]), ([[1, 1]], [0])])
    >>> round(covering_bound(net, on=(-1, 1), task="regression", label_range=(0, 1)).gap(10**5).upper, 3)
    0.021
    """
    box = checked_box(on, checked_network(network))
    loss, slope = lipschitz_loss(task, label_range, network.outputs)
    layers, cost = network_class(network)
    n = sum(layer.parameters for layer in layers)
    B, looking = next_power_of_two(max(float(np.abs(layer.values).max(initial=1)) for layer in layers))
    K = parameter_lipschitz(layers, B, arb(max(map(abs, box.lower + box.upper))))

    def log_covering_number(offset: arb) -> arb:
        eps = offset / (2 * slope)
        return n * (B * K / eps + 1).log()

    method = f"covering numbers (Theorems 14.11 to 14.15) of {n:,} parameters"
    return GeneralisationBound(method, loss, covers(log_covering_number, cost + looking), (FIXED, INSIDE, EXACT), box)


def parameter_lipschitz(layers: Sequence[LayerClass], B: arb, radius: arb) -> arb:
    """How far the outputs can move when each parameter moves by 1 in [-B, B], for inputs in [-radius, radius].

    This is the induction behind Proposition 13.1, kept layer by layer so that it serves for any box and any fan-in.
    """
    size, moved = radius, arb(0)
    for each in layers:
        if isinstance(each.layer, MaxPool):
            continue
        terms = each.fan_in * size + 1
        slope, size = _slope_and_size(each.layer.activation, B * terms)
        moved = (slope * (B * each.fan_in * moved + terms)).upper()
    return moved


def _slope_and_size(sigma: Activation, reach: arb) -> tuple[arb, arb]:
    """Bounds on |sigma'| and |sigma| within a `reach` of at least 1. Both hold for an identity neuron too."""
    if sigma.name == "relu_power":
        q = int(sigma.parameter or 1)
        return q * reach ** (q - 1), (reach**q).upper()
    if not np.isfinite(sigma.lipschitz):
        raise ProvenetError(f"covering numbers need a Lipschitz activation, and {sigma} is not one")
    slope = arb(max(1.0, sigma.lipschitz))
    # Sigmoid and softplus miss the origin, by less than 1.
    return slope, (slope * reach + int(sigma.value(0.0) != 0)).upper()
