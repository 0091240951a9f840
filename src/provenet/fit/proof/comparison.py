"""A network beside the function that it fits: proved margins on cells, and measured errors at points."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from provenet.analyze.bounds.network_models import NetworkModels, batch_for, batch_of_width, network_models
from provenet.core.threads import available_cores, share_out
from provenet.fit.proof.equation import Equation
from provenet.fit.proof.graph_models import GraphRounding, graph_models
from provenet.fit.proof.margin import Margin
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.radicals import SquaredMargins
from provenet.fit.proof.region import Placement, Region
from provenet.fit.proof.rounding import RoundingErrors
from provenet.fit.proof.well_posed import equations_of
from provenet.fit.sampling import values_at
from provenet.formula.cases import greatest_by_balls, without_decided_cases
from provenet.formula.taylor_models import FormulaModels
from provenet.graph.graph import Graph
from provenet.network import Network
from provenet.numerics.array_types import Floats, Marks
from provenet.numerics.spans import Spans
from provenet.numerics.taylor.basis import weighted
from provenet.numerics.taylor.composition import either
from provenet.numerics.taylor.model import TaylorModel, capped, centre_and_radius, outward

# The cells of one step, in batches that threads share. It must not depend on their number.
_BATCHES = 8


class Goal(NamedTuple):
    """|network - f| <= `absolute` + `relative` |f| for each output. A side is kept by `clearance` times that."""

    absolute: Floats
    relative: Floats
    clearance: float = 0.0


class Cells(NamedTuple):
    """What was proved on a batch of cells. All but the last two fields have the shape (outputs, cells).

    Where the goal is `met`, `upper` bounds the error, `rounding` its part in that, and `size` the network. For an
    explicit formula they do so in any case. `scores` rate the sides for cutting, and `suspects` are points, a few for
    each cell, at which the goal is nearest to failing.
    """

    met: Marks
    upper: Floats
    rounding: Floats
    size: Floats
    scores: Floats
    suspects: Floats


class Measured(NamedTuple):
    """In plain floats, with a column for each output: f, network - f, and the bound on the rounding."""

    values: Floats
    errors: Floats
    rounding: Floats


class Comparison:
    """Make it under `working_precision`, and silence NumPy's warnings."""

    def __init__(
        self, problem: Problem, network: Network | Graph, rounding: RoundingErrors | GraphRounding | None = None
    ) -> None:
        self.problem, self.network, self.region = problem, network, Region(problem.where)
        if isinstance(network, Graph):
            self._models, self._each = partial(graph_models, network), batch_of_width(network.inputs, network.widest)
        else:
            self._models, self._each = partial(network_models, network), batch_for(network)
            rounding = rounding or (RoundingErrors(network, problem.precision) if problem.precision else None)
        self.rounding, self.batch = rounding, _BATCHES * self._each
        if problem.unknowns is None:
            conditions = problem.formula.conditions if problem.where else ()
            real = {each.expression for each in conditions if each.needs == "nonnegative" and each.guard is None}
            # At a face of the box, floats could not tell that a case is never met.
            outputs = [without_decided_cases(each, problem.box, greatest_by_balls) for each in problem.formula.outputs]
            self._f = FormulaModels(outputs, real)
            self._squared = [
                SquaredMargins.of(f, network, index, real) if isinstance(network, Network) else None
                for index, f in enumerate(outputs)
            ]
        self._equation = None if problem.unknowns is None else equations_of(problem)

    def measure(self, points: Floats) -> Measured:
        if isinstance(self.network, Graph):
            computed = self.network(points)
        else:
            computed = reduce(lambda x, layer: layer.apply(x), self.network.layers, points)
        values = np.full(computed.shape, np.nan)
        if isinstance(self._equation, Equation):
            values[:, 0] = self._equation.roots_near(points, computed[:, 0])
        if (missing := np.isnan(values).any(axis=1)).any():
            values[missing] = values_at(self.problem, points[missing])
        rounding = self.rounding.near(points).T if self.rounding else np.zeros_like(values)
        return Measured(values, computed - values, rounding)

    def least_error(self, point: Floats) -> float:
        """A proved lower bound on the exact network's largest error at a point. It is 0 outside the domain."""
        if not self.region.surely_holds_at(point):
            return 0.0
        models = self._models(point[None], point[None], 1)
        inputs, outputs = models.inputs.rows(), models.outputs.rows()
        if self._equation is None:
            values = self._f(inputs)
        else:
            roots, errors, _ = (each.T for each in self.measure(point[None]))
            reach = 2.0**-20 * np.abs(errors).max() + 2.0**-40 * np.abs(roots)
            spans = (Spans(roots, roots), *(Spans(end, end) for end in (roots - reach, roots + reach)))
            centre, *ends = (TaylorModel.of_spans(span, models.inputs.basis).rows() for span in spans)
            margins = self._equation.margins(inputs, centre, list(zip(*ends, strict=True)))
            if not all((m.valid & (m.model.range.low > 0) | m.evident).all() for pair in margins for m in pair):
                return 0.0
            values = list(map(either, *ends))
        return float(np.nan_to_num([abs((y - f).range).low for y, f in zip(outputs, values, strict=True)]).max())

    def on_cells(self, lower: Floats, upper: Floats, goal: Goal) -> Cells:
        """Cells outside the domain meet any goal."""
        starts, found = range(0, len(lower), self._each), dict[int, Cells]()

        def work(start: int) -> None:
            with np.errstate(all="ignore"):
                rows = slice(start, start + self._each)
                found[start] = self._on_batch(lower[rows], upper[rows], goal)

        share_out(starts, lambda: work, available_cores())
        fields = zip(*(found[start] for start in starts), strict=True)
        return Cells(*map(np.concatenate, fields, (1, 1, 1, 1, 0, 1)))

    def _on_batch(self, lower: Floats, upper: Floats, goal: Goal) -> Cells:
        placement, shape = self.region.place(lower, upper), (self.network.outputs, len(lower))
        inside = np.flatnonzero(~placement.outside)
        errors, rounding, size = np.zeros((3, *shape))
        result = Cells(np.ones(shape, bool), errors, rounding, size, np.zeros(lower.shape), np.stack([lower, upper]))
        if len(inside):
            walls = [wall[inside] for wall in placement.walls]
            placement = Placement(placement.outside[inside], walls, placement.shares[:, inside])
            found = self._inside(lower[inside], upper[inside], goal, placement)
            for whole, part in zip(result[:4], found, strict=False):
                whole[:, inside] = part
            result.scores[inside], result.suspects[:, inside] = found.scores, found.suspects
        return result

    def _inside(self, lower: Floats, upper: Floats, goal: Goal, placement: Placement) -> Cells:
        models = self._models(lower, upper)
        rounding = self.rounding.on_cells(models) if self.rounding else np.zeros(models.outputs.remainder.shape)
        size = outward(abs(models.outputs.range).high + rounding)
        if self._equation is None:
            values = self._f(models.inputs.rows())
            pairs, allowed = self._explicit_margins(models, values, rounding, goal)
            squared = self._squared_margins(models, values, rounding, goal)
        else:
            pairs = self._equation.margins(
                models.inputs.rows(), models.outputs.rows(), self._limits(models, rounding, goal)
            )
            squared = {}
            allowed = np.stack([root_error(goal.absolute[:, None], goal.relative[:, None], size)] * 2, axis=1)
        met, errors, scores = np.ones(size.shape, bool), np.zeros(size.shape), np.zeros(lower.T.shape)
        places, worst = np.zeros((2, *lower.shape)), np.full((2, len(lower)), np.inf)
        for output, side in np.ndindex(len(pairs), 2):
            model, valid, evident = pairs[output][side]
            bound, place = placement.least(model)
            holds, error = (bound > 0) & valid | evident, allowed[output, side]
            error = error if self._equation else np.nextafter(error - bound, np.inf)
            if output in squared:
                model, valid, _ = squared[output][side]
                bound, place = placement.least(model)
                by_squares = (bound > 0) & valid
                holds, error = holds | by_squares, np.where(by_squares, np.fmin(error, allowed[output, side]), error)
            met[output] &= holds
            errors[output] = np.maximum(errors[output], error)
            blame = _blame(model, bound, rounding[output] * (self._equation is None), models, placement)
            scores += np.where(holds, 0.0, np.nan_to_num(blame / blame.sum(axis=0)))
            worse = ~holds & ~((share := bound / np.abs(model.size)) >= worst[side])
            places[side, worse], worst[side, worse] = place[worse], share[worse]
        centre, radius = centre_and_radius(lower, upper)
        return Cells(met, errors, rounding, size, scores.T, np.clip(centre + radius * places, lower, upper))

    def _explicit_margins(
        self, models: NetworkModels, values: list[TaylorModel], rounding: Floats, goal: Goal
    ) -> tuple[list[list[Margin]], Floats]:
        """For each output: how much higher the network may be, and how much lower. Also the most that is allowed."""
        pairs, allowed = [], np.zeros((len(rounding), 2, rounding.shape[1]))
        for output, (f, y) in enumerate(zip(values, models.outputs.rows(), strict=True)):
            absolute, relative, difference, pair = goal.absolute[output], goal.relative[output], f - y, []
            for index, side in enumerate(("below", "above")):
                room = (-difference if index else difference) - rounding[output]
                if self.problem.side == side:
                    pair.append(Margin(room - _clearance(goal, output, y)))
                else:
                    pair.append(Margin((room + f.scaled(relative * _sign(f)) if relative else room) + absolute))
                    allowed[output, index] = outward(absolute + relative * abs(f.range).high) if relative else absolute
            pairs.append(pair)
        return pairs, allowed

    def _squared_margins(
        self, models: NetworkModels, values: list[TaylorModel], rounding: Floats, goal: Goal
    ) -> dict[int, list[Margin]]:
        """A second way to the same pair of claims, for the outputs that have one."""
        room = np.nextafter(goal.absolute[:, None] - rounding, -np.inf)
        return {
            output: margins(models, values[output], models.outputs[output], room[output], goal.relative[output])
            for output, margins in enumerate(self._squared)
            if margins and not self.problem.side
        }

    def _limits(self, models: NetworkModels, rounding: Floats, goal: Goal) -> list[list[TaylorModel]]:
        """For each output, the least and the greatest value that f may have."""
        limits = []
        for output, y in enumerate(models.outputs.rows()):
            absolute, relative, pair = goal.absolute[output], goal.relative[output], []
            for direction, side in ((-1, "below"), (1, "above")):
                limit = y - direction * rounding[output]
                if self.problem.side == side:
                    pair.append(limit - direction * _clearance(goal, output, y))
                else:
                    pair.append((limit + direction * absolute).scaled(1 / (1 - direction * relative * _sign(y))))
            limits.append(pair)
        return limits


