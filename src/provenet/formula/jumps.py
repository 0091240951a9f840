"""The places at which a formula's cases meet, and how far it jumps there. This is a search, and proves nothing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from provenet.core.box import Box
from provenet.core.printing import format_down
from provenet.formula.cases import may_jump, with_plain_tests
from provenet.formula.domain import describe_point
from provenet.formula.expression import Expr, nodes
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.numerics.array_types import Floats

_LINES, _STEPS, _MOST_CROSSINGS = 32, 1025, 4096
_SIGN_BIT = np.iinfo(np.int64).min


class Jump(NamedTuple):
    """One output changes by `size` between `point` and a neighbouring float.

    A continuous network then misses by half of that, which is `share` times the error that is allowed.
    """

    output: int
    size: float
    point: dict[int, float]
    share: float

    def described(self, box: Box, name: str) -> str:
        size, half = (float(format_down(each * (1 + 1e-9))) for each in (self.size, self.size / 2))
        place = describe_point(self.point, box)
        return f"{name} jumps by {size:g} at {place}, where a network, being continuous, is off by {half:g} or more"


def largest_jump(
    outputs: Sequence[Expr], box: Box, allowed: Callable[[Floats], Floats], where: Predicate | None = None
) -> Jump | None:
    """The jump of the largest `share` on lines along the axes. `allowed` gives the error allowed beside values.

    >>> from provenet.formula.parser import parse
    >>> largest_jump(parse("where(x < 1, x, 3)", "x").outputs, Box((0.0,), (3.0,), ("x",)), lambda f: 0 * f + 0.25)
    Jump(output=0, size=2.0, point={0: 1.0}, share=4.0)
    """
    if not any(map(may_jump, outputs)):
        return None
    cases = [node for node in nodes(*map(with_plain_tests, outputs)) if node.variables]
    tests = [node.args[0] for node in cases if node.kind == "where"]
    floors = [node for node in cases if node.kind == "floor"]

    def case_at(points: Floats) -> Floats:
        values = np.nan_to_num(sample([*tests, *floors], points))
        return np.hstack([np.sign(values[:, : len(tests)]), values[:, len(tests) :]])

    axes = sorted(frozenset[int]().union(*(node.variables for node in (*tests, *floors))))
    found = []
    for axis in axes:
        before, after = _crossings(case_at, box, axis)
        if len(before):
            found.append(_largest(outputs, before, after, allowed, where))
    return max((jump for jump in found if jump.size > 0), key=lambda jump: jump.share, default=None)


def _crossings(case_at: Callable[[Floats], Floats], box: Box, axis: int) -> tuple[Floats, Floats]:
    """Pairs of points in different cases that are a float or two apart along the axis."""
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (_LINES if len(box) > 1 else 1, 1, len(box)))
    through = np.clip(box.lower + shares * np.subtract(box.upper, box.lower), box.lower, box.upper)
    lines = np.repeat(through, _STEPS, axis=1)
    lines[..., axis] = np.linspace(box.lower[axis], box.upper[axis], _STEPS)
    cases = case_at(lines.reshape(-1, len(box))).reshape(len(lines), _STEPS, -1)
    changes = (cases[:, 1:] != cases[:, :-1]).any(axis=2)
    step = 1 + int(changes.sum()) // _MOST_CROSSINGS
    left, right = lines[:, :-1][changes][::step], lines[:, 1:][changes][::step]
    # From both ends, since a case such as x == 1 is a single point between two changes.
    start, end = np.vstack([left, right]), np.vstack([right, left])
    first = case_at(start)
    for _ in range(64):
        middle = start.copy()
        middle[:, axis] = _middle_float(start[:, axis], end[:, axis])
        same = (case_at(middle) == first).all(axis=1)[:, None]
        start, end = np.where(same, middle, start), np.where(same, end, middle)
    # Such a point may also lie half way up a jump, as for sign(x), so the next float is tried too.
    beyond = end.copy()
    beyond[:, axis] = np.nextafter(end[:, axis], np.where(end > start, box.upper, box.lower)[:, axis])
    return np.vstack([start, start]), np.vstack([end, beyond])


def _middle_float(a: Floats, b: Floats) -> Floats:
    """Halfway in the order of all floats, so that 64 halvings reach neighbours even at zero."""
    i, j = (np.where(bits < 0, _SIGN_BIT - bits, bits) for bits in (x.copy().view(np.int64) for x in (a, b)))
    rank = (i >> 1) + (j >> 1) + (i & j & 1)
    return np.where(rank < 0, _SIGN_BIT - rank, rank).view(np.float64)


def _largest(
    outputs: Sequence[Expr], before: Floats, after: Floats, allowed: Callable[[Floats], Floats], where: Predicate | None
) -> Jump:
    left, right = sample(outputs, before), sample(outputs, after)
    with np.errstate(all="ignore"):
        # What is within the rounding of the values is no jump.
        sizes = np.where(abs(right - left) > 1e-13 * (abs(left) + abs(right)), abs(right - left), 0.0)
        if where is not None:
            sizes[~(where.holds_at(before) & where.holds_at(after))] = 0.0
        shares = np.nan_to_num(sizes / (allowed(left) + allowed(right)))
    row, output = map(int, np.unravel_index(shares.argmax(), shares.shape))
    between = np.nextafter(before[row], after[row])
    point = min((each.tolist() for each in (before[row], between, after[row])), key=lambda point: len(repr(point)))
    place = {index: point[index] for index in sorted(outputs[output].variables)}
    return Jump(output, float(sizes[row, output]), place, float(shares[row, output]))
