"""The pieces of a one-layer network in one variable, beside the fewest that any polyline could have."""

import math
from collections.abc import Sequence

import numpy as np

from provenet.blocks.polyline import is_piecewise_affine
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.univariate.knots import pieces_per_cell
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.expression import Expr
from provenet.network.network import Network
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Unbounded
from provenet.numerics.rounding import nearest


def count_pieces(network: Network, box: Box) -> int:
    """One more than the number of distinct hinges inside the box."""
    if network.depth == 0:
        return 1
    weights, biases = network.layers[0].weight.to_dense()[:, 0], network.layers[0].bias
    hinges = {-bias / weight for weight, bias in zip(weights.tolist(), biases.tolist(), strict=True) if weight}
    # A hinge at an end of the box may be stored a rounding error inside it.
    low, high = box.lower[0] + 4 * math.ulp(box.lower[0]), box.upper[0] - 4 * math.ulp(box.upper[0])
    return 1 + sum(low < hinge < high for hinge in hinges)


def corners(network: Network, box: Box) -> tuple[Floats, Floats]:
    """The ends of the box and the hinges, moved into it, in order; and about the values there, by output."""
    (hidden, last), low, high = network.layers, box.lower[0], box.upper[0]
    weights, outer = hidden.weight.to_dense()[:, 0], last.weight.to_dense()
    with np.errstate(all="ignore"):
        hinges = np.fmin(np.fmax(-hidden.bias / weights, low), high)
        order = hinges.argsort()
        knots = np.concatenate([[low], hinges[order], [high]])
        widths, bends, opens_right = knots[1:] - knots[:-1], (outer * weights)[:, order], weights[order] > 0
        # Each neuron is summed from the end at which it is least, so steep pieces do not cancel.
        least = np.maximum(weights * np.where(weights > 0, low, high) + hidden.bias, 0)
        values = (outer @ least + last.bias)[:, None].repeat(len(knots), axis=1)
        values[:, 2:] += ((bends * opens_right).cumsum(axis=1) * widths[1:]).cumsum(axis=1)
        values[:, -3::-1] -= ((bends * ~opens_right)[:, ::-1].cumsum(axis=1) * widths[-2::-1]).cumsum(axis=1)
    return knots, values


def asymptotic_pieces(
    outputs: Sequence[Expr], box: Box, tolerances: Sequence[float], enclosures: Enclosures
) -> float | None:
    """The integral of sqrt|f''| over 4 sqrt(tolerance), by quadrature (Petersen and Zech, after Theorem 6.2).

    With several outputs it is the largest of theirs. It is None where it says nothing.
    """
    span, counts = (box.lower[0], box.upper[0]), []
    for output, tolerance in zip(outputs, tolerances, strict=True):
        if not is_piecewise_affine(output) and span[0] < span[1]:
            if output.kind == "sum" and len(output.args) == 1 and not enclosures.known_goal(output, span, math.inf):
                # The plan has tabulated the curve without its factor.
                output, tolerance = output.args[0], tolerance * abs(nearest(1 / output.weights[0]))
            try:
                goal = enclosures.known_goal(output, span, tolerance / 100) or tolerance / 1000
                counts.append(float(pieces_per_cell(enclosures.table(output, span, goal), 1, tolerance).sum()))
            except (LimitError, Unbounded):
                return None
    return max(counts, default=None)
