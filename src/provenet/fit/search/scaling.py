"""The fixed layers around the trained body, and the network that they make together.

Repeated square roots stand in for the logarithm of an input, and repeated squaring for the exponential of an output.
An output may instead be the root of the body's, and among ReLUs a ladder of hinges stands in for the logarithm. All are
brought to [-1, 1] by affine maps that are folded into the body's first and last layers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from provenet.core.box import Box
from provenet.fit.search.body import Body
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.numerics.array_types import Floats


@dataclass(frozen=True)
class Axis:
    """A value v in [lower, upper] is seen as (sign * (v - origin)) ^ (1 / 2^roots), brought to [-1, 1].

    An output with `roots` = -1 is seen as its square. A positive input with `hinges` is seen as log(upper / v), in so
    many straight pieces.
    """

    lower: float
    upper: float
    roots: int = 0
    origin: float = 0.0
    sign: float = 1.0
    hinges: int = 0

    @cached_property
    def ladder(self) -> tuple[Floats, Floats]:
        """Knots k, which float32 holds, and weights w > 0, for which the pieces are the sum of w max(k - v, 0)."""
        knots = np.geomspace(self.lower, self.upper, self.hinges + 1).astype(np.float32).astype(float)
        slopes = np.append(np.diff(np.log(knots)) / np.diff(knots), 0.0)
        return knots[1:], -np.diff(slopes).astype(np.float32).astype(float)

    def rooted(self, values: Floats) -> Floats:
        if self.hinges:
            return np.asarray(sum(w * np.maximum(knot - values, 0) for knot, w in zip(*self.ladder, strict=True)))
        values = self.sign * (values - self.origin)
        return np.maximum(values, 0) ** 0.5**self.roots if self.roots else values

    @cached_property
    def centre(self) -> float:
        return float((self.rooted(np.array([self.lower, self.upper])) / 2).sum())

    @cached_property
    def radius(self) -> float:
        low, high = self.rooted(np.array([self.lower, self.upper])) / 2
        return float(high - low) or abs(self.centre) or 1.0

    def scaled(self, values: Floats) -> Floats:
        return (self.rooted(values) - self.centre) / self.radius

    @property
    def layers(self) -> int:
        """How many an input needs before the body. One that only subtracts serves an input that lies far from 0."""
        return 2 if self.hinges else max(self.roots, int(self.origin != 0))

    @property
    def offset(self) -> float:
        """How many radii the centre is from 0, which is what cancellation multiplies a rounding error by."""
        return abs(self.centre / self.radius)


def logarithmic(lower: float, upper: float, span: float, most: int, origin: float = 0.0) -> Axis:
    """The axis with enough roots to bring its ends within a ratio of `span`. It lies to one side of `origin`."""
    near, far = sorted((abs(lower - origin), abs(upper - origin)))
    decades = math.log(far) - math.log(max(near, far * 1e-300, 5e-324))
    roots = math.ceil(math.log2(max(decades / math.log(span), 1)))
    if not (roots := min(roots, most)):
        return Axis(lower, upper)
    return Axis(lower, upper, roots, origin, 1.0 if upper > origin else -1.0)


@dataclass(frozen=True)
class Scaling:
    inputs: tuple[Axis, ...]
    outputs: tuple[Axis, ...]

    @property
    def leading(self) -> int:
        return max(axis.layers for axis in self.inputs)

    @property
    def squares(self) -> int:
        return max(0, *(axis.roots for axis in self.outputs))

    @property
    def trailing(self) -> int:
        return self.squares + any(axis.roots < 0 for axis in self.outputs)

    @property
    def size(self) -> int:
        shifts = sum(axis.origin != 0 for axis in (*self.inputs, *self.outputs))
        # Beside a ladder, any other input is shifted so that it passes through ReLUs.
        if hinges := sum(axis.hinges or 1 for axis in self.inputs) * any(axis.hinges for axis in self.inputs):
            return 3 * hinges
        return self.leading * len(self.inputs) + self.trailing * len(self.outputs) + shifts

    def features(self, points: Floats) -> Floats:
        """The body's inputs, with a column for each point."""
        return np.array([axis.scaled(column) for axis, column in zip(self.inputs, points.T, strict=True)])

    def band(self, middles: Floats, radii: Floats) -> tuple[Floats, Floats]:
        """The body's targets, and the reciprocals of how far it may be from them, with a column for each point."""
        targets, reaches = [], []
        for axis, middle, radius in zip(self.outputs, middles.T, radii.T, strict=True):
            targets.append(axis.scaled(middle))
            # The root is concave, so the side away from the origin is the narrower one.
            reach = axis.rooted(middle + axis.sign * radius) - axis.rooted(middle) if axis.roots else radius
            if axis.roots < 0:
                reach = radius * np.maximum(radius, 2 * middle - radius)
            reaches.append(np.maximum(reach / abs(axis.radius), 1e-17))
        return np.array(targets), 1 / np.array(reaches)

    def network(self, body: Body, box: Box, single: bool) -> Network:
        """With `single`, its weights are float32 numbers."""
        stored = (lambda values: values.astype(np.float32).astype(float)) if single else (lambda values: values)
        matrices = [matrix.copy() for matrix in body.matrices]
        first, last = matrices[0], matrices[-1]
        centres, radii = np.array([(axis.centre, axis.radius) for axis in self.outputs]).T
        last *= radii[:, None]
        last[:, 0] += centres
        centres, radii = np.array([(axis.centre, axis.radius) for axis in self.inputs]).T
        if has_ladder := any(axis.hinges for axis in self.inputs):
            # The other inputs come as their distances from their upper ends.
            tops = stored(np.array([axis.upper + abs(axis.upper) * 2.0**-23 for axis in self.inputs]))
            plain = np.array([not axis.hinges for axis in self.inputs])
            origins = np.array([axis.origin for axis in self.inputs])
            centres, radii = np.where(plain, tops - origins - centres, centres), np.where(plain, -radii, radii)
        # The biases go by the rounded weights, whose errors would otherwise be multiplied by the centres.
        first[:, 1:] = stored(first[:, 1:] / radii)
        first[:, 0] -= first[:, 1:] @ centres

        # Only the inputs that the body reads go through the leading layers.
        read = np.flatnonzero(first[:, 1:].any(axis=0))
        axes = [self.inputs[index] for index in read]
        choice = np.eye(len(box))[read]
        layers = _ladder_layers(axes, choice, tops[read]) if has_ladder else _leading_layers(axes, choice, stored)
        if layers:
            matrices[0] = first[:, np.r_[0, read + 1]]
        last = matrices[-1]
        for matrix, name, passing in zip(matrices, body.activations, body.passing, strict=False):
            layers.append(_layer(stored(matrix[:, 1:]), stored(matrix[:, 0]), name, np.arange(len(matrix)) < passing))
        weight, bias = stored(last[:, 1:]), stored(last[:, 0])
        roots = np.array([axis.roots for axis in self.outputs])
        for step in range(self.trailing):
            name, skips = ("square", roots <= step) if step < self.squares else ("sqrt", roots >= 0)
            layers.append(_layer(weight, bias, name, skips))
            weight, bias = np.eye(len(bias)), np.zeros(len(bias))
        if self.trailing:
            signs, origins = np.array([(axis.sign, axis.origin) for axis in self.outputs]).T
            weight, bias = np.diag(signs), stored(origins)
        return Network([*layers, Layer(weight, bias, "identity")], input_names=box.names)


