"""Search for a spline L + Y^2 or L - Y^2 with few pieces and short squares. The result is only a proposal.

On a piece, Y = y0 + y1 t + y2 t^2 for t in [-1, 1]. Where Y starts is left by the piece before, and y1 and y2 must give
Y^2 the second and third derivative of f. That has up to four solutions, and one that is good now may leave a bad start
for the next piece. So several paths are followed at once, from both ends and from starts of several sizes.
"""

import math
from dataclasses import dataclass

import numpy as np

from provenet.compiler.plan.univariate.knots import pieces_per_cell, spread
from provenet.formula.piecewise import Piecewise
from provenet.numerics.array_types import Floats

PIECE_SIZE, FOLD_SIZE = 5, 7

# The errors of degree 4 and 5 are level when the even and the odd part of a piece are matched at these points.
_EVEN, _ODD = math.sqrt(2) - 1, (math.sqrt(5) - 1) / 2
_NODES = np.array([-1, 1, -_EVEN, _EVEN, -_ODD, _ODD, 0, -0.3, 0.3, -0.78, 0.78, -0.86, 0.86, -0.97, 0.97])
_PROBES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])

_STARTS = np.array([0.0, 0.7])
_STRETCHES = np.array([0.55, 0.8, 0.94, 1.0, 1.07, 1.22, 1.7])
_PATHS_PER_START = 2
_SHIFT = np.eye(3)

# A path is given up when it is expected to take this many weights more than the leader.
_LAG = 25

# A path has come to `at`, going in `direction`. Y is `y` there and has stayed in [low, high], and its largest bends
# are `convex` and `concave`. All values are scaled so that the tolerance is 1.
_PATH = np.dtype(
    [(name, float) for name in ("sign", "direction", "at", "stride", "y", "bend", "low", "high", "convex", "concave")]
    + [("size", float), ("start", int), ("parent", int)]
)


@dataclass(frozen=True)
class Path:
    """Y takes `heights` at the knots, and its piece k is its chord + `bends[k]` (t^2 - 1)."""

    sign: float
    knots: Floats
    heights: Floats
    bends: Floats
    size: float


def expected_marks(table: Piecewise, tolerance: float) -> Floats:
    """About how many pieces lie before each edge of the table, made to increase strictly."""
    counts = np.maximum(pieces_per_cell(table, 3, tolerance), pieces_per_cell(table, 4, tolerance))
    return np.concatenate([[0], np.cumsum(counts + (1 + counts.sum()) / (20 * len(counts)))])


def search(table: Piecewise, tolerance: float, square_tolerance: float, most: float) -> Path | None:
    """The path with the fewest weights, if one with fewer than `most` is found."""
    # Places are measured in expected pieces, so that a stride near 1 is right everywhere.
    marks = expected_marks(table, tolerance)
    end, scale = marks[-1], math.sqrt(spread(table) / tolerance)

    paths = np.zeros(4 * len(_STARTS), _PATH)
    paths["sign"], paths["direction"], paths["y"] = (a.ravel() for a in np.meshgrid([1, -1], [1, -1], scale * _STARTS))
    paths["low"] = paths["high"] = paths["y"]
    paths["at"], paths["stride"], paths["start"] = np.where(paths["direction"] > 0, 0, end), 1, np.arange(len(paths))
    history, best = [paths], None
    while len(paths):
        paths = _advance(paths, table, marks, tolerance)
        size = paths["size"] + _squares_size(paths, square_tolerance / tolerance)
        left = np.where(paths["direction"] > 0, end - paths["at"], paths["at"])
        if len(done := ((left == 0) & (size < most)).nonzero()[0]):
            winner = done[np.argmin(size[done])]
            most, best = size[winner], (len(history), paths[winner])
        # Short pieces have short squares too, so a score that counted those would favour paths that never arrive.
        score = paths["size"] + PIECE_SIZE * left
        (alive,) = np.nonzero((left > 0) & (size + PIECE_SIZE * (1 + left / 3) < most))
        alive = alive[score[alive] < score[alive].min(initial=math.inf) + _LAG]
        alive = alive[np.lexsort((score[alive], paths["start"][alive]))]
        starts = paths["start"][alive]
        paths = paths.take(alive[np.arange(len(alive)) - starts.searchsorted(starts) < _PATHS_PER_START])
        history.append(paths)
    if best is None:
        return None

    chain = [best[1]]
    for earlier in reversed(history[: best[0]]):
        chain.append(earlier[chain[-1]["parent"]])
    steps = np.array(chain[::-1], _PATH)
    steps = steps[np.diff(steps["at"], prepend=-1) != 0]
    order, root = int(steps["direction"][0]), math.sqrt(tolerance)
    knots = np.interp(steps["at"], marks, table.edges)
    heights, bends = root * steps["y"], root * steps["bend"][1:]
    return Path(steps["sign"][0], knots[::order], heights[::order], bends[::order], most)


