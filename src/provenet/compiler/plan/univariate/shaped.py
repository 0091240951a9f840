"""A polyline that is monotone or convex. The result is only a proposal.

The greatest function of a shape under a polyline is a polyline. If the first is within e of a function f of that
shape, so is the second, since f - e is one of the functions under it. So a shape costs no accuracy.
"""

from collections.abc import Collection

import numpy as np

from provenet.compiler.plan.univariate import knots
from provenet.core.shapes import Shape
from provenet.formula.piecewise import Piecewise
from provenet.numerics.array_types import Floats


def fit_shaped(table: Piecewise, tolerance: float, shapes: Collection[Shape], unit: float) -> tuple[Floats, Floats]:
    """Knots and values. Flat pieces get a slope that rounding the weights to `unit` cannot turn."""
    x, y = knots.samples(table, 1, tolerance)
    nearest, lack = nearest_of_shape(x, y, shapes)
    x, y = _minorant(*knots.lines_near(x, nearest, max(tolerance - abs(lack).max(), tolerance / 100)), shapes)
    for sign in (shape.sign for shape in shapes if shape.order == 1):
        slopes = np.diff(y) / np.diff(x)
        # A slope is a sum of rounded weights, which are the changes of slope from the flattest piece outward.
        changes, pivot = np.abs(np.diff(slopes, prepend=slopes[0])), int(np.abs(slopes).argmin())
        doubt = 4 * unit * (np.abs(np.cumsum(changes) - changes[: pivot + 1].sum()) + np.abs(slopes))
        least = np.minimum(doubt, 2 * doubt - sign * slopes).clip(0) if len(shapes) == 1 else 0 * doubt
        y = y + sign * np.concatenate([[0], np.cumsum(least * np.diff(x))])
    return x, y


def nearest_of_shape(x: Floats, y: Floats, shapes: Collection[Shape]) -> tuple[Floats, Floats]:
    """The values of the function of the shapes that is nearest to the polyline, and its distance from each point."""
    gaps = y - np.interp(x, *_minorant(x, y, shapes))
    lack = gaps - (gaps.max() + gaps.min()) / 2
    return y - lack, lack


def _minorant(x: Floats, y: Floats, shapes: Collection[Shape]) -> tuple[Floats, Floats]:
    """The greatest polyline of the shapes under this one; or the least above, if it is to be concave."""
    signs = {shape.order: shape.sign for shape in shapes}
    up, forward = signs.get(2, 1), signs.get(1, 1) * signs.get(2, 1)
    x, y = forward * x[::forward], up * y[::forward]
    if 2 in signs:
        x, y = _lower_hull(x, y)
    if 1 in signs:
        x, y = _never_falling(x, y)
    return forward * x[::forward], up * y[::forward]


def _lower_hull(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    hull: list[tuple[float, float, float]] = []
    for x1, y1 in zip(x.tolist(), y.tolist(), strict=True):
        slope = -np.inf
        while hull:
            x0, y0, before = hull[-1]
            # A bend that is within rounding of none may be one the wrong way.
            if (slope := (y1 - y0) / (x1 - x0)) - before > 1e-14 * abs(slope) or len(hull) == 1:
                break
            hull.pop()
        hull.append((x1, y1, slope))
    corners = np.array(hull)
    return corners[:, 0], corners[:, 1]


def _never_falling(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The least value from each place on, with a knot where a rising piece reaches a level stretch."""
    least = np.minimum.accumulate(y[::-1])[::-1]
    k = np.flatnonzero((y[:-1] < least[1:]) & (y[1:] > least[1:]))
    meets = x[k] + (x[k + 1] - x[k]) * (least[k + 1] - y[k]) / (y[k + 1] - y[k])
    x, order = np.unique(np.concatenate([x, meets]), return_index=True)
    y = np.concatenate([least, least[k + 1]])[order]
    needed = np.concatenate([[True], y[2:] > y[:-2], [True]])
    return x[needed], y[needed]
