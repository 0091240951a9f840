"""A continuous spline of degree four from two squares in a row: L + Y^2 or L - Y^2, where Y is a quadratic spline.

A piece has as many free numbers as a cubic, so the pieces grow like tol^(-1/4) where parabolas take tol^(-1/3).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from flint import arb, fmpq, fmpq_poly

from provenet.blocks.block import Block, Span, Tabulate, verify_fit
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.sawtooth import Radices, square
from provenet.blocks.spline import Floats, reach_over
from provenet.blocks.value import Value, weighted_sum
from provenet.formula.expression import Expr
from provenet.formula.piecewise import Piecewise, round_coefficients
from provenet.numerics.rounding import exact


@dataclass(frozen=True)
class Quartic(Block):
    """Within `error` of `function` between its first and last knot, as a Taylor table with slack `goal` shows.

    It is `line` + Y^2, or with `negative` `line` - Y^2, where Y = `inner` + `convex`^2 - `concave`^2. Each of the four
    is a polyline on the knots, and the last two may be left out.
    """

    kind = "quartic"
    function: Expr
    error: float
    goal: float
    knots: Floats
    line: Floats
    negative: bool
    radices: Radices
    inner: Floats
    convex: Floats = ()
    convex_radices: Radices = ()
    concave: Floats = ()
    concave_radices: Radices = ()

    def meaning(self) -> Expr:
        return self.function

    @property
    def _sign(self) -> int:
        return -1 if self.negative else 1

    def _zigzags(self) -> list[tuple[int, Floats, Radices]]:
        both = (1, self.convex, self.convex_radices), (-1, self.concave, self.concave_radices)
        return [zigzag for zigzag in both if zigzag[1]]

    def _tables(self) -> list[list[fmpq]]:
        tables = self.line, self.inner, *(z for _, z, _ in self._zigzags())
        if any(len(table) != len(self.knots) for table in tables):
            raise ValueError("a spline needs one value for each knot")
        return [[exact(y) for y in table] for table in tables]

    def _pieces(self, tables: list[list[fmpq]]) -> Iterator[tuple[fmpq_poly, fmpq_poly]]:
        """Y and the whole spline on each piece, in a variable that runs from -1 to 1."""
        signs = [sign for sign, _, _ in self._zigzags()]
        for ends in zip(*map(pairwise, tables), strict=True):
            line, inner, *zigzags = (fmpq_poly([(a + b) / 2, (b - a) / 2]) for a, b in ends)
            y = sum((sign * z * z for sign, z in zip(signs, zigzags, strict=True)), inner)
            yield y, line + self._sign * y * y

    def piecewise(self) -> Piecewise:
        cells = (round_coefficients(list(map(arb, whole.coeffs())), 5) for _, whole in self._pieces(self._tables()))
        rows, slack = zip(*cells, strict=True)
        return Piecewise(np.array(self.knots), np.array(rows), np.array(slack))

    def verify(self, arg_spans: Sequence[Span], span: Span, tabulate: Tabulate) -> None:
        table = tabulate(self.function, (self.knots[0], self.knots[-1]), self.goal)
        verify_fit(self.piecewise(), table, self.error, *arg_spans)

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        """As for a quadratic spline, the error of the argument passes through the slope of the spline, not of f."""
        (u,) = args
        knots, tables = [exact(knot) for knot in self.knots], self._tables()
        reach_over(u, knots, tables)
        forms = circuit.hinges(circuit.pack(u, len(knots) - 1).form, knots, tables)
        line, inner, *zigzags = (Value(form, min(table), max(table)) for form, table in zip(forms, tables, strict=True))
        parts = [(ONE, inner)]
        for (sign, _, radices), zigzag in zip(self._zigzags(), zigzags, strict=True):
            parts.append((fmpq(sign), square(circuit, zigzag, radices, pack=True)))

        heights, slopes = [], []
        for (y, whole), (left, right) in zip(self._pieces(tables), pairwise(knots), strict=True):
            heights += _hull(y)
            slopes.append(2 * max(map(abs, _hull(whole.derivative()))) / (right - left))
        outer = square(circuit, weighted_sum(parts).within(min(heights), max(heights)), self.radices, pack=True)
        total = weighted_sum([(ONE, line), (fmpq(self._sign), outer)])
        return Value(total.form, total.low, total.high, total.error + exact(self.error) + u.error * max(slopes))


def _hull(cubic: fmpq_poly) -> list[fmpq]:
    """Its coefficients in Bernstein's basis, between which it lies on [-1, 1]."""
    a, b, c, d = (cubic[power] for power in range(4))
    return [a - b + c - d, a - (b + c) / 3 + d, a + (b - c) / 3 - d, a + b + c + d]
