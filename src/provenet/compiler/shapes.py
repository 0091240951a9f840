"""Prove that a network of one input and one hidden layer is monotone or convex, from its stored weights."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

from flint import fmpq

from provenet.core.box import Box
from provenet.core.shapes import Shape
from provenet.network.network import Network
from provenet.numerics.rounding import exact


def has_shapes(network: Network, box: Box, shapes: Sequence[Shape]) -> bool:
    """Whether that is proved, in exact arithmetic. The hidden layer, if there is one, is taken to be of ReLUs."""
    if shapes and (network.inputs != 1 or network.depth > 1):
        return False
    for shape in shapes:
        slopes = _slopes(network, shape.output, exact(box.lower[0]), exact(box.upper[0]))
        changes = slopes if shape.order == 1 else [after - before for before, after in pairwise(slopes)]
        if any(shape.sign * change < 0 for change in changes):
            return False
    return True


def _slopes(network: Network, output: int, low: fmpq, high: fmpq) -> list[fmpq]:
    """Those of the output's pieces on [low, high], from left to right."""
    outer = list(map(exact, network.layers[-1].weight.to_dense()[output].tolist()))
    if network.depth == 0:
        return outer
    hidden = network.layers[0]
    inner, biases = (map(exact, each.tolist()) for each in (hidden.weight.to_dense()[:, 0], hidden.bias))
    first, bends = fmpq(0), defaultdict[fmpq, fmpq](fmpq)
    for v, w, b in zip(outer, inner, biases, strict=True):
        if v != 0 and w != 0:
            knot = -b / w
            if (knot <= low) == (w > 0):
                first += v * w
            if low < knot < high:
                bends[knot] += v * abs(w)
    return list(accumulate((bend for _, bend in sorted(bends.items())), initial=first))
