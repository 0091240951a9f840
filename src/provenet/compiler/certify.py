"""Replay a trace: verify each of its claims, emit the network, and add up the errors.

`build` and `check` both end here, and nothing that the planning passes did is trusted.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from provenet.blocks.affine import Flat
from provenet.blocks.block import Fit, Span
from provenet.blocks.circuit import Circuit
from provenet.blocks.forms import ONE
from provenet.blocks.polyline import is_piecewise_affine
from provenet.blocks.realise import realise
from provenet.blocks.value import Value, weighted_sum
from provenet.compiler.enclosures import Enclosures, natural_span
from provenet.compiler.identities import rewritten
from provenet.compiler.joining import joined
from provenet.compiler.trace import Trace
from provenet.core.box import Box
from provenet.core.errors import CheckError
from provenet.core.proof import Precision
from provenet.formula.descent import FULL_EFFORT, Ranges
from provenet.formula.expression import Expr, substitute, variable
from provenet.formula.parser import Formula
from provenet.network.network import Network
from provenet.numerics.rounding import exact, up


@dataclass(frozen=True)
class Bound:
    """The proved error of one output, before any shift to one side."""

    approximation: float
    rounding: float

    @property
    def total(self) -> float:
        return add_up(self.approximation, self.rounding)


def add_up(first: float, second: float) -> float:
    return up(exact(first) + exact(second)) if math.isfinite(first + second) else math.inf


def certify(
    trace: Trace, formula: Formula, box: Box, precision: Precision, enclosures: Enclosures
) -> tuple[Network, list[Bound]]:
    spans: list[Span] = list(zip(box.lower, box.upper, strict=True))
    ranges = dict(enumerate(spans))
    circuit = Circuit([(exact(low), exact(high)) for low, high in spans])
    values = list(circuit.inputs)
    meanings = [variable(index) for index in range(len(box))]
    readers = Counter(arg for step in trace.steps for arg in step.args) + Counter(trace.outputs)

    for number, step in enumerate(trace.steps):
        enclosures.progress(f"Proving block {number + 1:,} of {len(trace.steps):,}")
        local, arg_spans = step.block.meaning(), [spans[arg] for arg in step.args]
        meanings.append(substitute(local, [meanings[arg] for arg in step.args]))
        _verify_span(step.span, (local, dict(enumerate(arg_spans))), (meanings[-1], ranges), enclosures)
        spans.append(step.span)
        step.block.verify(arg_spans, step.span, enclosures.table)
        value = step.block.emit(circuit, *(values[arg] for arg in step.args)).within(*map(exact, step.span))
        values.append(circuit.gather(value) if readers[len(values)] > 1 else value)

    expressions = _joined_within(trace.jumps, formula, box, enclosures) if trace.jumps else list(formula.outputs)
    if [meanings[index] for index in trace.outputs] != [rewritten(f, trace.identities, box) for f in expressions]:
        raise CheckError("the blocks of the trace do not add up to the formula")
    outputs = [values[index] for index in trace.outputs]
    enclosures.progress("Bounding the rounding errors")
    network, roundings = realise(circuit, _shifted(outputs, trace), precision)
    bounds = []
    jumps = trace.jumps or (0.0,) * len(outputs)
    stand_ins = {k for k, step in enumerate(trace.steps, len(box)) if step.args and isinstance(step.block, Flat | Fit)}
    for expression, index, rounding, jump in zip(expressions, trace.outputs, roundings, jumps, strict=True):
        bound = Bound(up(values[index].error), rounding)
        # All that a piecewise-affine formula can lose on the way is the rounding of its irrational constants.
        bound = Bound(0.0, bound.total) if is_piecewise_affine(expression) and index not in stand_ins else bound
        bounds.append(Bound(add_up(bound.approximation, jump), bound.rounding))
    return network, bounds


def _joined_within(jumps: Sequence[float], formula: Formula, box: Box, enclosures: Enclosures) -> list[Expr]:
    ranges, expressions = dict(enumerate(zip(box.lower, box.upper, strict=True))), []
    for output, jump in zip(formula.outputs, jumps, strict=True):
        found = joined(output, box)
        if found is None or not enclosures.search(-found.slack, ranges).proves(-jump, 2 * FULL_EFFORT):
            raise CheckError("the cases of the formula are not proved to meet as closely as the trace claims")
        expressions.append(found.continuous)
    return expressions


def _shifted(outputs: list[Value], trace: Trace) -> list[Value]:
    if trace.side is None:
        return outputs
    sign = 1 if trace.side == "above" else -1
    return [weighted_sum([(ONE, v)], sign * exact(shift)) for v, shift in zip(outputs, trace.shifts, strict=True)]


def _verify_span(span: Span, local: tuple[Expr, Ranges], whole: tuple[Expr, Ranges], enclosures: Enclosures) -> None:
    """Each end must follow from the ranges of the arguments, or else from the whole subexpression on the box."""
    natural = natural_span(*local)
    for least, known, negate in ((span[0], natural[0], False), (-span[1], -natural[1], True)):
        if known >= least:
            continue
        searches = [enclosures.search(-e if negate else e, ranges) for e, ranges in (local, whole)]
        # In turns, so that the search that cannot succeed does not use up the time.
        efforts = 0, FULL_EFFORT // 64, FULL_EFFORT // 8, 2 * FULL_EFFORT
        if not any(search.proves(least, effort) for effort in efforts for search in searches):
            raise CheckError("a range that the trace claims cannot be proved")
