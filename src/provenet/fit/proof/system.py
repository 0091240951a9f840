"""Several equations g(x, y) = 0 in as many unknowns, by Krawczyk's test (Krawczyk 1969, Moore 1977).

With any matrix C and a function c(x), C g(x, y) = C g(x, c) + A (y - c), where each row of A is C times slopes of g
between c and y. If on each face of a box the matching entry of that points outward, the box holds a root, by the
theorem of Poincaré and Miranda. Then every such A is diagonally dominant, so it holds no other.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from provenet.core.deadline import Deadline
from provenet.core.errors import DomainError
from provenet.fit.proof.margin import Margin
from provenet.fit.proof.partition import Judgement, Partition, Stuck, cut_points
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.region import Region
from provenet.fit.roots import roots_at
from provenet.formula.derivative import NotDifferentiable, derivative
from provenet.formula.domain import describe_point
from provenet.formula.sampling import sample
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.branch_and_bound import BranchAndBound, Parts, halve
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.composition import either
from provenet.numerics.taylor.model import TaylorModel

_BATCH, _CELLS, _EXCLUSIONS, _DEEPEST = 256, 100_000, 2_000_000, 200
# The sizes of the boxes that are tried around a root, as shares of the way to the ends of its ranges.
_REACHES = (1.0, 0.5, 0.2, 0.05, 0.01)


class System:
    """Make it under `working_precision`."""

    def __init__(self, problem: Problem) -> None:
        assert problem.unknowns is not None
        self._problem, self._unknowns, self._count = problem, problem.unknowns, len(problem.unknowns)
        self._low, self._high = np.array(problem.unknowns.lower), np.array(problem.unknowns.upper)
        axes = range(len(problem.box), len(problem.variables))
        try:
            self._slopes = [derivative(g, axis, problem.variables) for g in problem.formula.outputs for axis in axes]
        except NotDifferentiable:
            raise DomainError("several equations must be smooth in the unknowns on all of their ranges") from None
        self._values, self._jacobian = FormulaModels(problem.formula.outputs), FormulaModels(self._slopes)

    def margins(
        self, inputs: Sequence[TaylorModel], centre: Sequence[TaylorModel], limits: Sequence[Sequence[TaylorModel]]
    ) -> list[list[Margin]]:
        """That a root lies between the two `limits` of each unknown. `centre` is any function near it."""
        hulls = [either(either(least, most), y) for (least, most), y in zip(limits, centre, strict=True)]
        valid = np.all([(most - least).range.low > 0 for least, most in limits], axis=0)
        for hull, low, high in zip(hulls, self._low, self._high, strict=True):
            valid &= (hull.range.low >= low) & (hull.range.high <= high)
        return self._faces(inputs, centre, limits, hulls, valid)

    def _faces(
        self,
        inputs: Sequence[TaylorModel],
        centre: Sequence[TaylorModel],
        limits: Sequence[Sequence[TaylorModel]],
        hulls: Sequence[TaylorModel],
        valid: Marks | bool,
    ) -> list[list[Margin]]:
        count = self._count
        slopes, values = self._jacobian([*inputs, *hulls]), self._values([*inputs, *centre])
        middle = np.array([each.coefficients[0] for each in (*inputs, *centre)]).T
        inverse = self._inverse(middle)
        steps = [[limit - y for limit in pair] for pair, y in zip(limits, centre, strict=True)]
        margins = []
        for k in range(count):
            row = [_combined(inverse[:, k].T, slopes[j::count]) for j in range(count)]
            others = (row[j] * either(steps[j][0], steps[j][1]) for j in range(count) if j != k)
            rest = reduce(add, others, _combined(inverse[:, k].T, values))
            margins.append([Margin(-(rest + row[k] * steps[k][0]), valid), Margin(rest + row[k] * steps[k][1], valid)])
        return margins

    def require_one_root(self, deadline: Deadline) -> tuple[str, ...]:
        """Each cell of the inputs gets a box with exactly one root, and the rest of the ranges has none."""
        problem, region, found = self._problem, Region(self._problem.where), list[Parts]()

        def judge(lower: Floats, upper: Floats) -> Judgement:
            placement, points = region.place(lower, upper), cut_points(lower, upper)
            roots = roots_at(problem.formula.outputs, points, self._unknowns)
            if (missing := np.isnan(roots[:, 0]) & region.holds_at(points)).any():
                raise self._error(points[missing][0], "no root was found", "widen the ranges in `solve=`")
            low, high, scores = self._isolate(lower, upper, np.where(np.isnan(roots), self._low, roots))
            done = ~np.isnan(low[:, 0]) & ~placement.outside
            ends = [np.broadcast_to(each, low.shape) for each in (self._low, self._high)]
            cells = {
                "lower": np.hstack([lower, ends[0]]),
                "upper": np.hstack([upper, ends[1]]),
                "low": low,
                "high": high,
            }
            found.append({name: column[done] for name, column in cells.items()})
            return Judgement(done | placement.outside, scores + placement.shares.T, np.zeros(len(lower)))

        try:
            Partition(problem.box).refine(judge, _BATCH, deadline, "Proving that there is a root", _CELLS)
        except Stuck as stuck:
            advice = "it may be double, or lie at an end of the ranges in `solve=`"
            raise self._error(stuck.points[0], "the root could not be isolated", advice) from None
        self._exclude({name: np.concatenate([each[name] for each in found]) for name in found[0]}, region, deadline)
        return ()

    def _isolate(self, lower: Floats, upper: Floats, roots: Floats) -> tuple[Floats, Floats, Floats]:
        """The corners of the largest box tried that holds exactly one root for each point of a cell, or NaN."""
        basis = basis_for(lower.shape[1], 2)
        inputs = TaylorModel.of_cells(lower, upper, basis).rows()
        least, most, scores = np.full(roots.shape, np.nan), np.full(roots.shape, np.nan), np.zeros(lower.T.shape)

        def constant(low: Floats, high: Floats) -> list[TaylorModel]:
            return TaylorModel.of_spans(Spans(low.T, high.T), basis).rows()

        room = np.minimum(roots - self._low, self._high - roots)
        for reach in _REACHES:
            low, high = np.maximum(roots - reach * room, self._low), np.minimum(roots + reach * room, self._high)
            limits = list(zip(constant(low, low), constant(high, high), strict=True))
            faces = self._faces(inputs, constant(roots, roots), limits, constant(low, high), True)
            models = [margin.model for pair in faces for margin in pair]
            new = np.all([model.range.low > 0 for model in models], axis=0) & (low < high).all(axis=1)
            new &= np.isnan(least[:, 0])
            least[new], most[new], scores = low[new], high[new], scores + sum(model.shares for model in models)
        return least, most, scores.T

    def _exclude(self, parts: Parts, region: Region, deadline: Deadline) -> None:
        """There is no root outside the boxes from "low" to "high"."""
        search, inputs, count = BranchAndBound(parts), len(self._problem.box), self._count
        widths = np.subtract(self._problem.variables.upper, self._problem.variables.lower)

        def step(parts: Parts) -> Parts:
            lower, upper = parts["lower"], parts["upper"]
            closed = ((lower[:, inputs:] >= parts["low"]) & (upper[:, inputs:] <= parts["high"])).all(axis=1)
            values = self._values(TaylorModel.of_cells(lower, upper, basis_for(len(widths), 2)).rows())
            inverse = self._inverse(lower / 2 + upper / 2)
            mixed = [_combined(inverse[:, k].T, values) for k in range(count)]
            closed |= np.any([abs(each.range).low > 0 for each in (*values, *mixed)], axis=0)
            closed |= region.place(lower, upper).outside
            parts["depth"] = parts["depth"] + 1
            parts["priority"] = -1.0 * parts["depth"]
            if (deep := ~closed & ((parts["depth"] > _DEEPEST) | (search.examined > _EXCLUSIONS))).any():
                point = (lower / 2 + upper / 2)[deep][0]
                other = describe_point(dict(enumerate(point[inputs:].tolist())), self._unknowns)
                raise self._error(point[:inputs], f"there may be a second root, near {other}", "narrow `solve=` to one")
            scores = np.nan_to_num((upper - lower) / widths) * (0.3 + np.sum([each.shares for each in mixed], axis=0).T)
            return halve(search.close(parts, closed), scores[~closed])

        search.run(step, batch=_BATCH, deadline=deadline, status=lambda: "Proving that the root is unique")

    def _inverse(self, points: Floats) -> Floats:
        """About that of the Jacobian matrix at each point."""
        slopes = np.nan_to_num(sample(self._slopes, points), posinf=0, neginf=0).reshape(-1, self._count, self._count)
        scales = np.abs(slopes).max(axis=2, keepdims=True) + 1e-300
        return np.asarray(np.linalg.pinv(slopes / scales) / scales.swapaxes(1, 2))

    def _error(self, point: Floats, finding: str, advice: str) -> DomainError:
        place = describe_point(dict(enumerate(point.tolist())), self._problem.box)
        return DomainError(f"at {place}, {finding}, with {self._unknowns}; {advice}")


def _combined(weights: Floats, models: Sequence[TaylorModel]) -> TaylorModel:
    return reduce(add, (model.scaled(weight) for weight, model in zip(weights, models, strict=True)))
