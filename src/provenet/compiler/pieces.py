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
    hinges = np.unique(-biases[weights != 0] / weights[weights != 0])
    # A hinge at an end of the box may be stored a rounding error inside it.
    margin = 4 * np.spacing(np.abs([box.lower[0], box.upper[0]]))
    return 1 + int(np.count_nonzero((hinges > box.lower[0] + margin[0]) & (hinges < box.upper[0] - margin[1])))


def corners(network: Network, box: Box) -> tuple[Floats, Floats]:
    """The hinges in the box and its ends, in order, and about the values there, with a row for each output."""
    hidden, last = network.layers
    weights, outer = hidden.weight.to_dense()[:, 0], last.weight.to_dense()
    with np.errstate(all="ignore"):
        hinges = np.where(weights != 0, -hidden.bias / weights, np.inf)
        knots = np.unique(np.concatenate([box.lower, box.upper, hinges]).clip(box.lower[0], box.upper[0]))
        # Each neuron adds to the slopes on one side of its hinge. Summing outward keeps steep pieces from cancelling.
        at, slopes = knots.searchsorted(hinges.clip(knots[0], knots[-1])), outer * weights
        values = np.empty((len(outer), len(knots)))
        for row, slope, weight, bias in zip(values, slopes, outer, last.bias, strict=True):
            rightward = np.bincount(at, slope * (weights > 0), len(knots)).cumsum()[:-1] * (knots[1:] - knots[:-1])
            leftward = (
                np.bincount(at, slope * (weights < 0), len(knots))[::-1].cumsum()[:-1] * (knots[:-1] - knots[1:])[::-1]
            )
            row[:] = bias + weight @ np.maximum(weights * np.where(weights > 0, knots[0], knots[-1]) + hidden.bias, 0)
            row[1:] += rightward.cumsum()
            row[-2::-1] += leftward.cumsum()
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
