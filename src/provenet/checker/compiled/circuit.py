"""The ideal circuit: groups of neurons, and the signals that they give."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

from flint import arb, fmpq

from ..formula.intervals import Interval, greatest
from ..networks.fields import index, items, rational, rationals, record
from ..networks.layers import Network
from ..outcome import Rejected, expect, require
from .forms import Affine, KnownRanges, combine_forms, combine_ranges, read_combination
from .neurons import Neurons


@dataclass(frozen=True)
class Signal:
    row: Affine  # On ideal neurons.
    form: Affine  # The same function on the box, on atoms: inputs and kinks.
    range: Interval  # It holds that function.
    drift: arb  # The row on the neurons of a run is this near to it.


@dataclass(frozen=True)
class Hinges:
    """Polylines of one source, with the same knots. The knots span the source's range."""

    source: Affine
    knots: list[fmpq]
    kinks: list[int]  # For each inner knot, the atom relu(source - knot).
    tables: list[list[fmpq]]
    signals: list[Signal]

    def slopes(self, table: Sequence[fmpq]) -> list[fmpq]:
        return [(t1 - t0) / (k1 - k0) for (t0, k0), (t1, k1) in pairwise(zip(table, self.knots, strict=True))]

    def form(self, table: Sequence[fmpq]) -> Affine:
        """The form of the polyline with these values at the knots."""
        slopes = self.slopes(table)
        changes = zip(self.kinks, (after - before for before, after in pairwise(slopes)), strict=True)
        return (self.source - self.knots[0]) * slopes[0] + Affine.of(table[0], changes)

    def range(self, table: Sequence[fmpq], on: Interval) -> Interval:
        values = [t for t, knot in zip(table, self.knots, strict=True) if knot in on]
        for x in (on.low, on.high):
            i = min(bisect_right(self.knots, x), len(table) - 1)
            share = (x - self.knots[i - 1]) / (self.knots[i] - self.knots[i - 1])
            values.append(table[i - 1] + (table[i] - table[i - 1]) * share)
        return Interval.of(*values)


@dataclass(frozen=True)
class Maximum:
    first: Affine
    second: Affine
    form: Affine


class Circuit:
    """Groups are taken in order, each as late as may be, so that steps can first enter the ranges that it needs."""

    def __init__(self, network: Network, box: list[Interval], groups: Any):
        self.entries = items(groups, "the list of groups")
        self.neurons, self.known, self.atoms = Neurons(network, box), KnownRanges(), count(len(box))
        self.groups: list[Hinges | Maximum] = []
        self.allowance = 100_000 + 100 * len(self.neurons.stored)  # For entries of tables.
        flushed = arb(network.outer.least if network.outer != network.inner else 0)
        forms = [Affine.unit(i) if side.width else Affine(side.low) for i, side in enumerate(box)]
        self.signals = [Signal(Affine.unit(i), forms[i], side, flushed) for i, side in enumerate(box)]

    def take(self, total: int) -> None:
        """Take groups until there are this many."""
        for entry in self.entries[len(self.groups) : total]:
            try:
                group = self._hinges(entry) if "knots" in record(entry, "a group") else self._maximum(entry)
            except Rejected as error:
                raise Rejected(f"group {len(self.groups)}: {error}") from None
            self.groups.append(group)

    def group(self, name: Any) -> Hinges | Maximum:
        self.take(index(name, "a group", len(self.entries)) + 1)
        return self.groups[name]

    def hinges_of(self, name: Any, source: Affine) -> Hinges:
        group = self.group(name)
        if not isinstance(group, Hinges) or group.source != source:
            raise Rejected(f"group {name} is not hinges of the form that is needed")
        return group

    def read(self, combination: Any) -> Signal:
        """A combination of signals, whose range is narrowed by what is known."""
        signal = self._combined(read_combination(combination, len(self.signals)))
        return Signal(signal.row, signal.form, self.known.meet(signal.form, signal.range), signal.drift)

    def _combined(self, mix: Affine) -> Signal:
        terms = mix.terms(self.signals)
        return Signal(
            combine_forms(mix.constant, [(w, signal.row) for w, signal in terms]),
            combine_forms(mix.constant, [(w, signal.form) for w, signal in terms]),
            combine_ranges(mix.constant, [(w, signal.range) for w, signal in terms]),
            sum((signal.drift * abs(w) for w, signal in terms), arb(0)),
        )

    def _hinges(self, entry: dict[str, Any]) -> Hinges:
        tables, points = items(entry.get("tables"), "the list of tables"), items(entry["knots"], "the list of knots")
        self.allowance -= (len(tables) + 1) * len(points)
        expect(self.allowance >= 0, "the evidence has far more knots and tables than the network has neurons")
        u, knots = self.read(entry.get("source")), rationals(points, "a knot")
        require(len(knots) >= 2 and all(a < b for a, b in pairwise(knots)), "the knots do not increase")
        require(u.range in Interval(knots[0], knots[-1]), "the knots do not span the range of the source")
        n, pivot = len(knots) - 1, index(entry.get("pivot"), "the pivot", len(knots))

        # The ideal neurons are relu(sign * (u - knot)), outward from the pivot: first to the left, then to the right.
        ideal = [(-1, knot) for knot in knots[pivot:0:-1]] + [(1, knot) for knot in knots[pivot:n]]
        paired = [
            self.neurons.hidden(name, (u.row - knot) * sign, ((u.range - knot) * sign).high, u.drift)
            for name, (sign, knot) in zip(items(entry.get("neurons"), "the list of neurons", n), ideal, strict=True)
        ]
        values = [rationals(table, "a table", n + 1) for table in tables]
        group = Hinges(u.form, knots, [next(self.atoms) for _ in range(n - 1)], values, [])
        for table in values:
            slopes = group.slopes(table)
            outward = [[-s for s in reversed(slopes[:pivot])], slopes[pivot:]]
            weights = [after - before for side in outward for before, after in pairwise([fmpq(0), *side])]
            row = Affine.of(table[pivot], zip((neuron for neuron, _ in paired), weights, strict=True))
            drift = u.drift * max(map(abs, slopes))
            drift += sum(local * abs(w) for (_, local), w in zip(paired, weights, strict=True))
            group.signals.append(Signal(row, group.form(table), group.range(table, u.range), drift))
        self.signals += group.signals
        return group

    def _maximum(self, entry: dict[str, Any]) -> Maximum:
        """max(a, b) = floor + relu(a - floor) + relu(b - a), whose slopes in a and b are never above 1 in size."""
        a, b = self.read(entry.get("first")), self.read(entry.get("second"))
        first, second = (read_combination(entry[key], len(self.signals)) for key in ("first", "second"))
        floor, gap = rational(entry.get("floor"), "the floor"), self._combined(second - first)
        require(floor <= a.range.low, "the floor is above the range of the first argument")
        names = items(entry.get("neurons"), "the list of neurons", 2)
        lift, lift_error = self.neurons.hidden(names[0], a.row - floor, a.range.high - floor, a.drift)
        rest, rest_error = self.neurons.hidden(names[1], gap.row, (b.range - a.range).high, gap.drift)
        row, form = Affine.unit(lift) + Affine.unit(rest) + floor, Affine.unit(next(self.atoms))
        self.signals.append(
            Signal(row, form, greatest([a.range, b.range]), a.drift + b.drift + lift_error + rest_error)
        )
        return Maximum(a.form, b.form, form)
