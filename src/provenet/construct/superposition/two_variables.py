"""Kolmogorov's superposition in two variables (Petersen and Zech, Theorem 3.20), evaluated lazily in big integers.

    f(x_0, x_1) = sum over q = 0, ..., 4 of outer_q(inner_0q(x_0) + inner_1q(x_1))

Level k has five grids of step h = 2^-b_k, grid q shifted by q h / 8. The last 1/64 of each cell is a gap, so a point
is in a gap of at most two grids. Off the gaps, an inner function is its previous level rounded down to a multiple of
h, with the number of the cell written into the next digits; across a gap it is linear. So an inner sum, in units of
u = h^3 / 4, spells out a square of grid q, and there level k of the outer function is a third of what is still
missing at the square's centre. Three to five grids are right and the others do no more harm than a third each, so
the residual falls to 2/3 of its size, and a little. `_errors` adds up the little.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice

import numpy as np
from flint import fmpz
from numpy.typing import ArrayLike

from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.construct.targets.variation import continuity, value_range
from provenet.core.box import Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.options import finite_number, read_tolerance, whole_number
from provenet.core.printing import format_exact, format_up
from provenet.formula.enclosure import enclose
from provenet.network.points import as_batch
from provenet.numerics.array_types import Floats
from provenet.numerics.environment import proof_arithmetic, working_precision
from provenet.numerics.interval import Interval
from provenet.numerics.rounding import SAFETY, TINY, exact, nearest

MOST_LEVELS = 10
GRIDS = range(5)


def _exponent(k: int) -> int:
    """b_k. An inner function of level k has slopes below 1.01 * 2^7k, and level k + 1 moves it by under 2^-15 u."""
    return 12 if k == 1 else 3 * _exponent(k - 1) + 7 * (k - 1) + 18


def _inner(k: int, p: int, q: int, x: int, bits: int) -> int:
    """Level k of inner_pq at x, both with `bits` binary places, of which there must be at least 3 b_k + 2."""
    if k == 0:
        return x
    b = _exponent(k)

    def plateau(i: int) -> int:
        rounded = _inner(k - 1, p, q, 8 * i + 4 - q, b + 3) >> 3
        return (rounded << 2 * b + 2) + (i << p * (b + 1))  # in units of u

    cell = bits - b
    place = x + (q << cell - 3)
    i = place >> cell
    into_gap, here = place - (64 * i + 63 << cell - 6), plateau(i)
    rise = int(fmpz(plateau(i + 1) - here) * into_gap) if into_gap > 0 else 0
    return (here << bits - 3 * b - 2) + (rise >> 2 * b - 4)


class _Outer:
    """The outer functions of one target, less its middle value. Only the knots that are asked for are worked out."""

    def __init__(self, f: Target, middle: float, noise: float, levels: int) -> None:
        self.f, self.middle, self.noise, self.levels = f, middle, noise, levels
        self.bits = 3 * _exponent(levels) + 66
        self.knots: dict[tuple[int, int, int, int], float] = {}

    def superposed(self, point: list[int], levels: int) -> float:
        """The sum of the first `levels` levels, all fed by the finest inner functions."""
        sums = (sum(_inner(self.levels, p, q, x, self.bits) for p, x in enumerate(point)) for q in GRIDS)
        return math.fsum(self.at(q, y, levels) for q, y in enumerate(sums)) if levels else 0.0

    def at(self, q: int, y: int, levels: int) -> float:
        total = 0.0
        for k in range(1, levels + 1):
            scaled = y >> self.bits - 3 * _exponent(k) - 2 - 52
            n, share = scaled >> 52, (scaled & 2**52 - 1) / 2**52
            total += (1 - share) * self.knot(k, q, n) + (share and share * self.knot(k, q, n + 1))
        return total

    def knot(self, k: int, q: int, n: int) -> float:
        b = _exponent(k)
        i, j = ((n >> p * (b + 1)) & (1 << b + 1) - 1 for p in (0, 1))
        if (k, q, i, j) not in self.knots:
            centre = [min(8 * cell + 4 - q, 8 << b) << self.bits - b - 3 for cell in (i, j)]
            self.knots[k, q, i, j] = (self.target(centre) - self.superposed(centre, k - 1)) / 3
        return self.knots[k, q, i, j]

    def target(self, point: list[int]) -> float:
        box = self.f.box
        sides = zip(box.lower, box.upper, (x >> self.bits - 64 for x in point), strict=True)
        x = [nearest(exact(low) + (exact(high) - exact(low)) * t / 2**64) for low, high, t in sides]
        if self.f.expression is None:
            return float(self.f.sample(np.array([x]))[0]) - self.middle
        with working_precision():
            low, high = enclose(self.f.expression, dict(enumerate(map(Interval.of, x)))).floats()
        if not high - low <= self.noise / 4:
            raise LimitError(f"the target cannot be evaluated closely enough at {tuple(x)}")
        return low - self.middle


@dataclass(frozen=True)
class Superposition:
    """Five outer functions of sums of ten increasing inner functions, which depend on `levels` but not on the target.

    It is not a `Network` and cannot be stored as weights: an outer function has about 2^`bits` knots. A call works
    out those that it needs, in numbers of `bits` binary places.
    """

    levels: int
    bits: int
    certificate: Certificate = field(repr=False)
    _outer: _Outer = field(repr=False, compare=False)

    def __call__(self, points: ArrayLike) -> Floats:
        """Values at points of the box, in the shapes that a `Network` gives."""
        batch, single = as_batch(points, 2)
        values = []
        for point in batch.tolist():
            self._forget()
            values.append(self._outer.superposed([self._fixed(p, x) for p, x in enumerate(point)], self.levels))
        return (np.array(values) if single else np.array(values)[:, None]) + self._outer.middle

    def inner(self, grid: int, axis: int, x: float) -> Fraction:
        """The inner function of one of the five terms, for variable 0 or 1."""
        p, q = _index(axis, "axis", 2), _index(grid, "grid", 5)
        return Fraction(_inner(self.levels, p, q, self._fixed(p, x), self.bits), 1 << self.bits)

    def outer(self, grid: int, y: Fraction) -> float:
        """The outer function of one of the five terms. It reads the far digits of y, which a float does not have."""
        finite_number(y, "y")
        self._forget()
        fixed = math.floor(Fraction(y) * (1 << self.bits))
        return self._outer.at(_index(grid, "grid", 5), fixed, self.levels) + self._outer.middle / 5

    def _fixed(self, axis: int, x: float) -> int:
        box = self._outer.f.box
        low, high = box.lower[axis], box.upper[axis]
        if not low <= finite_number(x, box.names[axis]) <= high:
            raise ProvenetError(f"{box.names[axis]} = {format_exact(x)} lies outside the box, {box}")
        return int(((exact(float(x)) - exact(low)) / (exact(high) - exact(low)) * (1 << self.bits)).floor())

    def _forget(self) -> None:
        if len(self._outer.knots) * (self.bits + 2000) > 2**30:
            self._outer.knots = {}


@proof_arithmetic()
def kolmogorov_superposition(target: TargetSource, /, on: Ranges, tol: float) -> Superposition:
    """A function of two variables as a sum of five functions of sums, to within `tol` (Theorem 3.20).

    Each level takes a third off the error and triples the digits, so `tol` cannot be much under 1% of the range.

    >>> g = kolmogorov_superposition("x*y", on={"x": (0, 1), "y": (0, 1)}, tol=0.1)
    >>> g.levels, g.bits, bool(abs(g([0.3, 0.9])[0] - 0.27) <= g.certificate.upper <= 0.1)
    (5, 6360, True)
    """
    tolerance, f = read_tolerance(tol), read_target(target, on)
    if len(f.box) != 2:
        raise ProvenetError(f"the superposition is built for two variables, not {len(f.box)}")
    (low, high), modulus = value_range(f), continuity(f)
    lower, upper = np.array(f.box.lower), np.array(f.box.upper)
    # What a computed residual may be off by: the point's rounding, the target's, and that of some 200 operations.
    noise = modulus((2.0**-50 * np.maximum(-lower, upper) + TINY).tolist()) + TINY
    noise += 2.0**-40 * max(-low, high, f.expression is None)
    swings = (modulus(((upper - lower) * 2.0 ** -min(_exponent(k) + 1, 500)).tolist()) for k in range(1, 100))
    errors = list(islice(_errors((high - low) / 2 + noise, swings, noise), 99))
    levels = next((k + 1 for k, error in enumerate(errors) if error <= tolerance), math.inf)
    if levels > MOST_LEVELS:
        needs = f"{levels} levels and numbers of {3 * _exponent(int(levels)):.1e} bits" if levels < 100 else "more"
        raise LimitError(
            f"`tol={tolerance:g}` needs {needs}; the limit is {MOST_LEVELS} levels, "
            f"which reach {format_up(errors[MOST_LEVELS - 1])}"
        )
    certificate = Certificate(
        quantity=f"sup |superposition - f|, where f = {f.name}",
        lower=0.0,
        upper=errors[int(levels) - 1],
        basis=f.basis,
        domain=f.box,
        assumptions=f.assumptions,
        method=f"{levels} levels, each of which leaves about two thirds of the residual",
    )
    outer = _Outer(f, low / 2 + high / 2, noise, int(levels))
    return Superposition(outer.levels, outer.bits, certificate, outer)


def _errors(size: float, swings: Iterator[float], noise: float) -> Iterator[float]:
    """The error after each level, given the size of the target and how much it swings within half a cell.

    With M the residual's size, a knot is at most M/3. On a grid that is right, the knot misses a third of the residual
    at the point by a third of the following. The target swings. The finer levels move the inner sum by 2^-13 u, towards
    a knot that may differ by 2M/3. And within the square, each of the five inner sums moves by 2^-12 of the last
    level's u, and by under 2^-50 of any earlier one, which `noise` covers.
    """
    before = 0.0
    for swing in swings:
        missed = swing + 2.0**-13 * 2 * size + 5 * 2.0**-12 * 2 * before / 3 + 2 * noise
        before, size = size, (2 / 3 * size + 5 / 3 * missed) * SAFETY + 2 * noise
        yield size


def _index(value: int, what: str, count: int) -> int:
    if whole_number(value, what, least=0) >= count:
        raise ProvenetError(f"{what} must be below {count}, not {value}")
    return int(value)
