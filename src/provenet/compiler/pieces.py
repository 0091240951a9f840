"""The pieces of a one-layer network in one variable, beside the fewest that any polyline could have."""

from collections.abc import Sequence

import numpy as np

from provenet.blocks.polyline import is_piecewise_affine
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.plan.univariate.knots import pieces_per_cell
from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.formula.expression import Expr
from provenet.network.network import Network
from provenet.numerics.interval import Unbounded


def count_pieces(network: Network, box: Box) -> int:
    """One more than the number of distinct hinges inside the box."""
    if network.depth == 0:
        return 1
    weights, biases = network.layers[0].weight.to_dense()[:, 0], network.layers[0].bias
    hinges = np.unique(-biases[weights != 0] / weights[weights != 0])
    # A hinge at an end of the box may be stored a rounding error inside it.
    margin = 4 * np.spacing(np.abs([box.lower[0], box.upper[0]]))
    return 1 + int(np.count_nonzero((hinges > box.lower[0] + margin[0]) & (hinges < box.upper[0] - margin[1])))


def asymptotic_pieces(
    outputs: Sequence[Expr], box: Box, tolerances: Sequence[float], enclosures: Enclosures
) -> float | None:
    """The integral of sqrt|f''| over 4 sqrt(tolerance), by quadrature (Petersen and Zech, after Theorem 6.2).

    With several outputs it is the largest of theirs. It is None where it says nothing.
    """
    span, counts = (box.lower[0], box.upper[0]), []
    for output, tolerance in zip(outputs, tolerances, strict=True):
        if not is_piecewise_affine(output) and span[0] < span[1]:
            try:
                goal = enclosures.known_goal(output, span, tolerance / 100) or tolerance / 1000
                counts.append(float(pieces_per_cell(enclosures.table(output, span, goal), 1, tolerance).sum()))
            except (LimitError, Unbounded):
                return None
    return max(counts, default=None)
