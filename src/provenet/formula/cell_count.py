"""A low estimate of the cells in a Taylor table, from a few trial cells. It only ever refuses, and proves nothing."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from provenet.formula.descent import split_point
from provenet.formula.expression import Expr, nodes
from provenet.formula.sampling import sample

# Places in (0, 1) that fall into step with no period.
_PROBES = [k * (math.sqrt(5) - 1) / 2 % 1 for k in range(1, 17)]
_FEWEST_HALVINGS, _MOST_HALVINGS, _MOST_STRETCHES = 8, 18, 200


def needs_more_than(
    most: float, function: Expr, low: float, high: float, is_too_wide: Callable[[float, float], bool]
) -> bool:
    """Whether halving [low, high] until no cell `is_too_wide` clearly takes more than `most` cells."""
    total = 0
    for left, right in _stretches(function, low, high):
        cells = 0
        for halvings in range(_FEWEST_HALVINGS, _MOST_HALVINGS):
            width = (right - left) / 2**halvings
            starts = (left + width * int(place * 2**halvings) for place in _PROBES)
            if not all(is_too_wide(start, start + width) for start in starts):
                break
            cells = 2 ** (halvings + 1)
        total += cells
        if total > 1.25 * most:
            return True
    return False


def _stretches(function: Expr, low: float, high: float) -> Iterator[tuple[float, float]]:
    """Halves, quarters and so on that close in on the place where the sines and cosines turn fastest."""
    phases = [node.args[0] for node in nodes(function) if node.kind in ("sin", "cos") and node.variables]

    def turning(ends: tuple[float, float]) -> float:
        with np.errstate(all="ignore"):
            values = sample(phases or [function], np.linspace(*ends, 33)[:, None])
            return float(np.nansum(np.abs(np.diff(values, axis=0))))

    for _ in range(_MOST_STRETCHES):
        if (middle := split_point(low, high)) is None:
            return
        calm, (low, high) = sorted([(low, middle), (middle, high)], key=turning)
        yield calm
