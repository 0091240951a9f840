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
    parts = [tuple(float(format_up(each, 2)) for each in part) for part in (reached.absolute, reached.relative)]
    given = [{each for each in part if each} for part in parts if any(part)]
    attainable = given[0].pop() if len(given) == len(given[0]) == 1 else None
    return ToleranceError(f"{opening}. It reached {Tolerance(*parts).arguments(outputs)}{advice}", attainable)
