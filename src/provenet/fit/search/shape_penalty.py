"""Shapes as differences of the network between nearby points, which training keeps a little above zero."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.core.shapes import Shape
from provenet.fit.search.body import Body
from provenet.fit.search.scaling import Scaling
from provenet.numerics.array_types import Floats

_STEP = 2e-4  # in scaled inputs
# The slope and the curvature, in allowed errors and scaled inputs, from which on a shape costs nothing.
_MARGINS = {1: 2.0, 2: 8.0}


class ShapePenalty(NamedTuple):
    """Each row is three points, in `points[:, k, row]`, and the `coefficients` that make a derivative of one output.

    A row's shortfall is 0 at the margin and 1 where the shape is about to fail, so it counts as an error does.
    `stretches` and `powers` undo the output's scaling.
    """

    points: Floats
    coefficients: Floats
    outputs: NDArray[np.int64]
    stretches: Floats
    powers: Floats

    def take(self, rows: NDArray[np.int64]) -> "ShapePenalty":
        return ShapePenalty._make(array.take(rows, axis=-1) for array in self)

    def shortfalls(self, body: Body, weights: Floats) -> Floats:
        steps, bends = self._steps(body, weights)
        return np.maximum(1 - (self.coefficients * steps * (1 + bends / 2)).sum(axis=0), 0)

    def jacobian(self, body: Body, weights: Floats, scales: Floats) -> Floats:
        """`scales` times the derivatives of the shortfalls, with a row for each weight."""
        slopes = self.coefficients * (1 + self._steps(body, weights)[1])
        slopes[1] -= slopes.sum(axis=0)
        rows, outputs = len(scales), len(body.matrices[-1])
        spread = np.zeros((outputs, 3, rows))
        spread[self.outputs, :, np.arange(rows)] = (-scales * slopes).T
        jacobian = body.jacobian(self.points.reshape(len(self.points), -1), spread.reshape(outputs, -1), weights)
        return np.asarray(jacobian.reshape(body.size, 3 * outputs, rows).sum(axis=1))

    def _steps(self, body: Body, weights: Floats) -> tuple[Floats, Floats]:
        """From the middle point to each, and by what share the squaring layers' slope changes along that step."""
        rows = len(self.outputs)
        values = body(self.points.reshape(len(self.points), -1), weights).reshape(-1, 3, rows)
        values = values[0] if len(values) == 1 else values[self.outputs, :, np.arange(rows)].T
        steps = values - values[1]
        return steps, steps * ((self.powers - 1) * self.stretches / np.maximum(1 + self.stretches * values[1], 1e-3))


def shape_penalty(shapes: tuple[Shape, ...], scaling: Scaling, features: Floats, units: Floats) -> ShapePenalty:
    """A row for each shape at each point. `units` are the reciprocals of the errors allowed there."""
    parts = []
    for shape in shapes:
        axis, output = scaling.inputs[shape.input], scaling.outputs[shape.output]
        if axis.lower == axis.upper:
            continue
        points = np.repeat(features[:, None], 3, axis=1)
        points[shape.input] += _STEP * np.array([[-1], [0], [1]])
        coefficients = np.array([[-0.5], [0], [0.5]]) / _STEP
        if shape.order == 2:
            # Convexity is in the input itself, in which the three points are not evenly spaced.
            seen = (
                (axis.centre + axis.radius * points[shape.input]) ** 2**axis.roots
                if axis.roots
                else points[shape.input]
            )
            below, above = np.diff(seen, axis=0)
            coefficients = np.array([above, -above - below, below]) / (above + below) * 2 / _STEP**2
        sign = shape.sign * output.sign * np.sign(output.radius)
        coefficients = coefficients * units[shape.output] * sign / _MARGINS[shape.order]
        stretch = output.radius / output.centre if output.roots else 0.0
        constants = (np.full(features.shape[1], each) for each in (shape.output, stretch, 2.0**output.roots))
        parts.append((points, coefficients, *constants))
    return ShapePenalty._make(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
