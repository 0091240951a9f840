"""A polyline through the rows of a table of one input, in rationals. It needs no evidence."""

import base64
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from flint import fmpq

from ..formula.intervals import Interval, exact
from ..networks.covers import Cover
from ..networks.fields import number, text, whole
from ..networks.layers import FLOAT32, Network
from ..networks.polylines import Polyline, combine, layer_polylines
from ..networks.saved import SHAPES, Line, Saved
from ..networks.table_claim import Between, TableClaim, in_order, table_claim
from ..outcome import Claim, Rejected, expect, insist, require


def check_polyline(saved: Saved, rows: np.ndarray | None, cover: Cover | None) -> Claim:
    _check_form(saved.network)
    version = saved.trace["version"]
    claim = table_claim(saved, _own_rows(saved, rows) if version == 1 else rows, own_rows=version == 1)
    require(not claim.shapes, "a fit of one input states its shapes as a trend and a bend")
    if version < 3:
        claim = replace(claim, band=[(number(saved.trace.get("tol"), "the entry tol"), 0.0)])
    run = _Run.of(saved.network, Interval.of(*claim.rows[[0, -1], 0].tolist()))
    _check_rows(claim, run)
    if claim.between:
        _check_between(claim.between, run)
    return claim.stated(_check_shape(saved, run.y))


def _check_form(network: Network) -> None:
    layers = network.layers
    plain = [layer.activation for layer in layers] in (["relu", "identity"], ["relu", "relu", "identity"])
    plain = plain and network.inputs == network.outputs == 1 and not any(layer.skips.any() for layer in layers[:-1])
    require(plain, "the network is not one or two relu layers with one input and one output")
    require(all(np.all(abs(layer.values) == 1) for layer in layers[:-1]), "a hidden weight is neither 1 nor -1")
    for second in layers[1:-1]:
        require(not second.bias.any() and max(map(len, second.terms)) <= 2, "a second neuron has a bias or three terms")


def _own_rows(saved: Saved, given: np.ndarray | None) -> np.ndarray:
    """Version 1 holds its rows."""
    try:
        columns = (base64.b64decode(text(saved.trace.get(key), key), validate=True) for key in ("inputs", "targets"))
        rows = np.stack([np.frombuffer(column, "<f8") for column in columns], axis=1)
    except ValueError as error:
        raise Rejected(f"the rows in the file cannot be read: {error}") from None
    insist(given is None or np.array_equal(in_order(given), in_order(rows)), "the table is not the one in the file")
    return rows


@dataclass(frozen=True)
class _Run:
    """On `reach`, which holds the rows and all that they may be rounded to, the sum of a run is within `error` of y."""

    network: Network
    y: Polyline
    error: Polyline
    reach: Interval
    highest: fmpq  # Bounds the first layer's values.
    mass: fmpq  # Bounds the sum of the sizes of the output's terms.

    @staticmethod
    def of(network: Network, rows: Interval) -> "_Run":
        inner, outer, last = network.inner, network.outer, network.layers[-1]
        reach = rows.widened(exact(outer.unit) * rows.size + exact(outer.least) if outer is FLOAT32 else fmpq(0))
        require(outer is not FLOAT32 or reach.size < exact(outer.limit), "a row is too large for float32")
        *hidden, (y,) = layer_polylines(network)
        u, sizes = exact(inner.unit), {j: abs(exact(w)) for j, w in last.terms[0].items()}
        expect((len(sizes) + 1) * u <= fmpq(1, 16), f"the output has too many terms for {inner.name}")

        # A first neuron rounds once, relative to its value. A second one rounds the sum of two of those.
        terms = [(u * w, hidden[0][j]) for j, w in sizes.items()]
        if len(hidden) == 2:
            terms = [(_gamma(2, u) * w, hidden[0][i]) for j, w in sizes.items() for i in network.layers[1].terms[j]]
        drift = combine(0, terms)
        ideal = combine(abs(exact(last.bias[0])), [(w, hidden[-1][j]) for j, w in sizes.items()])
        mass = combine(0, [(1, ideal), (1, drift)])
        highest = max(max(h.at([reach.low, reach.high])) for h in hidden[0])
        overflows = max(2 * highest, *mass.at(_corners(reach, mass))) >= exact(inner.limit)
        require(not overflows, f"a sum may overflow in {inner.name}")
        flushed = 8 * exact(inner.least) * (sum(sizes.values()) + len(sizes) * (1 + highest))
        flushed += exact(inner.least) if 0 < abs(last.bias[0]) < inner.least else 0
        error = combine(flushed, [(_gamma(len(sizes) + 1, u) if sizes else 0, mass), (1, drift)])
        return _Run(network, y, error, reach, highest, max(ideal.at(_corners(reach, ideal))))

    def at(self, points: list[fmpq]) -> list[tuple[fmpq, fmpq]]:
        """At points in order: the exact output, and how far that of a run can be from it."""
        outer, found = self.network.outer, list(zip(self.y.at(points), self.error.at(points), strict=True))
        if outer == self.network.inner:
            return found
        require(all(abs(y) + r < exact(outer.limit) for y, r in found), f"the output may overflow in {outer.name}")
        return [(y, r + exact(outer.unit) * (abs(y) + r) + exact(outer.least)) for y, r in found]

    def is_exact_at(self, points: list[float]) -> bool:
        """Whether every sum is a whole multiple of some power of two, with no more than 53 bits."""
        first, last = self.network.layers[0], self.network.layers[-1]
        p, q, r = (_grain(part) for part in (points + first.bias.tolist(), last.values.tolist(), last.bias.tolist()))
        g = min(p + q, r)
        fits = self.highest < fmpq(2) ** (p + 53) and self.mass < fmpq(2) ** (g + 53)
        return self.network.precision == "float64" and min(p, q, g) > -900 and fits


