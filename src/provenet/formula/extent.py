"""Proved bounds on the values and slopes of an expression over a box, by bisection of many cells at once."""

import math
from collections.abc import Callable

import numpy as np

from provenet.core.box import Box
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, joined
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
    deepest, seen, spent = _ROUNDS * len(axes), -math.inf, False

    def step(cells: Parts) -> Parts:
        nonlocal seen, spent
        centre = cells["lower"] / 2 + cells["upper"] / 2
        lows, highs = np.concatenate([cells["lower"], centre]), np.concatenate([cells["upper"], centre])
        both = np.concatenate([bound_on(lows[i : i + batch], highs[i : i + batch]) for i in range(0, len(lows), batch)])
        bounds, values = np.where(np.isfinite(both), both, np.inf).reshape(2, -1)
        seen = max(seen, values.max())
        cells = search.close(cells | {"priority": -bounds}, bounds <= seen + GAP * abs(seen))
        most = enough if np.isfinite(bounds).all() else _CELLS
        spent = len(cells["depth"]) + search.frontier.count > most or bool((cells["depth"] == deepest).any())
        return cells if spent or not len(cells["depth"]) else _halved(cells, axes)

    first = {"lower": np.array([box.lower]), "upper": np.array([box.upper]), "depth": np.zeros(1, int)}
    while axes and len(first["depth"]) < _FIRST_CELLS:
        first = _halved(first, axes)
    search = BranchAndBound(first)
    search.run(step, batch=2 * _CELLS, done=lambda: spent)
    return -search.bound


def _halved(cells: Parts, axes: list[int]) -> Parts:
    """The axes take turns. Stored proofs rest on this very order."""
    axis, count, halves = axes[cells["depth"][0] % len(axes)], len(cells["depth"]), joined([cells, cells])
    low, high = cells["lower"][:, axis], cells["upper"][:, axis]
    halves["upper"][:count, axis] = halves["lower"][count:, axis] = (low / 2 + high / 2).clip(low, high)
    halves["depth"] += 1
    return halves
