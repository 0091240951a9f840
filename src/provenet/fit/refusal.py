"""The refusal of a fit, which names a tolerance that was reached."""

import math
from collections.abc import Sequence

from provenet.core.errors import ToleranceError
from provenet.core.printing import format_up
from provenet.core.tolerance import Tolerance
from provenet.fit.search.task import Unreached


def refusal(unreached: Unreached, tolerance: Tolerance, outputs: Sequence[str], advice: str = "") -> ToleranceError:
    """Its `attainable` is the tolerance reached if that is one number, as `tol` or `rtol` was; else it is None."""
    opening = f"no fit met the tolerance: {unreached.reason}"
    reached = tolerance.scaled(unreached.factor) if math.isfinite(unreached.factor) else None
    if reached is None or max(reached.relative) >= 1:
        return ToleranceError(opening + advice)
    numbers = {float(format_up(each, 2)) for each in (*reached.absolute, *reached.relative) if each}
    parts = [_argument(name, part, outputs) for name, part in (("tol", reached.absolute), ("rtol", reached.relative))]
    arguments = [part for part in parts if part]
    attainable = numbers.pop() if len(numbers) == len(arguments) == 1 else None
    return ToleranceError(f"{opening}. It reached {' with '.join(arguments)}{advice}", attainable)


def _argument(name: str, values: Sequence[float], outputs: Sequence[str]) -> str:
    if not any(values):
        return ""
    if len(set(values)) == 1:
        return f"`{name}={format_up(values[0], 2)}`"
    named = (f"{output}={format_up(value, 2)}" for output, value in zip(outputs, values, strict=True) if value)
    return f"`{name}=` {', '.join(named)}"