def _gamma(n: int, u: fmpq) -> fmpq:
    return n * u / (1 - n * u)


def _grain(values: list[float]) -> int:
    """The exponent of the greatest power of two, up to 2^1023, of which they are all whole multiples."""
    ratios = (x.as_integer_ratio() for x in values if x)
    return min(((top & -top).bit_length() - bottom.bit_length() for top, bottom in ratios), default=1023)


def _corners(on: Interval, *lines: Polyline) -> list[fmpq]:
    return sorted([on.low, on.high, *(knot for line in lines for knot, _ in line.kinks if knot in on)])


def _check_rows(claim: TableClaim, run: _Run) -> None:
    points, targets = claim.rows[:, 0], list(map(exact, claim.rows[:, 1].tolist()))
    values = run.y.at(map(exact, points.tolist()))
    reached = max(abs(y - f) for y, f in zip(values, targets, strict=True)) >= exact(claim.saved.lower)
    insist(reached, "the error at no row reaches the lower bound")
    held, runs = [points], []
    if run.network.outer is FLOAT32:  # A run gets the row rounded, and may flush it to zero.
        rounded = points.astype(np.float32).astype(float)
        held = [rounded, np.where(abs(rounded) < FLOAT32.least, 0.0, rounded)]
    if not run.is_exact_at(points.tolist()):
        runs = [run.at(list(map(exact, inputs.tolist()))) for inputs in held]
    limits = [(sign, exact(a), exact(rho)) for sign, a, rho in claim.limits()[0]]
    for i, (y, f) in enumerate(zip(values, targets, strict=True)):
        for sign, a, rho in limits:
            allowed = a + rho * abs(f)
            if sign * (y - f) > allowed or any(sign * (found[i][0] - f) + found[i][1] > allowed for found in runs):
                insist(sign * (y - f) <= allowed, f"the error at the row {points[i]} is outside the stated bound")
                raise Rejected(f"with rounding, the error at the row {points[i]} may be outside the stated bound")


def _check_between(between: Between, run: _Run) -> None:
    """Between neighbouring rows and knots, the distance plus the rounding is convex."""
    xs = list(map(exact, between.axes[0].tolist()))
    fs = [between.means.get(at, [exact(f)])[0] for at, (f,) in enumerate(between.targets.tolist())]
    slopes = [(f1 - f0) / (x1 - x0) for (x0, f0), (x1, f1) in pairwise(zip(xs, fs, strict=True))] or [fmpq(0)]
    kinks = tuple((x, after - before) for x, (before, after) in zip(xs[1:], pairwise(slopes), strict=False))
    interpolant, rows = Polyline(fs[0] - slopes[0] * xs[0], slopes[0], kinks), Interval(xs[0], xs[-1])
    points = _corners(rows, interpolant, run.y, run.error)
    found = [(abs(y - f), r) for (y, r), f in zip(run.at(points), interpolant.at(points), strict=True)]
    worst = max(distance + r for distance, r in found)
    if run.network.outer is FLOAT32:
        rounding = max(r for _, r in run.at(_corners(run.reach, run.y, run.error)))
        worst = max(distance for distance, _ in found) + _moved(run, rows) + rounding
    require(worst <= exact(between.upper[0]), "the distance between the rows is not shown to be within its bound")


def _moved(run: _Run, rows: Interval) -> fmpq:
    """How far y changes when a point is rounded to float32. It moves by u |x| + eta at most, for any x on its way."""
    ends, most = [run.reach.low, *(knot for knot, _ in run.y.kinks), run.reach.high], fmpq(0)
    for (start, end), (_, slope) in zip(pairwise(ends), run.y.lines, strict=True):
        if start <= run.reach.high and end >= run.reach.low:
            size = max(abs(min(max(x, rows.low), rows.high)) for x in (start, end))
            most = max(most, abs(slope) * (exact(FLOAT32.unit) * size + exact(FLOAT32.least)))
    return most


def _check_shape(saved: Saved, y: Polyline) -> list[Line]:
    lines = []
    for key, order, rates in (("trend", 1, y.lines), ("bend", 2, y.kinks)):
        if sign := whole(saved.trace.get(key, 0), f"the entry {key}", -1, 1):
            insist(all(sign * rate >= 0 for _, rate in rates), f"the network is not {SHAPES[order, sign]}")
            lines.append(("Shape", f"the exact network is {SHAPES[order, sign]} on the whole line"))
    insist(saved.trace.get("pieces") == len(y.lines), f"the network has {len(y.lines):,} pieces, not those stated")
    return [*lines, ("Pieces", f"{len(y.lines):,} on the whole line")]
