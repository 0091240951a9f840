"""Pieces and their box as callers give them, checked and turned into exact regions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from provenet.construct.max_min.polytopes import cut, whole_box
from provenet.construct.max_min.sets import Piece
from provenet.core.box import Box
from provenet.core.errors import LimitError, ProvenetError
from provenet.core.mesh import MAGNITUDE, coordinate_names
from provenet.core.progress import Progress
from provenet.numerics.array_types import Floats
from provenet.numerics.rounding import exact

DIMENSIONS = 6
PIECES = 1_000
SIDES = 1_000

# The row (w, c) of the function, then a row (-a, b) for each side a.x <= b. Each side's row is >= 0 on the region.
Rows = list[list[float]]


def read_box(on: Any) -> Box:
    if isinstance(on, Box):
        on = dict(zip(on.names, zip(on.lower, on.upper, strict=True), strict=True))
    ends = _numbers(list(on.values()) if isinstance(on, Mapping) else on, "the box")
    ends = ends.reshape(1, 2) if ends.shape == (2,) else ends
    if ends.ndim != 2 or ends.shape[1] != 2 or not len(ends) or not (ends[:, 0] < ends[:, 1]).all():
        raise ProvenetError('give each input a range from low to high, as in on={"x": (0, 1), "y": (-1, 1)}')
    if len(ends) > DIMENSIONS:
        raise LimitError(f"there are {len(ends):,} inputs; the limit for pieces is {DIMENSIONS}")
    names = tuple(map(str, on)) if isinstance(on, Mapping) else coordinate_names(len(ends))
    return Box(tuple(ends[:, 0].tolist()), tuple(ends[:, 1].tolist()), names)


def read_rows(pieces: Any, d: int) -> list[Rows]:
    if not isinstance(pieces, Iterable):
        raise ProvenetError("the pieces must be a list of (w, c, A, b), each meaning w.x + c where A x <= b")
    result = []
    for number, piece in enumerate(pieces):
        if number >= PIECES:
            raise LimitError(f"there are more than the limit of {PIECES:,} pieces; use a mesh")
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
