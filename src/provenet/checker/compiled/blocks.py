"""What folded forms compute: squares, products, waves and norms, each with its error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import arb, fmpq

from ..formula.intervals import Interval, above, exact
from ..networks.fields import items, rational, record
from ..outcome import require
from .circuit import Circuit
from .forms import Affine, bounded, combine_forms, combine_ranges

UNIT = Interval.of(0, 1)
P = exact(math.pi)  # It is above 3, and within 2^-52 of pi.


@dataclass(frozen=True)
class Estimate:
    """A form, a range that holds it, and a bound on its distance from what it stands for. All hold on the whole box."""

    form: Affine
    range: Interval
    error: fmpq


def combined(mix: Affine, parts: Sequence[Estimate]) -> Estimate:
    terms = mix.terms(parts)
    return Estimate(
        combine_forms(mix.constant, [(w, part.form) for w, part in terms]),
        combine_ranges(mix.constant, [(w, part.range) for w, part in terms]),
        sum((abs(w) * part.error for w, part in terms), fmpq(0)),
    )


def settled(circuit: Circuit, a: Estimate, span: Interval) -> Estimate:
    """Narrow the range by a `span` that holds what the form stands for, round the error up, and enter the range."""
    narrowed, error = a.range & span.widened(a.error), above(a.error)
    require(math.isfinite(error), "an error is too large for a float")
    bounded(narrowed.low, narrowed.high)
    circuit.known.meet(a.form, narrowed)
    return Estimate(a.form, narrowed, exact(error))


def fold(circuit: Circuit, t: Affine, groups: Any) -> tuple[Affine, Affine, int]:
    """For a form t that is proved to lie in [0, 1]: the last tooth, the arch, and the number M of pieces.

    On r equal pieces t (1 - t) = I + tooth (1 - tooth) / r^2, where I is its polyline. So the arch, which sums those
    polylines, lies below t (1 - t) by between 0 and 1 / (4 M^2).
    """
    arch, pieces = Affine(fmpq(0)), 1
    circuit.known.meet(t, UNIT)
    for name in items(groups, "the list of folds"):
        group = circuit.hinges_of(name, t)
        r = len(group.knots) - 1
        require(group.knots == [fmpq(k, r) for k in range(r + 1)], f"group {name} does not cut [0, 1] evenly")
        arch += group.form([k * (1 - k) for k in group.knots]) * fmpq(1, pieces**2)
        t, pieces = group.form([fmpq(k % 2) for k in range(r + 1)]), pieces * r
    return t, arch, pieces


def _scaled(a: Estimate, low: fmpq, high: fmpq) -> Affine:
    """A form in [0, 1] that is 0 at `low` and 1 at `high`."""
    require(a.range in Interval(low, high), "an argument may leave the range that its block was made for")
    return (a.form - low) * (1 / (high - low) if high > low else 0)


def square(circuit: Circuit, a: Estimate, entry: dict[str, Any]) -> Estimate:
    """a^2 = low^2 + (low + high)(a - low) - w^2 t (1 - t)."""
    low, high = (rational(entry.get(end), "an end of a range") for end in ("low", "high"))
    _, arch, pieces = fold(circuit, _scaled(a, low, high), entry.get("folds"))
    own = (high - low) ** 2 / (8 * pieces**2)
    form = (a.form - low) * (low + high) - arch * (high - low) ** 2 + (low**2 - own)
    reach = Interval((a.range**2).low, max(low**2, high**2)) - own
    return Estimate(form, reach, own + (2 * a.range.size + a.error) * a.error)


def product(circuit: Circuit, a: Estimate, b: Estimate, ranges: Sequence[Sequence[fmpq]], folds: Any) -> Estimate:
    """s t = p - 1/4 - p (1 - p) + q (1 - q). Both arches err downward, so their errors do not add."""
    (a0, a1), (b0, b1) = ranges
    s, t = _scaled(a, a0, a1), _scaled(b, b0, b1)
    p, q, area = (s + t) * fmpq(1, 2), (s - t + 1) * fmpq(1, 2), (a1 - a0) * (b1 - b0)
    first, second = items(folds, "the pair of folds", 2)
    (_, arch_p, pieces_p), (_, arch_q, pieces_q) = fold(circuit, p, first), fold(circuit, q, second)
    own = area / (4 * min(pieces_p, pieces_q) ** 2)
    form = (p - fmpq(1, 4) - arch_p + arch_q) * area + a.form * b0 + b.form * a0 - a0 * b0
    passed_on = a.range.size * b.error + b.range.size * a.error + a.error * b.error
    return Estimate(form, (a.range * b.range).widened(own), own + passed_on)


def wave(circuit: Circuit, a: Estimate, phase: fmpq, first: int, folds: list[Any]) -> Estimate:
    """acos(cos(a - phase * pi)) is pi times the distance from a / pi - phase to the even numbers."""
    start = P * (phase + first)
    z, _, pieces = fold(circuit, _scaled(a, start, start + P * 2 ** len(folds)), folds)
    require(pieces == 2 ** len(folds), "a wave is not folded in two at each turn")
    error = a.error + fmpq(1, 2**52) * (1 + a.range.size / 3)
    return Estimate(z * -P + P if first % 2 else z * P, UNIT * P, error)


def _size(circuit: Circuit, form: Affine, holds: Interval, name: Any) -> Affine:
    """The form of |form|, given a range that is proved to hold it."""
    holds = circuit.known.meet(form, holds)
    if name is None:
        require(holds.low >= 0 or holds.high <= 0, "a size is taken without a group, and may change its sign")
        return form if holds.low >= 0 else form * -1
    group = circuit.hinges_of(name, form)
    require(len(group.knots) == 3 and group.knots[1] == 0, f"group {name} does not have its one kink at 0")
    return group.form([abs(knot) for knot in group.knots])


def leg(circuit: Circuit, a: Estimate, weight: fmpq, scale: fmpq, group: Any) -> Estimate:
    """scale |a|, for sqrt(weight) |a|."""
    require(weight > 0 and scale > 0, "the weight or the scale of a leg is not positive")
    root = Interval.of(scale) if scale**2 == weight else Interval.around(arb(weight).sqrt())
    error = root.high * a.error + (root - scale).size * a.range.size
    return Estimate(_size(circuit, a.form, a.range, group) * scale, UNIT * (scale * a.range.size), error)


def join(circuit: Circuit, first: Estimate, second: Estimate, entry: Any) -> Estimate:
    """The length of a pair that is not negative. Each turn and fold keeps it, and halves the pair's sector.

    The first turn is by 2 atan(27/64) > pi/4, and each other by more than half the one before, as atan is concave.
    """
    radius = rational(record(entry, "a join").get("radius"), "the radius")
    folds = items(entry.get("folds"), "the list of folds")
    require(radius >= 0 and radius**2 >= first.range.size**2 + second.range.size**2, "the radius is too small")
    require(len(folds) <= 64, "a join has more than 64 folds")
    p, q = first.form, second.form
    for j in range(len(folds) + 1):
        tau = fmpq(27, 64 * 2**j)
        c, s = (1 - tau**2) / (1 + tau**2), 2 * tau / (1 + tau**2)
        p, q = p * c + q * s, q * c - p * s
        if j < len(folds):
            circuit.known.meet(p, UNIT * radius)
            q = _size(circuit, q, Interval.of(-s * radius, s * radius), folds[j])
    own = radius * tau**2
    return Estimate(p * (1 + tau**2), UNIT * (radius + own), own + first.error + second.error)
