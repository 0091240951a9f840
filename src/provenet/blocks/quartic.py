"""A continuous spline of degree four from two squares in a row: L + Y^2 or L - Y^2, where Y is a quadratic spline.

A piece has as many free numbers as a cubic, so the pieces grow like tol^(-1/4) where parabolas take tol^(-1/3).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from flint import arb, fmpq, fmpq_poly

from provenet.blocks.block import Fit
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.sawtooth import Radices, square
from provenet.blocks.spline import FloatTuple, Zigzagging
from provenet.blocks.value import Value, as_square_of, combination, weighted_sum
from provenet.formula.piecewise import Piecewise, round_coefficients
from provenet.numerics.rounding import exact


@dataclass(frozen=True)
class Quartic(Zigzagging, Fit):
    """`line` + Y^2, or with `negative` `line` - Y^2, where Y = `inner` + `convex`^2 - `concave`^2.

    Each of the four is a polyline on the knots, and the last two may be left out.
    """

    kind = "quartic"
    knots: FloatTuple
    line: FloatTuple
    negative: bool
    radices: Radices
    inner: FloatTuple
    convex: FloatTuple = ()
    convex_radices: Radices = ()
    concave: FloatTuple = ()
    concave_radices: Radices = ()

    @property
    def _sign(self) -> int:
        return -1 if self.negative else 1

    def _pieces(self, tables: list[list[fmpq]]) -> Iterator[tuple[fmpq_poly, fmpq_poly]]:
        """Y and the whole spline on each piece, in a variable that runs from -1 to 1."""
        signs = [sign for sign, _, _ in self._zigzags()]
        for ends in zip(*map(pairwise, tables), strict=True):
            line, inner, *zigzags = (fmpq_poly([(a + b) / 2, (b - a) / 2]) for a, b in ends)
            y = sum((sign * z * z for sign, z in zip(signs, zigzags, strict=True)), inner)
            yield y, line + self._sign * y * y

    def piecewise(self) -> Piecewise:
        tables = [list(map(exact, table)) for table in self._tables(self.line, self.inner)]
        cells = (round_coefficients(list(map(arb, whole.coeffs())), 5) for _, whole in self._pieces(tables))
        rows, slack = zip(*cells, strict=True)
        return Piecewise(np.array(self.knots), np.array(rows), np.array(slack))

    def emit(self, circuit: Circuit, *args: Value) -> Value:
        """As for a quadratic spline, the error of the argument passes through the slope of the spline, not of f."""
        (u,) = args
        knots, tables, (line, inner), rule = self._emit_polylines(circuit, u, [self.line, self.inner], pack=True)
        heights, slopes = [], []
        for (y, whole), (left, right) in zip(self._pieces(tables), pairwise(knots), strict=True):
            heights += _hull(y)
            slopes.append(2 * max(map(abs, _hull(whole.derivative()))) / (right - left))
        outer = square(circuit, inner.within(min(heights), max(heights)), self.radices, pack=True)
        total = weighted_sum([(ONE, line), (fmpq(self._sign), outer)])
        squares = [*rule["squares"], as_square_of(rule["result"], outer)]
        result = combination([(0, ONE), (len(tables) + len(squares) - 1, fmpq(self._sign))])
        return self._fitted(total, u.error * max(slopes), group=rule["group"], squares=squares, result=result)


def _hull(cubic: fmpq_poly) -> list[fmpq]:
    """Its coefficients in Bernstein's basis, between which it lies on [-1, 1]."""
    a, b, c, d = (cubic[power] for power in range(4))
    return [a - b + c - d, a - (b + c) / 3 + d, a + (b - c) / 3 - d, a + b + c + d]
