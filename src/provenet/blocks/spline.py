"""A continuous spline of degree one or two for a function of one argument.

It is L + Z+^2 - Z-^2, where L, Z+ and Z- are piecewise linear on shared knots. Z+ moves on the convex pieces and
Z- on the concave ones. Only the size of their slopes matters, so they zigzag within a short range, and their squares
need few folds. Without them the spline is piecewise linear, and takes a single layer.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from flint import fmpq

from provenet.blocks.block import Fit
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.sawtooth import Radices, square
from provenet.blocks.value import Value, as_square_of, combination, weighted_sum
from provenet.formula.piecewise import Piecewise
from provenet.numerics.rounding import TINY, UNIT_ROUNDOFF, exact

FloatTuple = tuple[float, ...]


class Zigzagging:
    """What splines share: polylines on one set of knots, two of which are optional zigzags that get squared."""

    knots: FloatTuple
    convex: FloatTuple
    convex_radices: Radices
    concave: FloatTuple
    concave_radices: Radices

    def _zigzags(self) -> list[tuple[int, FloatTuple, Radices]]:
        both = (1, self.convex, self.convex_radices), (-1, self.concave, self.concave_radices)
        return [zigzag for zigzag in both if zigzag[1]]

    def _tables(self, *lines: FloatTuple) -> list[FloatTuple]:
        """The values at the knots of `lines`, and then of the zigzags."""
        tables = [*lines, *(z for _, z, _ in self._zigzags())]
        if any(len(table) != len(self.knots) for table in tables):
            raise ValueError("a spline needs one value for each knot")
        return tables

    def _emit_polylines(
        self, circuit: Circuit, u: Value, lines: list[FloatTuple], pack: bool
    ) -> tuple[list[fmpq], list[list[fmpq]], list[Value], dict[str, Any]]:
        """The exact knots and tables; the values of `lines`, the last one with the squares added; and its rule."""
        knots, tables = list(map(exact, self.knots)), [list(map(exact, table)) for table in self._tables(*lines)]
        # The end pieces extend over all that the computed argument may be.
        for end, inner, reach in ((0, 1, min(u.low, knots[0])), (-1, -2, max(u.high, knots[-1]))):
            for table in tables:
                table[end] += (table[inner] - table[end]) * (reach - knots[end]) / (knots[inner] - knots[end])
            knots[end] = reach

        forms = circuit.hinges((circuit.pack(u, len(knots) - 1) if pack else u).form, knots, tables)
        group = circuit.newest
        values = [Value(form, *form.span()) for form in forms]
        *others, last = values[: len(lines)]
        zigzags = zip(self._zigzags(), values[len(lines) :], strict=True)
        squares = [(fmpq(sign), square(circuit, zigzag, radices, pack)) for (sign, _, radices), zigzag in zigzags]
        entries = [as_square_of(combination([(k, ONE)]), value) for k, (_, value) in enumerate(squares, len(lines))]
        signs = [(k, sign) for k, (sign, _) in enumerate(squares, len(tables))]
        rule = {"group": group, "squares": entries, "result": combination([(len(lines) - 1, ONE), *signs])}
        return knots, tables, [*others, weighted_sum([(ONE, last), *squares])], rule


@dataclass(frozen=True)
class Spline(Zigzagging, Fit):
    """`line` + `convex`^2 - `concave`^2, between the first and the last knot."""

    kind = "spline"
    knots: FloatTuple
    line: FloatTuple
    convex: FloatTuple = ()
    convex_radices: Radices = ()
    concave: FloatTuple = ()
    concave_radices: Radices = ()
    pack: bool = True

    def piecewise(self) -> Piecewise:
        middle, half = _middles_and_halves(self._tables(self.line)[0])
        coefficients = np.zeros((len(half), 3))
        coefficients[:, 0], coefficients[:, 1] = middle, half
        slack = 4 * (abs(middle) + abs(half))
        for sign, zigzag, _ in self._zigzags():
            middle, half = _middles_and_halves(zigzag)
            coefficients += sign * np.stack([middle * middle, 2 * middle * half, half * half], axis=1)
            slack += 8 * (abs(middle) + abs(half)) ** 2
        return Piecewise(np.array(self.knots), coefficients, slack * UNIT_ROUNDOFF + TINY)

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        """|S(computed u) - f(u)| <= Lip(S) |computed u - u| + |S(u) - f(u)|: f itself needs no Lipschitz constant."""
        (u,) = args
        knots, tables, (total,), rule = self._emit_polylines(circuit, u, [self.line], self.pack)
        inherited = u.error and u.error * _lipschitz(knots, tables, [sign for sign, _, _ in self._zigzags()])
        return self._fitted(total, inherited, **rule)


def _middles_and_halves(table: FloatTuple) -> tuple[np.ndarray, np.ndarray]:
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
