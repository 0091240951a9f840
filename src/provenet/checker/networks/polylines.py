"""Continuous piecewise linear functions on the whole line, in rationals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from flint import fmpq

from ..formula.intervals import exact
from ..outcome import expect
from ..timing import keep_time
from .layers import Network

MOST_KNOTS = 2_000_000


@dataclass(frozen=True)
class Polyline:
    """constant + slope * x + sum of change * relu(x - knot). The `kinks` are (knot, change), in order, and not 0."""

    constant: fmpq
    slope: fmpq
    kinks: tuple[tuple[fmpq, fmpq], ...] = ()

    @cached_property
    def lines(self) -> list[tuple[fmpq, fmpq]]:
        """The constant and the slope of each piece, from left to right."""
        found = [(self.constant, self.slope)]
        for knot, change in self.kinks:
            found.append((found[-1][0] - change * knot, found[-1][1] + change))
        return found

    def at(self, points: Iterable[fmpq]) -> list[fmpq]:
        """The values at points that do not decrease."""
        values, piece = [], 0
        for x in points:
            while piece < len(self.kinks) and self.kinks[piece][0] < x:
                piece += 1
            values.append(self.lines[piece][0] + self.lines[piece][1] * x)
        return values

    def relu(self) -> "Polyline":
        knots, zero = [knot for knot, _ in self.kinks], (fmpq(0), fmpq(0))
        pieces: list[tuple[fmpq | None, tuple[fmpq, fmpq]]] = []  # Where each starts, and its line.
        for start, end, (c, s) in zip([None, *knots], [*knots, None], self.lines, strict=True):
            root = -c / s if s else None
            if root is None:
                pieces.append((start, (c, s) if c > 0 else zero))
                continue
            if start is None or start < root:
                pieces.append((start, (c, s) if s < 0 else zero))
            if end is None or root < end:
                pieces.append((root if start is None else max(start, root), (c, s) if s > 0 else zero))
        changes = [(knot, line[1] - pieces[i][1][1]) for i, (knot, line) in enumerate(pieces[1:])]
        return Polyline(*pieces[0][1], tuple(kink for kink in changes if kink[1]))


LINE = Polyline(fmpq(0), fmpq(1))


def combine(constant: fmpq | int, terms: Sequence[tuple[fmpq | int, Polyline]]) -> Polyline:
    """The constant plus the sum of weight * polyline."""
    keep_time()
    expect(sum(len(line.kinks) for _, line in terms) <= MOST_KNOTS, f"a polyline has more than {MOST_KNOTS:,} knots")
    kinks: list[tuple[fmpq, fmpq]] = []
    scaled = [(knot, weight * change) for weight, line in terms for knot, change in line.kinks]
    for knot, change in sorted(scaled, key=lambda kink: kink[0]):
        kinks.append((knot, change + kinks.pop()[1] if kinks and kinks[-1][0] == knot else change))
    constant = sum((weight * line.constant for weight, line in terms), fmpq(constant))
    slope = sum((weight * line.slope for weight, line in terms), fmpq(0))
    return Polyline(constant, slope, tuple(kink for kink in kinks if kink[1]))


def layer_polylines(network: Network) -> list[list[Polyline]]:
    """The values of each layer of a network of one input, whose activations are `relu` and `identity`."""
    plain = all(layer.activation in ("relu", "identity") for layer in network.layers)
    expect(network.inputs == 1 and plain, "the network is no polyline")
    values = [[LINE]]
    for layer in network.layers:
        neurons = zip(layer.terms, layer.bias.tolist(), strict=True)
        sums = [combine(exact(b), [(exact(w), values[-1][i]) for i, w in terms.items()]) for terms, b in neurons]
        linear = layer.skips | (layer.activation == "identity")
        values.append([z if skip else z.relu() for z, skip in zip(sums, linear, strict=True)])
    return values[1:]
