"""From the output of a network to a band that holds its source."""

from provenet.blocks.forms import ONE, ZERO
from provenet.core.tolerance import OutputError
from provenet.exporters.milp.pieces import rectified
from provenet.exporters.milp.program import Program, Value, combination
from provenet.numerics.rounding import exact


def around(program: Program, value: Value, error: OutputError, side: str | None) -> Value:
    """The network's `value` is within `error` of its source, and perhaps on one `side` of it.

    From |N - f| <= a + r|f| follows |N - f| <= (a + r|N|)/(1 - r), which takes a binary only if N changes its sign.
    """
    upper, absolute, relative = map(exact, (error.upper, error.absolute, error.relative))
    if not relative:
        upper = min(upper, absolute)
    below, above = ZERO if side == "below" else upper, ZERO if side == "above" else upper
    if not 0 < relative < 1 or not upper:
        return program.widened(value, below, above)
    value = program.held(value)
    size, band = rectified(program, value, -ONE), program.widened(value, below, above)
    for sign in (ONE, -ONE):
        excess = combination([(sign, band), (-sign, value), (-relative / (1 - relative), size)])
        program.limit(excess.terms, absolute / (1 - relative) - excess.constant)
    return band
