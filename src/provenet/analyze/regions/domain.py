"""Convex sets of inputs on which regions are sought, each with coordinates u of its own."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
from flint import arb, fmpq, fmpq_mat
from numpy.typing import NDArray

from provenet.core.box import Box
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.printing import format_exact, format_inward
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact, nearest

# A box has 2^d corners, and an exact vertex costs 2^d products.
MOST_DIMENSIONS = 10

_NAMED_SIDES = 6


@dataclass(frozen=True, eq=False)
class Domain:
    """A polytope in the coordinates u, and the affine map that takes it into the space of inputs.

    Wall i is the half-space (p - q) . (u - a) >= 0 with (p, q, a) = walls[i]; its normal is kept as a difference, which
    no float may hold. `touching` says which walls each corner lies on. In two dimensions the corners run
    anticlockwise. The input is the combination of `anchors` with the weights (1 - sum(u), u) if there are anchors, and
    otherwise `origin` with u in the places `free`.
    """

    kind: Literal["box", "segment", "polygon", "slice"]
    description: str
    names: tuple[str, ...]
    corners: Floats
    walls: Floats
    touching: NDArray[np.bool_]
    origin: Floats
    free: tuple[int, ...] = ()
    anchors: Floats | None = None
    box: Box | None = None

    @property
    def dimension(self) -> int:
        return len(self.names)

    @cached_property
    def basis(self) -> fmpq_mat:
        """The matrix B with x = origin + B u."""
        if self.anchors is None:
            return fmpq_mat([[int(i == k) for k in self.free] for i in range(len(self.origin))])
        return fmpq_mat([[exact(x) - exact(first) for x in rest] for first, *rest in self.anchors.T.tolist()])

    @cached_property
    def gram(self) -> fmpq_mat:
        return self.basis.transpose() * self.basis

    @cached_property
    def stretch(self) -> float:
        """The volume, in the space of inputs, of the coordinates' unit cube."""
        return float(arb(self.gram.det()).sqrt())

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached matrices cannot be pickled.
        return Domain, tuple(getattr(self, field.name) for field in fields(self))

    def to_inputs(self, u: Floats) -> Floats:
        if self.anchors is not None:
            return np.concatenate([1 - u.sum(axis=-1, keepdims=True), u], axis=-1) @ self.anchors
        x = np.tile(self.origin, (*u.shape[:-1], 1))
        x[..., self.free] = u
        return x

    def nearest_input(self, u: list[fmpq]) -> tuple[float, ...]:
        steps = (self.basis * fmpq_mat(len(u), 1, u)).entries()
        return tuple(nearest(exact(x) + step) for x, step in zip(self.origin.tolist(), steps, strict=True))


def box_domain(box: Box) -> Domain:
    """The coordinates are the inputs that vary."""
    lower, upper = np.array(box.lower, dtype=np.float64), np.array(box.upper, dtype=np.float64)
    free = tuple(np.flatnonzero(lower < upper).tolist())
    if not free:
        raise ProvenetError("the box is a single point; give at least one input a range of positive length")
    if len(free) > MOST_DIMENSIONS:
        raise LimitError(
            f"{len(free):,} inputs vary on this box, and regions are found in at most {MOST_DIMENSIONS} dimensions; "
            "fix inputs with ranges such as 0.5:0.5, or take a segment or a slice through three points"
        )
    origin = np.where(lower < upper, 0.0, lower)
    names = tuple(box.names[k] for k in free)
    sides = [f"{box.names[k]} in [{', '.join(format_inward(lower[k], upper[k]))}]" for k in free]
    fixed = [f"{box.names[k]} = {format_exact(lower[k])}" for k in np.flatnonzero(lower == upper)]
    if len(fixed) > _NAMED_SIDES:
        fixed = [f"{len(fixed):,} inputs fixed"]
    shape = _cuboid(lower[list(free)], upper[list(free)])
    return Domain("box", "the box " + ", ".join(sides + fixed), names, *shape, origin, free, box=box)


def segment_domain(ends: Floats) -> Domain:
    """The points (1 - t) a + t b for t in [0, 1]."""
    if np.array_equal(*ends):
        raise ProvenetError("the two ends of the segment are the same point")
    shape = _cuboid(np.zeros(1), np.ones(1))
    return Domain("segment", f"the segment between {_named(ends)}", ("t",), *shape, ends[0], anchors=ends)


def polygon_domain(corners: Floats, names: tuple[str, ...]) -> Domain:
    return Domain("polygon", f"the polygon through {_named(corners)}", names, *_polygon(corners), np.zeros(2), (0, 1))