def root_error(absolute: Floats, relative: Floats, size: Floats) -> Floats:
    """If |y - f| <= absolute + relative |f| and |y| <= size, then |y - f| is at most this."""
    return np.where(relative > 0, outward((absolute + relative * size) / (1 - relative)), absolute)


def _clearance(goal: Goal, output: int, y: TaylorModel) -> Floats:
    return goal.clearance * (goal.absolute[output] + goal.relative[output] * abs(y.range).low)


def _blame(margin: TaylorModel, bound: Floats, rounding: Floats, models: NetworkModels, placement: Placement) -> Floats:
    """What cutting across each variable may gain: in the remainder, the range, the rounding and the domain."""
    basis = margin.basis
    curved = weighted(basis.exponents.T * (basis.degrees > 1) / np.maximum(basis.degrees, 1), margin.magnitudes)
    blame = margin.blame + 0.05 * capped(curved) + 0.1 * capped(rounding) * models.shares
    return np.asarray(blame + 0.3 * capped(np.abs(bound)) * placement.shares)


def _sign(model: TaylorModel) -> Floats:
    """s f <= |f| for s = -1, 0 and 1 alike, so the choice of s needs no proof."""
    return np.asarray(1.0 * (model.range.low > 0) - 1.0 * (model.range.high < 0))
