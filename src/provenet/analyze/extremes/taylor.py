"""Taylor models for the boxes that a function's own bounds leave open. They see terms cancel to a high order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.extremes.ends import Bounded, Function
from provenet.core.deadline import Deadline
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts
from provenet.numerics.taylor.basis import weighted
from provenet.numerics.taylor.model import TaylorModel, capped, centre_and_radius
from provenet.numerics.taylor.ranges import least

# From the corners of boxes, a model of shape (outputs, boxes).
Models = Callable[[Floats, Floats], TaylorModel]
_BATCH = 256


class WithTaylorModels:
    def __init__(self, function: Function, models: Models) -> None:
        self._function, self._models, self.batch = function, models, min(function.batch, _BATCH)
        self.rounds, self.at_most, self.at_least = function.rounds, function.at_most, function.at_least

    def __call__(self, points: Floats) -> Floats:
        return self._function(points)

    def on_boxes(
        self, parts: Parts, box_of: NDArray[np.intp], end_of: NDArray[np.intp], enough: Floats, deadline: Deadline
    ) -> Bounded:
        found = self._function.on_boxes(parts, box_of, end_of, enough, deadline)
        if not len(left := np.flatnonzero(~(found.bound >= enough) & (found.lower <= found.upper).all(axis=1))):
            return found
        deadline.check()
        lower, upper = found.lower[left], found.upper[left]
        models, cells = self._models(lower, upper), np.arange(len(left))
        negated, output = np.divmod(end_of[left], len(models.remainder))
        coefficients = models.coefficients[:, output, cells] * (1 - 2 * negated)
        model = TaylorModel(models.basis, coefficients, models.remainder[output, cells], models.blame[:, output, cells])
        bound, place = least(model)
        better = np.isfinite(bound) & ~(found.bound[left] >= bound)
        centre, radius = centre_and_radius(lower, upper)
        curved = weighted((model.basis.exponents * (model.basis.degrees > 1)[:, None]).T * 1.0, model.magnitudes)
        slopes = np.where(radius > 0, (model.blame + 0.05 * capped(curved)).T / radius, 0.0)
        chosen = left[better]
        found.bound[chosen] = np.fmax(found.bound[chosen], np.minimum(bound[better], found.rest[chosen]))
        found.points[chosen], found.slopes[chosen] = (centre + radius * place)[better], slopes[better]
        return found
