"""One equation g(x, y) = 0: that it has exactly one root y for each x, and on which side of a function that lies."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from provenet.core.box import Box
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import DomainError
from provenet.fit.proof.margin import Margin
from provenet.fit.proof.partition import Judgement, Partition, Stuck, cut_points, scattered
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.region import Region
from provenet.fit.proof.signs import point_of, shortfall
from provenet.formula.batched import BatchedFormula
from provenet.formula.cases import greatest_by_balls, without_decided_cases
from provenet.formula.derivative import NotDifferentiable, derivative
from provenet.formula.domain import describe_point
from provenet.formula.expression import ONE, Expr, add, nodes, number, substitute, variable
from provenet.formula.sampling import sample
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact
from provenet.numerics.spans import ULPS
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel
from provenet.operators.table import FUNCTIONS

_BATCH, _FEW_CELLS, _CELLS, _GRID = 256, 3000, 200_000, 1000
_NEWTON_STEPS = 4


class Equation:
    """Make it under `working_precision`. The sign of g is chosen so that it rises through its root."""

    def __init__(self, problem: Problem) -> None:
        assert problem.unknowns is not None
        self._problem, self._axis, self._name = problem, len(problem.box), problem.unknowns.names[0]
        self._ends = problem.unknowns.lower[0], problem.unknowns.upper[0]
        g, point = problem.formula.outputs[0], point_of(problem.where, problem.box, NEVER)
        assert point is not None
        at_low, at_high = sample([g], np.array([[*point, end] for end in self._ends]))[:, 0]
        self.sign = -1 if at_low > 0 or at_high < 0 else 1
        self._g = -g if self.sign < 0 else g
        self._models = FormulaModels([self._g])

    def margins(
        self, inputs: Sequence[TaylorModel], centre: Sequence[TaylorModel], limits: Sequence[Sequence[TaylorModel]]
    ) -> list[list[Margin]]:
        """That the root lies between the two `limits`: g is negative left of it in its range, and positive right."""
        (least, most), (low, high) = limits[0], self._ends
        (below,), (above,) = self._models([*inputs, least]), self._models([*inputs, most])
        return [
            [
                Margin(-below, valid=least.range.high <= high, evident=least.range.high <= low),
                Margin(above, valid=most.range.low >= low, evident=most.range.low >= high),
            ]
        ]

    def roots_near(self, points: Floats, guesses: Floats) -> Floats:
        """In plain floats, by a few of Newton's steps. It is NaN where those do not settle."""
        y, (low, high) = guesses, self._ends
        for _ in range(_NEWTON_STEPS):
            y = np.clip(y, low, high)
            nudge = 1e-7 * np.abs(y) + 1e-12 * (high - low)
            rows = np.column_stack([np.vstack([points, points]), np.append(y, y + nudge)])
            here, ahead = sample([self._g], rows).reshape(2, -1)
            y = y - (step := here * nudge / (ahead - here))
        return np.where((np.abs(step) <= 1e-12 * np.abs(y)) & (low <= y) & (y <= high), y, np.nan)

    def require_one_root(self, deadline: Deadline) -> tuple[str, ...]:
        """g <= 0 at the lower end and g >= 0 at the upper one, and g rises strictly wherever it may be zero."""
        box, where = self._problem.box, self._problem.where
        points = scattered(box, 64)
        self._refuse_any(points[Region(where).holds_at(points)])
        at_low, at_high = (self._at(end) for end in self._ends)
        for expression in (-at_low, at_high):
            if found := shortfall(expression, box, where, deadline):
                raise self._doubt(found.point, "the two sides of the equation do not cross between the ends")
        try:
            with suppress(Stuck):
                return self._require_rising(deadline, _FEW_CELLS)
            if self._is_analytic_and_monotone(add([(ONE, at_high), (-ONE, at_low)]), deadline):
                return ()
            return self._require_rising(deadline, _CELLS)
        except Stuck as stuck:
            near = f"{self._name} = {stuck.points[0, -1]:.6g}"
            raise self._doubt(stuck.points[0, :-1], f"the two sides touch, jump or have a kink near {near}") from None

    def _at(self, end: float) -> Expr:
        box = self._problem.box
        face = Box((*box.lower, end), (*box.upper, end), self._problem.variables.names)
        try:
            g = without_decided_cases(self._g, face, greatest_by_balls)
            return substitute(g, [*map(variable, range(self._axis)), number(exact(end))])
        except ZeroDivisionError:
            raise DomainError(f"the equation divides by zero at {self._name} = {end:g}; move that end") from None

    @cached_property
    def _slope(self) -> Expr | None:
        try:
            return derivative(self._g, self._axis, self._problem.variables)
        except NotDifferentiable:
            return None

    def _require_rising(self, deadline: Deadline, most: int) -> tuple[str, ...]:
        box, region = self._problem.variables, Region(self._problem.where)
        models = FormulaModels([self._g] if self._slope is None else [self._g, self._slope])
        quotients = BatchedFormula(self._g) if self._slope is None else None

        def judge(lower: Floats, upper: Floats) -> Judgement:
            placement = region.place(lower, upper)
            g, *slope = models(TaylorModel.of_cells(lower, upper, basis_for(len(box), 2)).rows())
            least = slope[0].range.low if quotients is None else quotients.gradients(lower, upper).low[:, -1]
            closed = placement.outside | (abs(g.range).low > 0) | (least > 0)
            points = cut_points(lower, upper)[~closed, :-1]
            points = points[region.holds_at(points)]
            self._refuse_any(points[:: 1 + len(points) // 8])
            return Judgement(closed, sum((each.shares for each in slope), g.shares).T, least)

        Partition(box).refine(judge, _BATCH, deadline, "Proving that the root is unique", most)
        trusts = quotients is not None and quotients.trusts_library
        return (f"NumPy and SciPy compute the equation's functions and powers to within {ULPS} ulps",) * trusts

    def _is_analytic_and_monotone(self, rise: Expr, deadline: Deadline) -> bool:
        """Such a function is constant or strictly monotone, even if its slope has zeros, as that of y^3."""
        for node in nodes(self._g):
            if self._axis in node.variables and node.kind not in ("variable", "sum", "product"):
                if node.kind in ("max", "where") or (node.kind == "power" and node.args[0].kind != "variable"):
                    return False
                if node.kind != "power" and FUNCTIONS[node.kind].smoothness < np.inf:
                    return False
                if node.kind == "power" and self._ends[0] < 0:
                    return False
        problem = self._problem
        return (
            self._slope is not None
            and not shortfall(rise, problem.box, problem.where, deadline, strictly=True)
            and not shortfall(self._slope, problem.variables, problem.where, deadline)
        )

    def _refuse_any(self, points: Floats) -> None:
        """Raise at a point where a grid of values shows no root, or several."""
        low, high = self._ends
        grid = np.linspace(low, high, _GRID)
        grid = np.union1d(grid, np.geomspace(low, high, _GRID)) if low > 0 or high < 0 else grid
        rows = np.column_stack([points.repeat(len(grid), axis=0), np.tile(grid, len(points))])
        for point, values in zip(points, sample([self._g], rows).reshape(-1, len(grid)), strict=True):
            # Values that are lost in rounding have no sign.
            size = np.nan_to_num(np.abs(values), posinf=0.0)
            clear = np.flatnonzero(size > 1e-11 * np.median(size))
            crossings = np.flatnonzero(np.diff(np.sign(values[clear])))
            if len(crossings) > 1:
                roots = ", ".join([f"{(grid[clear[k]] + grid[clear[k + 1]]) / 2:.3g}" for k in crossings[:3]])
                raise self._error(point, "several roots", f", near {roots}; narrow the range in `solve=` to one")
            if not len(crossings) and len(clear) == len(grid):
                raise self._error(point, "no root", "; widen the range in `solve=`, or narrow those of the inputs")

    def _doubt(self, point: Floats, cause: str) -> DomainError:
        self._refuse_any(point[None])
        advice = "choose a range in `solve=` that has the root inside, and nothing else"
        return self._error(point, "no proved single root", f": {cause}; {advice}")

    def _error(self, point: Floats, count: str, rest: str) -> DomainError:
        place = describe_point(dict(enumerate(point.tolist())), self._problem.box)
        return DomainError(f"at {place}, the equation has {count} with {self._problem.unknowns}{rest}")
