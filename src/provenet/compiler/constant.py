"""The network without weights: the middle of each output's range. No tolerance need ever be worse than its error."""

from collections.abc import Sequence

import numpy as np

from provenet.blocks.affine import Flat
from provenet.blocks.block import Span
from provenet.blocks.value import LARGEST
from provenet.compiler.enclosures import Enclosures
from provenet.compiler.meeting import meet
from provenet.compiler.request import Compiled, Request
from provenet.compiler.trace import Step, Trace
from provenet.core.errors import ToleranceError
from provenet.formula.descent import FULL_EFFORT

# The ranges are sought to within this share of their widths.
_GAP = 2.0**-10


def compile_constant(request: Request, errors: Sequence[float], enclosures: Enclosures) -> Compiled:
    if not all(np.less_equal(least_constant_errors(request), errors)):
        raise ToleranceError("the formula is not near a constant")
    inputs, spans = tuple(range(len(request.box))), output_spans(request, enclosures)
    if not np.abs(spans).max() <= LARGEST:
        raise ToleranceError("the formula has no bounds")
    steps = tuple(Step(Flat(f, *span), inputs, span) for f, span in zip(request.formula.outputs, spans, strict=True))
    trace = Trace(request.formula.text, steps, tuple(range(len(inputs), len(inputs) + len(steps))))
    return meet(request, errors, lambda aims: trace, enclosures)


def least_constant_errors(request: Request) -> list[float]:
    """What a few samples show that a constant cannot beat."""
    return (np.ptp(request.some_values(), axis=0) / (1 if request.side else 2)).tolist()  # type: ignore[no-any-return]


def output_spans(request: Request, enclosures: Enclosures) -> list[Span]:
    spans = []
    for output, width in zip(request.formula.outputs, np.ptp(request.some_values(), axis=0).tolist(), strict=True):

        def settled(bound: float, best: float, gap: float = _GAP * width) -> bool:
            return best - bound <= gap or best < -LARGEST

        low, high = (enclosures.least(side, request.box, settled, FULL_EFFORT) for side in (output, -output))
        spans.append((low, 0.0 - high))
    return spans
