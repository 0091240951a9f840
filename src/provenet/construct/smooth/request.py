"""From a tolerance, or a theorem's own parameter, to the resolution of a construction; or to a refusal."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from provenet.construct.smooth.recipe import Proved, Recipe
from provenet.construct.smooth.statement import HEADROOM, certified, stated_parts
from provenet.construct.targets.target import Target, TargetSource, read_target
from provenet.core.box import Box, Ranges
from provenet.core.errors import LimitError, ProvenetError, ToleranceError
from provenet.core.options import read_tolerance, whole_number
from provenet.core.printing import format_exact, format_up
from provenet.network.network import Network
from provenet.numerics.chebyshev import steps_of
from provenet.numerics.rounding import SAFETY

MOST_WEIGHTS = 5_000_000
MOST_VARIABLES = 12

# Given a budget for the approximation error, a construction plans and proves.
Attempt = Callable[[float], tuple[Recipe, Proved]]

_ATTEMPTS = 8


def read_few_variables(target: TargetSource, on: Ranges) -> Target:
    f = read_target(target, on)
    if len(f.box) > MOST_VARIABLES:
        raise LimitError(
            f"this construction grows exponentially with the number of variables, and {len(f.box):,} is past the limit "
            f"of {MOST_VARIABLES}; build without a method takes thousands"
        )
    return f


def read_counts(given: Any, name: str, box: Box) -> tuple[int, ...]:
    """One whole number for all variables, or one for each."""
    counts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given] * len(box)
    if len(counts) != len(box):
        raise ProvenetError(f"give {name} once, or once for each of the {len(box)} variables")
    return tuple(whole_number(count, name, least=1) for count in counts)


def require_one(tol: float | None, resolution: object, name: str) -> None:
    if (tol is None) == (resolution is None):
        raise ProvenetError(
            f"give either `tol=` or `{name}=`{', not both' if tol is not None else ', as in `tol=1e-3`'}"
        )


def require_size(size: float, most: int = MOST_WEIGHTS) -> None:
    if size > most:
        count = f"about {size:,.0f}" if size < 1e12 else f"about {size:.1e}" if size < 1e100 else "over 1e100"
        raise LimitError(
            f"the network would need {count} weights, past the limit of {most:,}; "
            "ask for less accuracy, narrow the ranges or choose another method"
        )


def unknown_smoothness(target: Target, need: str) -> ProvenetError:
    if target.expression is None:
        return ProvenetError(f"this construction needs {need}, which is not what was stated of the function")
    return ProvenetError(f"this construction needs {need}, and no such bound could be proved for the formula")


def choose_cells(error: Callable[[list[float]], float], box: Box, budget: float) -> tuple[int, ...]:
    """Few cells along each axis for which `error`, a function of their sides, is within the budget.

    The proportions come from each axis alone, and a common factor then makes room for the mixed terms.
    """

    def least(enough: Callable[[float], bool]) -> float:
        low, high = -20.0, 340.0
        while high - low > 2.0**-10:
            middle = (low + high) / 2
            low, high = (low, middle) if enough(2.0**middle) else (middle, high)
        return float(2.0**high)

    def alone(axis: int) -> float:
        def enough(count: float) -> bool:
            sides = steps_of(box, [count] * len(box))
            return error([side * (place == axis) for place, side in enumerate(sides)]) <= budget / len(box)

        return max(1.0, least(enough))

    def scaled(factor: float) -> tuple[int, ...]:
        return tuple(math.ceil(factor * count) for count in shape)

    shape = [alone(axis) for axis in range(len(box))]
    return scaled(least(lambda factor: error(steps_of(box, scaled(factor))) <= budget))


def within(target: Target, tol: float | None, attempt: Attempt) -> Network:
    """The network of the first attempt whose whole error is within the tolerance."""
    tolerance = read_tolerance(tol)
    lower, upper = np.array(target.inner.lower), np.array(target.inner.upper)
    points = np.clip(lower + (upper - lower) * np.random.default_rng(0).random((64, len(lower))), lower, upper)
    floor = max(2.0**-52 * float(np.abs(target.values(points)[0]).max()), 1e-280)
    problem = f"in float64 this construction cannot be proved to within {format_exact(tolerance)}, for its rounding"
    if tolerance < floor and len(lower) > 1:  # trials near the floor would take minutes
        raise ToleranceError(
            f"{problem}; raise the tolerance well above {format_up(floor, 1)}, the spacing of the target's values"
        )
    found = _meet(tolerance, attempt) if tolerance >= floor else 2.0**8 * floor
    if not isinstance(found, float):
        return certified(target, *found)
    attainable = _attainable(max(found, tolerance), tolerance, attempt)
    advice = f"`tol={attainable:g}` works" if attainable else "choose another method"
    raise ToleranceError(f"{problem}; {advice}", attainable)


def _meet(tolerance: float, attempt: Attempt) -> tuple[Recipe, Proved] | float:
    """A success, or the error that stood in the way."""
    budget = 0.995 * tolerance / HEADROOM
    for turn in range(_ATTEMPTS):
        recipe, proved = attempt(budget)
        approximation, rounding = stated_parts(proved)
        if (approximation + rounding) * SAFETY <= tolerance:
            return recipe, proved
        if not rounding < 0.8 * tolerance:
            return float(rounding)
        # Counts are whole, so a small cut may change nothing.
        budget *= 0.9 * (tolerance - rounding) / approximation / 2 ** max(turn - 1, 0)
    return float(approximation + rounding)


def _attainable(obstacle: float, refused: float, attempt: Attempt) -> float | None:
    """A tolerance that was tried and works. Rounding grows with the resolution, so it may lie below the obstacle."""
    best, candidate = None, 2 * obstacle
    for _ in range(_ATTEMPTS):
        if not refused < candidate < 1e150:
            break
        candidate = float(format_up(candidate, 1))
        try:
            found = _meet(candidate, attempt)
        except (LimitError, ToleranceError):
            found = 5 * candidate
        if not isinstance(found, float):
            best, candidate = candidate, candidate / 5
        elif best is None:
            candidate = 2 * max(found, candidate)
        else:
            break
    return best
