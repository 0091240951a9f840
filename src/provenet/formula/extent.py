"""Proved bounds on the values and slopes of an expression over a box, by bisection of many cells at once."""

import math
from collections.abc import Callable

import numpy as np

from provenet.core.box import Box
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import working_precision

# The search ends this near the truth, or when its effort is spent. Effort is counted in cells, so results repeat.
GAP = 2.0**-8
_ROUNDS, _CELLS, _FIRST_CELLS = 48, 16384, 256
# In many variables halving gains little, and a large expression is slow. There a finite bound is taken sooner.
_FEWER_CELLS, _MANY_VARIABLES, _LARGE_COST = 512, 7, 1500
# Each node holds arrays as long as the batch, so this bounds the memory.
_VALUES_AT_ONCE = 1 << 23


def greatest(expression: Expr, box: Box) -> float:
    """An upper bound on the expression, which is infinite if none is found.

    >>> from provenet.formula.parser import parse
    >>> 0.25 <= greatest(parse("x*(1 - x)", ["x"]).outputs[0], Box((0.0,), (1.0,), ("x",))) < 0.252
    True
    """
    formula = _batched(expression)
    return _maximise(lambda lower, upper: formula.values(lower, upper).high, formula.cost, expression, box)


def magnitude(expression: Expr, box: Box) -> float:
    """An upper bound on the absolute value."""
    formula = _batched(expression)
    return _maximise(lambda lower, upper: abs(formula.values(lower, upper)).high, formula.cost, expression, box)


def steepest(expression: Expr, axis: int, box: Box) -> float:
    """An upper bound on the size of every difference quotient along one axis."""
    if axis not in expression.variables:
        return 0.0
    formula = _batched(expression)
    return _maximise(lambda low, high: abs(formula.gradients(low, high)).high[:, axis], formula.cost, expression, box)


def _batched(expression: Expr) -> BatchedFormula:
    with working_precision():
        return BatchedFormula(expression)


def _maximise(bound_on: Callable[[Floats, Floats], Floats], cost: int, expression: Expr, box: Box) -> float:
    axes, batch = sorted(expression.variables), max(2 * _FIRST_CELLS, _VALUES_AT_ONCE // cost)
    enough = _FEWER_CELLS if len(axes) >= _MANY_VARIABLES or cost >= _LARGE_COST else _CELLS
    lower, upper = np.array([box.lower]), np.array([box.upper])
    closed = seen = -math.inf
    with np.errstate(all="ignore"):
        for turn in range(_ROUNDS * len(axes) + 1):
            if len(lower) >= _FIRST_CELLS or seen > -math.inf or turn == _ROUNDS * len(axes):
                centre = lower / 2 + upper / 2
                lows, highs = np.vstack([lower, centre]), np.vstack([upper, centre])
                parts = (slice(start, start + batch) for start in range(0, len(lows), batch))
                both = np.concatenate([bound_on(lows[part], highs[part]) for part in parts])
                bounds, values = np.split(np.where(np.isfinite(both), both, np.inf), 2)
                seen = max(seen, values.max())
                open_cells = np.flatnonzero(bounds > seen + GAP * abs(seen))
                most = enough if np.isfinite(bounds).all() else _CELLS
                if not len(open_cells) or len(open_cells) > most or turn == _ROUNDS * len(axes):
                    break
                closed = max(closed, np.delete(bounds, open_cells).max(initial=-math.inf))
                lower, upper = lower[open_cells], upper[open_cells]
            axis, count = axes[turn % len(axes)], len(lower)
            middle = np.clip(lower[:, axis] / 2 + upper[:, axis] / 2, lower[:, axis], upper[:, axis])
            lower, upper = np.vstack([lower, lower]), np.vstack([upper, upper])
            upper[:count, axis] = lower[count:, axis] = middle
    return float(max(closed, bounds.max()))
