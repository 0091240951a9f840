"""Pieces and their box as callers give them, checked and turned into exact regions."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from typing import Any

import numpy as np

from provenet.construct.max_min.polytopes import cut, whole_box
from provenet.construct.max_min.sets import Piece
from provenet.core.box import Box, Ranges
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.mesh import MAGNITUDE, coordinate_names
from provenet.core.progress import Progress
from provenet.formula.ranges import listed_ranges, read_input_ranges
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact

DIMENSIONS = 6
PIECES = 1_000
SIDES = 1_000

# The row (w, c) of the function, then a row (-a, b) for each side a.x <= b. Each side's row is >= 0 on the region.
Rows = list[list[float]]


def read_box(on: Ranges | None, inputs: int = 1) -> Box:
    """A lone range without a name serves all the `inputs`."""
    on = list(on) if isinstance(on, Iterator) else on
    sides = listed_ranges(on)
    count = inputs if [name for name, _ in sides] == [None] else len(sides)
    if count > DIMENSIONS:
        raise LimitError(f"there are {count:,} inputs; the limit for pieces is {DIMENSIONS}")
    # Nothing but the ranges gives the order of the columns of w, so names never reorder them.
    names = [name or axis for (name, _), axis in zip(cycle(sides), coordinate_names(count))]
    box = read_input_ranges(on, names, named=False)[0]
    _numbers([box.lower, box.upper], "the box")
    if not np.less(box.lower, box.upper).all():
        raise ProvenetError("give each input a range from low to high, not a single point")
    return box


def first_dimension(pieces: list[Any]) -> int:
    """The length of the first piece's w. A malformed piece is left to `read_rows`."""
    try:
        return max(1, int(np.size(pieces[0][0])))
    except (LookupError, TypeError, ValueError):
        return 1


def listed_pieces(pieces: Iterable[Any]) -> list[Any]:
    if not isinstance(pieces, Iterable):
        raise ProvenetError("the pieces must be a list of (w, c, A, b), each meaning w.x + c where A x <= b")
    if len(given := list(islice(pieces, PIECES + 1))) > PIECES:
        raise LimitError(f"there are more than the limit of {PIECES:,} pieces; use a mesh")
    return given


def read_rows(pieces: Iterable[Any], d: int) -> list[Rows]:
    result = []
    for number, piece in enumerate(listed_pieces(pieces)):
        name = f"piece {number} (counted from 0)"
        if not (isinstance(piece, list | tuple) and len(piece) == 4):
            raise ProvenetError(f"{name} must be (w, c, A, b), meaning w.x + c where A x <= b")
        w, c, a, b = (_numbers(part, name) for part in piece)
        if w.size != d or c.size != 1 or a.size != b.size * d or (a.ndim > 1 and a.size and a.shape[1:] != (d,)):
            raise ProvenetError(f"in {name}, w and each row of A need length {d}, and b a number for each row")
        if b.size > SIDES:
            raise LimitError(f"{name} has {b.size:,} sides, past the limit of {SIDES:,}")
        result.append(np.vstack([np.append(w, c), np.column_stack([0.0 - a.reshape(-1, d), b.ravel()])]).tolist())
    return result


def exact_pieces(pieces: list[Rows], box: Box, progress: Progress) -> list[Piece]:
    """Those pieces that have some interior in the box."""
    whole, result = whole_box(box), []
    for number, rows in enumerate(pieces):
        progress(f"Finding the corners of piece {number:,} of {len(pieces):,}")
        function, *sides = (tuple(map(exact, row)) for row in rows)
        region = whole
        for side in sides:
            if (smaller := cut(region, side)) is None:
                break
            region = smaller
        else:
            result.append(Piece(number, function, region))
    if not result:
        raise ProvenetError(f"no piece has any volume in the box {box}")
    return result


def _numbers(given: Any, name: str) -> Floats:
    try:
        if np.asarray(given).dtype.kind not in "biufO":
            raise TypeError
        array = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ProvenetError(f"{name} must be made of real numbers, in rows of equal length") from error
    if not (np.abs(array) <= MAGNITUDE).all():
        raise ProvenetError(f"the numbers of {name} must be finite, and no larger than {MAGNITUDE:g}")
    return array
