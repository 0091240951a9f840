"""The arrays in which the compiled search keeps its state, and their growth when it runs out of room."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenet.analyze.regions import digits
from provenet.analyze.regions.domain import Domain
from provenet.analyze.regions.program import FIRST_HIDDEN, Program
from provenet.numerics.array_types import Floats, Integers
from provenet.numerics.rounding import gamma

# The header of a cell: its layer; how many vertices, undecided neurons and facet slots it has; the hash of its signs;
# the first unused point; the neuron that cut it off and the side it is on; and the range of targets inside it.
LAYER, VERTICES, UNDECIDED, SLOTS, KEY, POINTS, CUT, SIDE, FIRST, LAST = range(10)

STALE = 2

# Sets of facet slots are bits of signed words, which must not overflow.
WORD = 60

# Rounding in the value of a form at a point, as a share of the form's size, in up to 10 dimensions.
EVALUATION_ERROR = gamma(14)

# Past this length a full arena is emptied rather than doubled.
_ROOMY_ARENA = 2**22


class Forms(NamedTuple):
    """Each neuron before its activation, as an affine function of u on the current cell."""

    rounded: Floats  # rows: the coefficients of (1, u), then the error and the size
    exact: Integers  # rows: the coefficients as numbers of the arena; the first is 0 if they are not known
    active: NDArray[np.uint8]
    carried: Floats  # columns: the coefficients after the activation; the last row holds their errors
    carried_as: NDArray[np.uint8]  # the value of `active` that they were computed for, or STALE
    arena: Integers
    terms: Integers
    waiting: Integers


class Points(NamedTuple):
    """The vertices of the cells on the stack."""

    rounded: Floats  # rows: the error, then u
    exact: Integers  # rows: (w, w u) with w > 0 as numbers of the arena; the first is 0 if they are not known
    through: Integers  # the neurons that vanish at the vertex in hand
    system: Floats
    minors: Integers


class Stack(NamedTuple):
    """The cells that wait for their turn; the last is the current one. The first index of each array is the cell."""

    headers: Integers
    vertices: Integers  # rows of `Points`
    incidence: Integers  # for each vertex, the slots of the facets that it lies on
    planes: Integers  # for each slot, the neuron whose zeros are the facet, or -1
    tallies: Integers  # for each slot, the hash of the signs of the neurons that vanish on the facet
    undecided: Integers
    signs: Integers  # two rows: a neuron's signs at the vertices of the current cell, before and after a cut
    height: Integers


class Output(NamedTuple):
    """Finished regions, with the fields of `Cells`, but a byte for each bit of a pattern."""

    patterns: NDArray[np.uint8]
    maps: Floats
    extremes: Floats
    counts: Integers
    vertices: Floats
    incidence: Integers
    facets: Integers
    planes: Floats
    digits: Integers
    used: Integers  # how many regions, vertices, facets and digits there are


class Workspace:
    """A search that stands at its start: one cell, the domain, which holds all targets."""

    def __init__(self, program: Program, domain: Domain, targets: int) -> None:
        d, neurons, corners, walls = domain.dimension, len(program.biases), len(domain.corners), len(domain.walls)
        longest = np.maximum.reduceat(np.diff(program.starts), program.layers[:-1])
        self._first_free = digits.SCRATCH + digits.FLOAT_LENGTH * (int(longest.max()) + 2)
        self.forms = Forms(
            np.zeros((neurons, d + 3)),
            _integers(neurons, d + 1),
            np.ones(neurons, dtype=np.uint8),
            np.zeros((3 * (d // 3 + 1) + 1, neurons)),
            np.full(neurons, STALE, dtype=np.uint8),
            _integers(self._first_free + 4096),
            _integers(max(int(longest.max()), d) + 1, 3),
            _integers(int(longest.sum()) + 1),
        )
        self.forms.rounded[:d, 1 : d + 1], self.forms.rounded[:d, -1] = np.eye(d), program.extent[2, 1:]
        self.forms.arena[: digits.SCRATCH] = digits.PREAMBLE

        words, room, depth = walls // WORD + 1, 4 * corners + 8, 16
        slots = WORD * words
        self.points = Points(
            np.zeros((8 * room, d + 1)),
            _integers(8 * room, d + 1),
            _integers(slots),
            np.zeros((slots, d + 3)),
            _integers(2 ** (d + 1)),
        )
        self.points.rounded[:corners, 0], self.points.rounded[:corners, 1:] = EVALUATION_ERROR, domain.corners
        self._forget_numbers()

        self.stack = stack = Stack(
            _integers(depth, 10),
            _integers(depth, room),
            _integers(depth, room, words),
            _integers(depth, slots),
            _integers(depth, slots),
            _integers(depth, int(np.diff(program.layers[FIRST_HIDDEN:]).max())),
            _integers(2, room),
            np.ones(1, dtype=np.int64),
        )
        stack.headers[0, [VERTICES, SLOTS, POINTS, CUT, LAST]] = corners, walls, corners, -1, targets
        stack.vertices[0, :corners] = np.arange(corners)
        corner, wall = np.nonzero(domain.touching)
        np.bitwise_or.at(stack.incidence[0], (corner, wall // WORD), 1 << wall % WORD)
        stack.planes[0, :walls] = np.arange(-walls, 0) + program.layers[FIRST_HIDDEN]

        hidden, outputs = program.layers[-2] - program.layers[FIRST_HIDDEN], neurons - program.layers[-2]
        rows = min(targets or 4096, 4096, 1 + 2**21 // (outputs * (d + 4) + hidden // 8))
        self.output = Output(
            np.zeros((rows, hidden), dtype=np.uint8),
            np.zeros((rows, outputs, d + 2)),
            np.zeros((rows, outputs, 2)),
            _integers(rows, 3),
            np.zeros((8 * rows + room, d)),
            _integers(8 * rows + room, words),
            _integers(8 * rows + slots, 2),
            np.zeros((8 * rows + slots, d + 1)),
            _integers(16 * rows + 1024),
            _integers(4),
        )
        self._regions_since_forgetting = 0

    def make_room(self, what: str | None, regions: int) -> None:
        """Prepare to go on after `regions` were taken from the output. `what` is the array that was full, if any."""
        self._regions_since_forgetting += regions
        if what == "arena":
            if len(self.forms.arena) >= _ROOMY_ARENA and self._regions_since_forgetting > 8:
                self._forget_numbers()
                self._regions_since_forgetting = 0
            else:
                self.forms = _doubled(self.forms, arena=0)
        elif what == "cells":
            self.stack = _doubled(self.stack, headers=0, vertices=0, incidence=0, planes=0, tallies=0, undecided=0)
        elif what == "vertices":
            self.stack = _doubled(self.stack, vertices=1, incidence=1, signs=1)
        elif what == "points":
            self.points = _doubled(self.points, rounded=0, exact=0)
        elif what == "slots":
            self.stack = _doubled(self.stack, incidence=2, planes=1, tallies=1)
            self.points = _doubled(self.points, through=0, system=0)
            self.output = _doubled(self.output, incidence=1)
        elif what and regions < min(64, len(self.output.maps)):
            grown = {"digits": 0} if what == "digits" else {"vertices": 0, "incidence": 0, "facets": 0, "planes": 0}
            self.output = _doubled(self.output, **grown)

    def _forget_numbers(self) -> None:
        """Exact forms and vertices are computed on demand, so all but the coordinates can be dropped at any time."""
        d = self.forms.exact.shape[1] - 1
        self.forms.arena[digits.FREE] = self._first_free
        self.forms.exact[:, 0] = self.points.exact[:, 0] = 0
        self.forms.exact[:d] = np.where(np.eye(d, d + 1, 1), digits.ONE, digits.ZERO)


def _integers(*shape: int) -> Integers:
    return np.zeros(shape, dtype=np.int64)


def _doubled(arrays: Any, **axes: int) -> Any:
    grown = {}
    for name, axis in axes.items():
        old = getattr(arrays, name)
        grown[name] = np.concatenate([old, np.zeros_like(old)], axis=axis)
    return arrays._replace(**grown)
