"""A mixed-integer linear program that is stated in rationals and kept in floats.

Rounding only ever enlarges the feasible set, whether a reader takes each number as the nearest float or as the decimal
that is written.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from flint import fmpq

from provenet.blocks.forms import ONE, ZERO
from provenet.core import limits
from provenet.core.errors import LimitError
from provenet.numerics.rounding import SAFETY, TINY, exact, nearest, up

# Solvers drop coefficients below 1e-9 and refuse those past 1e15, and take bounds past 1e20 for infinite.
_SMALLEST, _LARGEST = 2.0**-29, 2.0**49
# Their tolerances are absolute, so values and rows are scaled to lie between 1 and 2 to this power.
_HEADROOM = 12

Terms = Mapping[int, fmpq]


class Column(NamedTuple):
    low: float
    high: float
    is_binary: bool = False


class Row(NamedTuple):
    terms: dict[int, float]
    sense: Literal["<=", "="]
    side: float


@dataclass(frozen=True)
class Value:
    """`constant` plus a weighted sum of columns.

    On the graph that the program is to contain, it lies in [low, high]. At two feasible points with the same inputs it
    differs by at most `width`.
    """

    terms: Terms
    constant: fmpq
    low: fmpq
    high: fmpq
    width: fmpq = ZERO

    @property
    def magnitude(self) -> fmpq:
        return max(-self.low, self.high)

    def within(self, low: fmpq, high: fmpq) -> "Value":
        return Value(self.terms, self.constant, max(self.low, low), min(self.high, high), self.width)


def combination(parts: Iterable[tuple[fmpq, Value]], constant: fmpq = ZERO) -> Value:
    terms: dict[int, fmpq] = {}
    low, high, width = constant, constant, ZERO
    for weight, value in parts:
        for column, inner in value.terms.items():
            terms[column] = terms.get(column, ZERO) + weight * inner
        least, most = (value.low, value.high) if weight > 0 else (value.high, value.low)
        constant, low, high = constant + weight * value.constant, low + weight * least, high + weight * most
        width += abs(weight) * value.width
    return Value({column: weight for column, weight in terms.items() if weight}, constant, low, high, exact(up(width)))


@dataclass
class Program:
    """`inputs` and `outputs` are numbers of columns. There is no objective."""

    columns: list[Column] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    size: int = 0

    @property
    def binaries(self) -> int:
        return sum(column.is_binary for column in self.columns)

    def continuous(self, low: fmpq = ZERO, high: fmpq = ONE) -> int:
        column = Column(0.0 - _above(-low), _above(high))
        if not max(-column.low, column.high) < _LARGEST:
            raise _too_large()
        self.columns.append(column)
        return len(self.columns) - 1

    def weights(self, count: int) -> list[int]:
        """Columns that are not negative and add up to one."""
        self.columns += [Column(0.0, 1.0)] * count
        weights = list(range(len(self.columns) - count, len(self.columns)))
        self.equate(dict.fromkeys(weights, ONE), ONE)
        return weights

    def binary(self) -> int:
        self.columns.append(Column(0.0, 1.0, is_binary=True))
        return len(self.columns) - 1

    def add_input(self, low: float, high: float) -> Value:
        self.inputs.append(self.continuous(exact(low), exact(high)))
        return Value({self.inputs[-1]: ONE}, ZERO, exact(low), exact(high))

    def add_output(self, value: Value) -> fmpq:
        """Gives the output's width."""
        self.outputs.append(self.continuous(value.low, value.high))
        return value.width + self.tie(value, {self.outputs[-1]: ONE}, ZERO)

    def held(self, value: Value) -> Value:
        """The same value in a column of its own, which keeps to its range."""
        centre = (
            exact(nearest(value.low / 2 + value.high / 2)) if value.high - value.low < value.magnitude / 2 else ZERO
        )
        unit = _unit(nearest(max(value.high - centre, centre - value.low)))
        terms = {self.continuous((value.low - centre) / unit, (value.high - centre) / unit): unit}
        return Value(terms, centre, value.low, value.high, value.width + self.tie(value, terms, centre))

    def widened(self, value: Value, below: fmpq, above: fmpq) -> Value:
        """`value` plus anything from -`below` to `above`."""
        if not (below or above):
            return value
        unit = _unit(nearest(value.magnitude))
        column = self.continuous(-below / unit, above / unit)
        low, high, _ = self.columns[column]
        width = value.width + exact((high - low) * SAFETY) * unit
        return Value({**value.terms, column: unit}, value.constant, value.low - below, value.high + above, width)

    def tie(self, value: Value, terms: Terms, constant: fmpq) -> fmpq:
        """Let other columns and a constant equal `value`. Gives the width that rounding adds."""
        difference = {**{column: -weight for column, weight in value.terms.items()}, **terms}
        return 2 * self.equate(difference, value.constant - constant)

    def equate(self, terms: Terms, side: fmpq) -> fmpq:
        """Gives a bound on how far a feasible point may miss the equation."""
        row, scale, lost = self._rounded(terms)
        near = nearest(side * scale)
        if slack := _total(lost, _lost(side * scale, near)):
            row[self.continuous(exact(-slack), exact(slack))] = 1.0
        self._append(Row(row, "=", near))
        return exact(2 * slack * SAFETY) / scale

    def limit(self, terms: Terms, most: fmpq) -> None:
        """The sum is at most `most`."""
        row, scale, lost = self._rounded(terms)
        if row:
            self._append(Row(row, "<=", _above(most * scale + exact(lost))))

    def _rounded(self, terms: Terms) -> tuple[dict[int, float], fmpq, float]:
        """The row times a power of two, that power, and how much the row's sum may change by its rounding."""
        reaches = {column: max(-self.columns[column].low, self.columns[column].high) for column in terms}
        sizes = {column: abs(nearest(weight)) for column, weight in terms.items()}
        scale = 1 / _unit(max((sizes[column] * reaches[column] for column in terms), default=1.0))
        # A large input or output keeps the user's unit, so its coefficient must not be scaled out of sight.
        if large := [sizes[column] for column in terms if reaches[column] > 2**_HEADROOM and sizes[column]]:
            scale = max(scale, 1 / _unit(max(large)) / 2**20)
        row, losses = {}, []
        for column, weight in terms.items():
            near = nearest(weight * scale)
            if abs(near) >= _LARGEST and reaches[column] * _LARGEST < 1:
                near = 0.0
            if abs(near) >= _SMALLEST:
                row[column] = near
            if (lost := _lost(weight * scale, row.get(column, 0.0))) and reaches[column]:
                losses.append(lost * reaches[column] + TINY)  # the product may underflow
        return row, scale, _total(*losses)

    def _append(self, row: Row) -> None:
        if not max(map(abs, [*row.terms.values(), row.side])) < _LARGEST:
            raise _too_large()
        self.size += len(row.terms)
        require_size(self.size)
        self.rows.append(row)