def _leading_layers(axes: list[Axis], choice: Floats, stored: Callable[[Floats], Floats]) -> list[Layer]:
    signs, origins = np.array([(axis.sign, axis.origin) for axis in axes]).reshape(-1, 2).T
    layers, weight, bias = [], signs[:, None] * choice, stored(0 - signs * origins)
    for step in range(max((axis.layers for axis in axes), default=0)):
        layers.append(_layer(weight, bias, "sqrt", np.array([axis.roots <= step for axis in axes])))
        weight, bias = np.eye(len(axes)), np.zeros(len(axes))
    return layers


def _ladder_layers(axes: list[Axis], choice: Floats, tops: Floats) -> list[Layer]:
    if not axes:
        return []
    ladders = [axis.ladder if axis.hinges else ([top], [1.0]) for axis, top in zip(axes, tops, strict=True)]
    knots, weights = zip(*ladders, strict=True)
    hinges = Layer(-np.repeat(choice, list(map(len, knots)), axis=0), np.concatenate(knots), "relu")
    return [hinges, Layer(block_diag(*weights), None, "relu")]


def _layer(weight: Floats, bias: Floats, activation: str, skips: np.ndarray) -> Layer:
    return Layer(weight, bias, "identity" if skips.all() else activation, identity=skips)
