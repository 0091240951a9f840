"""The samples as a body sees them under one scaling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from provenet.core.proof import Precision
from provenet.fit.search.body import Body
from provenet.fit.search.scaling import Scaling
from provenet.fit.search.shape_penalty import ShapePenalty, shape_penalty
from provenet.fit.search.task import Samples, Task
from provenet.numerics.array_types import Floats

_ROUNDOFF = {"float64": 2.0**-53, "float32-io": 2.0**-53, "float32": 2.0**-24}


def band(samples: Samples, side: str | None) -> tuple[Floats, Floats]:
    """The middle of the values that are allowed, and half of their range."""
    if side is None:
        return samples.values, samples.allowed
    return samples.values + samples.allowed / (2 if side == "above" else -2), samples.allowed / 2


@dataclass(frozen=True, eq=False)
class Pool:
    """Errors are shares of what is allowed: `units` times the distance from `targets`. The last axis runs over points."""

    scaling: Scaling
    features: Floats
    targets: Floats
    units: Floats
    shapes: ShapePenalty | None
    precision: Precision

    @classmethod
    def of(cls, task: Task, samples: Samples, scaling: Scaling, misshapen: Floats | None = None) -> "Pool":
        features = scaling.features(samples.points)
        targets, units = scaling.band(*band(samples, task.side))
        shapes = None
        if any(task.box.lower[shape.input] < task.box.upper[shape.input] for shape in task.shapes):
            places, near = features, units
            if misshapen is not None and len(misshapen):
                more = scaling.features(misshapen)
                nearest = [np.argmin(((features - each[:, None]) ** 2).sum(axis=0)) for each in more.T]
                places, near = np.hstack([features, more]), np.hstack([units, units[:, nearest]])
            shapes = shape_penalty(task.shapes, scaling, places, near)
        return cls(scaling, features, targets, units, shapes, task.precision)

    def __len__(self) -> int:
        return self.features.shape[1]

    @cached_property
    def rounding_matters(self) -> bool:
        offsets = [axis.offset for axis in (*self.scaling.inputs, *self.scaling.outputs)]
        return self.precision != "float64" or float(self.units.max()) * (1 + max(offsets)) > 1e10

    def take(self, rows: NDArray[np.int64]) -> tuple[Floats, Floats, Floats]:
        return self.features.take(rows, axis=1), self.targets.take(rows, axis=1), self.units.take(rows, axis=1)

    def errors(self, body: Body) -> Floats:
        """The largest over the outputs, at each point."""
        errors = abs(body(self.features) - self.targets) * self.units
        return errors[0] if len(errors) == 1 else errors.max(axis=0)

    def rounding(self, body: Body, rows: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """An estimate of what a proof charges for rounding at some points, and its slope by each weight's magnitude.

        A sum of n terms errs by n roundoffs of each, an activation by three more, and the Jacobian carries that to
        the output. Folding a scaling into a layer adds terms as large as the scaling's offset.
        """
        features, _, units = self.take(rows)
        starts, sources, _ = body.wiring
        terms = np.diff(starts)
        slopes = abs(body.jacobian(features, units, body.weights))
        charges = slopes * (np.repeat(terms, terms) + 3.0)[:, None, None]
        for index, axis in enumerate(self.scaling.inputs):
            edges = np.flatnonzero(sources == index + 1)
            neurons = np.searchsorted(starts, edges, side="right") - 1
            by_sum = slopes[edges] / np.maximum(abs(features[index]), 1e-300)
            charges[edges] += by_sum * (axis.offset * (2.0 * terms[neurons] + 2))[:, None, None]
        offsets = np.array([axis.offset for axis in self.scaling.outputs]) * (terms[-len(units) :] + 2)
        total = np.tensordot(abs(body.weights), charges, 1) + offsets[:, None] * units
        roundoff = _ROUNDOFF[self.precision]
        total *= roundoff
        if self.precision == "float32-io":
            total += 2.0**-24 * units * np.array([[(axis.offset + 1) / 2**axis.roots] for axis in self.scaling.outputs])
        # The slope is that of a mean which leans to the largest charges.
        leaning = (total / max(total.max(), 1e-300)) ** 4
        return total.max(axis=0), roundoff * np.tensordot(charges, leaning, 2) / max(leaning.sum(), 1)
