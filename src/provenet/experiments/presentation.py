"""How the experiments sum up and write numbers."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np
from numpy.typing import ArrayLike

from provenet.core.printing import rounded


def listed(values: Sequence[float], spec: str = ".2f") -> str:
    return ", ".join(format(value, spec) for value in values)


def span(values: ArrayLike, spec: str = ".2g") -> str:
    """The least and the greatest of some measurements, which a median would hide.

    >>> span([3, 1, 2]), span([0.5, 0.501])
    ('1 to 3', '0.5')
    """
    ends = np.asarray(values).min(), np.asarray(values).max()
    return " to ".join(dict.fromkeys(format(end, spec) for end in ends))


def most(outcomes: ArrayLike) -> bool:
    return bool(np.mean(np.asarray(outcomes)) > 0.5)


def tally(outcomes: ArrayLike) -> str:
    """
    >>> tally([True, False, True])
    '2 of 3'
    """
    return f"{np.count_nonzero(outcomes):,} of {np.size(outcomes):,}"


def fitted_exponent(n: Sequence[float], values: Sequence[float]) -> float:
    """The r for which C n^r is nearest to the values, on logarithmic axes."""
    return float(np.polyfit(np.log(n), np.log(values), 1)[0])


def upward(bound: float, digits: int = 2) -> str:
    """An upper bound stays one when it is written.

    >>> upward(1.01e-3), downward(0.2479, digits=3)
    ('1.1e-03', '0.247')
    """
    return _written(bound, digits, ROUND_CEILING)


def downward(bound: float, digits: int = 2) -> str:
    return _written(bound, digits, ROUND_FLOOR)


def _written(bound: float, digits: int, rounding: str) -> str:
    value = float(rounded(bound, digits, rounding))
    return f"{value:#.{digits}g}" if 0.1 <= value < 10 else f"{value:.{digits - 1}e}"
