"""Piecewise-affine functions of one variable, in exact rationals."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from flint import fmpq

from provenet.blocks.circuit import require_size
from provenet.core.errors import CheckError, LimitError
from provenet.core.traversal import reduce_pairwise
from provenet.formula.enclosure import enclose
from provenet.formula.expression import ONE, ZERO, Expr, multiply, nodes
from provenet.numerics.interval import Unbounded
from provenet.numerics.rounding import exact


def is_kink(node: Expr) -> bool:
    return node.kind in ("abs", "max")


def is_piecewise_affine(expression: Expr) -> bool:
    return all(map(keeps_piecewise_affine, nodes(expression)))


def keeps_piecewise_affine(node: Expr) -> bool:
    if node.kind == "product" and node.variables:
        return [power for arg, power in zip(node.args, node.powers, strict=True) if arg.variables] == [1]
    return not node.variables or node.kind in ("variable", "sum") or is_kink(node)


@dataclass(frozen=True)
class Polyline:
    """On [low, high], the function that leaves `start` with `slope` and changes its slope at `bends`.

    It is within `error` of the function that it stands for; only irrational constants make that positive.
    """

    low: fmpq
    high: fmpq
    start: fmpq
    slope: fmpq
    bends: dict[fmpq, fmpq]
    error: fmpq = ZERO

    def _slopes(self) -> tuple[list[fmpq], list[fmpq]]:
        knots, slopes = [self.low], [self.slope]
        for knot, bend in sorted(self.bends.items()):
            knots.append(knot)
            slopes.append(slopes[-1] + bend)
        return [*knots, self.high], slopes

    def lipschitz(self) -> fmpq:
        return max(map(abs, self._slopes()[1]))

    def corners(self) -> tuple[list[fmpq], list[fmpq]]:
        knots, slopes = self._slopes()
        values = [self.start]
        for (left, right), slope in zip(pairwise(knots), slopes, strict=True):
            values.append(values[-1] + slope * (right - left))
        return knots, values

    def relu(self) -> "Polyline":
        (knots, values), slopes = self.corners(), self._slopes()[1]
        pieces = []
        for left, (a, b), slope in zip(knots, pairwise(values), slopes, strict=False):
            pieces.append((left, slope if a > 0 or (a == 0 and b > 0) else ZERO))
            if a * b < 0:
                pieces.append((left - a / slope, slope if b > 0 else ZERO))
        require_size(3 * len(pieces))
        bends = {knot: after - before for (_, before), (knot, after) in pairwise(pieces) if after != before}
        return Polyline(self.low, self.high, max(self.start, ZERO), pieces[0][1], bends, self.error)

    def maximum(self, other: "Polyline") -> "Polyline":
        return self.plus([(ONE, other.plus([(-ONE, self)]).relu())], max(self.error, other.error))

    def plus(self, parts: Iterable[tuple[fmpq, "Polyline"]], error: fmpq | None = None) -> "Polyline":
        start, slope, bends, summed = self.start, self.slope, dict(self.bends), self.error
        for weight, part in parts:
            start, slope = start + weight * part.start, slope + weight * part.slope
            summed = summed + abs(weight) * part.error
            for knot, bend in part.bends.items():
                bends[knot] = bends.get(knot, ZERO) + weight * bend
        bends = {knot: bend for knot, bend in bends.items() if bend != 0}
        return Polyline(self.low, self.high, start, slope, bends, summed if error is None else error)


def polyline(function: Expr, low: fmpq, high: fmpq) -> Polyline:
    """A piecewise-affine expression in variable 0, worked out in rationals."""
    if not is_piecewise_affine(function) or function.variables - {0}:
        raise CheckError("an exact block holds a function that is not piecewise affine in one variable")
    lines: dict[Expr, Polyline] = {}

    def level(value: fmpq, error: fmpq = ZERO) -> Polyline:
        return Polyline(low, high, value, ZERO, {}, error)

    def line_of(node: Expr) -> Polyline:
        if node.variables:
            return lines[node]
        if node.kind == "number":
            return level(node.value)
        least, most = map(exact, _constant_span(node))
        return level((least + most) / 2, (most - least) / 2)

    for node in nodes(function):
        if node.kind == "variable":
            lines[node] = Polyline(low, high, low, ONE, {})
        elif node.variables and node.kind == "product":
            inner, factor = _split_product(node)
            line, scale = lines[inner], line_of(factor)
            reach = max(map(abs, line.corners()[1])) + line.error
            lines[node] = level(ZERO, scale.error * reach).plus([(scale.start, line)])
        elif node.variables and node.kind == "sum":
            lines[node] = level(node.value).plus(zip(node.weights, map(line_of, node.args), strict=True))
        elif node.variables:
            operands = [line_of(arg) for arg in node.args]
            if node.kind == "abs":
                operands.append(level(ZERO).plus([(-ONE, operands[0])]))
            lines[node] = reduce_pairwise(Polyline.maximum, operands)
    return line_of(function)


def _constant_span(node: Expr) -> tuple[float, float]:
    with suppress(Unbounded):
        if all(map(math.isfinite, span := enclose(node, {}).floats())):
            return span
    raise LimitError("a constant of the formula is past the range of float64")


def _split_product(node: Expr) -> tuple[Expr, Expr]:
    factors = list(zip(node.args, node.powers, strict=True))
    inner = next(arg for arg, _ in factors if arg.variables)
    return inner, multiply(factor for factor in factors if not factor[0].variables)
