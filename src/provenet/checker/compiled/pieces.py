"""Piecewise polynomials in rationals: their ranges, and their distance from a function of one variable."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from flint import arb, arb_poly, fmpq, fmpq_poly, fmpz_poly

from ..formula.enclosures import margin, ranges_of
from ..formula.expression import Expression, nodes
from ..formula.intervals import Interval, above, exact, hull
from ..formula.series import taylor
from ..networks.covers import Cover
from ..networks.polylines import LINE, Polyline, combine
from ..outcome import expect, require

MOST_KINKS = 50_000
STEPS = 64
GRID = [arb(k / STEPS) for k in range(-STEPS, STEPS + 1)]


@dataclass(frozen=True)
class Pieces:
    """A continuous function. Each polynomial is in a variable that goes from 0 to 1 between two knots."""

    knots: list[fmpq]
    polynomials: list[fmpq_poly]

    def range(self) -> Interval:
        return hull(map(_range, self.polynomials))

    def steepest(self) -> fmpq:
        pieces = zip(self.polynomials, pairwise(self.knots), strict=True)
        return max(_range(polynomial.derivative()).size / (end - start) for polynomial, (start, end) in pieces)

    def on(self, cell: Interval) -> fmpq_poly:
        """The polynomial on a cell within one piece, in a variable that goes from -1 to 1."""
        i = min(bisect_right(self.knots, cell.low), len(self.polynomials))
        start, end = self.knots[i - 1 : i + 1]
        require(cell in Interval(start, end), "a cell lies across a knot")
        return self.polynomials[i - 1](fmpq_poly([cell.low + cell.high - 2 * start, cell.width]) / (2 * (end - start)))


def _range(polynomial: fmpq_poly) -> Interval:
    """An interval that holds it on [0, 1], by its coefficients in the bases of Bernstein and of Chebyshev."""
    if polynomial.degree() <= 1:
        return Interval.of(polynomial[0], polynomial[0] + polynomial[1])
    n = max(polynomial.degree(), 3)
    scaled = [polynomial[i] / math.comb(n, i) for i in range(n + 1)]
    bernstein = Interval.of(*(sum(math.comb(j, i) * scaled[i] for i in range(j + 1)) for j in range(n + 1)))
    rest, spread = polynomial(fmpq_poly([1, 1], 2)), fmpq(0)
    for k in range(rest.degree(), 0, -1):
        coefficient = rest[k] / 2 ** (k - 1)
        rest, spread = rest - fmpq_poly(fmpz_poly.chebyshev_t(k)) * coefficient, spread + abs(coefficient)
    return bernstein & Interval.of(rest[0]).widened(spread)


def prove_near(cover: Cover, name: str, fit: Pieces, f: Expression, span: Interval, error: fmpq) -> None:
    """Prove that f has a value on the span, whose ends are floats, and is within `error` of the fit there."""
    order = nodes(f)
    cuts = [span.low, *(knot for knot in fit.knots if span.low < knot < span.high), span.high]
    if all(polynomial.degree() <= 1 for polynomial in fit.polynomials) and (found := _polyline(order, span)):
        line, slack = found
        points = sorted(cuts + [knot for knot, _ in line.kinks if knot in span])
        distance = max(abs(fit.on(Interval.of(x))[0] - y) for x, y in zip(points, line.at(points), strict=True))
        require(distance + slack <= error, "the polyline is further from its function than it states")
        return

    def distance_on(cell: Interval) -> fmpq | None:
        model = taylor(order, cell)
        return None if model is None else _size(model - arb_poly(fit.on(cell)), arb(error))

    def test(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        distances = map(distance_on, map(Interval.of, lower[:, 0].tolist(), upper[:, 0].tolist()))
        return np.array([margin(None if distance is None else error - distance, fmpq(0)) for distance in distances])

    ends = [above(cut) for cut in cuts]
    require(list(map(exact, ends)) == cuts, "a knot of a fit is no float")
    cover(name, np.array(ends[:-1])[:, None], np.array(ends[1:])[:, None], test)


def _size(polynomial: arb_poly, enough: arb) -> fmpq | None:
    """A bound on [-1, 1]. Between points a step h apart, a function is within h^2 / 8 * |f''| of its chord."""
    sizes = [coefficient.abs_upper() for coefficient in polynomial.coeffs()]
    bound = sum(sizes, arb(0))
    if bound.is_finite() and not bound <= enough:
        rise = sum((k * (k - 1) * size for k, size in enumerate(sizes)), arb(0)) / (8 * STEPS**2)
        bound = bound.min(max(map(arb.abs_upper, polynomial.evaluate(GRID, "iter"))) + rise)  # Exact balls, so ordered.
    return Interval.around(bound).high if bound < 1e308 else None


def _polyline(order: list[Expression], span: Interval) -> tuple[Polyline, fmpq] | None:
    """If the last node is made of sums, constant factors, `abs` and `max`: a polyline, and its distance on the span."""
    ranges, found = ranges_of(order, [span]), dict[Expression, tuple[Polyline, fmpq]]()
    for node in order:
        if node not in ranges or (node.variables and not all(arg in found for arg in node.args)):
            continue
        lines = [found[arg][0] for arg in node.args if arg in found]
        slacks = [found[arg][1] for arg in node.args if arg in found]
        varying = [i for i, arg in enumerate(node.args) if arg.variables]
        if not node.variables:
            found[node] = Polyline(ranges[node].low, fmpq(0)), ranges[node].width
        elif node.op == "variable":
            found[node] = LINE, fmpq(0)
        elif node.op == "sum":
            slack = sum(abs(w) * slack for w, slack in zip(node.data[1:], slacks, strict=True))
            found[node] = combine(node.data[0], list(zip(node.data[1:], lines, strict=True))), slack
        elif node.op == "product" and len(varying) == 1 and node.data[i := varying[0]] == 1:
            others = (
                ranges[arg] ** power for arg, power in zip(node.args, node.data, strict=True) if not arg.variables
            )
            c = reduce(Interval.__mul__, others).shortened()
            found[node] = combine(0, [(c.low, lines[i])]), c.size * slacks[i] + c.width * ranges[node.args[i]].size
        elif node.op in ("abs", "max"):
            lines += [combine(0, [(-1, lines[0])])] if node.op == "abs" else []
            found[node] = reduce(_greater, lines), max(slacks)
            expect(len(found[node][0].kinks) <= MOST_KINKS, f"a function has more than {MOST_KINKS:,} kinks")
    return found.get(order[-1])


def _greater(a: Polyline, b: Polyline) -> Polyline:
    return combine(0, [(1, a), (1, combine(0, [(1, b), (-1, a)]).relu())])
