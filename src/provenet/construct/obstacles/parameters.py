"""How far a network's function can move when its parameters do (Petersen and Zech, Proposition 13.1)."""

import math
from collections.abc import Iterable

import numpy as np
from flint import arb

from provenet.core.box import Box, Ranges, numbered_names
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import positive, whole_number
from provenet.formula.ranges import read_input_ranges
from provenet.network import Activation, MaxPool, Network
from provenet.network.activations import RELU, as_activation
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import down, up

# A network, or its sizes from inputs to outputs.
Architecture = Network | Iterable[int]

MOST_INPUTS = 5_000_000


def read_architecture(given: Architecture) -> tuple[int, ...]:
    """The sizes (d_0, ..., d_{L+1}) of a network's inputs, hidden layers and outputs, or those sizes as given."""
    if isinstance(given, Network):
        if any(isinstance(layer, MaxPool) for layer in given.layers):
            raise ProvenetError("a network with max-pooling has no architecture in the sense of Definition 2.1")
        return (given.inputs, *(layer.outputs for layer in given.layers))
    sizes = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else ()
    if len(sizes) < 2:
        raise ProvenetError("an architecture is a network, or the sizes from inputs to outputs, such as (2, 8, 8, 1)")
    return tuple(whole_number(size, "each size of the architecture", least=1) for size in sizes)


@proof_arithmetic()
def parameter_lipschitz(
    architecture: Architecture,
    /,
    on: Ranges | None = None,
    *,
    bound: float | None = None,
    activation: str | Activation | None = None,
) -> Certificate:
    """The Lipschitz constant of the map from parameters in [-bound, bound] to functions, both in the sup norm.

    `architecture` is a network, or sizes such as (2, 8, 1); all its parameters may move, zeros included. A network
    brings its activations, and its largest parameter as the default bound; otherwise the defaults are ReLU and 1.
    The inputs range over `on`, by default [-1, 1]^d.

    The result is the recursion behind Proposition 13.1 and Lemma 13.3, without their last simplification to
    (2 C B d_max)^L n. It needs no growth condition, and for ReLU it is the exact constant.

    >>> constant = parameter_lipschitz((2, 8, 1))
    >>> constant.lower, constant.upper
    (49.0, 49.0)
    """
    sizes = read_architecture(architecture)
    sigmas, largest = [as_activation(activation or RELU)] * (len(sizes) - 2), 1.0
    skips = [False] * len(sigmas)
    if isinstance(architecture, Network):
        layers = architecture.layers
        largest = max(np.abs(np.append(each.weight.to_csr().data, each.bias)).max() for each in layers)
        if activation is None:
            sigmas, skips = (
                [each.activation for each in layers[:-1]],
                [bool(each.identity.any()) for each in layers[:-1]],
            )
    b = positive(float(largest) if bound is None else bound, "the bound on the parameters")
    if rough := [sigma for sigma in sigmas if sigma.lipschitz == math.inf]:
        raise ProvenetError(f"the activation must be Lipschitz continuous, and {rough[0]} is not")

    box = unit_cube(sizes[0])
    if on is not None:
        box = read_input_ranges(on, box.names, named=False)[0]
    # Over one layer's neurons: the sum of their sizes, and the sum of their moves for each unit of change.
    size, move = sum(arb(max(-low, high)) for low, high in zip(box.lower, box.upper, strict=True)), arb(0)
    for width, sigma, skip in zip(sizes[1:-1], sigmas, skips, strict=True):
        slope = max(sigma.lipschitz, 1.0 if skip else 0.0)
        at_zero = float(sigma.value(0.0)) * (1 + 2.0**-40)
        size, move = width * (at_zero + arb(slope) * b * (size + 1)), width * (b * move + size + 1) * slope
    constant = b * move + size + 1
    # With every parameter at the bound, and the signs of the first weights those of x, each step is an equality.
    attained = all(sigma.negative_slope is not None and sigma.lipschitz == 1 for sigma in sigmas)
    lower, upper = down(constant) if attained else 1.0, up(constant)
    names = [sigma.name + ("" if sigma.parameter is None else f"({sigma.parameter!r})") for sigma in sigmas]
    names = [name + " or identity" * skip for name, skip in zip(names, skips, strict=True)]
    hidden = f" and activations {', '.join(names[:1] if len(set(names)) == 1 else names)}" if names else ""
    return Certificate(
        quantity=(
            f"sup |R(p) - R(q)| / max |p - q| over parameters p and q of size at most {b!r}, for sizes {sizes}{hidden}"
        ),
        lower=lower,
        upper=upper,
        basis="proved",
        domain=box,
        method="the recursion of Proposition 13.1 and Lemma 13.3, layer by layer",
    )


def unit_cube(d: int) -> Box:
    if d > MOST_INPUTS:
        raise LimitError(f"the architecture has more than the limit of {MOST_INPUTS:,} inputs")
    return Box((-1.0,) * d, (1.0,) * d, numbered_names("x", d))
