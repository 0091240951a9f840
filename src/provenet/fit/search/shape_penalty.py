"""Shapes as differences of the network between nearby points, which training keeps a little above zero."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenet.core.shapes import Shape
from provenet.fit.search.body import Body
from provenet.fit.search.scaling import Scaling
from provenet.numerics.array_types import Floats

_STEP = 2e-4  # in scaled inputs
# The least slope and curvature that training asks for, in allowed errors and scaled inputs. A proof needs room.
_MARGINS = {1: 0.1, 2: 0.4}


@dataclass(frozen=True)
class ShapePenalty:
    """Each row is three points, in `points[:, k, row]`, and the `coefficients` that make a derivative of the values.

    It is of one of the `outputs`, raised to its power, and is scaled so that 1 is the margin asked for.
    """

    points: Floats
    coefficients: Floats
    outputs: NDArray[np.int64]
    stretches: Floats
    powers: Floats
    strength: float = 1.0

    def take(self, rows: NDArray[np.int64], strength: float) -> "ShapePenalty":
        arrays = (self.points, self.coefficients, self.outputs, self.stretches, self.powers)
        return ShapePenalty(*(array.take(rows, axis=-1) for array in arrays), strength)  # type: ignore[call-arg]

    def _values(self, body: Body, weights: Floats) -> Floats:
        rows = len(self.outputs)
        values = body(self.points.reshape(len(self.points), -1), weights).reshape(-1, 3, rows)
        return np.take_along_axis(values, self.outputs[None, None], axis=0)[0]

    def _rises(self, values: Floats) -> Floats:
        """(z / middle z)^power - 1, over its slope, for the unscaled z."""
        ratio = self.stretches / np.maximum(1 + self.stretches * values[1], 1e-3)
        steps = values - values[1]
        return steps + (self.powers - 1) / 2 * ratio * steps * steps

    def shortfalls(self, body: Body, weights: Floats) -> Floats:
        """Under 1 where the shape holds, and at most 0 where it holds with the margin."""
        return 1 - (self.coefficients * self._rises(self._values(body, weights))).sum(axis=0)

    def loss(self, body: Body, weights: Floats) -> float:
        short = np.maximum(self.shortfalls(body, weights), 0)
        return float(self.strength**2 * (short @ short) / 2)

    def linearised(self, body: Body, weights: Floats) -> tuple[Floats, Floats]:
        """The Jacobian and the values of the positive shortfalls, times the strength."""
        shortfalls = self.shortfalls(body, weights)
        rows = np.flatnonzero(shortfalls > 0)
        if not len(rows):
            return np.zeros((body.size, 0)), np.zeros(0)
        part = self.take(rows, self.strength)
        values = part._values(body, weights)
        ratio = part.stretches / np.maximum(1 + part.stretches * values[1], 1e-3)
        slopes = part.coefficients * (1 + (part.powers - 1) * ratio * (values - values[1]))
        slopes[1] -= slopes.sum(axis=0)
        scales = np.zeros((len(body.matrices[-1]), 3, len(rows)))
        np.put_along_axis(scales, part.outputs[None, None], -self.strength * slopes[None], axis=0)
        jacobian = body.jacobian(part.points.reshape(len(part.points), -1), scales.reshape(len(scales), -1), weights)
        return jacobian.reshape(body.size, -1, len(rows)).sum(axis=1), self.strength * shortfalls[rows]


def shape_penalty(shapes: tuple[Shape, ...], scaling: Scaling, features: Floats, units: Floats) -> ShapePenalty:
    """A row for each shape at each point. `units` are the reciprocals of the errors allowed there."""
    parts = []
    for shape in shapes:
        axis, output = scaling.inputs[shape.input], scaling.outputs[shape.output]
        points = np.repeat(features[:, None], 3, axis=1)
        points[shape.input] += _STEP * np.array([[-1], [0], [1]])
        coefficients = np.array([[-0.5], [0], [0.5]]) / _STEP
        if shape.order == 2:
            # Convexity is in the input itself, in which the three points are not evenly spaced.
            below, above = np.diff(axis.unscaled(points[shape.input]), axis=0)
            coefficients = np.array([above, -above - below, below]) / (above + below) * 2 / _STEP**2
        sign = shape.sign * output.sign * np.sign(output.radius)
        coefficients = coefficients * units[shape.output] * sign / _MARGINS[shape.order]
        stretch = output.radius / output.centre if output.roots else 0.0
        count = features.shape[1]
        constants = (np.full(count, each) for each in (shape.output, stretch, 2.0**output.roots))
        parts.append((points, coefficients, *constants))
    return ShapePenalty(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))  # type: ignore[arg-type]
