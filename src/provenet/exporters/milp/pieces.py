"""Piecewise-linear functions, with a number of binaries that is the logarithm of that of their pieces.

The encoding is that of Vielma and Nemhauser (Mathematical Programming 128, 2011). Its relaxation is the convex hull.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise

from flint import fmpq

from provenet.blocks.forms import ONE, ZERO
from provenet.blocks.polyline import Polyline
from provenet.exporters.milp.program import Program, Value, require_size


def choose_piece(program: Program, pieces: int, owners: Mapping[int, tuple[int, int]]) -> None:
    """Only the weights of one piece may be positive. Each belongs to two pieces, which are neighbours or the same.

    The binaries spell the piece in Gray's code, in which neighbours differ in one bit.
    """
    bits = (pieces - 1).bit_length()
    require_size(program.size + bits * len(owners))
    codes = {weight: [piece ^ piece >> 1 for piece in pair] for weight, pair in owners.items()}
    for bit in reversed(range(bits)):
        binary = program.binary()
        ones = {weight: ONE for weight, (a, b) in codes.items() if (a & b) >> bit & 1}
        zeros = {weight: ONE for weight, (a, b) in codes.items() if not (a | b) >> bit & 1}
        program.limit({**ones, binary: -ONE}, ZERO)
        program.limit({**zeros, binary: ONE}, ONE)


def knot_owners(weights: Sequence[int]) -> dict[int, tuple[int, int]]:
    """The pieces to the left and to the right of each knot."""
    return {weight: (max(k - 1, 0), min(k, len(weights) - 2)) for k, weight in enumerate(weights)}


def mixture(weights: Sequence[int], values: Sequence[fmpq], width: fmpq = ZERO) -> Value:
    """For weights that add up to one. The value nearest to zero is taken out, so that a large offset rounds nothing."""
    low, high = min(values), max(values)
    base = min(max(low, ZERO), high)
    terms = {weight: value - base for weight, value in zip(weights, values, strict=True) if value != base}
    return Value(terms, base, low, high, width)


class Knots:
    """An argument as a mixture of two neighbouring knots. All polylines with these knots share the binaries."""

    def __init__(self, program: Program, argument: Value, knots: Sequence[fmpq]) -> None:
        self.knots, self.weights = knots, program.weights(len(knots))
        choose_piece(program, len(knots) - 1, knot_owners(self.weights))
        position = mixture(self.weights, knots)
        self.width = argument.width + program.tie(argument, position.terms, position.constant)

    def value_of(self, line: Polyline) -> Value:
        """It may bend only at the knots. Its own `error` is left out."""
        corners, heights = line.corners()
        slopes = [(b - a) / (right - left) for (a, b), (left, right) in zip(*map(pairwise, (heights, corners)))]  # noqa: B905
        pieces = (bisect_right(corners, knot, hi=len(slopes)) - 1 for knot in self.knots)
        values = [heights[k] + slopes[k] * (knot - corners[k]) for k, knot in zip(pieces, self.knots, strict=True)]
        return mixture(self.weights, values, max(map(abs, slopes)) * self.width)


def rectified(program: Program, z: Value, negative_slope: fmpq = ZERO) -> Value:
    """z where it is positive, and `negative_slope` z elsewhere. A stable one takes no binary."""
    if z.low >= 0:
        return z
    if z.high <= 0:
        terms = {column: negative_slope * weight for column, weight in z.terms.items() if negative_slope}
        low, high = sorted((negative_slope * z.low, negative_slope * z.high))
        return Value(terms, negative_slope * z.constant, low, high, abs(negative_slope) * z.width)
    positive, negative, is_active = program.continuous(), program.continuous(), program.binary()
    program.limit({positive: ONE, is_active: -ONE}, ZERO)
    program.limit({negative: ONE, is_active: ONE}, ONE)
    width = z.width + program.tie(z, {positive: z.high, negative: z.low}, ZERO)
    left = negative_slope * z.low
    terms = {positive: z.high} | ({negative: left} if left else {})
    return Value(terms, ZERO, min(left, ZERO), max(left, z.high), max(ONE, abs(negative_slope)) * width)
