"""Whether a formula is real and finite on its box, and if not, where."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from provenet.core.box import Box
from provenet.core.errors import DomainError
from provenet.core.progress import Progress, silent
from provenet.formula.descent import FULL_EFFORT, Descent
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr, call, number, split_scale
from provenet.formula.guards import implies, narrowed
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Interval, Unbounded

Point = dict[int, float]
Need = Literal["nonzero", "positive", "nonnegative", "never negative"]


@dataclass(frozen=True)
class Condition:
    """What the part `source` of a formula needs of `expression`, and what goes wrong otherwise.

    The proof clamps the argument of a root into its domain. Where it is "nonnegative" that needs no proof, since the
    formula has no value where the clamp acts. Where it is "never negative" the formula may have one, and it does.
    """

    expression: Expr
    needs: Need
    source: str
    failure: str
    # Inside where(...), the need arises only at the points where this holds.
    guard: Predicate | None = None
    # False where no limit can take the place of the value, as for an angle at the origin.
    may_be_limit: bool = True


class _Obstacle(NamedTuple):
    """Where a need fails or, if that is not `certain`, where its proof got stuck."""

    point: Point
    certain: bool


def require_defined(
    conditions: Sequence[Condition], box: Box, inner: Box, progress: Progress = silent
) -> tuple[str, ...]:
    """Raise `DomainError` at a pole in `box`, or at a point of `inner` where the formula is not real.

    `box` is the user's box rounded outward and `inner` lies within the user's box, so sqrt(sin(x)) on [0, pi] passes.
    Returns a caveat for each root or arcsine whose argument was neither proved to be valid nor caught outside.
    """
    caveats = []
    for condition in _distinct(conditions):
        progress(f"Checking that {condition.source} is defined")
        lenient = condition.needs == "nonnegative"
        if (obstacle := _obstacle_to(condition, inner if lenient else box)) is None:
            continue
        if lenient and not obstacle.certain:
            caveats.append(f"the bound holds wherever {condition.source} is real")
        else:
            raise _failure(condition, obstacle, box)
    return tuple(caveats)


def holds(expression: Expr, needs: Need, box: Box, guard: Predicate | None = None) -> bool:
    """Whether the need is proved to be met on all of the box, or on the part where the `guard` holds."""
    return _obstacle_to(Condition(expression, needs, "", "", guard), box) is None


def require_real_at_ends(conditions: Sequence[Condition], box: Box) -> None:
    """A short search of the ranges as they were typed, whose ends `require_defined` leaves out by one float."""
    for condition in _distinct(conditions):
        if condition.needs == "nonnegative":
            obstacle = _obstacle_to(condition, box, FULL_EFFORT // 25)
            if obstacle and obstacle.certain:
                raise _failure(condition, obstacle, box)


def require_real_at(conditions: Sequence[Condition], points: Floats, names: Sequence[str]) -> None:
    """Raise `DomainError` if sampled values at these points would rest on a clamped argument. It proves nothing.

    Nodes on a circle may have been saved with six digits, so a root's argument may fall that far below zero.
    """
    for condition in _distinct(conditions):
        if condition.needs in ("nonnegative", "never negative"):
            values = np.nan_to_num(sample([condition.expression], points)[:, 0], posinf=0.0)
            if condition.guard:
                values[~condition.guard.holds_at(points)] = 0.0
            leeway = 1e-5 * np.abs(values).max() if condition.needs == "nonnegative" else 0.0
            if values.min() < -leeway:
                worst = tuple(points[np.argmin(values)].tolist())
                place = describe_point(
                    {k: worst[k] for k in condition.expression.variables}, Box(worst, worst, tuple(names))
                )
                raise DomainError(f"{condition.source} {condition.failure}" + (place and f" (at {place})"))


def _distinct(conditions: Sequence[Condition]) -> list[Condition]:
    distinct: dict[tuple[Expr, str, Predicate | None], Condition] = {}
    for condition in conditions:
        distinct.setdefault((condition.expression, condition.needs, condition.guard), condition)
    return list(distinct.values())


def _obstacle_to(condition: Condition, box: Box, effort: int = FULL_EFFORT) -> _Obstacle | None:
    expression, needs, guard = condition.expression, condition.needs, condition.guard
    axes = sorted(expression.variables | (guard.variables if guard else frozenset()))
    whole = {axis: (box.lower[axis], box.upper[axis]) for axis in axes}
    if (ranges := narrowed(whole, guard) if guard else whole) is None:
        return None
    sides = tuple(ranges.items())
    for factor in nonzero_factors(expression) if needs == "nonzero" else [expression]:
        if guard and implies(guard, factor, strictly=needs in ("nonzero", "positive"), either_sign=needs == "nonzero"):
            continue
        if guard and needs != "nonzero" and _holds_by_factors(factor, needs, box, guard):
            continue
        obstacle = _search(factor, needs, sides, effort)
        if obstacle and guard:
            size = call("abs", factor) if needs == "nonzero" else factor
            found = _search(guard.select(size, number(1)), "positive" if needs == "nonzero" else needs, sides, effort)
            is_placed = obstacle.certain and len(obstacle.point) == len(axes)
            obstacle = obstacle if found and is_placed and guard.holds_on(_sides(obstacle.point)) else found
        if obstacle:
            return obstacle
    return None


def _holds_by_factors(expression: Expr, needs: Need, box: Box, guard: Predicate) -> bool:
    """A guard often states the signs of a product's factors, as that of Heron's formula does."""
    scale, product = split_scale(expression)
    if product.kind != "product":
        return False
    sign, strictly = 1 if scale > 0 else -1, needs == "positive"
    whole = dict(enumerate(zip(box.lower, box.upper, strict=True)))

    def is_signed(side: Expr) -> bool:
        if implies(guard, side, strictly):
            return True
        sides = tuple((axis, whole[axis]) for axis in sorted(side.variables))
        return _search(side, needs, sides, FULL_EFFORT // 100) is None

    for factor, power in zip(product.args, product.powers, strict=True):
        if (power % 2 or strictly) and not is_signed(factor):
            if not is_signed(-factor):
                return False
            sign *= (-1) ** (power % 2)
    return sign > 0


@lru_cache(maxsize=256)
def _search(
    expression: Expr, needs: Need, sides: tuple[tuple[int, tuple[float, float]], ...], effort: int
) -> _Obstacle | None:
    """Its results are kept, since the search for removable singularities asks first."""
    ranges = dict(sides)
    if needs in ("nonnegative", "never negative"):
        search = Descent(expression, ranges)
        search.run(lambda: search.bound >= 0 or search.negative_at is not None, effort // 4)
        if search.negative_at is not None:
            return _Obstacle(search.negative_at, True)
        return None if search.bound >= 0 else _Obstacle(search.point, False)

    centre = {index: sum(end / 2 for end in ranges[index]) for index in expression.variables}
    if needs == "nonzero" and _is_negative(expression, centre):
        expression = -expression
    with suppress(Unbounded):  # compared as balls, since a value such as exp(-1000) is positive but rounds to zero
        if enclose(expression, {index: Interval.of(*ranges[index]) for index in expression.variables}).low > 0:
            return None
    search = Descent(expression, ranges)
    search.run(lambda: search.bound > 0 or search.best <= 0, effort)
    if search.bound > 0:
        return None
    if search.best < 0 and needs == "nonzero":
        return _Obstacle(_zero_between(expression, search.point, centre), True)
    return _Obstacle(search.point, search.best <= 0)


def _sides(point: Point) -> dict[int, Interval]:
    return {index: Interval.of(x) for index, x in point.items()}


def nonzero_factors(expression: Expr) -> Iterator[Expr]:
    """Expressions that are all nonzero exactly if this one is."""
    pending = [expression]
    while pending:
        node = pending.pop()
        if node.kind in ("product", "abs") or (node.kind == "sum" and len(node.args) == 1 and node.value == 0):
            pending.extend(node.args)
        elif node.kind != "exp":
            yield node


def _is_negative(expression: Expr, point: Point) -> bool:
    try:
        return bool(enclose(expression, _sides(point)).high < 0)
    except Unbounded:
        return False


def _zero_between(expression: Expr, negative: Point, positive: Point) -> Point:
    span = {index: abs(negative[index] - positive[index]) for index in negative}
    for _ in range(60):
        middle = {index: negative[index] / 2 + positive[index] / 2 for index in negative}
        negative, positive = (middle, positive) if _is_negative(expression, middle) else (negative, middle)
    return {index: 0.0 if abs(x) < math.ulp(span[index]) else x for index, x in positive.items()}


def describe_point(point: Point, box: Box) -> str:
    """Nine digits, and more where a range is narrow for its size."""
    words = []
    for index, x in sorted(point.items()):
        width = box.upper[index] - box.lower[index]
        digits = 9 + sum(abs(x) > width * 10**more > 0 for more in range(1, 9))
        words.append(f"{box.names[index]} = {x + 0.0:.{digits}g}")
    return ", ".join(words)


def _failure(condition: Condition, obstacle: _Obstacle, box: Box) -> DomainError:
    problem, place = f"{condition.source} {condition.failure}", describe_point(obstacle.point, box)
    if condition.needs == "never negative":
        return DomainError(problem)
    doubt = "" if obstacle.certain else ", or comes too close to tell"
    if not place:
        return DomainError(problem + doubt)
    return DomainError(f"{problem} {'near' if doubt else 'at'} {place}{doubt}; choose ranges that keep away from there")
