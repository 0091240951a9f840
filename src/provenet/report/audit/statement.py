"""The parts that a report is made of, and numbers that are rounded to the safe side."""

import math
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import Literal

from provenet.core.certificate import Basis, Certificate
from provenet.core.printing import format_exact, rounded
from provenet.core.text import shortened

_MOST_ROWS = 40


@dataclass(frozen=True)
class Statement:
    """A number, its basis and what it means. One with a `topic` is a finding, shown first and in the terminal.

    A bound that is too `loose` to act on has a few words there instead. An `alarm` is a requirement that is not met.
    """

    label: str
    value: str
    basis: Basis | Literal["exact", "refuted", "undecided"]
    meaning: str
    topic: str = ""
    method: str = ""
    loose: str = ""
    alarm: bool = False


@dataclass(frozen=True)
class Grid:
    """A table. Each column has a title and, if it holds claims, their basis."""

    columns: list[tuple[str, str]]
    rows: list[list[str]]
    caption: str = ""


@dataclass
class Section:
    key: str
    title: str
    statements: list[Statement] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def first_rows(grid: Grid) -> Grid:
    count = len(grid.rows)
    more = f" The first {_MOST_ROWS} of {count:,} are shown; the JSON has all." * (count > _MOST_ROWS)
    return replace(grid, rows=grid.rows[:_MOST_ROWS], caption=grid.caption + more)


def at_least(value: float, digits: int = 4) -> str:
    """
    >>> at_least(2 / 3), at_most(2 / 3), at_most(123456.0), at_most(1e-7, 2), about(2 / 3)
    ('0.6666', '0.6667', '123,500', '1e-7', '0.667')
    """
    return _readable(value, digits, ROUND_FLOOR)


def at_most(value: float, digits: int = 4) -> str:
    return _readable(value, digits, ROUND_CEILING)


def about(value: float, digits: int = 3) -> str:
    return _readable(value, digits, ROUND_HALF_EVEN)


def between(certificate: Certificate) -> str:
    low, high = at_least(certificate.lower), at_most(certificate.upper)
    return low if low == high else f"{low} to {high}"


def percent(share: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """
    >>> percent(0.97), percent(0.99999, ROUND_FLOOR)
    ('97.0%', '99.9%')
    """
    return f"{Decimal(float(share)).quantize(Decimal('0.001'), rounding).scaleb(2):f}%"


def percent_between(certificate: Certificate) -> str:
    return f"{percent(certificate.lower, ROUND_FLOOR)} to {percent(certificate.upper, ROUND_CEILING)}"


def share_at_least(share: float, total: int) -> str:
    """From the count, since the float nearest to 0.97 would be rounded down to 96.9%."""
    return percent(1000 * round(share * total) // total / 1000)


def share_at_most(share: float, total: int) -> str:
    return percent(-(-1000 * round(share * total) // total) / 1000)


def class_rule(classes: tuple[str, ...], threshold: float) -> str:
    below, above = map(shortened, classes)
    return f"{above!r} where the output is above the threshold {format_exact(threshold)}, and {below!r} below it"


def _readable(value: float, digits: int, rounding: str) -> str:
    """For a sentence: with thousands grouped, and without the padded exponent of `core.printing`."""
    if not math.isfinite(value):
        return "unknown" if math.isnan(value) else "infinity" if value > 0 else "-infinity"
    # The padding against underflow would read as a finding.
    if 0 < abs(value) < 1e-99 and rounding != ROUND_HALF_EVEN:
        return "0" if (value > 0) == (rounding == ROUND_FLOOR) else "1e-99" if value > 0 else "-1e-99"
    number = rounded(value + 0.0, digits, rounding).normalize()
    return f"{number:,f}" if -5 < number.adjusted() < 7 else f"{number:e}".replace("e+", "e")
