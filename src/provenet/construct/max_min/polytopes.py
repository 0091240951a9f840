"""Convex polytopes with interior, by their corners in exact rationals (the double description method)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from flint import fmpq

from provenet.core.box import Box
from provenet.core.errors import LimitError
from provenet.numerics.rounding import exact

CORNERS = 1_000

# A point ends in 1, and an affine function in its constant, so that a value is a dot product.
Vector = tuple[fmpq, ...]


@dataclass(frozen=True)
class Polytope:
    """Bit k of `tight[i]` is set if corner i lies on the k-th of the `sides` planes that cut the polytope out."""

    corners: tuple[Vector, ...]
    tight: tuple[int, ...]
    sides: int


def whole_box(box: Box) -> Polytope:
    ends = [(exact(low), exact(high)) for low, high in zip(box.lower, box.upper, strict=True)]
    choices = list(product((0, 1), repeat=len(box)))
    corners = tuple((*(ends[axis][end] for axis, end in enumerate(choice)), fmpq(1)) for choice in choices)
    tight = tuple(sum(1 << (2 * axis + end) for axis, end in enumerate(choice)) for choice in choices)
    return Polytope(corners, tight, 2 * len(box))


def values_at(corners: Sequence[Vector], function: Vector) -> list[fmpq]:
    return [sum((a * x for a, x in zip(function, corner, strict=True)), fmpq(0)) for corner in corners]


def cut(polytope: Polytope, function: Vector) -> Polytope | None:
    """The part where an affine function is at least 0, or None if that has no interior.

    >>> half = cut(whole_box(Box((0.0, 0.0), (1.0, 1.0), ("x", "y"))), (fmpq(-3), fmpq(-2), fmpq(1)))
    >>> sorted(corner[:2] for corner in half.corners)
    [(0, 0), (0, 1/2), (1/3, 0)]
    """
    values = values_at(polytope.corners, function)
    inside, outside = ([i for i, value in enumerate(values) if sign * value > 0] for sign in (1, -1))
    if not outside:
        return polytope
    if not inside:
        return None
    old, bit, d = polytope.corners, 1 << polytope.sides, len(function) - 1
    corners = [corner for corner, value in zip(old, values, strict=True) if value >= 0]
    tight = [mask | bit * (value == 0) for mask, value in zip(polytope.tight, values, strict=True) if value >= 0]
    for i, j in product(inside, outside):
        # Two corners span an edge if no third one lies on all the planes that they share.
        shared = polytope.tight[i] & polytope.tight[j]
        if shared.bit_count() >= d - 1 and sum(mask & shared == shared for mask in polytope.tight) == 2:
            share = values[i] / (values[i] - values[j])
            corners.append(tuple(a + share * (b - a) for a, b in zip(old[i], old[j], strict=True)))
            tight.append(shared | bit)
            if len(corners) > CORNERS:
                raise LimitError(f"a part of a piece has more than the limit of {CORNERS:,} corners")
    return Polytope(tuple(corners), tuple(tight), polytope.sides + 1)


def inner_point(polytope: Polytope) -> Vector:
    """A point of the interior, off any plane of symmetry."""
    weights = [1009 + (7919 * (i + 1) ** 3) % 1009 for i in range(len(polytope.corners))]
    totals = [
        sum((w * x for w, x in zip(weights, axis, strict=True)), fmpq(0))
        for axis in zip(*polytope.corners, strict=True)
    ]
    return tuple(total / totals[-1] for total in totals)
