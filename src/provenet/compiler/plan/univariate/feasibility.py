"""Refuse a function of one argument from its values on a grid, before the slow work of tabulating it.

Each test is a weaker form of one that is made on the table, so it refuses nothing that would be built.
"""

import numpy as np

from provenet.blocks.block import Span
from provenet.blocks.circuit import require_size
from provenet.compiler.plan.choice import BlockOptions
from provenet.core.errors import ToleranceError
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr
from provenet.numerics.rounding import UNIT_ROUNDOFF

_POINTS, _POINTS_FOR_LINES = 129, 2**15 + 1


def require_feasible(function: Expr, span: Span, tolerance: float, options: BlockOptions, unit: float) -> None:
    x = np.clip(np.linspace(*span, _POINTS_FOR_LINES if options.max_depth == 1 else _POINTS), *span)[:, None]
    values = BatchedFormula(function).values(x, x)
    if UNIT_ROUNDOFF * np.nan_to_num(abs(values).low).max() > tolerance:
        raise ToleranceError("float64 cannot follow a part of the formula so closely")
    if options.max_depth != 1 or span[1] - span[0] < 1e3 * len(x) * np.spacing(np.abs(span).max()):
        return
    # Rounding has moved each point of the grid, and so its value, a little.
    middle, steps = values.low / 2 + values.high / 2, np.abs(np.diff(values.low))
    uncertainty = values.high - values.low
    moved = 4 * np.spacing(np.abs(span).max()) / (x[1, 0] - x[0, 0]) * (steps[1:] + steps[:-1])
    bends = np.fmax(
        np.abs(np.diff(middle, 2)) - (uncertainty[2:] + 2 * uncertainty[1:-1] + uncertainty[:-2]) - moved, 0
    )
    # A kink takes one piece however sharp it is, and shows in no more than two neighbours.
    bends = np.minimum(bends[1:-1], np.minimum(bends[2:], bends[:-2]))
    lines = 0.8 * np.sqrt(bends).sum() / (4 * np.sqrt(tolerance))
    variation = np.fmax(steps - uncertainty[1:] - uncertainty[:-1], 0).sum()
    if unit * variation * lines > 16 * tolerance:
        raise ToleranceError("rounding in a part of the formula would pass its tolerance")
    require_size((2 + options.fan_in) * lines)
