"""Affine forms with rational weights, and the ranges that are known for them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from flint import fmpq

from ..formula.intervals import Interval
from ..networks.fields import index, items, rational
from ..outcome import expect, require
from ..timing import keep_time

MOST_BITS = 100_000


def bounded(*numbers: fmpq) -> None:
    """Refuse rationals that have grown so long that working with them would take hours."""
    keep_time()
    expect(all(q.height_bits() <= MOST_BITS for q in numbers), f"a rational has grown past {MOST_BITS:,} bits")


@dataclass(frozen=True)
class Affine:
    """A constant plus weights on numbered things: atoms, neurons, signals or values. No weight is 0.

    >>> x, y = Affine.unit(0), Affine.unit(1)
    >>> (x + y * 2 + 1) - x == (y + fmpq(1, 2)) * 2
    True
    """

    constant: fmpq
    weights: dict[int, fmpq] = field(default_factory=dict)

    @staticmethod
    def unit(thing: int) -> "Affine":
        return Affine(fmpq(0), {thing: fmpq(1)})

    @staticmethod
    def of(constant: fmpq, terms: Iterable[tuple[int, fmpq]]) -> "Affine":
        weights: dict[int, fmpq] = {}
        for thing, weight in terms:
            weights[thing] = weights[thing] + weight if thing in weights else weight
        bounded(constant, *weights.values())
        return Affine(constant, {thing: weight for thing, weight in weights.items() if weight})

    def __add__(self, other: "Affine | fmpq | int") -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.constant + other, self.weights)
        return Affine.of(self.constant + other.constant, [*self.weights.items(), *other.weights.items()])

    def __sub__(self, other: "Affine | fmpq | int") -> "Affine":
        return self + other * -1

    def __mul__(self, factor: fmpq | int) -> "Affine":
        return Affine(self.constant * factor, {thing: w * factor for thing, w in self.weights.items() if factor})

    def terms(self, things: Sequence[Any]) -> list[tuple[fmpq, Any]]:
        """Each weight with the thing that it is on."""
        return [(weight, things[i]) for i, weight in self.weights.items()]


def read_combination(value: Any, count: int) -> Affine:
    """The list [c, i, w, j, w, ...], on `count` things."""
    entries = items(value, "a combination")
    require(len(entries) % 2 == 1, "a combination has an even number of entries")
    things = (index(i, "an item of a combination", count) for i in entries[1::2])
    weights = (rational(w, "a weight") for w in entries[2::2])
    return Affine.of(rational(entries[0], "a constant"), zip(things, weights, strict=True))


def combine_forms(constant: fmpq, terms: Sequence[tuple[fmpq, Affine]]) -> Affine:
    constant = sum((weight * form.constant for weight, form in terms), constant)
    return Affine.of(constant, ((thing, weight * w) for weight, form in terms for thing, w in form.weights.items()))


def combine_ranges(constant: fmpq, terms: Sequence[tuple[fmpq, Interval]]) -> Interval:
    found = sum((part * weight for weight, part in terms), Interval.of(constant))
    bounded(found.low, found.high)
    return found


class KnownRanges:
    """Intervals that hold forms on the whole box. A range of a form F gives one of each c F + d."""

    def __init__(self) -> None:
        self._ranges: dict[str, Interval] = {}

    def meet(self, form: Affine, holds: Interval) -> Interval:
        """Enter a range that is proved to hold the form, and return what is then known."""
        if not form.weights:
            return Interval.of(form.constant)
        atoms = sorted(form.weights)
        first = form.weights[atoms[0]]
        key = " ".join(f"{atom}:{form.weights[atom] / first}" for atom in atoms)
        scaled = (holds - form.constant) * (1 / first)
        self._ranges[key] = scaled = scaled & self._ranges.get(key, scaled)
        bounded(scaled.low, scaled.high)
        return scaled * first + form.constant
