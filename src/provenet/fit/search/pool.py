"""The samples as a body sees them under one scaling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from provenet.core.errors import ProvenetError
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.search.body import Body
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.shape_penalty import ShapePenalty, shape_penalty
from provenet.fit.search.task import Samples, Task
from provenet.network.network import Network
from provenet.numerics.array_types import Floats

# Rounding the weights to float32 changes the function too, by less than evaluating it does.
_FOR_THE_WEIGHTS = 1.15


def band(samples: Samples, side: str | None) -> tuple[Floats, Floats]:
    """The middle of the values that are allowed, and half of their range."""
    if side is None:
        return samples.values, samples.allowed
    return samples.values + samples.allowed / (2 if side == "above" else -2), samples.allowed / 2


@dataclass(frozen=True, eq=False)
class Pool:
    """Errors are shares of what is allowed: `units` times the distance from `targets`. Points are the last axis."""

    task: Task
    samples: Samples
    scaling: Scaling
    features: Floats
    targets: Floats
    units: Floats
    shapes: ShapePenalty | None

    @classmethod
    def of(cls, task: Task, samples: Samples, scaling: Scaling, misshapen: Floats) -> "Pool":
        features = scaling.features(samples.points)
        targets, units = scaling.band(*band(samples, task.side))
        shapes = None
        if trained := tuple(shape for shape in task.varying_shapes if shape not in task.hinge_shapes):
            more = scaling.features(misshapen)
            nearest = [int(((features - each[:, None]) ** 2).sum(axis=0).argmin()) for each in more.T]
            shapes = shape_penalty(trained, scaling, np.hstack([features, more]), np.hstack([units, units[:, nearest]]))
        return cls(task, samples, scaling, features, targets, units, shapes)

    def __len__(self) -> int:
        return self.features.shape[1]

    def take(self, rows: NDArray[np.int64]) -> tuple[Floats, Floats, Floats]:
        return self.features.take(rows, axis=1), self.targets.take(rows, axis=1), self.units.take(rows, axis=1)

    def network(self, body: Body) -> Network:
        return self.scaling.network(body, self.task.box, self.task.precision == "float32")

    def errors(self, body: Body) -> tuple[Floats, float]:
        """The largest over the outputs at each point, and the largest of all with what squaring makes of it."""
        values = body(self.features)
        errors = abs(values - self.targets) * self.units
        errors = np.asarray(errors[0] if len(errors) == 1 else errors.max(axis=0))
        worst = float(errors.max())
        for output, sizes, radii in self._near_zero if worst > 2 else ():
            axis = self.scaling.outputs[output]
            computed = axis.centre + axis.radius * values[output]
            for _ in range(axis.roots):
                computed *= computed
            worst = max(worst, float(((computed - sizes) / radii).max()))
        return errors, worst

    @cached_property
    def _near_zero(self) -> list[tuple[int, Floats, Floats]]:
        """Squared outputs that come within their tolerance of 0. Their roots flatter a poor fit."""
        bands = zip(self.scaling.outputs, *(each.T for each in band(self.samples, self.task.side)), strict=True)
        return [
            (output, abs(middles), radii.copy())
            for output, (axis, middles, radii) in enumerate(bands)
            if axis.roots > 0 and (abs(middles) < radii / 10).any()
        ]

    @cached_property
    def rounding_matters(self) -> bool:
        offsets = [axis.offset for axis in (*self.scaling.inputs, *self.scaling.outputs)]
        return self.task.precision != "float64" or float(self.units.max()) * (1 + max(offsets)) > 1e10

    def charged_rounding(self, body: Body, rows: NDArray[np.int64]) -> float:
        """The largest share that a proof charges for rounding at some points."""
        samples, precision = self.samples.take(rows), self.task.precision
        try:
            charges = RoundingErrors(self.network(body), precision).near(samples.points)
        except ProvenetError:  # A weight is past the range of float32.
            return np.inf
        return float((charges.T / band(samples, self.task.side)[1]).max()) * _FOR_THE_WEIGHTS

    def rough_rounding(self, body: Body, rows: NDArray[np.int64]) -> tuple[float, Floats]:
        """A cheaper estimate of that share, and its slope by each weight's magnitude.

        A sum of n terms errs by n / 2 roundoffs of each, an activation by two more, and the Jacobian carries that to
        the output. Folding an input's scaling into the first layer adds terms as large as its offset.
        """
        features, _, units = self.take(rows)
        sources, targets = body.wiring.sources, body.wiring.targets
        terms = np.bincount(targets)[targets, None, None]
        slopes = abs(body.jacobian(features, units, body.weights))
        charges = slopes * (terms / 2 + 2)
        for index, axis in enumerate(self.scaling.inputs):
            edges = sources == index + 1
            by_sum = slopes[edges] / np.maximum(abs(features[index]), 1e-300)
            charges[edges] += by_sum * axis.offset * (terms[edges] + 2)
        charges = charges.reshape(body.size, -1) * self.task.roundoff
        total = abs(body.weights).dot(charges)
        # The slope is that of a mean which leans to the largest charges.
        leaning = (total / max(total.max(), 1e-300)) ** 4
        return float(total.max()), charges.dot(leaning) / max(leaning.sum(), 1)
