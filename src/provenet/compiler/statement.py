"""The certificate that a replayed trace supports."""

from collections.abc import Sequence

from provenet.compiler.certify import Bound, add_up
from provenet.compiler.trace import Trace
from provenet.core.box import Box
from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError
from provenet.core.proof import Precision

# `check` compares these words with those in a saved file, so they must stay as they are.
_QUANTITY = {
    None: "sup |network - f|",
    "above": "sup (network - f), with network >= f",
    "below": "sup (f - network), with network <= f",
}

_ARITHMETIC = {
    "float64": "float64",
    "float32-io": "float64 between float32 inputs and outputs",
    "float32": "float32",
}


def reaches(trace: Trace, bounds: Sequence[Bound]) -> list[tuple[float, float, float]]:
    """For each output its error after any shift to one side, and the parts from approximation and from rounding."""
    if trace.side is None:
        return [(bound.total, bound.approximation, bound.rounding) for bound in bounds]
    found = []
    for bound, shift in zip(bounds, trace.shifts, strict=True):
        if not bound.total <= shift:
            raise CheckError(f"the network is not proved to stay {trace.side} the formula")
        upper = add_up(bound.total, shift)
        found.append((upper, 2 * bound.approximation, add_up(upper, -2 * bound.approximation)))
    return found


def state(
    trace: Trace,
    bounds: Sequence[Bound],
    box: Box,
    precision: Precision,
    caveats: tuple[str, ...],
    witness: tuple[float, ...],
    attained: float,
) -> Certificate:
    """With several outputs, the bound is the largest of theirs."""
    upper, approximation, rounding = max(reaches(trace, bounds))
    where = f", on the points where {' and '.join(f'({text})' for text in trace.where)}" * bool(trace.where)
    return Certificate(
        quantity=f"{_QUANTITY[trace.side]}, where f = {trace.formula}{where}",
        lower=attained,
        upper=upper,
        basis="proved",
        domain=box,
        assumptions=caveats,
        method=f"ball arithmetic block by block, with evaluation in {_ARITHMETIC[precision]} in any order of summation",
        witness=witness,
        approximation=approximation,
        rounding=rounding,
    )
