"""A continuous stand-in for a Taylor table with small jumps, to which knots can be fitted without steep pieces."""

import numpy as np

from provenet.formula.piecewise import Piecewise


def bridged(table: Piecewise, goal: float) -> tuple[Piecewise, float]:
    """The table less a sawtooth that has the same jumps, and the height of that, which is half the largest jump.

    A jump shows as cells that no halving brought near the table's `goal`.
    """
    rough = table.slack > 4 * goal + 1e-15 * np.abs(table.coefficients[:, 0])
    if not rough.any() or rough.all():
        return table, 0.0
    edges, coefficients, smooth = table.edges, table.coefficients.copy(), np.flatnonzero(~rough)
    starts, ends = (coefficients @ sign ** np.arange(coefficients.shape[1]) for sign in (-1.0, 1.0))
    gaps = np.flatnonzero(np.diff(smooth) > 1)
    firsts, lasts = smooth[[0, *(gaps + 1)]], smooth[[*gaps, -1]]
    halves = (starts[firsts[1:]] - ends[lasts[:-1]]) / 2
    # A jump at an end of the table is met half way too.
    opening = starts[firsts[0]] - starts[0] if firsts[0] else 0.0
    closing = ends[lasts[-1]] - ends[-1] if rough[-1] else 0.0
    for first, last, left, right in zip(firsts, lasts, [opening, *halves], [*-halves, closing], strict=True):
        stretch = edges[first : last + 2]
        tooth = left + (right - left) * ((stretch - stretch[0]) / (stretch[-1] - stretch[0]))
        coefficients[first : last + 1, 0] -= (tooth[1:] + tooth[:-1]) / 2
        coefficients[first : last + 1, 1] -= (tooth[1:] - tooth[:-1]) / 2
    # Each rough cell is a float or two wide, and goes to the smooth one before it.
    kept = np.concatenate([edges[:1], edges[smooth[1:]], edges[-1:]])
    height = float(np.abs([opening, closing, *halves]).max())
    return Piecewise(kept, coefficients[smooth], table.slack[smooth]), max(height, float(table.slack.max()))
