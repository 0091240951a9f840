"""The refusal of a fit, which names a tolerance that was reached."""

import math
from collections.abc import Sequence

from provenet.core.errors import ToleranceError
from provenet.core.printing import format_up
from provenet.core.tolerance import Tolerance
from provenet.fit.search.constant import constant_factor
from provenet.fit.search.task import TIME_RAN_OUT, Task, Unreached


def refusal(unreached: Unreached, tolerance: Tolerance, outputs: Sequence[str], advice: str = "") -> ToleranceError:
    """Its `attainable` is the tolerance reached if that is one number, as `tol` or `rtol` was; else it is None."""
    opening = f"no fit met the tolerance: {unreached.reason}"
    advice += "; a longer `timeout=` may do" * (unreached.reason == TIME_RAN_OUT)
    arguments, attainable = _reached(tolerance, unreached.factor, outputs)
    return ToleranceError(opening + (arguments and f". It reached {arguments}") + advice, attainable)


def with_constant(error: ToleranceError, task: Task, tolerance: Tolerance, outputs: Sequence[str]) -> ToleranceError:
    """A refusal that came before any training, with what a constant reaches. That has every shape."""
    arguments, attainable = _reached(tolerance, constant_factor(task, task.samples), outputs)
    return ToleranceError(str(error) + (arguments and f". A constant reaches {arguments}"), attainable)


def _reached(tolerance: Tolerance, factor: float, outputs: Sequence[str]) -> tuple[str, float | None]:
    reached = tolerance.scaled(factor)
    if not all(map(math.isfinite, (*reached.absolute, *reached.relative))):
        return "", None
    parts = [tuple(float(format_up(each, 2)) for each in part) for part in (reached.absolute, reached.relative)]
    if max(parts[1]) >= 1:
        return "", None
    given = [{each for each in part if each} for part in parts if any(part)]
    return Tolerance(*parts).arguments(outputs), given[0].pop() if len(given) == len(given[0]) == 1 else None