def require_size(coefficients: int) -> None:
    if coefficients > limits.MILP_SIZE:
        raise LimitError(
            f"the program would pass the limit of {limits.MILP_SIZE:,} coefficients; raise the tolerance, or use a "
            "smaller model"
        )


def _too_large() -> LimitError:
    return LimitError(
        "the program would need numbers past 5e14, which solvers refuse; change the units, or narrow `on=`"
    )


def _unit(size: float) -> fmpq:
    """The power of two, nearest to 1, in which `size` is of a good size."""
    if not math.isfinite(size):
        raise _too_large()
    exponent = math.frexp(size)[1] if size else 1
    return fmpq(2) ** (exponent - min(max(exponent, 0), _HEADROOM))


def _lost(value: fmpq, near: float) -> float:
    """How far `value` may be from its nearest float, or else 0, and from the shortest decimal for that."""
    if not near:
        return up(abs(value))
    is_short = near.is_integer() or (abs(near) < 2**15 and (near * 1024).is_integer())
    return 0.0 if is_short and exact(near) == value else math.ulp(near)


def _total(*losses: float) -> float:
    total = math.fsum(losses)
    return max(total * SAFETY, TINY) if total else 0.0


def _above(value: fmpq) -> float:
    """A float that is no smaller, and whose shortest decimal is no smaller either."""
    found = up(value)
    if not math.isfinite(found):
        raise _too_large()
    return found if exact(Fraction(repr(found))) >= value else math.nextafter(found, math.inf)
