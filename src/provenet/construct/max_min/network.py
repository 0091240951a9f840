"""A continuous piecewise-linear function, given by its pieces, as a ReLU network (Theorem 5.7, Proposition 5.8)."""

import hashlib
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from provenet.construct.claims.claim import Claim
from provenet.construct.max_min.pieces import Rows, exact_pieces, first_dimension, listed_pieces, read_box, read_rows
from provenet.construct.max_min.polytopes import values_at
from provenet.construct.max_min.sets import Lattice, Members, Piece
from provenet.core.box import Box, Ranges
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.options import not_negative
from provenet.core.progress import Progress, silent
from provenet.network import Layer, Network
from provenet.network.calculus.extrema import extrema, extrema_rounding
from provenet.network.calculus.matrices import require_within_limits, selection
from provenet.numerics.environment import proof_arithmetic
from provenet.numerics.rounding import SAFETY, TINY, down, exact, gamma, nearest, up

_ROUNDED_PIECES = 2.0**-40


@proof_arithmetic()
def from_pieces(
    pieces: Iterable[Sequence[ArrayLike]],
    on: Ranges,
    *,
    tol: float | None = None,
    progress: Progress | None = None,
) -> Network:
    """The ReLU network max_j min_{i in s_j} g_i that equals the given pieces, with its proof.

    A piece (w, c, A, b) is the function w.x + c on the convex region A x <= b. Within the box `on`, whose ranges are in
    the order of w, the regions should fill a convex set and the function be continuous. `tol` is the mismatch to accept
    between pieces whose numbers were rounded; by default, a little more than float64 explains.

    The certificate covers each region's part of the box, and includes that mismatch and the rounding.

    >>> left, right = ([-1], 0, [[1]], [0]), ([2], 0, [[-1]], [0])
    >>> net = from_pieces([left, right], on=[(-1, 1)])
    >>> net([-0.5, 0.25]).ravel(), net.certificate.approximation
    (array([0.5, 0.5]), 0.0)
    """
    if tol is not None:
        not_negative(tol, "tol")
    progress = progress or silent
    pieces = listed_pieces(pieces)
    box = read_box(on, first_dimension(pieces))
    rows = read_rows(pieces, len(box))
    regions = exact_pieces(rows, box, progress)
    if tol is None:
        reach = np.append(np.maximum(np.abs(box.lower), np.abs(box.upper)), 1)
        tol = _ROUNDED_PIECES * max(np.abs(rows[piece.number][0]) @ reach for piece in regions)
    lattice = Lattice(regions, float(tol), progress)
    sets = lattice.find_sets()
    network, certificate = _realise(lattice, sets, rows, box)
    summary = [["pieces", f"{len(regions):,}, as the maximum of {len(sets):,} minim{'um' if len(sets) == 1 else 'a'}"]]
    entries = {"pieces": rows, "slack": float(tol), "sets": [list(members) for members in sets]}
    return MaxMinClaim._saved(network, certificate, summary, entries)


class MaxMinClaim(Claim):
    kind = "pieces"

    def _derive(self, progress: Progress) -> Certificate:
        """The weights are exact rationals rounded once, so they are the same on every machine."""
        box, stored = read_box(self.proof.certificate.domain), map(np.array, self._trace["pieces"])
        rows = read_rows(((r[0, :-1], r[0, -1], -r[1:, :-1], r[1:, -1]) for r in stored), len(box))
        lattice = Lattice(exact_pieces(rows, box, progress), abs(float(self._trace["slack"])), progress)
        sets = [tuple(members) for members in self._trace["sets"]]
        # True would be piece 1 in a list, but part of a mask in an array.
        known = all(type(i) is int and 0 <= i < len(lattice.pieces) for members in sets for i in members)
        if not (known and all(sets)):
            raise CheckError("the sets of the proof name pieces that it does not have")
        expected, certificate = _realise(lattice, sets, rows, box)
        self._require_layers(expected.layers)
        return certificate

    def _gives_its_names(self) -> bool:
        return not self.network.output_names


def _realise(lattice: Lattice, sets: list[Members], rows: list[Rows], box: Box) -> tuple[Network, Certificate]:
    require_within_limits(10 * sum(map(len, sets)))
    approximation = lattice.cover(sets)[0]
    for j, members in enumerate(sets):
        lattice.progress(f"Proving minimum {j:,} of {len(sets):,}")
        approximation = max(approximation, lattice.excess(members))
    layers, rounding = _wire(lattice.pieces, sets, box)
    text = ";".join(",".join((x + 0.0).hex() for row in piece for x in row) for piece in rows)
    digest = hashlib.sha256(text.encode("ascii")).hexdigest()
    certificate = Certificate(
        quantity=f"sup |network - piece| over the regions that have volume in the box, of pieces {digest[:32]}",
        lower=0.0,
        upper=up(exact(approximation) + exact(rounding)),
        basis="proved",
        domain=box,
        method="the max-min form, compared with each piece in exact arithmetic",
        approximation=approximation,
        rounding=rounding,
    )
    return Network(layers, input_names=box.names), certificate


def _wire(pieces: Sequence[Piece], sets: list[Members], box: Box) -> tuple[list[Layer], float]:
    """The layers and their rounding error. Saved proofs are about exactly this layout.

    Inputs are measured from the box's lower corner, and values from the least value of f. Cutting each g_i off there
    keeps all neurons nonnegative, and can only bring the form closer to f.
    """
    d, origin = len(box), [(*map(exact, box.lower), exact(1.0))]
    floor = down(min(min(values_at(piece.region.corners, piece.function)) for piece in pieces))
    used, picks = np.unique(np.concatenate(sets), return_inverse=True)
    functions = [pieces[i].function for i in used]
    weights = np.array([[nearest(w) for w in function[:d]] for function in functions])
    biases = np.array([nearest(values_at(origin, function)[0] - exact(floor)) for function in functions])

    picking = selection(picks, len(used))
    minima, values = extrema(picking, [len(members) for members in sets], "min")
    if minima and len(sets) > 1:
        # A minimum may be rounded to below 0, which the maximum must not see.
        minima, values = [*minima, Layer(values, None, "relu")], sparse.eye_array(len(sets), format="csr")
    maxima, values = extrema(values, [len(sets)], "max")
    layers = [
        Layer(sparse.eye_array(d), 0.0 - np.array(box.lower), "relu"),
        Layer(sparse.csr_array(weights), biases, "relu"),
        *minima,
        *maxima,
        Layer(values, [floor], "identity"),
    ]
    widths = np.subtract(box.upper, box.lower)
    largest = SAFETY * max(math.fsum([*(np.abs(w) * widths), abs(c)]) for w, c in zip(weights, biases, strict=True))
    relative = gamma(d + 2) + extrema_rounding(len(minima) + len(maxima))
    return layers, (relative * largest + gamma(2) * abs(floor)) * SAFETY + TINY
