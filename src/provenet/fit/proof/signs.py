"""The sign of an expression on a domain that a predicate cuts out of a box."""

from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from provenet.core.box import Box
from provenet.core.deadline import Deadline
from provenet.core.errors import LimitError
from provenet.fit.proof.partition import Judgement, Partition, Stuck, cut_points, scattered
from provenet.fit.proof.region import Region, necessary, sides_at
from provenet.formula.descent import FULL_EFFORT, Descent
from provenet.formula.enclosure import enclose
from provenet.formula.expression import ONE, Expr, add, multiply, nodes, variable
from provenet.formula.predicate import Predicate
from provenet.formula.sampling import sample
from provenet.formula.taylor_models import FormulaModels
from provenet.numerics.array_types import Floats
from provenet.numerics.interval import Unbounded
from provenet.numerics.rounding import exact
from provenet.numerics.taylor.basis import basis_for
from provenet.numerics.taylor.model import TaylorModel

_SAMPLES, _BATCH, _CELLS, _FEW_CELLS = 4096, 256, 40_000, 2000
_MOST_CASES, _MOST_TERMS, _MOST_DIVISIONS = 16, 2000, 100


class Shortfall(NamedTuple):
    """A point of the domain where the sign is wrong or, if that is not `certain`, near which its proof got stuck."""

    point: Floats
    certain: bool


def shortfall(
    expression: Expr, box: Box, where: Predicate | None, deadline: Deadline, strictly: bool = False
) -> Shortfall | None:
    """None if the expression is proved not to be negative, or `strictly` positive, at all points of the domain."""
    if found := _wrong_among(scattered(box, _SAMPLES), expression, where, strictly):
        return found
    if not strictly and all(_Division(expression, walls, box, where, deadline).succeeds() for walls in _cases(where)):
        return None
    return _by_cells(expression, box, where, deadline, strictly, _CELLS)


def point_of(where: Predicate | None, box: Box, deadline: Deadline) -> Floats | None:
    """A point of the domain, by plain floats, or None if it is proved empty. Raises `Stuck` if neither is found."""
    region, points = Region(where), scattered(box, _SAMPLES)
    found = [points[region.holds_at(points)]]

    def judge(lower: Floats, upper: Floats) -> Judgement:
        placement, points = region.place(lower, upper), np.vstack([cut_points(lower, upper), lower, upper])
        found.append(points[region.holds_at(points)])
        if len(found[-1]):
            raise Stuck(found[-1])
        return Judgement(placement.outside, placement.shares.T, np.full(len(lower), float(len(found))))

    try:
        if not len(found[0]):
            Partition(box).refine(judge, _BATCH, deadline, "Looking for a point of the domain", _CELLS)
    except Stuck:
        if not len(found[-1]):
            raise
    return found[-1][0] if len(found[-1]) else None


def _wrong_among(points: Floats, expression: Expr, where: Predicate | None, strictly: bool) -> Shortfall | None:
    values = np.where(Region(where).holds_at(points), sample([expression], points)[:, 0], np.inf)
    for index in np.argsort(values)[:4]:
        with suppress(Unbounded):
            if values[index] <= 0 and (where is None or where.holds_on(sides_at(points[index]))):
                most = enclose(expression, sides_at(points[index])).high
                if most <= 0 if strictly else most < 0:
                    return Shortfall(points[index], True)
    return None


def _by_cells(
    expression: Expr, box: Box, where: Predicate | None, deadline: Deadline, strictly: bool, most: int
) -> Shortfall | None:
    region, models, found = Region(where), FormulaModels([expression]), list[Shortfall]()

    def judge(lower: Floats, upper: Floats) -> Judgement:
        placement, inputs = region.place(lower, upper), TaylorModel.of_cells(lower, upper, basis_for(len(box)))
        (model,) = models(inputs.rows())
        bound, place = placement.least(model)
        closed = placement.outside | (bound > 0)
        suspects = np.clip(lower + (upper - lower) * (place + 1) / 2, lower, upper)
        points = np.vstack([suspects[~closed], cut_points(lower, upper)[~closed]])
        if wrong := _wrong_among(points, expression, where, strictly):
            found.append(wrong)
            raise Stuck(points)
        return Judgement(closed, (model.shares + placement.shares).T, bound)

    try:
        Partition(box).refine(judge, _BATCH, deadline, "Checking that the function has a value", most)
    except Stuck as stuck:
        return found[0] if found else Shortfall(stuck.points[0], False)
    return None


def _cases(where: Predicate | None) -> list[list[Expr]]:
    """Lists of expressions. At each point of the domain, all of some list are not negative."""

    def expanded(predicate: Predicate) -> list[list[Expr]]:
        if predicate.expression is not None:
            return [[predicate.expression]]
        parts = [expanded(part) for part in predicate.parts]
        if predicate.kind == "or":
            cases = [case for part in parts for case in part]
        else:
            cases = [[atom for case in each for atom in case] for each in islice(product(*parts), _MOST_CASES + 1)]
        return cases if len(cases) <= _MOST_CASES else [list(necessary(predicate))]

    return [[]] if where is None else expanded(where)