def _advance(paths: np.ndarray, table: Piecewise, marks: Floats, tolerance: float) -> np.ndarray:
    """Every way to add a piece that keeps the tolerance. A path that has none stays, and shortens its stride."""
    new = paths.repeat(len(_STRETCHES))
    new["parent"] = np.arange(len(paths)).repeat(len(_STRETCHES))
    new["stride"] = (paths["stride"][:, None] * _STRETCHES).ravel()
    begin = new["at"].copy()
    new["at"] = np.minimum(np.maximum(begin + new["direction"] * new["stride"], 0), marks[-1])

    # The probes that are even in expected pieces catch a narrow feature at the end of a long flat piece.
    first, last = (np.interp(at, marks, table.edges)[:, None] for at in (begin, new["at"]))
    probes = np.interp(begin[:, None] + (new["at"] - begin)[:, None] * _PROBES, marks, table.edges)
    x = np.concatenate([first + (last - first) * (1 + _NODES) / 2, probes], axis=1)
    t = 2 * (x - first) / (last - first) - 1
    f = table(x.ravel()).reshape(x.shape) * new["sign"][:, None] / tolerance
    f -= f[:, :1] + (f[:, 1:2] - f[:, :1]) * (1 + t) / 2
    a = (f[:, 3] + f[:, 2]) / (2 * (_EVEN**2 - 1))
    b = (f[:, 5] - f[:, 4]) / (2 * _ODD * (_ODD**2 - 1))
    b = np.where(np.abs(b) < 1e-3, 1e-3, b)

    y1 = _roots(b - a, new["y"] * b, (_EVEN**2 - 1) * b * b / 4)
    y2 = b[:, None] / (2 * y1)
    even = y1**2 + 2 * new["y"][:, None] * y2 + b[:, None] - y2**2
    # With the pieces on the last axis, the loops of NumPy are long.
    t, f, even, fourth = (np.ascontiguousarray(each.T) for each in (t, f, even, y2**2))
    fitted = (t * t - 1) * (even[:, None] + b * t + fourth[:, None] * (t * t))
    rows, columns = (np.abs(f - fitted).max(axis=1).T <= 1).nonzero()

    new, bend = new.take(rows), y2[rows, columns]
    # A change between convex and concave puts a knot into both zigzags.
    new["size"] += PIECE_SIZE + (new["bend"] * bend < 0)
    new["y"] += 2 * y1[rows, columns]
    new["bend"] = bend
    new["low"], new["high"] = np.minimum(new["low"], new["y"]), np.maximum(new["high"], new["y"])
    new["convex"], new["concave"] = np.maximum(new["convex"], bend), np.maximum(new["concave"], -bend)

    (stuck,) = (np.bincount(new["parent"], minlength=len(paths)) == 0).nonzero()
    if not len(stuck):
        return new
    waiting = paths.take(stuck)
    waiting["parent"] = stuck
    waiting["stride"] /= 3
    waiting["size"] += 1
    return np.concatenate([new, waiting.compress(waiting["stride"] > 1e-3)], dtype=_PATH)


def _roots(p: Floats, q: Floats, r: Floats) -> Floats:
    """The real parts of the roots of each y^4 + p y^2 + q y + r. Of a conjugate pair, one is left as NaN."""
    companions = np.zeros((len(p), 4, 4))
    companions[:, 1:, :3] = _SHIFT
    top = np.array([p, q, r]).T
    companions[:, 0, 1:] = -np.where(np.isfinite(top), top, 0.0)
    roots = np.linalg.eigvals(companions)
    return np.where(roots.imag >= 0, roots.real, np.nan)


def _squares_size(paths: np.ndarray, tolerance: float) -> Floats:
    low, high, bends = paths["low"], paths["high"], np.array([paths["convex"], paths["concave"]])
    slope = 2 * np.maximum(-low, high)
    squared_widths = np.array([(high - low) ** 2, *(4 * slope * bends)])
    sizes: Floats = FOLD_SIZE * np.log2(1 + squared_widths / (8 * tolerance)) / 2
    sizes[1:] += FOLD_SIZE * (bends > 0)
    return sizes.sum(axis=0)
