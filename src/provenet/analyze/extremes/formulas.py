"""The ends of a formula's outputs: intervals, the mean value form, and faces where it is monotone (Hansen 1980).

Taylor models take the boxes that these leave open, since they see terms cancel to a high order.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.bounds.domains import Domains
from provenet.analyze.extremes.ends import Bounded, Ends, samples
from provenet.analyze.extremes.halving import halve_boxes
from provenet.core.deadline import Deadline
from provenet.formula.batched import BatchedFormula
from provenet.formula.expression import Expr
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats
from provenet.numerics.branch_and_bound import Parts
from provenet.numerics.spans import Spans
from provenet.numerics.taylor import ranges
from provenet.numerics.taylor.basis import basis_for, weighted
from provenet.numerics.taylor.model import TaylorModel, capped, centre_and_radius

# Without a gap, each end is found to this share of its output's range.
_SHARE = 1e-6
_SAMPLES, _VALUES_AT_ONCE = 2048, 2**21
_MOST_FOR_TAYLOR, _TAYLOR_BATCH = 7, 256


class FormulaFunction:
    """Make it under `working_precision`."""

    rounds = False

    def __init__(self, outputs: Sequence[Expr], variables: int) -> None:
        self._formulas = [BatchedFormula(output) for output in outputs]
        self.trusts_library = any(each.trusts_library for each in self._formulas)
        self._models = [FormulaModels([output]) for output in outputs] if variables <= _MOST_FOR_TAYLOR else []
        most = _TAYLOR_BATCH if self._models else 16 * _TAYLOR_BATCH
        self.batch = int(np.clip(_VALUES_AT_ONCE // sum(each.cost for each in self._formulas), 16, most))

    def __call__(self, points: Floats) -> Floats:
        """On a jump, floats could not tell which side counts."""
        return self.at_most(points)

    def at_most(self, points: Floats) -> Floats:
        return -np.roll(self.at_least(points), len(self._formulas), axis=1)

    def at_least(self, points: Floats) -> Floats:
        spans = [formula.values(points, points) for formula in self._formulas]
        return np.stack([*(each.low for each in spans), *(-each.high for each in spans)], axis=1)

    def on_boxes(
        self, parts: Parts, box_of: NDArray[np.intp], end_of: NDArray[np.intp], enough: Floats, deadline: Deadline
    ) -> Bounded:
        lower, upper, bound = parts["lower"][box_of], parts["upper"][box_of], np.empty(len(box_of))
        points, slopes = np.empty((2, *lower.shape))
        negated, output_of = np.divmod(end_of, len(self._formulas))
        for output in np.unique(output_of):
            deadline.check()
            own = output_of == output
            found = _on_boxes(self._formulas[output], negated[own] == 1, lower[own], upper[own])
            bound[own], lower[own], upper[own], points[own], slopes[own] = found
            if self._models and len(left := np.flatnonzero(own & ~(bound >= enough))):
                found = _by_taylor(self._models[output], 1.0 - 2 * negated[left], lower[left], upper[left])
                better = np.isfinite(found[0]) & ~(bound[left] >= found[0])
                bound[left[better]], points[left[better]], slopes[left[better]] = (each[better] for each in found)
        return Bounded(bound, lower, upper, np.full(len(bound), np.inf), points, slopes, {})


def formula_ends(
    function: FormulaFunction, gap: float | None, threads: int, outer: Domains, inner: Domains, deadline: Deadline
) -> tuple[Ends, int]:
    """With them comes the number of boxes that were bounded."""
    ends = Ends(function, inner, gap, _SHARE)
    ends.offer(samples(inner, _SAMPLES))
    every = np.arange(len(ends))
    whole = function.on_boxes({"lower": outer.lower, "upper": outer.upper}, 0 * every, every, ends.enough, Deadline())
    ends.bound = np.fmax(whole.bound, -np.inf)
    return ends, halve_boxes(ends, outer, deadline, threads, {})


def _on_boxes(formula: BatchedFormula, negated: NDArray[np.bool_], lower: Floats, upper: Floats) -> tuple[Floats, ...]:
    """The bound, the face that holds the minimum, the point of the expansion, and the size of the slopes."""

    def least(low: Floats, high: Floats) -> Floats:
        span = formula.values(low, high)
        return np.where(negated, -span.high, span.low)

    found, flip = formula.gradients(lower, upper), negated[:, None]
    falls, rises = np.where(flip, -found.high, found.low), np.where(flip, -found.low, found.high)
    upper = np.where(falls >= 0, lower, upper)
    lower = np.where(rises <= 0, upper, lower)
    # Around this point the mean value form is highest (Baumann 1988).
    point = (rises * lower - falls * upper) / (rises - falls)
    point = np.clip(np.where(np.isfinite(point), point, lower / 2 + upper / 2), lower, upper)
    change = Spans(falls, rises) * (Spans(lower, upper) - Spans(point, point))
    terms = [least(point, point), *np.where(lower < upper, change.low, 0.0).T]
    mean_value = reduce(add, (Spans(term, term) for term in terms)).low
    slopes = np.where(lower < upper, rises - falls, 0.0)
    return np.fmax(mean_value, least(lower, upper)), lower, upper, point, slopes


def _by_taylor(models: FormulaModels, signs: Floats, lower: Floats, upper: Floats) -> tuple[Floats, ...]:
    """The bound, a point near the least value, and what halving each side may gain for its length."""
    (model,) = models(TaylorModel.of_cells(lower, upper, basis := basis_for(lower.shape[1])).rows())
    bound, place = ranges.least(TaylorModel(basis, signs * model.coefficients, model.remainder, model.blame))
    centre, radius = centre_and_radius(lower, upper)
    gains = model.blame + 0.05 * capped(weighted(1.0 * basis.exponents.T * (basis.degrees > 1), model.magnitudes))
    return bound, centre + radius * place, np.where(radius > 0, gains.T / radius, 0.0)
