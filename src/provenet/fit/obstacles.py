"""Requests for a formula that no network can meet. They are refused by their place, before any training."""

from collections.abc import Sequence

import numpy as np

from provenet.core.box import Box
from provenet.core.errors import DomainError, LimitError, ToleranceError
from provenet.core.printing import format_down
from provenet.core.shapes import Shape
from provenet.core.tolerance import Tolerance
from provenet.fit.proof.problem import Problem
from provenet.fit.sampling import values_at
from provenet.fit.search.task import Samples
from provenet.formula.cases import may_jump, without_decided_cases
from provenet.formula.jumps import largest_jump
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel

_LINES, _STEPS = 64, 65
# Fits seldom get nearer than this share of a function's range, or follow more swings than this along a line.
_FINEST = {"float64": 1e-9, "float32-io": 5e-8, "float32": 2e-7}
_MOST_SWINGS = 150
_FLOAT32 = np.finfo(np.float32)


def require_reachable(problem: Problem, tolerance: Tolerance, samples: Samples, outputs: Sequence[str]) -> None:
    if not len(samples.points):
        raise DomainError("the function has no finite value in floats at any point that was tried")
    if problem.precision != "float64" and abs(samples.values).max() > float(_FLOAT32.max):
        raise LimitError("the function's values are past 3e+38, the largest float32; use float64")
    smallest = float(np.finfo(float).tiny if problem.precision == "float64" else _FLOAT32.tiny)
    for name, values, absolute in zip(outputs, samples.values.T, tolerance.absolute, strict=True):
        if not absolute and values.min() < smallest and values.max() > -smallest:
            place = _place(problem.box, samples.points[abs(values).argmin()])
            raise ToleranceError(
                f"{name} is 0 or underflows near {place}, where `rtol=` alone allows no error; add `tol=`"
            )
    if problem.unknowns is None:
        jump = largest_jump(problem.formula.outputs, problem.box, tolerance.allowed, problem.where)
        if jump and jump.share * (2 if problem.side else 1) > 1:
            raise ToleranceError(jump.described(problem.box, outputs[jump.output]))
    for shape in problem.shapes:
        _require_near_shape(problem, tolerance, shape, samples.points[:_LINES], outputs[shape.output])


def require_enclosed(problem: Problem, tolerance: Tolerance, points: Floats) -> None:
    """A point at which the formula has no Taylor model would stop the proof of any network."""
    if problem.unknowns is not None:
        return
    models = FormulaModels([without_decided_cases(each, problem.box) for each in problem.formula.outputs])
    found = models(TaylorModel.of_cells(points, points, basis_for(len(problem.box), 1)).rows())
    if (unknown := ~np.isfinite([model.radius + model.size for model in found]).all(axis=0)).any():
        raise LimitError(
            f"a fit cannot enclose the formula at {_place(problem.box, points[unknown][0])}: it is too large there, "
            "or a case has no value just past its end; narrow the ranges, or write it another way"
        )
    doubts, allowed = np.array([model.remainder for model in found]).T, tolerance.allowed(values_at(problem, points))
    if any(map(may_jump, problem.formula.outputs)) and (split := (doubts > allowed).any(axis=1)).any():
        raise LimitError(
            f"the formula may jump past the tolerance within rounding of {_place(problem.box, points[split][0])}"
            "; if a range ends there, move that end inward"
        )


def require_a_chance(problem: Problem, tolerance: Tolerance, samples: Samples) -> None:
    """Refuse what is not impossible, but would all but surely end in a refusal after a long search."""
    values, allowed, box = samples.values, samples.allowed, problem.box
    if (allowed < _FINEST[problem.precision or "float64"] * np.minimum(abs(values), np.ptp(values, axis=0))).any():
        raise ToleranceError("the tolerance is too fine for a fit")
    for along, name in enumerate(box.names):
        line = np.tile(samples.points[-1], (min(len(values), 4096), 1))
        line[:, along] = np.sort(samples.points[: len(line), along])
        found = values_at(problem, line if problem.where is None else line[problem.where.holds_at(line)])
        steps = np.nan_to_num(np.diff(found, axis=0) / tolerance.allowed(found[1:]))
        for column in steps.T:
            if np.count_nonzero(np.diff(np.sign(column[abs(column) > 2]))) > _MOST_SWINGS:
                raise ToleranceError(f"the function swings too often along {name} for a fit")


def _require_near_shape(problem: Problem, tolerance: Tolerance, shape: Shape, through: Floats, name: str) -> None:
    """Along lines in the shape's input: no fall, or no bulge at a midpoint, may exceed the errors allowed around it."""
    box, along = problem.box, shape.input
    lines = np.repeat(through[:, None], _STEPS, axis=1)
    lines[..., along] = np.linspace(box.lower[along], box.upper[along], _STEPS)
    points = lines.reshape(-1, len(box))
    found = values_at(problem, points)
    if problem.where is not None:
        found[~problem.where.holds_at(points)] = np.nan
    values = shape.sign * found[:, shape.output].reshape(-1, _STEPS)
    allowed = tolerance.allowed(found)[:, shape.output].reshape(-1, _STEPS) / (2 if problem.side else 1)
    first, last = np.triu_indices(_STEPS, 1)
    if shape.order == 2:
        first, last = (ends[(first + last) % 2 == 0] for ends in (first, last))
    middle = (first + last) // 2
    if shape.order == 1:
        excess, room = values[:, first] - values[:, last], (allowed[:, first], allowed[:, last])
    else:
        excess = values[:, middle] - (values[:, first] + values[:, last]) / 2
        room = allowed[:, middle], (allowed[:, first] + allowed[:, last]) / 2
    # With a side, all the allowed error is at one of the two.
    factors = excess / (2 * np.maximum(*room) if problem.side else room[0] + room[1])
    # A shape says nothing across a gap in the domain.
    gaps = np.cumsum(~np.isfinite(values), axis=1)
    factors = np.where((gaps[:, first] == gaps[:, last]) & np.isfinite(factors), factors, 0)
    line, pair = np.unravel_index(factors.argmax(), factors.shape)
    if (factor := float(factors[line, pair])) > 1.01:
        start, end = (_place(box, lines[line, ends[pair]]) for ends in (first, last))
        raise ToleranceError(
            f"{name} is not {shape.word} in {box.names[along]} from {start} to {end}: a network that is would be off "
            f"by at least {float(format_down(factor)):g} times the tolerance"
        )


def _place(box: Box, point: Floats) -> str:
    return ", ".join(f"{name} = {x:.4g}" for name, x in zip(box.names, point, strict=True))
