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
from provenet.compiler.trace import Step, Trace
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


class Assembly:
    """The circuit of a trace, as its steps are added. Each value has a span and a meaning."""

    def __init__(self, trace: Trace, box: Box, enclosures: Enclosures) -> None:
        self.spans: list[Span] = list(zip(box.lower, box.upper, strict=True))
        self.circuit = Circuit([(exact(low), exact(high)) for low, high in self.spans])
        self.values = list(self.circuit.inputs)
        self.meanings = [variable(index) for index in range(len(box))]
        self._trace, self._ranges, self._enclosures = trace, dict(enumerate(self.spans)), enclosures
        self._readers = Counter(arg for step in trace.steps for arg in step.args) + Counter(trace.outputs)

    def add_span(self, step: Step) -> list[str]:
        """Prove it, and name the ends that took the whole subexpression."""
        local, arg_spans = step.block.meaning(), dict(enumerate(self.spans[arg] for arg in step.args))
        self.meanings.append(substitute(local, [self.meanings[arg] for arg in step.args]))
        self.spans.append(step.span)
        return _verify_span(step.span, (local, arg_spans), (self.meanings[-1], self._ranges), self._enclosures)

    def add_value(self, step: Step) -> None:
        value = step.block.emit(self.circuit, *(self.values[arg] for arg in step.args)).within(*map(exact, step.span))
        self.values.append(self.circuit.gather(value) if self._readers[len(self.values)] > 1 else value)

    def outputs(self) -> list[Value]:
        """Each is moved to its side."""
        trace, outputs = self._trace, [self.values[index] for index in self._trace.outputs]
        if trace.side is None:
            return outputs
        sign = 1 if trace.side == "above" else -1
        return [weighted_sum([(ONE, v)], sign * exact(shift)) for v, shift in zip(outputs, trace.shifts, strict=True)]


def certify(
    trace: Trace, formula: Formula, box: Box, precision: Precision, enclosures: Enclosures
) -> tuple[Network, list[Bound]]:
    assembly = Assembly(trace, box, enclosures)
    for number, step in enumerate(trace.steps):
        enclosures.progress(f"Proving block {number + 1:,} of {len(trace.steps):,}")
        arg_spans = [assembly.spans[arg] for arg in step.args]
        assembly.add_span(step)
        step.block.verify(arg_spans, step.span, enclosures.distance)
        assembly.add_value(step)

    meanings, values = assembly.meanings, assembly.values
    expressions = _joined_within(trace.jumps, formula, box, enclosures) if trace.jumps else list(formula.outputs)
    if [meanings[index] for index in trace.outputs] != [rewritten(f, trace.identities, box) for f in expressions]:
        raise CheckError("the blocks of the trace do not add up to the formula")
    enclosures.progress("Bounding the rounding errors")
    network, roundings = realise(assembly.circuit, assembly.outputs(), precision)
    bounds = []
    jumps = trace.jumps or (0.0,) * len(trace.outputs)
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


def _verify_span(
    span: Span, local: tuple[Expr, Ranges], whole: tuple[Expr, Ranges], enclosures: Enclosures
) -> list[str]:
    """Each end must follow from the ranges of the arguments, or else from the whole subexpression on the box."""
    natural, by_whole = natural_span(*local), []
    for end, least, known in (("low", span[0], natural[0]), ("high", -span[1], -natural[1])):
        if known >= least:
            continue
        searches = [enclosures.search(-e if end == "high" else e, ranges) for e, ranges in (local, whole)]
        # In turns, so that the search that cannot succeed does not use up the time.
        efforts = 0, FULL_EFFORT // 64, FULL_EFFORT // 8, 2 * FULL_EFFORT
        if not any(search.proves(least, effort) for effort in efforts for search in searches):
            raise CheckError("a range that the trace claims cannot be proved")
        if not searches[0].bound >= least:
            by_whole.append(end)
    return by_whole