class _Division:
    """No enclosure proves a sign that is lost exactly on the boundary. Algebra can: p = q wall + r, with q, r >= 0.

    The polynomials are in the inputs and in the functions that occur, and the faces of the box are walls too.
    """

    def __init__(
        self, expression: Expr, walls: list[Expr], box: Box, where: Predicate | None, deadline: Deadline
    ) -> None:
        self._box, self._where, self._deadline, self._budget = box, where, deadline, _MOST_DIVISIONS
        self._expression = _without_logarithm(expression)
        self._stated = [_without_logarithm(wall) for wall in walls]
        self._faces = [
            add([(fmpq(sign), variable(axis))], -sign * exact(end))
            for axis in sorted(expression.variables)
            for sign, end in ((1, box.lower[axis]), (-1, box.upper[axis]))
        ]
        self._order = nodes(self._expression, *self._stated, *self._faces)
        self._symbols = [node for node in self._order if node.kind not in ("number", "sum", "product")]
        self._ring = fmpq_mpoly_ctx.get(("s", max(len(self._symbols), 1)), "degrevlex")

    def succeeds(self) -> bool:
        if self._on_box(self._expression):
            return True
        try:
            fractions = self._fractions()
            self._walls = [self._signed(*fractions[wall]) for wall in (*self._stated, *self._faces)]
            return self._is_nonnegative(self._signed(*fractions[self._expression]))
        except LimitError:
            return False

    def _is_nonnegative(self, p: fmpq_mpoly) -> bool:
        self._deadline.check()
        self._budget -= 1
        if p.is_constant() or self._budget < 0:
            return p.is_constant() and (p.is_zero() or p.leading_coefficient() > 0)
        scale, factors = p.factor()
        p = self._ring.constant(scale)
        for factor, power in factors:  # Squares have no sign.
            p *= factor ** (power % 2)
        if p.is_constant():
            return bool(scale > 0)
        if self._on_box(self._as_expression(p)):
            return True
        divisions = [divmod(p, wall) for wall in self._walls if not wall.is_constant()]
        if any(self._is_nonnegative(q) for q, r in divisions if r.is_zero()):
            return True
        for q, r in divisions[: len(self._stated)]:
            if not (q.is_zero() or r.is_zero()) and self._is_nonnegative(q) and self._is_nonnegative(r):
                return True
        return not _by_cells(self._as_expression(p), self._box, self._where, self._deadline, False, _FEW_CELLS)

    def _on_box(self, expression: Expr, strictly: bool = False) -> bool:
        search = Descent(expression, dict(enumerate(zip(self._box.lower, self._box.upper, strict=True))))
        return search.proves(5e-324 if strictly else 0.0, FULL_EFFORT // 50)

    def _signed(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> fmpq_mpoly:
        """A polynomial with the sign of the fraction, at the points where that has a value."""
        for sign in (1, -1):
            if self._on_box(self._as_expression(sign * denominator), strictly=True):
                return sign * numerator
        return numerator * denominator

    def _fractions(self) -> dict[Expr, tuple[fmpq_mpoly, fmpq_mpoly]]:
        one = self._ring.constant(1)
        found = {node: (symbol, one) for node, symbol in zip(self._symbols, self._ring.gens(), strict=False)}
        for node in (node for node in self._order if node not in found):
            top, bottom = one if node.kind == "product" else one * node.value, one
            for index, arg in enumerate(node.args):
                p, q = found[arg]
                if node.kind == "sum":
                    top, bottom = top * q + node.weights[index] * p * bottom, bottom * q
                else:
                    for _ in range(abs(power := node.powers[index])):
                        top, bottom = _bounded(*((top * p, bottom * q) if power > 0 else (top * q, bottom * p)))
                top, bottom = _bounded(top, bottom)
            found[node] = top, bottom
        return found

    def _as_expression(self, p: fmpq_mpoly) -> Expr:
        """Factored, since that is the sharper in interval arithmetic."""

        def written(factor: fmpq_mpoly) -> Expr:
            return add(
                (weight, multiply((symbol, int(n)) for symbol, n in zip(self._symbols, powers, strict=False) if n))
                for powers, weight in factor.terms()
            )

        scale, factors = p.factor()
        return add([(scale, multiply((written(factor), int(power)) for factor, power in factors))])


def _bounded(top: fmpq_mpoly, bottom: fmpq_mpoly) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    if max(len(top), len(bottom)) > _MOST_TERMS or max(top.total_degree(), bottom.total_degree()) > 64:
        raise LimitError("too many terms")
    return top, bottom


def _without_logarithm(expression: Expr) -> Expr:
    """One with the same sign: u - 1 for log(u)."""
    return add([(ONE, expression.args[0])], -ONE) if expression.kind == "log" else expression
