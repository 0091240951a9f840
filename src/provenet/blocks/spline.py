"""A continuous spline of degree one or two for a function of one argument.

It is L + Z+^2 - Z-^2, where L, Z+ and Z- are piecewise linear on shared knots. Z+ moves on the convex pieces and
Z- on the concave ones. Only the size of their slopes matters, so they zigzag within a short range, and their squares
need few folds. Without them the spline is piecewise linear, and takes a single layer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from flint import fmpq

from provenet.blocks.block import Block, Span, Tabulate, verify_fit
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.sawtooth import Radices, square
from provenet.blocks.value import Value, weighted_sum
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise
from provenet.numerics.rounding import TINY, UNIT_ROUNDOFF, exact

Floats = tuple[float, ...]


@dataclass(frozen=True)
class Spline(Block):
    """Within `error` of `function` between its first and last knot, as a Taylor table with slack `goal` shows."""

    kind = "spline"
    function: Expr
    error: float
    goal: float
    knots: Floats
    line: Floats
    convex: Floats = ()
    convex_radices: Radices = ()
    concave: Floats = ()
    concave_radices: Radices = ()
    pack: bool = True

    def meaning(self) -> Expr:
        return self.function

    def _zigzags(self) -> list[tuple[int, Floats, Radices]]:
        both = (1, self.convex, self.convex_radices), (-1, self.concave, self.concave_radices)
        return [zigzag for zigzag in both if zigzag[1]]

    def piecewise(self) -> Piecewise:
        if any(len(table) != len(self.knots) for table in (self.line, *(z for _, z, _ in self._zigzags()))):
            raise ValueError("a spline needs one value for each knot")
        middle, half = _middles_and_halves(self.line)
        coefficients = np.stack([middle, half, np.zeros_like(half)], axis=1)
        slack = 4 * (abs(middle) + abs(half))
        for sign, zigzag, _ in self._zigzags():
            middle, half = _middles_and_halves(zigzag)
            coefficients += sign * np.stack([middle * middle, 2 * middle * half, half * half], axis=1)
            slack += 8 * (abs(middle) + abs(half)) ** 2
        return Piecewise(np.array(self.knots), coefficients, slack * UNIT_ROUNDOFF + TINY)

    def verify(self, arg_spans: Sequence[Span], span: Span, tabulate: Tabulate) -> None:
        table = tabulate(self.function, (self.knots[0], self.knots[-1]), self.goal)
        verify_fit(self.piecewise(), table, self.error, *arg_spans)

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        """|S(computed u) - f(u)| <= Lip(S) |computed u - u| + |S(u) - f(u)|: f itself needs no Lipschitz constant."""
        (u,) = args
        knots = [exact(knot) for knot in self.knots]
        tables = [[exact(y) for y in table] for table in (self.line, *(z for _, z, _ in self._zigzags()))]
        reach_over(u, knots, tables)

        source = circuit.pack(u, len(knots) - 1) if self.pack else u
        forms = circuit.hinges(source.form, knots, tables)
        line, *zigzags = (Value(form, min(table), max(table)) for form, table in zip(forms, tables, strict=True))
        parts = [(ONE, line)]
        for (sign, _, radices), zigzag in zip(self._zigzags(), zigzags, strict=True):
            parts.append((fmpq(sign), square(circuit, zigzag, radices, self.pack)))
        total = weighted_sum(parts)
        inherited = u.error and u.error * _lipschitz(knots, tables, [sign for sign, _, _ in self._zigzags()])
        return Value(total.form, total.low, total.high, total.error + exact(self.error) + inherited)


def reach_over(u: Value, knots: list[fmpq], tables: list[list[fmpq]]) -> None:
    """Extend the end pieces of polylines, in place, over all that the computed argument may be."""
    for end, inner, reach in ((0, 1, min(u.low, knots[0])), (-1, -2, max(u.high, knots[-1]))):
        for table in tables:
            table[end] += (table[inner] - table[end]) * (reach - knots[end]) / (knots[inner] - knots[end])
        knots[end] = reach


def _middles_and_halves(table: Floats) -> tuple[np.ndarray, np.ndarray]:
    values = np.array(table)
    return (values[1:] + values[:-1]) / 2, (values[1:] - values[:-1]) / 2


def _lipschitz(knots: list[fmpq], tables: list[list[fmpq]], signs: list[int]) -> fmpq:
    """The slope is affine on each piece, so it is largest at an end."""
    line, *zigzags = tables

    def slope(piece: int, end: int) -> fmpq:
        rise = line[piece + 1] - line[piece]
        for sign, z in zip(signs, zigzags, strict=True):
            rise += 2 * sign * z[end] * (z[piece + 1] - z[piece])
        return abs(rise)

    return max(max(slope(k, k), slope(k, k + 1)) / (b - a) for k, (a, b) in enumerate(pairwise(knots)))