def slice_domain(points: Floats, margin: float | None) -> Domain:
    """The points a + s (b - a) + t (c - a) of the triangle a b c or, with a margin, of a rectangle around it."""
    corners = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])
    text = f"the triangle between {_named(points)}"
    triangle = Domain("slice", text, ("s", "t"), *_polygon(corners), points[0], anchors=points)
    if triangle.gram.det() == 0:
        raise ProvenetError("the three points of the slice lie on one line; move one, or take a segment")
    if margin is None:
        return triangle
    text = f"the rectangle with margin {format_exact(margin)} around {_named(points)}"
    # Rounding the rectangle's corners must not cut one of the three points off.
    for spare in (0.0, *(2.0**-bits for bits in range(52, 11, -4))):
        if _holds(rectangle := _rectangle(plane_frame(triangle), corners, margin + spare), corners):
            return Domain("slice", text, ("s", "t"), *_polygon(rectangle), points[0], anchors=points)
    raise ProvenetError("the three points of the slice are too nearly on one line for a margin; move one, or give none")


def _rectangle(frame: Floats, corners: Floats, margin: float) -> Floats:
    (length, along), (_, height) = frame
    with np.errstate(all="ignore"):
        flat = corners @ frame.T
        room = margin * np.ptp(flat, axis=0).max()
        x, y = _cuboid(flat.min(axis=0) - room, flat.max(axis=0) + room)[0].T
        rectangle = np.stack([(x - along * y / height) / length, y / height], axis=1)
    if not np.isfinite(rectangle).all():
        raise ProvenetError("the rectangle around the slice overflows float64; use a smaller margin or none")
    return rectangle


def _holds(polygon: Floats, points: Floats) -> bool:
    """Whether the corners run anticlockwise round a convex polygon that holds the points."""
    ring, inner = ([(exact(x), exact(y)) for x, y in array.tolist()] for array in (polygon, points))
    return all(_turn(a, b, c) >= 0 for a, b in zip(ring, ring[1:] + ring[:1], strict=True) for c in ring + inner)


def plane_frame(domain: Domain) -> Floats:
    """The matrix that takes two coordinates to a plane in which distances are those between inputs."""
    gram = domain.gram
    length = arb(gram[0, 0]).sqrt()
    return np.array([[float(length), float(gram[0, 1] / length)], [0.0, float(arb(gram.det()).sqrt() / length)]])


def _cuboid(lower: Floats, upper: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    d = len(lower)
    high = np.array([(0, 0), (1, 0), (1, 1), (0, 1)] if d == 2 else list(product((0, 1), repeat=d)), dtype=bool)
    unit, none = np.eye(d), np.zeros(d)
    walls = [(unit[k], none, lower) for k in range(d)] + [(none, unit[k], upper) for k in range(d)]
    return np.where(high, upper, lower), np.array(walls), np.hstack([~high, high])


def _polygon(given: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    points = [(exact(x), exact(y)) for x, y in given.tolist()]
    hull = convex_hull(points)
    if len(hull) < 3:
        raise ProvenetError("the corners of the polygon lie on one line; move one, or take a segment")
    if not any(_follows(hull, way) for way in (points, points[::-1])):
        raise ProvenetError(
            "the polygon is not convex, or its corners are out of order; list them in order around it, "
            "and cut a polygon with dents into convex parts"
        )
    a = np.array([[nearest(x), nearest(y)] for x, y in hull])
    b = np.roll(a, -1, axis=0)
    walls = np.stack([np.c_[a[:, 1], b[:, 0]], np.c_[b[:, 1], a[:, 0]], a], axis=1)
    starts = np.eye(len(a), dtype=bool)
    return a, walls, starts | np.roll(starts, 1, axis=0)


_Point = tuple[fmpq, fmpq]


def convex_hull(points: list[_Point]) -> list[_Point]:
    """The extreme points, anticlockwise, by Andrew's monotone chain."""
    ordered, hull = sorted(set(points)), []
    for way in (ordered, ordered[::-1]):
        chain: list[_Point] = []
        for point in way:
            while len(chain) > 1 and _turn(chain[-2], chain[-1], point) <= 0:
                chain.pop()
            chain.append(point)
        hull += chain[:-1]
    return hull


def _follows(hull: list[_Point], points: list[_Point]) -> bool:
    """Whether the closed path through the points goes once round the hull, never leaving its edges."""
    start, edge = points.index(hull[0]), 0
    for point in points[start:] + points[: start + 1]:
        a, b = hull[edge % len(hull)], hull[(edge + 1) % len(hull)]
        if _turn(a, b, point) != 0:
            return False
        edge += point == b
    return edge == len(hull)


def _turn(a: _Point, b: _Point, c: _Point) -> fmpq:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _named(points: Floats) -> str:
    if points.size > 16:
        return f"the {len(points):,} given points"
    return ", ".join("(" + ", ".join(map(format_exact, point)) + ")" for point in points)
