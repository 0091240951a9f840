"""Whether a formula is real and finite on its box, and if not, where."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from provenet.core.box import Box
from provenet.core.errors import DomainError
from provenet.core.progress import Progress, silent
from provenet.formula.descent import FULL_EFFORT, Descent, Ranges
from provenet.formula.enclosure import enclose
from provenet.formula.expression import Expr
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Interval, Unbounded

Point = dict[int, float]


@dataclass(frozen=True)
class Condition:
    """What the part `source` of a formula needs of `expression`, and what goes wrong otherwise.

    The proof clamps the argument of a root into its domain. Where it is "nonnegative" that needs no proof, since the
    formula has no value where the clamp acts. Where it is "never negative" the formula may have one, and it does.
    """

    expression: Expr
    needs: Literal["nonzero", "positive", "nonnegative", "never negative"]
    source: str
    failure: str
    # Inside where(...), the need arises only at the points where this holds.
    guard: Predicate | None = None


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
        if condition.needs == "never negative":
            if not _proved_nonnegative(condition, box, FULL_EFFORT // 4):
                raise DomainError(f"{condition.source} {condition.failure}")
        elif condition.needs != "nonnegative":
            _require_separated(condition, box)
        elif not _proved_nonnegative(condition, inner, FULL_EFFORT // 4):
            caveats.append(f"the bound holds wherever {condition.source} is real")
    return tuple(caveats)


def require_real_at_ends(conditions: Sequence[Condition], box: Box) -> None:
    """A short search of the ranges as they were typed, whose ends `require_defined` leaves out by one float."""
    for condition in _distinct(conditions):
        if condition.needs == "nonnegative":
            _proved_nonnegative(condition, box, FULL_EFFORT // 100)


def require_real_at(conditions: Sequence[Condition], points: Floats, names: Sequence[str]) -> None:
    """Raise `DomainError` if sampled values at these points would rest on a clamped argument. It proves nothing.

    Nodes on a circle may have been saved with six digits, so a root's argument may fall that far below zero.
    """
    for condition in _distinct(conditions):
        if condition.needs in ("nonnegative", "never negative"):
            values = np.nan_to_num(sample([condition.expression], points)[:, 0], posinf=0.0)
            leeway = 1e-5 * np.abs(values).max() if condition.needs == "nonnegative" else 0.0
            if values.min() < -leeway:
                worst = tuple(points[np.argmin(values)].tolist())
                place = _place({k: worst[k] for k in condition.expression.variables}, Box(worst, worst, tuple(names)))
                raise DomainError(f"{condition.source} {condition.failure}" + (place and f" (at {place})"))


def _distinct(conditions: Sequence[Condition]) -> list[Condition]:
    distinct: dict[tuple[Expr, str, Predicate | None], Condition] = {}
    for condition in conditions:
        distinct.setdefault((condition.expression, condition.needs, condition.guard), condition)
    return list(distinct.values())


def _ranges(box: Box) -> Ranges:
    return dict(enumerate(zip(box.lower, box.upper, strict=True)))


def _proved_nonnegative(condition: Condition, box: Box, effort: int) -> bool:
    search = Descent(condition.expression, _ranges(box))
    search.run(lambda: search.bound >= 0 or search.negative_at is not None, effort)
    if search.negative_at is None:
        return search.bound >= 0
    if condition.needs == "never negative":
        return False
    raise _failure(condition, search.negative_at, box)


def _require_separated(condition: Condition, box: Box) -> None:
    ranges = _ranges(box)
    for factor in _factors(condition.expression) if condition.needs == "nonzero" else [condition.expression]:
        centre = {index: sum(end / 2 for end in ranges[index]) for index in factor.variables}
        if condition.needs == "nonzero" and _is_negative(factor, centre):
            factor = -factor
        _require_positive(factor, centre, condition, box)


def _require_positive(factor: Expr, centre: Point, condition: Condition, box: Box) -> None:
    ranges = _ranges(box)
    try:  # compared as balls, since a value such as exp(-1000) is positive but rounds to zero
        if enclose(factor, {index: Interval.of(*ranges[index]) for index in factor.variables}).low > 0:
            return
    except Unbounded:
        pass
    search = Descent(factor, ranges)
    search.run(lambda: search.bound > 0 or search.best <= 0)
    if search.bound > 0:
        return
    if search.best < 0 and condition.needs == "nonzero":
        raise _failure(condition, _zero_between(factor, search.point, centre), box)
    if search.best <= 0:
        raise _failure(condition, search.point, box)
    raise DomainError(
        f"{condition.source} {condition.failure} near {_place(search.point, box)}, or comes too close to tell; "
        "choose ranges that keep away from there"
        if search.point
        else f"{condition.source} {condition.failure}, or comes too close to tell"
    )


def _factors(expression: Expr) -> Iterator[Expr]:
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
        return bool(enclose(expression, {index: Interval.of(x) for index, x in point.items()}).high < 0)
    except Unbounded:
        return False


def _zero_between(expression: Expr, negative: Point, positive: Point) -> Point:
    span = {index: abs(negative[index] - positive[index]) for index in negative}
    for _ in range(60):
        middle = {index: negative[index] / 2 + positive[index] / 2 for index in negative}
        negative, positive = (middle, positive) if _is_negative(expression, middle) else (negative, middle)
    return {index: 0.0 if abs(x) < math.ulp(span[index]) else x for index, x in positive.items()}


def _place(point: Point, box: Box) -> str:
    """Nine digits, and more where a range is narrow for its size."""
    words = []
    for index, x in sorted(point.items()):
        width = box.upper[index] - box.lower[index]
        digits = 9 + sum(abs(x) > width * 10**more > 0 for more in range(1, 9))
        words.append(f"{box.names[index]} = {x + 0.0:.{digits}g}")
    return ", ".join(words)


def _failure(condition: Condition, point: Point, box: Box) -> DomainError:
    place = f" at {_place(point, box)}; choose ranges that keep away from there" if point else ""
    return DomainError(f"{condition.source} {condition.failure}{place}")
