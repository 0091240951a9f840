"""Whether a problem's function has exactly one real value at each point of its domain."""

from dataclasses import replace

import numpy as np

from provenet.core.box import Box
from provenet.core.deadline import NEVER, Deadline
from provenet.core.errors import DomainError
from provenet.fit.proof.equation import Equation
from provenet.fit.proof.partition import Stuck
from provenet.fit.proof.problem import Problem
from provenet.fit.proof.signs import Shortfall, point_of, shortfall
from provenet.fit.proof.system import System
from provenet.formula.domain import Condition, describe_point, require_defined
from provenet.formula.expression import Expr, call
from provenet.formula.predicate import Predicate, all_of
from provenet.formula.ranges import one_step_inside
from provenet.numerics.environment import proof_arithmetic


@proof_arithmetic()
@np.errstate(all="ignore")
def require_well_posed(problem: Problem, deadline: Deadline = NEVER) -> tuple[str, ...]:
    """Raise `DomainError` unless f has exactly one real value at each point of a domain that is not empty.

    Returns the caveats for the certificate. `prove` and `replay` rest on this, and do not repeat it. Raises `TimeUp`.
    """
    box, where, conditions = problem.variables, problem.where, problem.formula.conditions
    inner = replace(
        problem,
        box=one_step_inside(problem.box, problem.precision or "float64"),
        unknowns=problem.unknowns and one_step_inside(problem.unknowns, "float64"),
    ).variables
    caveats = require_defined(conditions if where is None else where.conditions, box, inner, deadline.watch)
    if where is not None:
        _require_a_point(where, problem.box, deadline)
        for condition in dict.fromkeys(conditions):
            caveats += _require_met(condition, where, inner if condition.needs == "nonnegative" else box, deadline)
    if problem.unknowns is not None:
        if caveats:
            raise DomainError(f"the equation must be real on all of its ranges, but only this is proved: {caveats[0]}")
        caveats = equations_of(problem).require_one_root(deadline)
    return tuple(dict.fromkeys(caveats))


def equations_of(problem: Problem) -> Equation | System:
    return Equation(problem) if len(problem.outputs) == 1 else System(problem)


def _require_a_point(where: Predicate, box: Box, deadline: Deadline) -> None:
    try:
        if point_of(where, box, deadline) is None:
            raise DomainError(f"the domain is empty: {where.text} holds nowhere on {box}")
    except Stuck:
        raise DomainError(f"no point was found at which {where.text}; the domain must have some width") from None


def _require_met(condition: Condition, where: Predicate, box: Box, deadline: Deadline) -> tuple[str, ...]:
    where = where if condition.guard is None else all_of([where, replace(condition.guard, text="")])
    strictly = condition.needs in ("nonzero", "positive")
    if condition.needs == "nonzero":
        found = _zero_of(condition.expression, box, where, deadline)
    else:
        found = shortfall(condition.expression, box, where, deadline, strictly)
    if found is None:
        return ()
    if condition.needs == "nonnegative" and not found.certain:
        return (f"the bound holds wherever {condition.source} is real",)
    place = describe_point({axis: float(found.point[axis]) for axis in range(len(box))}, box)
    verdict = f"at {place}" if found.certain else f"near {place}, or comes too close to tell"
    raise DomainError(f"{condition.source} {condition.failure} {verdict}; let `where=` or the ranges keep away from it")


def _zero_of(expression: Expr, box: Box, where: Predicate, deadline: Deadline) -> Shortfall | None:
    """The domain may have parts on both sides of a pole."""
    factors = expression.args if expression.kind == "product" else (expression,)
    found = (shortfall(call("abs", factor), box, where, deadline, strictly=True) for factor in factors)
    return next((each for each in found if each), None)
